"""What the diagrams are made of. Positions are in inches from the lower left corner, and name a part's centre."""

from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from numpy.typing import ArrayLike

WIDTH = 10.5
INK, MUTED = "#222222", "#555555"
COLOURS = {  # colour-blind safe: Okabe and Ito's palette, with Tol's indigo and grey
    "conv": "#56B4E9",
    "pointwise": "#F0E442",  # normalisation and activation
    "pool": "#009E73",
    "linear": "#E69F00",
    "attention": "#CC79A7",
    "module": "#332288",  # several kinds of layer in one box
    "loss": "#D55E00",
    "data": "#BBBBBB",  # tensors, and steps that learn nothing
}

Point = tuple[float, float]


def tint(kind: str, strength: ArrayLike = 0.4) -> np.ndarray:
    """The colour of a kind of layer, from white at strength 0 to full at 1. An array of strengths gives an image."""
    return 1 - np.asarray(strength)[..., None] * (1 - np.array(to_rgb(COLOURS[kind])))


@dataclass(frozen=True)
class Part:
    form: Literal["box", "cube", "operator", "image"]
    label: str = ""
    kind: str = "data"
    below: str = ""
    above: str = ""
    w: float = 0  # a box grows to fit its label
    h: float = 0
    x: float = 0
    y: float = 0
    pixels: np.ndarray | None = None

    @property
    def left(self) -> Point:
        return self.x - self.w / 2, self.y

    @property
    def right(self) -> Point:
        return self.x + self.w / 2, self.y

    @property
    def top(self) -> Point:
        return self.x, self.y + self.h / 2

    @property
    def bottom(self) -> Point:
        return self.x, self.y - self.h / 2


def box(label: str, kind: str, below: str = "", above: str = "", w: float = 0, h: float = 0.56) -> Part:
    return Part("box", label, kind, below, above, w, h)


def cube(label: str, below: str = "", above: str = "", side: float = 0.75) -> Part:
    return Part("cube", label, "data", below, above, side, side)


def operator(symbol: str, below: str = "", above: str = "") -> Part:
    """A circle: + adds and × multiplies, both element by element."""
    return Part("operator", symbol, "data", below, above, 0.3, 0.3)


def image(pixels: np.ndarray, side: float, below: str = "", above: str = "") -> Part:
    """An RGB array with square pixels, whose longer edge measures `side`."""
    h, w = side * np.array(pixels.shape[:2]) / max(pixels.shape[:2])
    return Part("image", "", "data", below, above, w, h, pixels=pixels)


def channel_weights(below: str, above: str) -> Part:
    return image(tint("attention", np.array([[0.9, 0.2, 0.6, 1, 0.1, 0.5]]).T), 0.78, below, above)


def spatial_weights(below: str, above: str) -> Part:
    rows, columns = np.ogrid[-3:4, -3:4]
    return image(tint("attention", np.exp(-(rows**2 + columns**2 + rows * columns) / 7)), 0.7, below, above)


class Diagram:
    """A white page on which parts are placed and joined."""

    def __init__(self, height: float) -> None:
        self.figure = plt.figure(figsize=(WIDTH, height), facecolor="white", layout="none")
        self.ax = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, height), autoscale_on=False)
        self.ax.set_axis_off()

    def text(self, x: float, y: float, words: str, **style: Any) -> Text:
        style = {"size": 10, "color": INK, "ha": "center", "va": "center", "zorder": 5} | style
        return self.ax.text(x, y, words, family="DejaVu Sans", **style)

    def footnote(self, words: str) -> None:
        self.text(WIDTH / 2, 0.12, words, color=MUTED, va="bottom")

    def outline(self, x: float, y: float, w: float, h: float, **style: Any) -> None:
        style = {"fc": "none", "ec": INK, "lw": 1, "zorder": 3} | style
        self.ax.add_patch(Rectangle((x - w / 2, y - h / 2), w, h, **style))

    def fitted(self, part: Part) -> Part:
        if part.form != "box":
            return part
        probe = self.text(0, 0, part.label)
        w, h = probe.get_window_extent().size / self.figure.dpi
        probe.remove()
        return replace(part, w=max(part.w, w + 0.2), h=max(part.h, h + 0.16))

    def place(self, part: Part, x: float, y: float) -> Part:
        part = replace(self.fitted(part), x=x, y=y)
        (x0, _), (x1, _), (_, y0), (_, y1) = part.left, part.right, part.bottom, part.top
        edge: dict[str, Any] = {"ec": INK, "lw": 1, "zorder": 2}
        match part.form:
            case "box":
                rounded = "round,pad=0,rounding_size=0.06"
                self.ax.add_patch(FancyBboxPatch((x0, y0), part.w, part.h, rounded, fc=tint(part.kind), **edge))
                self.text(x, y, part.label)
            case "cube":
                depth = part.w / 4
                xf, yf = x1 - depth, y1 - depth
                for strength, face in [
                    (0.2, [(x0, y0), (xf, y0), (xf, yf), (x0, yf)]),
                    (0.5, [(x0, yf), (xf, yf), (x1, y1), (x0 + depth, y1)]),
                    (0.9, [(xf, y0), (x1, y0 + depth), (x1, y1), (xf, yf)]),
                ]:
                    self.ax.add_patch(Polygon(face, fc=tint(part.kind, strength), joinstyle="round", **edge))
                self.text(x - depth / 2, y - depth / 2, part.label, size=13)
            case "operator":
                self.ax.add_patch(Circle((x, y), part.w / 2, fc="white", **edge))
                self.text(x, y, part.label, size=14)
            case "image":
                self.ax.imshow(part.pixels, extent=(x0, x1, y0, y1), origin="upper", interpolation="nearest", zorder=2)
                self.outline(x, y, part.w, part.h)
        self.text(x, y1 + 0.06, part.above, size=9.5, va="bottom", style="italic")
        self.text(x, y0 - 0.07, part.below, size=9, va="top", color=MUTED)
        return part

    def arrow(self, *points: Point, colour: str = INK, head: bool = True) -> None:
        style: dict[str, Any] = {"color": colour, "lw": 1.1, "mutation_scale": 11, "joinstyle": "miter", "zorder": 4}
        *start, before, tip = np.array(points, dtype=float)
        if head:  # stop short, as the outline of the head reaches past its tip
            tip -= 0.01 * (tip - before) / np.linalg.norm(tip - before)
        path = Path([*start, before, tip])
        self.ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>" if head else "-", **style))

    def dot(self, x: float, y: float) -> None:
        """A point where an arrow forks."""
        self.ax.add_patch(Circle((x, y), 0.035, fc=INK, lw=0, zorder=4))

    def join(self, a: Part, b: Part) -> None:
        """An arrow from `a` to a part on its right, with corners where they are not level."""
        if abs(a.y - b.y) < max(a.h - b.h, 0.02) / 2 and a.form == "box":
            self.arrow((a.right[0], b.y), b.left)
        elif abs(a.y - b.y) < max(b.h - a.h, 0.02) / 2:
            self.arrow(a.right, (b.left[0], a.y))
        elif b.form == "operator":
            self.arrow(a.right, (b.x, a.y), b.top if a.y > b.y else b.bottom)
        else:
            x = b.left[0] - 0.22
            self.arrow(a.right, (x, a.y), (x, b.y), b.left)

    def row(
        self, y: float, *steps: Part | tuple[Part, Part], span: Point = (0.4, WIDTH - 0.4), apart: float = 1.1
    ) -> list[Part]:
        """Spread steps evenly over `span` and join them. A pair runs in parallel, the first above the second."""
        columns = [[self.fitted(part) for part in (step if isinstance(step, tuple) else [step])] for step in steps]
        widths = [max(part.w for part in column) for column in columns]
        gap = (span[1] - span[0] - sum(widths)) / (len(steps) - 1)
        placed, x = [], span[0]
        for column, w in zip(columns, widths, strict=True):
            levels = [y] if len(column) == 1 else [y + apart / 2, y - apart / 2]
            placed.append([self.place(replace(p, w=w), x + w / 2, at) for p, at in zip(column, levels, strict=True)])
            x += w + gap
        for sources, targets in pairwise(placed):
            parallel = len(sources) == len(targets)
            for a, b in zip(sources, targets, strict=True) if parallel else product(sources, targets):
                self.join(a, b)
        return [part for column in placed for part in column]

    def wrap(self, last: Part, first: Part, y: float) -> None:
        """Lead from the end of one row to the start of the next, crossing the page at height `y`."""
        right, left = WIDTH - 0.12, 0.12
        self.arrow(last.right, (right, last.y), (right, y), (left, y), (left, first.y), first.left)

    def skip(self, before: Part, target: Part, y: float, label: str = "") -> None:
        """Carry the input of `before` along height `y` to the operator `target`."""
        x = before.left[0] - 0.2
        self.dot(x, before.y)
        self.arrow((x, before.y), (x, y), (target.x, y), target.top if y > target.y else target.bottom)
        self.text((x + target.x) / 2, y + 0.04, label, size=9, color=MUTED, va="bottom")

    def group(self, label: str, xs: Point, ys: Point) -> None:
        (x0, x1), (y0, y1) = xs, ys
        rounded = "round,pad=0,rounding_size=0.1"
        self.ax.add_patch(FancyBboxPatch((x0, y0), x1 - x0, y1 - y0, rounded, fc="#F8F8F8", ec="#AAAAAA", zorder=0))
        self.text(x0 + 0.12, y1 - 0.1, label, ha="left", va="top", weight="bold", color=MUTED)

    def tie(self, upper: Part, lower: Part) -> None:
        """Mark two boxes as one layer used twice."""
        self.ax.plot(*zip(upper.bottom, lower.top, strict=True), color=MUTED, lw=1.1, ls=":")
        self.text(upper.x + 0.07, (upper.y + lower.y) / 2, "same\nweights", size=9, color=MUTED, ha="left")

    def gates(self, source: Part, upper: Part, lower: Part, x: float, out: Part, eqs: tuple[str, str]) -> None:
        """Multiply `source` by the weights `upper` and by the weights `lower`, at `x`, and add the products."""
        self.arrow(source.right, (x, source.y), head=False)
        self.dot(x, source.y)
        plus, _ = self.row(source.y, operator("+"), out, span=(x + 0.6, WIDTH - 0.25))
        for weights, times in [(upper, operator("×", above=eqs[0])), (lower, operator("×"))]:
            times = self.place(times, x, weights.y)
            self.join(weights, times)
            self.join(times, plus)
            self.arrow((x, source.y), times.bottom if weights is upper else times.top)
        self.text(x, lower.y - 0.22, eqs[1], size=9.5, va="top", style="italic")
