"""SKDN on Indian Pines: 110 principal components, 13×13 patches, 16 classes."""

import numpy as np
from matplotlib.figure import Figure

from .drawing import COLOURS, INK, MUTED, Diagram, Part, box, cube, image, operator, tint

TOY_CLASSES = np.array([0, 0, 1, 0, 0, 1, 2, 2, 1])
TOY_ORDER = np.array([5, 1, 2, 3, 6, 4, 0, 7, 8])  # which pixel lies at each position after shuffling


def shuffling(before: np.ndarray, after: np.ndarray) -> Figure:
    """A scene before and after shuffling, as RGB arrays (rows, columns, 3) in [0, 1], beside a 3×3 example."""
    d = Diagram(3.9)
    d.group("The scene", (0.1, 5.6), (0.55, 3.8))
    d.row(2.0, image(before, 2.4, above="Original"), image(after, 2.4, above="Shuffled"), span=(0.25, 5.45))

    d.group("A 3×3 example with r = 50%", (5.75, 10.4), (0.55, 3.8))
    cell, bands = 0.65, np.linspace(-1, 1, 30)
    colours = np.array([tint(kind, 0.5) for kind in ("conv", "linear", "pool")])
    spectra = [np.tanh(5 * bands), -bands, 2 * np.exp(-8 * bands**2) - 1]
    orders = np.arange(9), TOY_ORDER
    original, shuffled = (colours[TOY_CLASSES[order]].reshape(3, 3, 3) for order in orders)
    panels = d.row(
        2.15,
        image(original, 3 * cell, "Draw 4 of the 9 positions\n(thick frames)", "Original"),
        image(shuffled, 3 * cell, "Permute these pixels\namong themselves", "Shuffled"),
        span=(5.92, 10.23),
    )
    for panel, order in zip(panels, orders, strict=True):
        for position, pixel in enumerate(order):
            x, y = panel.x + (position % 3 - 1) * cell, panel.y - (position // 3 - 1) * cell
            moved = TOY_ORDER[position] != position
            d.outline(x, y, cell, cell, lw=0.5)
            if moved:
                d.outline(x, y, cell - 0.07, cell - 0.07, lw=2)
            d.text(x, y + 0.15, str(pixel + 1), weight="bold" if moved else "normal")
            d.ax.plot(x + 0.22 * bands, y - 0.11 + 0.11 * spectra[TOY_CLASSES[pixel]], color=INK, lw=1, zorder=4)
    d.footnote("A pixel takes its whole spectrum (curve) and its label (colour) with it. Only its neighbours change.")
    return d.figure


def branches() -> Figure:
    """The paper's two separate networks, above the released code's single one."""

    def patches(pixels: str, shape: str) -> Part:
        return box(f"Patches around\n{pixels}", "data", shape, w=1.4)

    d = Diagram(7.2)
    separate = box("Backbone A", "module", w=1.3), box("Backbone B", "module", w=1.3)
    shared = box("One backbone,\nrun on each\nbatch in turn", "module", w=1.3, h=1.9)
    panels = [
        (5.3, "The paper: two networks with separate weights", separate, "the same pixels", "110×13×13"),
        (1.75, "The released code: one shared network", shared, "a second draw", ""),
    ]
    lessons = [
        "Each term's gradient reaches one network only, so A learns nothing from the shuffled scene.",
        "Both gradients reach the same weights. The second draw holds mostly test pixels of the original scene.",
    ]
    for (y, label, backbones, pixels, shape), lesson in zip(panels, lessons, strict=True):
        d.group(label, (0.1, 10.4), (y - 1.65, y + 1.75))
        parts = d.row(
            y,
            (cube("", above="Original", side=0.65), cube("", above="Shuffled", side=0.65)),
            (patches("training pixels", shape), patches(pixels, shape)),
            backbones,
            (box("Cross-entropy", "loss", above="$L_{ori}$"), box("Cross-entropy", "loss", above="$L_{rec}$")),
            (operator("×", above="α = 1"), operator("×", above="β = 0.5")),
            operator("+"),
            box(r"$L = \alpha L_{ori} + \beta L_{rec}$", "loss", above="Eq. 1"),
            span=(0.3, 10.25),
            apart=1.3,
        )
        network, losses = parts[4], parts[-6:-4]
        for loss in losses:
            start, end = loss.left[0], network.right[0]
            d.arrow((start, loss.y - 0.17), (end, loss.y - 0.17), colour=COLOURS["loss"])
            d.text((start + end) / 2, loss.y - 0.34, "gradient", size=9, color=MUTED, va="top")
        d.text(5.25, y - 1.44, lesson, color=MUTED)
    return d.figure
