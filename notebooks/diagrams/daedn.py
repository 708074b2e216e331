"""DAEDN on the paper's data: 40×40 crops, 125 bands, 10 species. The 16 components and all widths are our reading."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from hsilib.datasets.crops import Crops
from hsilib.plots import false_colour, text

from .drawing import MUTED, Diagram, box, channel_weights, cube, operator, spatial_weights

FEATURES = "16×40×40"


def calibration(raw: np.ndarray, white: np.ndarray, dark: np.ndarray, reflectance: np.ndarray) -> Figure:
    """A scan before and after Eq. 1: one band, and the mean spectra."""
    figure, bands = Figure((11, 4.4), layout="constrained"), range(1, raw.shape[2] + 1)
    (counts, references), (result, spectrum) = figure.subplots(2, 2, width_ratios=[3, 2])
    for axes, scan, title in ((counts, raw, "Counts I"), (result, reflectance, "Reflectance X")):
        figure.colorbar(axes.imshow(scan[..., 4], cmap="gray"), shrink=0.6)
        axes.set(title=f"{title}, band 5", xticks=[], yticks=[])
    for scan, label in ((white, "white W"), (raw, "core I"), (dark, "dark b")):
        references.plot(bands, scan.mean(axis=(0, 1)), "o-", label=label)
    references.set(ylabel="Mean count")
    references.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    spectrum.plot(bands, reflectance.mean(axis=(0, 1)), "o-", color="black")
    spectrum.set(xlabel="Band", ylabel="Mean reflectance", ylim=(0, 0.5))
    return figure


def crops(cut: Crops, class_names: dict[int, str], title: str = "") -> Figure:
    """Two crops of each class in false colour, each above its turned twin."""
    labels = cut.labels
    examples = np.array([[cut[n] for n in np.flatnonzero(labels == class_id)[:4]] for class_id in class_names])
    pictures = false_colour(examples.reshape(-1, *examples.shape[-2:])).reshape(*examples.shape[:-1], 3)
    figure = Figure((max(7, 1.15 * len(class_names)), 5.2), layout="constrained")
    panels = figure.subplots(4, len(class_names), subplot_kw={"xticks": [], "yticks": []})
    for column, name, four in zip(panels.T, class_names.values(), pictures, strict=True):
        column[0].set_title(textwrap.fill(text.plot(name), 14), fontsize=9)
        for axes, picture in zip(column, four, strict=True):
            axes.imshow(picture, interpolation="nearest")
    for axes, name in zip(panels[:, 0], ("A crop", "Its twin", "Another crop", "Its twin"), strict=True):
        axes.set_ylabel(name)
    figure.suptitle(text.plot(title), size=10)
    return figure


def network() -> Figure:
    """From a crop to its species."""
    d = Diagram(4.9)
    front = d.row(
        3.65,
        cube("$X$", "125×40×40", "Crop (Eq. 1)", side=0.9),
        box("PCA", "data", FEATURES, w=0.8),
        box("Conv 3×3\nBN, ReLU", "conv", FEATURES),
        (
            box("Channel\nattention", "attention", above="Eq. 2"),
            box("Spatial\nattention", "attention", FEATURES, "Eq. 3"),
        ),
        operator("+"),
        box("Encoder\nconv 7×7, conv 3×3", "conv", "12×10×10"),
    )
    back = d.row(
        1.2,
        box("Dense\nblock 1", "module", "60×10×10", "Eq. 4", w=0.9),
        box("Transition", "pool", "30×5×5"),
        box("Dense\nblock 2", "module", "78×5×5", "Eq. 4", w=0.9),
        box("Transition", "pool", "39×3×3"),
        box("Dense\nblock 3", "module", "87×3×3", "Eq. 4", w=0.9),
        box("BN, ReLU,\nglobal mean", "pool", "87"),
        box("Linear,\nsoftmax", "linear", "10 species"),
        span=(0.5, 10.1),
    )
    d.group("DenseNet", (0.3, back[4].right[0] + 0.17), (0.55, 2.1))
    d.wrap(front[-1], back[0], 2.3)
    d.footnote("A transition is BN, ReLU, a 1×1 convolution that halves the channels, and 2×2 average pooling.")
    return d.figure


def dual_attention() -> Figure:
    """Channel and spatial weights, computed side by side."""
    d = Diagram(3.9)
    source = d.place(cube("$F$", FEATURES), 0.7, 2.15)
    span = (2.6, 6.2)
    channel, by_channel = d.row(
        3.1,
        box("Channel attention", "attention", "which channels matter?", "Eq. 2", w=1.7),
        channel_weights("16×1×1", "$M_c(F)$"),
        span=(span[0], span[1] - 0.28),
    )
    spatial, by_pixel = d.row(
        1.2,
        box("Spatial attention", "attention", "which pixels matter?", "Eq. 3", w=1.7),
        spatial_weights("1×40×40", "$M_s(F)$"),
        span=span,
    )
    for part in channel, spatial:
        d.arrow((1.8, source.y), (1.8, part.y), part.left)
    d.dot(1.8, source.y)
    d.gates(source, by_channel, by_pixel, 7.5, cube("", FEATURES, "To encoder"), ("$F · M_c(F)$", "$F · M_s(F)$"))
    d.footnote("Both branches see the same F. In CBAM, the spatial branch would see the channel branch's output.")
    return d.figure


def channel_attention() -> Figure:
    """Eq. 2: one weight per channel."""
    d = Diagram(3.1)
    mlp = "Linear, ReLU, linear\n16→4→16"
    parts = d.row(
        1.9,
        cube("$F$", FEATURES, side=0.9),
        (box("Mean over\npixels", "pool", "16"), box("Max over\npixels", "pool", "16")),
        (box(mlp, "linear", above="MLP"), box(mlp, "linear", "16")),
        operator("+"),
        box("Sigmoid", "pointwise"),
        channel_weights("16×1×1", "$M_c(F)$"),
        span=(0.4, 9.9),
    )
    d.tie(*parts[3:5])
    d.text(
        5.25,
        0.35,
        r"Eq. 2:   $M_c(F) = \sigma(\mathrm{MLP}(\mathrm{AvgPool}(F)) + \mathrm{MLP}(\mathrm{MaxPool}(F)))$",
        size=13,
    )
    return d.figure


def spatial_attention() -> Figure:
    """Eq. 3: one weight per pixel."""
    d = Diagram(3.0)
    d.row(
        1.9,
        cube("$F$", FEATURES, side=0.9),
        (box("Mean over\nchannels", "pool", "1×40×40"), box("Max over\nchannels", "pool", "1×40×40")),
        box("Stack", "data", "2×40×40"),
        box("Conv 7×7", "conv", "1×40×40"),
        box("Sigmoid", "pointwise"),
        spatial_weights("1×40×40", "$M_s(F)$"),
    )
    d.text(5.25, 0.35, r"Eq. 3:   $M_s(F) = \sigma(f^{7×7}([\mathrm{AvgPool}(F);\ \mathrm{MaxPool}(F)]))$", size=13)
    return d.figure


def encoder() -> Figure:
    """Two strided convolutions that compress the weighted features."""
    d = Diagram(2.9)
    d.row(
        1.75,
        cube("", f"{FEATURES}\n25,600 values", "From the attention", side=1.5),
        box("Conv 7×7\nstride 2", "conv"),
        box("BN,\nReLU", "pointwise"),
        cube("", "12×20×20\n4,800 values", side=0.75),
        box("Conv 3×3\nstride 2", "conv"),
        box("BN,\nReLU", "pointwise"),
        cube("", "12×10×10\n1,200 values", "To the\ndense blocks", side=0.375),
        span=(0.3, 9.9),
    )
    d.footnote("There is no decoder and no reconstruction loss: the encoder learns from the classification loss alone.")
    return d.figure


def dense_block() -> Figure:
    """The first dense block, whose stack of maps grows by 12 with each layer, and one layer opened up."""
    d = Diagram(5.7)
    floor, slab, step = 2.9, 0.5, 2.2
    for layer in range(5):
        x = 0.85 + layer * step
        for level in range(layer + 1):
            maps = d.place(box(f"$x_{level}$", "data", w=0.7, h=slab), x, floor + level * slab)
            if level < layer:
                d.arrow((x - step + 0.42, maps.y), (x - 0.42, maps.y), colour="#999999")
        d.outline(x, floor + layer * slab / 2, 0.84, (layer + 1) * slab + 0.14, lw=1.6)
        d.text(x, floor - 0.48, f"{12 * (layer + 1)}×10×10", size=9, color=MUTED)
        if layer:
            h = d.place(box(f"$H_{layer}$", "module", w=0.7, h=0.4), x - step / 2, maps.y)
            d.arrow((x - step, maps.y - slab / 2 + 0.07), (x - step, h.y), h.left)
            d.arrow(h.right, (x - 0.42, h.y))
    d.text(0.5, 5.3, r"Eq. 4:   $x_l = H_l([x_0, x_1, \ldots, x_{l-1}])$", size=13, ha="left")
    words = (
        "Each layer reads the whole framed stack and adds 12 new maps.\nEarlier maps pass on unchanged (grey arrows)."
    )
    d.text(0.5, 4.85, words, color=MUTED, ha="left")
    d.group("Inside a layer, here the third", (0.15, 10.35), (0.35, 2.1))
    d.row(
        1.1,
        box("$[x_0, x_1, x_2]$", "data", "36×10×10"),
        box("BN,\nReLU", "pointwise"),
        box("Conv 1×1", "conv", "48×10×10", "bottleneck"),
        box("BN,\nReLU", "pointwise"),
        box("Conv 3×3", "conv", "12×10×10"),
        box("$x_3$", "data", "12×10×10", w=0.7),
        span=(0.5, 10),
    )
    return d.figure
