// For narrow screens: a picture opens at its full size, and a table's first column and verdict stay in sight.
document.addEventListener("DOMContentLoaded", () => {
  for (const picture of document.querySelectorAll(".bd-article img:not(a img)")) {
    const link = Object.assign(document.createElement("a"), { href: picture.src, className: "enlarge" });
    picture.replaceWith(link);
    link.append(picture);
  }
  for (const table of document.querySelectorAll(".bd-article table")) {
    const rows = [...table.rows];
    const columns = Math.max(...rows.map((row) => row.cells.length));
    const whole = rows.filter((row) => row.cells.length === columns);
    table.classList.add("scrolls");
    table.parentElement.style.overflowX = "auto";
    rows.forEach((row) => row.cells[0].classList.add("stays", "first"));
    for (let index = 0; index < columns; index++) {
      const cells = whole.map((row) => row.cells[index]);
      const texts = cells.filter((cell) => cell.tagName === "TD").map((cell) => cell.textContent.trim());
      const kinds = {
        words: texts.some((text) => /\p{L}{3}/u.test(text) && text !== "not run"),
        long: texts.some((text) => text.length > 30),
      };
      kinds.verdict = index > 0 && /^verdict$/i.test(cells[0].textContent.trim());
      kinds.stays = kinds.verdict;
      cells.forEach((cell) => cell.classList.add(...Object.keys(kinds).filter((kind) => kinds[kind])));
    }
  }
});
