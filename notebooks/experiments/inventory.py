"""The papers' tables and figures, with the index and the gallery that account for them.

`hsilib reproduce` calls `write_index` after the notebooks, and a lesson's `start` takes its captions from `TITLES`.
"""

from pathlib import Path

import pandas as pd
from PIL import Image

from hsilib.files import update
from hsilib.plots import text

APPENDICES = {"dacinet": "19", "mstcc": "29", "skdn": "39", "daedn": "49"}
PAPERS = {"dacinet": "DACINet", "mstcc": "MSTCC", "skdn": "SKDN", "daedn": "DAEDN"}
STATUSES = {
    "complete": "complete",
    "partial": "partial",
    "stand_in": "on stand-in data",
    "not_run": "not run",
    "photo": "a photograph",
}


def _title(name: str, title: str) -> str:
    paper, kind, number = name.split("-")
    return f"{title} ({PAPERS[paper]}'s {kind.capitalize()} {int(number)})"


TITLES = {name: _title(name, title) for name, title in pd.read_csv(Path(__file__).with_suffix(".csv")).to_numpy()}


def write_index(folder: Path, items: dict[str, dict[str, str]]) -> None:
    """`items` has the file, status and note of what this job made. The other rows stay as they are."""
    path, rows = folder / "index.csv", []
    before = pd.read_csv(path, index_col="id", keep_default_na=False).to_dict("index") if path.exists() else {}
    for name in TITLES:
        paper = name.split("-")[0]
        number = APPENDICES[paper]
        row = {"id": name, "file": "", "notebook": "", "status": "not_run", "note": f"./run_all.sh --only {number}"}
        row |= before.get(name, {}) | items.get(name, {}) | {"notebook": f"notebooks/{number}_{paper}_appendix.ipynb"}
        rows.append(row | {"note": text.spreadsheet(row["note"])})
    index = pd.DataFrame(rows)
    update(path, index.to_csv(index=False, lineterminator="\n"))
    update(folder / "README.md", _gallery(folder, index))


def _gallery(folder: Path, index: pd.DataFrame) -> str:
    """Every table and figure that exists, the papers' first."""
    counts = index["status"].value_counts()
    tally = ", ".join(f"{counts[status]} {words}" for status, words in STATUSES.items() if status in counts)
    lines = ["# Tables and figures", "", f"The notebooks write this folder. Of the papers' items: {tally}."]
    for paper, title in PAPERS.items():
        lines += ["", f"## {title}"]
        for item in index[index["id"].str.startswith(paper)].itertuples():
            remark = text.markdown(f"{STATUSES[item.status].capitalize()}. {item.note}")
            lines += ["", f"**{text.markdown(TITLES[item.id])}.** {remark}"]
            lines += _links(f"{paper}/{item.id}", Path(item.file).suffix) if item.file else []
    lines += ["", "## Beyond the papers"]
    for path in sorted([*folder.glob("*/*.png"), *folder.glob("*/*.md")]):
        if path.stem not in TITLES:
            lines += ["", _heading(path), *_links(f"{path.parent.name}/{path.stem}", path.suffix)]
    return "\n".join(lines) + "\n"


def _heading(path: Path) -> str:
    """The title that an item's own file carries, and its name."""
    if path.suffix == ".png":
        with Image.open(path) as image:
            title = f"**{text.markdown(image.info.get('Title', path.stem))}**"
    else:
        title = path.read_text("utf-8").partition("\n")[0]
    return f"{title} ({text.markdown(path.stem)})"


def _links(stem: str, suffix: str) -> list[str]:
    if suffix == ".png":
        return ["", f"![{stem}]({stem}.png)"]
    return ["", f"[Markdown]({stem}.md), [CSV]({stem}.csv), [LaTeX]({stem}.tex)"]
