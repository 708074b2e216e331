"""Build the static site from the notebooks as they are saved. Nothing is executed.

The site has the repository's layout, with .html in place of .ipynb and .md. A file that a page links to comes along.
"""

import argparse
import json
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup
from jinja2 import Template
from nbconvert import HTMLExporter
from nbconvert.filters import markdown2html
from pygments.formatters import HtmlFormatter

ROOT = Path(__file__).resolve().parents[1]
THEME = Path(__file__).resolve().parent / "site"
PAGES = (".ipynb", ".md")
STAMP = ".hsilib-site"  # marks a folder that a later build may empty

MATHJAX_CONFIG = "TeX-AMS_CHTML-full"
MATHJAX_FILES = ["MathJax.js", f"config/{MATHJAX_CONFIG}.js"]
MATHJAX_FOLDERS = ["extensions", "jax/element", "jax/input/TeX", "jax/output/CommonHTML", "fonts/HTML-CSS/TeX/woff"]


def slug(heading: str) -> str:
    """A heading's anchor, as GitHub makes it. JupyterLab's anchor for the heading gives the same slug."""
    return re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")


def opening(source: Path) -> str:
    """The Markdown that a page starts with."""
    text = source.read_text("utf-8")
    return "".join(json.loads(text)["cells"][0]["source"]) if source.suffix == ".ipynb" else text


def index(root: Path) -> str:
    """The front page, in Markdown. It links to everything that the site is to hold."""

    def link(source: Path) -> str:
        title = re.search(r"^# (.+)", opening(source), re.MULTILINE)
        return f"[{title[1] if title else source.stem}]({quote(source.relative_to(root).as_posix())})"

    def question(lesson: Path) -> str:
        found = re.search(r"^\*\*(.+)\*\*$", opening(lesson), re.MULTILINE)
        return found[1] if found else ""

    def first_lesson(exercises: Path) -> list[str]:
        return re.findall(r"\]\(\.\./(\d\d)_", opening(exercises))

    lines = [
        "# Hyperspectral image classification",
        "",
        "A course that rebuilds four papers and tests their claims. These pages show the lessons with their saved",
        "results. To run them, move the sliders and do the exercises, [install the course](README.md).",
        "## Lessons",
        "| Lesson | Its question |",
        "|---|---|",
        *(f"| {link(path)} | {question(path)} |" for path in sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))),
        "",
        "## Exercises",
        *(f"- {link(path)}" for path in sorted(root.glob("notebooks/exercises/*.ipynb"), key=first_lesson)),
        "## Manual",
        "- [Overview and installation](README.md)",
        *(f"- {link(path)}" for path in sorted(root.glob("docs/*.md"))),
        "## Figures",
        "[The gallery](figures/README.md) has the tables and figures, with files to download.",
    ]
    return "\n".join(lines)


class Site:
    def __init__(self, root: Path, out: Path, mathjax: Path | None) -> None:
        self.root, self.out, self.mathjax = root, out, mathjax
        self.exporter = HTMLExporter(template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True)
        self.template = Template((THEME / "page.html").read_text("utf-8"), autoescape=True)
        self.linked: list[Path] = []
        self.broken: list[str] = []

    def build(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / STAMP).touch()
        colours = HtmlFormatter().get_style_defs(".highlight")
        (self.out / "style.css").write_text(f"{colours}\n{(THEME / 'style.css').read_text('utf-8')}", "utf-8")
        if self.mathjax:
            for name in MATHJAX_FOLDERS:
                shutil.copytree(self.mathjax / name, self.out / "mathjax" / name)
            for name in MATHJAX_FILES:
                copy(self.mathjax / name, self.out / "mathjax" / name)

        self.write_page(self.root / "index.md", markdown2html(index(self.root)))
        for source in self.linked:  # the list grows as pages are written
            if source.suffix == ".ipynb":
                self.write_page(source, self.exporter.from_filename(str(source))[0])
            elif source.suffix == ".md":
                self.write_page(source, markdown2html(source.read_text("utf-8")))
            else:
                copy(source, self.place(source))

    def place(self, source: Path) -> Path:
        path = self.out / source.relative_to(self.root)
        return path.with_suffix(".html") if path.suffix in PAGES else path

    def write_page(self, source: Path, html: str) -> None:
        body, page = BeautifulSoup(html, "html.parser"), self.place(source)
        name_headings(body)
        self.rewrite_links(body, source)
        top = "../" * (len(page.relative_to(self.out).parts) - 1)
        mathjax = f"{top}mathjax/MathJax.js?config={MATHJAX_CONFIG}" if self.mathjax else self.exporter.mathjax_url
        title = body.h1.get_text() if body.h1 else source.stem
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(self.template.render(title=title, top=top, mathjax=mathjax, body=str(body)), "utf-8")

    def rewrite_links(self, body: BeautifulSoup, source: Path) -> None:
        for tag in body.select("a[href], img[src]"):
            attribute = "href" if tag.name == "a" else "src"
            url = urlsplit(str(tag[attribute]))
            if url.scheme or url.netloc:
                continue
            target = (source.parent / unquote(url.path)).resolve() if url.path else source
            if (target / "README.md").is_file():
                target /= "README.md"
            if not (target.exists() and target.is_relative_to(self.root)):
                self.broken.append(f"{source.relative_to(self.root)} links to {url.path}, which is not in the course.")
            elif target.is_dir():  # a static site has no folder listings, so only the link's text stays
                tag.unwrap()
            else:
                if target not in self.linked:
                    self.linked.append(target)
                path = Path(os.path.relpath(self.place(target), self.place(source).parent)).as_posix()
                tag[attribute] = quote(path) + (f"#{slug(unquote(url.fragment))}" if url.fragment else "")


def name_headings(body: BeautifulSoup) -> None:
    for anchor in body.select("a.anchor-link"):
        anchor.decompose()
    names: list[str] = []
    for heading in body.select("h1, h2, h3, h4, h5, h6"):
        name = slug(heading.get_text())
        heading["id"] = f"{name}-{names.count(name)}" if name in names else name
        names.append(name)


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def main(arguments: list[str] | None = None, root: Path = ROOT) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=root / "build" / "site", help="default: build/site")
    parser.add_argument("--mathjax", type=Path, help="a folder with MathJax 2.7 to include, for use without a network")
    options = parser.parse_args(arguments)
    out, mathjax = options.out.resolve(), options.mathjax
    if out.exists() and not (out / STAMP).exists() and (out.is_file() or any(out.iterdir())):
        parser.error(f"{out} holds something other than this site. Give --out a new or empty folder.")
    if mathjax and (missing := [name for name in MATHJAX_FILES + MATHJAX_FOLDERS if not (mathjax / name).exists()]):
        parser.error(f"{mathjax} has no {missing[0]}. Give --mathjax the top folder of MathJax 2.7.")
    if mathjax and mathjax.resolve().is_relative_to(out):
        parser.error(f"{mathjax} would be deleted with the old site. Give --mathjax a copy outside it.")

    site = Site(root, out, mathjax)
    site.build()
    if site.broken:
        sys.exit("\n".join(site.broken))
    print(f"Wrote {sum(1 for _ in out.rglob('*.html'))} pages. Open {out / 'index.html'}")


if __name__ == "__main__":
    main()
