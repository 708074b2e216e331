"""Showing a table or figure in a notebook, and writing it to `figures/<topic>/<id>`.

An id is `<topic>-<name>`. `results` is the part of `collect`'s DataFrame that went into the item, and gives it its
status and its marks.
"""

import io
import json
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.transforms import Bbox
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from hsilib.files import update
from hsilib.plots import text
from hsilib.plots.palette import with_palette
from hsilib.plots.status import Status, job_marks, one_seed, to_fill
from hsilib.plots.tables import Layout, to_csv
from hsilib.workspace import Workspace

DPI = 100
SUFFIXES = (".png", ".pdf", ".csv", ".md", ".tex")


def render(
    figure: Figure, stamp: str = "", suffixes: Sequence[str] = (".png", ".pdf"), title: str = ""
) -> dict[str, bytes]:
    """The figure's files, with `stamp` written under it and `title` in the PNG's metadata. pyplot then forgets it.

    The PDF has TrueType fonts, and holds each map pixel for pixel.
    """
    import matplotlib.pyplot as plt

    plt.close(figure)
    FigureCanvasAgg(figure)
    figure.set_dpi(DPI)
    figure.draw_without_rendering()
    engine, box = figure.get_layout_engine(), figure.get_tightbbox()
    figure.set_layout_engine(None if engine is None else "none")  # laid out once, for both files
    for legend in figure.legends:  # or it would follow the edge of the page down, over the stamp
        anchor = legend.get_bbox_to_anchor().transformed(figure.transFigure.inverted())
        legend.set_bbox_to_anchor(anchor.frozen(), figure.transFigure)
    words = textwrap.fill(text.plot(stamp), max(40, int(box.width * 13)))
    width, height = figure.get_size_inches()
    below = (box.x0 + box.x1) / 2 / width, (box.y0 - 0.1) / height
    note = figure.text(*below, words, size=9, color="#a33", ha="center", va="top")
    if stamp:
        box = Bbox.union([box, note.get_window_extent().transformed(figure.dpi_scale_trans.inverted())])
    files = {suffix: _file(figure, suffix, box.padded(0.1), title) for suffix in suffixes}
    note.remove()
    figure.set_layout_engine(engine)
    return files


def _file(figure: Figure, suffix: str, box: Bbox, title: str) -> bytes:
    drawn, packed = io.BytesIO(), io.BytesIO()
    if suffix == ".png":
        figure.savefig(
            drawn, format="png", dpi=DPI, bbox_inches=box, facecolor="white", pil_kwargs={"compress_level": 0}
        )
        about = PngInfo()
        if title:
            about.add_text("Title", title)
        with_palette(Image.open(drawn).convert("RGB")).save(packed, "png", pnginfo=about)
        return packed.getvalue()
    images = {image: image.get_interpolation() for image in figure.findobj(AxesImage) if isinstance(image, AxesImage)}
    for image in images:
        image.set_interpolation("none")
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(drawn, format="pdf", dpi=300, bbox_inches=box, metadata={"CreationDate": None})
    for image, interpolation in images.items():
        image.set_interpolation(interpolation)
    return drawn.getvalue()


def png(figure: Figure, stamp: str = "") -> bytes:
    return render(figure, stamp, [".png"])[".png"]


def show(figure: Figure, description: str = "A figure", results: pd.DataFrame | None = None) -> None:
    marks = Status.of(results, Workspace.current()).marks
    _show_image(png(figure, _joined(marks, one_seed(results))), description)


def show_saved(name: str, title: str = "") -> bool:
    """Show a figure made before, whose data is not on this machine. Returns whether there is one."""
    item = _Item(name, title)
    paths = [folder / "figures" / item.stem.with_suffix(".png") for folder in (item.workspace.out, item.workspace.root)]
    if path := next(filter(Path.exists, paths), None):
        _show_image(path.read_bytes(), item.caption)
        _show_caption(item.caption, "" if item.workspace.driven else "Saved earlier, and not drawn again.")
    return path is not None


def show_table(
    table: pd.DataFrame, across: str | None = None, title: str = "", note: str = "", *, bold: bool | str = False
) -> None:
    _show_html(Layout.of(table, across, bold).html(title, _joined(job_marks(Workspace.current()), note)))


def save_figure(
    figure: Figure,
    name: str,
    results: pd.DataFrame | None = None,
    *,
    title: str = "",
    note: str = "",
    stand_in: bool = False,
) -> None:
    """Writes PNG and PDF."""
    item = _Item(name, title, results, stand_in)
    if item.status.name == "not_run":
        item.leave_out("not_run", _joined(item.status.gaps, item.status.fill))
        return
    remark = _joined(item.status.marks, one_seed(results), note)
    files = render(figure, _joined(remark, item.status.gaps), title=title)
    item.write(files, remark)
    _show_image(files[".png"], item.caption)
    _show_caption(item.caption, item.status.fill)


def save_table(
    table: pd.DataFrame,
    name: str,
    results: pd.DataFrame | None = None,
    *,
    across: str | None = None,
    bold: bool | str = False,
    brief: bool = False,
    shown: pd.DataFrame | None = None,
    title: str = "",
    note: str = "",
    stand_in: bool = False,
) -> None:
    """Writes CSV, Markdown and LaTeX. `across` is the column whose values head the columns of a summary.

    The notebook shows the whole table, or only the part `shown`. `brief` leaves the classes' spreads to the CSV file.
    """
    item = _Item(name, title, results, stand_in)
    if item.status.name == "not_run":
        item.leave_out("not_run", _joined(item.status.gaps, item.status.fill))
        return
    seeds = "" if "seeds" in table else one_seed(results)  # a summary says so itself
    layout, remark = Layout.of(table, across, bold, brief), _joined(item.status.marks, seeds, note)
    below = _joined(remark, item.status.gaps, item.status.fill)
    files = {".csv": to_csv(table, remark), ".md": layout.markdown(item.caption, below)}
    item.write(files | {".tex": layout.latex(item.title, _joined(remark, item.status.gaps))}, remark)
    _show_html((layout if shown is None else Layout.of(shown, across, bold, brief)).html(item.caption, below))


def leave_out(name: str, *, scene: str | None = None, photo: bool = False) -> None:
    """Say that an item is a photograph, or needs a scene that is not on this machine. A figure made before stays."""
    item = _Item(name)
    if photo:
        item.leave_out("photo", "A photograph in the paper, which no code can make.")
    elif not show_saved(name):
        item.leave_out("not_run", _joined("It needs a download.", to_fill(item.workspace, [scene or "all"])))


class _Item:
    def __init__(self, name: str, title: str = "", results: pd.DataFrame | None = None, stand_in: bool = False) -> None:
        self.name, self.workspace = name, Workspace.current()
        self.title = title or self.workspace.titles.get(name, "")
        self.caption = self.title or name
        self.stem = Path(name.split("-")[0] if "-" in name else "", f"{name}.suffix")
        self.status = Status.of(results, self.workspace, stand_in)

    def path(self, suffix: str) -> Path:
        return self.workspace.figures / self.stem.with_suffix(suffix)

    def write(self, files: Mapping[str, str | bytes], remark: str) -> None:
        for suffix, content in files.items():
            update(self.path(suffix), content)
        self.report(self.status.name, _joined(remark, self.status.gaps, self.status.fill), self.path(next(iter(files))))

    def leave_out(self, status: str, why: str) -> None:
        if self.workspace.tracked:  # it would pass for today's result there. Elsewhere it names its own parameters
            for suffix in SUFFIXES:
                self.path(suffix).unlink(missing_ok=True)
        self.report(status, why)
        _show_caption(self.caption, why)

    def report(self, status: str, note: str, path: Path | None = None) -> None:
        """Tell `hsilib reproduce`, which has the index written."""
        if self.workspace.driven:
            file = path.relative_to(self.workspace.root).as_posix() if path else ""
            about = json.dumps({"file": file, "status": status, "note": note})
            update(self.workspace.build / "items" / f"{self.name}.json", about)


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _show_image(content: bytes, description: str) -> None:
    from IPython.display import Image, display

    display(Image(content, alt=description))


def _show_caption(title: str, remark: str) -> None:
    _show_html(f"<p><small><b>{text.web(title)}.</b> {text.web(remark)}</small></p>")


def _show_html(html: str) -> None:
    from IPython.display import HTML, display

    display(HTML(html))
