"""`figures/index.csv`, with the status of each of the papers' tables and figures, and the gallery made from it."""

import pandas as pd
from filelock import FileLock

from hsilib.files import write
from hsilib.plots import text
from hsilib.workspace import Workspace

COLUMNS = ["id", "file", "notebook", "status", "note"]


def inventory(workspace: Workspace) -> pd.DataFrame:
    """By id, the `title` of each table and figure in the papers and the `notebook` that makes it."""
    path = workspace.published / "inventory.csv"
    return pd.read_csv(path, index_col="id") if path.exists() else pd.DataFrame(columns=["notebook", "title"])


def read_index(workspace: Workspace) -> pd.DataFrame:
    """One row per id of the inventory. One that no notebook has written yet is `not_run`."""
    listed, path = inventory(workspace), workspace.figures / "index.csv"
    index = listed.assign(file="", status="not_run", note="./run_all.sh --only " + listed["notebook"].str[:2])
    if path.exists():
        index.update(pd.read_csv(path, index_col="id", dtype=str, keep_default_na=False)[["file", "status", "note"]])
    return index.assign(notebook="notebooks/" + listed["notebook"] + ".ipynb")


def update_index(workspace: Workspace, name: str, file: str, status: str, note: str) -> None:
    with FileLock(workspace.build / "index.lock"):
        index = read_index(workspace)
        index.loc[name, ["file", "status", "note"]] = [file, status, text.spreadsheet(note)]
        write(workspace.figures / "index.csv", index.reset_index()[COLUMNS].to_csv(index=False, lineterminator="\n"))


def write_gallery(workspace: Workspace) -> None:
    """`figures/README.md`: every table and figure that exists, the papers' first."""
    index, folder = read_index(workspace), workspace.figures
    counts = ", ".join(f"{count} {status}" for status, count in index["status"].value_counts().sort_index().items())
    lines = [
        "# Tables and figures",
        "",
        f"The notebooks write this folder. Of the papers' items: {text.markdown(counts)}.",
    ]
    for paper, items in index.groupby(lambda name: name.split("-")[0], sort=False):
        lines += ["", f"## {paper}"]
        for name, item in items.iterrows():
            lines += [
                "",
                f"**{name}** " + text.markdown(f"({item.status}). {item.title}. {item.note}"),
            ]
            lines += _links(f"{paper}/{name}", item.file[-4:]) if item.file else []
    lines += ["", "## Beyond the papers"]
    for path in sorted([*folder.glob("*/*.png"), *folder.glob("*/*.csv")]):
        if path.stem not in index.index:
            lines += ["", f"**{text.markdown(path.stem)}**", *_links(f"{path.parent.name}/{path.stem}", path.suffix)]
    write(folder / "README.md", "\n".join(lines) + "\n")


def _links(stem: str, suffix: str) -> list[str]:
    if suffix == ".png":
        return ["", f"![{stem}]({stem}.png)"]
    return ["", f"[Markdown]({stem}.md), [CSV]({stem}.csv), [LaTeX]({stem}.tex)"]
