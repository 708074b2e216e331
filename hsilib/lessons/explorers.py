"""Pictures that change: with sliders and menus, or as a network learns."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets
from IPython.display import DisplayHandle, Image, Markdown, display
from matplotlib.figure import Figure

from hsilib.plots.curves import COLOURS
from hsilib.plots.save import png
from hsilib.plots.status import job_marks
from hsilib.training.progress import watching
from hsilib.workspace import Workspace


def slider(value: int, low: int, high: int, step: int = 1) -> ipywidgets.IntSlider:
    return ipywidgets.IntSlider(value, low, high, step, continuous_update=False)


def explore(draw: Callable[..., Figure], **controls: ipywidgets.IntSlider | list[Any]) -> None:
    """Redraw `draw(**values)` whenever a control moves. A list becomes a menu.

    The picture is an ordinary output and no widget, so it is saved with the notebook and shows without a kernel.
    The first one is drawn directly, so an error in it stops the notebook.
    """
    widgets = {name: ipywidgets.Dropdown(options=c) if isinstance(c, list) else c for name, c in controls.items()}
    workspace, output = Workspace.current(), DisplayHandle()

    def picture() -> Image:
        figure = draw(**{name: widget.value for name, widget in widgets.items()})
        return Image(png(figure, job_marks(workspace)), alt="The explorer's picture")

    first = picture()
    for name, widget in widgets.items():
        widget.description, widget.style.description_width = name.replace("_", " "), "initial"
        widget.observe(lambda _: output.update(picture()), "value")
    if not workspace.driven:
        box = ipywidgets.HBox([*widgets.values()], layout={"flex_flow": "row wrap"})
        display(box._repr_mimebundle_() | {"text/plain": ""}, raw=True)  # where no widget can be shown, nothing is
    output.display(first)
    names = ", ".join(widget.description for widget in widgets.values())
    display(Markdown(f"*The controls ({names}) work once the whole lesson has run: choose Run > Run All Cells.*"))


@contextmanager
def live_curve(epochs: int, ylabel: str = "Training loss") -> Iterator[Callable[[float], None]]:
    """A curve that grows while a loop trains, with the epoch, the loss and the time left above it.

    with live_curve(epochs) as add:
        for epoch in range(epochs):
            ...
            add(loss)

    hsilib's own loop adds its losses by itself: `with live_curve(5): Classifier("dacinet", epochs=5).fit(...)`.
    """
    values: list[float] = []
    output, watched = DisplayHandle(), not Workspace.current().driven
    began = drawn = time.monotonic()

    def picture(remark: str = "") -> Image:
        figure = Figure((6, 2.8), layout="constrained")
        axes = figure.subplots()
        axes.plot(range(1, len(values) + 1), values, ".-", color=COLOURS[0])
        title = f"Epoch {len(values)} of {epochs}: {values[-1]:.3g}{remark}" if values else "Starting"
        axes.set(xlim=(0, epochs + 1), ylim=(0, None), xlabel="Epoch", ylabel=ylabel, title=title)
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        return Image(png(figure), alt=f"{ylabel} after each epoch")

    def add(value: Any) -> None:
        nonlocal drawn
        values.append(value.item() if hasattr(value, "item") else value)
        if watched and time.monotonic() - drawn > 1:  # drawing takes a tenth of that
            left = (time.monotonic() - began) * (epochs / len(values) - 1)
            output.update(picture(f", about {left:.0f} s left"))
            drawn = time.monotonic()

    output.display(picture())
    try:
        with watching(lambda epoch: add(epoch.loss)):
            yield add
    finally:
        output.update(picture())
