"""DACINet on Indian Pines: 36 principal components, 17×17 patches, 16 classes. The layer widths are our reading."""

from matplotlib.figure import Figure

from .drawing import Diagram, box, channel_weights, cube, operator, spatial_weights

PATCH = "36×17×17"


def pipeline() -> Figure:
    """From the scene to the class of one pixel."""
    d = Diagram(4.6)
    front = d.row(
        3.75,
        cube("$X$", "200×145×145", "Scene", side=0.95),
        box("PCA", "data", "36×145×145", "Eq. 1", w=0.9),
        box("Cut a patch\naround a pixel", "data"),
        cube("$Y$", PATCH),
        box("CIFM\nresidual blocks", "module", PATCH, "Eqs. 2–7"),
        box("CSDA\ndouble attention", "attention", PATCH, "Eqs. 8–15"),
    )
    back = d.row(
        1.45,
        box("3D conv\n7×3×3\nBN, ReLU", "conv", "8×30×15×15", "Eq. 16", w=1),
        box("3D conv\n7×3×3\nBN, ReLU", "conv", "8×24×13×13", "Eq. 16", w=1),
        box("Merge\nchannels\nand bands", "data", "192×13×13"),
        box("2D conv\n3×3\nBN, ReLU", "conv", "64×11×11", "Eq. 17", w=1),
        box("2D conv\n3×3\nBN, ReLU", "conv", "256×9×9", "Eq. 17", w=1),
        box("Flatten", "data", "20,736"),
        box("Linear,\nsoftmax", "linear", "16 classes", "loss: Eq. 18"),
        span=(0.5, 10.1),
    )
    d.group("Hybrid convolutional layer (HCL)", (0.3, back[4].right[0] + 0.17), (0.65, 2.5))
    d.wrap(front[-1], back[0], 2.75)
    d.footnote(
        "No padding in the HCL: every convolution takes 2 pixels from the side, and a 3D one also takes 6 bands."
    )
    return d.figure


def cifm() -> Figure:
    """The context interaction fusion module, and one of its residual blocks."""
    d = Diagram(4.6)
    d.row(
        4.0,
        cube("$Y$", f"1×{PATCH}"),
        box("Residual\nblock 1", "module", w=1.2),
        cube("$Y_1$", f"1×{PATCH}"),
        box("Residual\nblock 2", "module", w=1.2),
        cube("$Y_f$", f"1×{PATCH}"),
        span=(1.6, 8.9),
    )
    d.group("Inside a residual block", (0.15, 10.35), (0.55, 3.1))
    _, first, *_, plus, _ = d.row(
        2.0,
        cube("$Y$", f"1×{PATCH}"),
        box("3D conv\n7×3×3", "conv", f"4×{PATCH}", "Eq. 2", w=1),
        box("Batch\nnorm", "pointwise", above="Eq. 4"),
        box("ReLU", "pointwise", above="Eq. 3"),
        box("3D conv\n1×1×1", "conv", f"1×{PATCH}", "Eq. 5", w=1),
        box("Batch\nnorm", "pointwise", above="Eq. 6"),
        operator("+", above="Eq. 7"),
        cube("$Y_1$", f"1×{PATCH}"),
    )
    d.skip(first, plus, 0.9, "skip connection: the block learns only a correction to its input")
    d.footnote(
        "Padding keeps the size. One block looks across 7 bands and 3×3 pixels; two see 13 bands and 5×5 pixels."
    )
    return d.figure


def csda() -> Figure:
    """Channel-spatial double attention: two sets of weights from one input."""
    d = Diagram(6.4)
    span = (1.75, 7.5)
    source = d.place(cube("$Y_f$", PATCH), 0.6, 3.3)
    d.group("Channel branch: which bands matter?", (1.4, 8.5), (3.5, 6.3))
    channel = d.row(
        4.75,
        (box("Max over\npixels", "pool", "36", "Eq. 8"), box("Mean over\npixels", "pool", "36")),
        (box("MLP\n36→9→36", "linear", above="Eq. 10"), box("MLP\n36→9→36", "linear", "36")),
        operator("+"),
        box("Sigmoid", "pointwise", above="assumed"),
        channel_weights("36×1×1", "$Z$"),
        span=span,
    )
    d.tie(*channel[2:4])
    d.group("Spatial branch: which pixels matter?", (1.4, 8.5), (0.3, 3.1))
    spatial = d.row(
        1.55,
        (box("Max over\nbands", "pool", "1×17×17", "Eq. 9"), box("Mean over\nbands", "pool", "1×17×17")),
        box("Stack", "data", "2×17×17", "Eq. 12"),
        box("2D conv\n7×7", "conv", "1×17×17", "Eq. 13"),
        box("Sigmoid", "pointwise", above="assumed"),
        spatial_weights("1×17×17", "$U$"),
        span=span,
    )
    for pool in channel[:2] + spatial[:2]:
        d.arrow((1.22, source.y), (1.22, pool.y), pool.left)
    d.dot(1.22, source.y)
    d.gates(source, channel[-1], spatial[-1], 8.1, cube("$F$", PATCH, "Eq. 15"), ("Eq. 11", "Eq. 14"))
    return d.figure
