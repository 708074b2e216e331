"""Showing a table or figure in a notebook, and writing it to `figures/<topic>/<id>`.

An id is `<topic>-<name>`. The papers' own ids have their title in the inventory and a row in the index. `results` is
the part of `collect`'s DataFrame that went into the item, and gives it its status.
"""

import io
import textwrap
from dataclasses import replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from hsilib.files import write
from hsilib.plots import text
from hsilib.plots.index import inventory, update_index
from hsilib.plots.status import Status, command
from hsilib.plots.tables import Layout, to_csv
from hsilib.workspace import Workspace


def png(figure: Figure, stamp: str = "") -> bytes:
    """The figure as a PNG file, with `stamp` written under it. pyplot then forgets the figure."""
    import matplotlib.pyplot as plt

    image, packed = _picture(figure), io.BytesIO()
    plt.close(figure)
    if stamp:
        note = Figure()
        note.text(0, 0, textwrap.fill(text.plot(stamp), image.width // 8), fontsize=9, color="#a33")
        top, bottom = image, _picture(note)
        image = Image.new("RGB", (max(top.width, bottom.width), top.height + bottom.height), "white")
        image.paste(top)
        image.paste(bottom, ((image.width - bottom.width) // 2, top.height))
    image.save(packed, "png")
    return packed.getvalue()


def _picture(figure: Figure) -> Image.Image:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=100, bbox_inches="tight", facecolor="white")
    return Image.open(drawn).convert("RGB")


def show(figure: Figure, description: str = "A figure") -> None:
    from IPython.display import Image, display

    display(Image(png(figure), alt=description))


def show_saved(name: str) -> None:
    """Show a figure made before, whose data is not on this machine: this workspace's, or else the committed one."""
    from IPython.display import Image, display

    workspace = Workspace.current()
    paths = (_path(place, name, ".png") for place in (workspace, replace(workspace, mode="main")))
    if path := next(filter(Path.exists, paths), None):
        display(Image(path.read_bytes(), alt=name))
        _show_caption(name, "Saved earlier, and not drawn again.")


def show_table(table: pd.DataFrame, across: str | None = None, title: str = "", note: str = "") -> None:
    _show_html(Layout.of(table, across).html(title, note))


def save_figure(
    figure: Figure,
    name: str,
    results: pd.DataFrame | None = None,
    *,
    title: str = "",
    note: str = "",
    stand_in: bool = False,
) -> None:
    from IPython.display import Image, display

    item = _Item(name, title, results, stand_in)
    if item.status.name == "not_run":
        item.leave_out("not_run", item.status.gaps)
        return
    content = png(figure, f"{item.status.marks} {note} {item.status.gaps.partition(' To fill')[0]}".strip())
    item.write({".png": content}, note)
    display(Image(content, alt=item.caption))
    _show_caption(item.caption, item.status.gaps)


def save_table(
    table: pd.DataFrame,
    name: str,
    results: pd.DataFrame | None = None,
    *,
    across: str | None = None,
    shown: pd.DataFrame | None = None,
    title: str = "",
    note: str = "",
    stand_in: bool = False,
) -> None:
    """Writes CSV, Markdown and LaTeX. `across` is the column whose values head the columns of a summary.

    The notebook shows the whole table, or only the part `shown`.
    """
    item = _Item(name, title, results, stand_in)
    if item.status.name == "not_run":
        item.leave_out("not_run", item.status.gaps)
        return
    layout, remark = Layout.of(table, across), f"{item.status.marks} {note}".strip()
    below = f"{remark} {item.status.gaps}".strip()
    files = {".csv": to_csv(table, remark), ".md": layout.markdown(item.caption, below)}
    item.write(files | {".tex": layout.latex(item.caption, below)}, note)
    _show_html((layout if shown is None else Layout.of(shown, across)).html(item.caption, below))


def leave_out(name: str, *, scene: str | None = None, photo: bool = False) -> None:
    """Say that an item is a photograph, or needs a scene that is not on this machine. A figure made before stays."""
    item = _Item(name, "", None, False)
    if photo:
        item.leave_out("photo", "A photograph in the paper, which no code can make.")
    elif item.path(".png").exists():
        show_saved(name)
    else:
        item.leave_out("not_run", f"It needs a download. To fill: {command(item.notebook or '', [scene or 'all'])}")


class _Item:
    def __init__(self, name: str, title: str, results: pd.DataFrame | None, stand_in: bool) -> None:
        self.name, self.workspace = name, Workspace.current()
        listed = inventory(self.workspace)
        self.notebook = listed["notebook"].get(name)
        self.caption = f"{name}: {title or listed['title'].get(name, '')}".rstrip(": ")
        self.status = Status.of(results, self.notebook, self.workspace.quick, stand_in)

    def path(self, suffix: str) -> Path:
        return _path(self.workspace, self.name, suffix)

    def write(self, files: dict[str, str] | dict[str, bytes], note: str) -> None:
        for suffix, content in files.items():
            write(self.path(suffix), content)
        if self.notebook:
            file = self.path(next(iter(files))).relative_to(self.workspace.root).as_posix()
            notes = " ".join(filter(None, [self.status.marks, note, self.status.gaps]))
            update_index(self.workspace, self.name, file, self.status.name, notes)

    def leave_out(self, status: str, why: str) -> None:
        if self.notebook:
            for suffix in (".png", ".csv", ".md", ".tex"):
                self.path(suffix).unlink(missing_ok=True)
            update_index(self.workspace, self.name, "", status, why)
        _show_caption(self.caption, why)


def _path(workspace: Workspace, name: str, suffix: str) -> Path:
    return workspace.figures / (name.split("-")[0] if "-" in name else "") / (name + suffix)


def _show_caption(title: str, remark: str) -> None:
    _show_html(f"<p><small><b>{text.web(title)}.</b> {text.web(remark)}</small></p>")


def _show_html(html: str) -> None:
    from IPython.display import HTML, display

    display(HTML(html))
