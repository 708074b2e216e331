"""Pictures that answer to sliders and menus."""

from collections.abc import Callable
from typing import Any

import ipywidgets
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from hsilib.plots.save import png
from hsilib.workspace import Workspace


def slider(value: int, low: int, high: int, step: int = 1) -> ipywidgets.IntSlider:
    return ipywidgets.IntSlider(value, low, high, step, continuous_update=False)


def explore(draw: Callable[..., Figure], **controls: ipywidgets.IntSlider | list[Any]) -> None:
    """Redraw `draw(**values)` whenever a control moves. A list becomes a menu.

    The first picture is drawn directly, so an error in it stops the notebook. Under `hsilib reproduce` that picture is
    all that is shown, and it stays in the notebook for readers without a kernel.
    """
    widgets = {name: ipywidgets.Dropdown(options=c) if isinstance(c, list) else c for name, c in controls.items()}

    def picture() -> bytes:
        return png(draw(**{name: widget.value for name, widget in widgets.items()}))

    image = ipywidgets.Image(value=picture(), format="png", layout={"max_width": "100%", "align_self": "flex-start"})
    for name, widget in widgets.items():
        widget.description, widget.style.description_width = name.replace("_", " "), "initial"
        widget.observe(lambda _: setattr(image, "value", picture()), "value")
    if Workspace.handed_down():
        display(Image(image.value, alt="The explorer's first picture"))
        display(Markdown(f"*Run this cell to get controls for: {', '.join(w.description for w in widgets.values())}.*"))
    else:
        display(ipywidgets.VBox([ipywidgets.HBox([*widgets.values()], layout={"flex_flow": "row wrap"}), image]))
