"""MSTCC on Indian Pines: 200 bands, 27×27 patches, 16 classes. The paper gives no sizes, so the backbone is ours."""

import numpy as np
from matplotlib.figure import Figure

from hsilib.models import get_method

from .drawing import COLOURS, MUTED, Diagram, Part, box, cube, image, operator, tint

PATCH = "200×27×27"
READING = get_method("mstcc").config
A, B, C = (width * (1 + READING.widening) for width in (32, 48, 64))  # the stages' widths
TOY_SCORES = -0.1 * np.array(
    [
        [31, 28, 24, 26, 22, 27, 33],
        [27, 12, 4, 3, 5, 19, 29],
        [9, 4, 3, 2, 6, 21, 25],
        [5, 3, 1, 0, 4, 18, 2],
        [7, 5, 2, 1, 3, 23, 26],
        [24, 22, 17, 20, 25, 28, 30],
        [29, 26, 23, 21, 27, 32, 34],
    ]
)


def network() -> Figure:
    """The input mask, the four stages and the head, and one stage opened up."""
    d = Diagram(4.9)
    d.row(
        4.15,
        cube("$x$", PATCH, "Patch"),
        box("Input\nmask", "attention", PATCH, "Eq. 1", w=0.8),
        box("Stage 1\nstride 3", "module", f"{A}×9×9", f"{A // 16} heads"),
        box("Stage 2\nstride 2", "module", f"{B}×5×5", f"{B // 16} heads"),
        box("Stage 3\nstride 2", "module", f"{C}×3×3", f"{C // 16} heads"),
        box("Stage 4, CCB\nstride 1", "module", f"{C}×3×3", f"{C // 16} heads"),
        box("Layer norm,\ntoken mean", "pool", f"{C}"),
        box("Linear,\nsoftmax", "linear", "16 classes"),
        span=(0.25, 10.25),
    )
    _, _, relu, norm1, attention, plus1, norm2, _, plus2 = d.row(
        2.3,
        box("Depth-wise\nconv 3×3", "conv", "strided, each\nchannel alone"),
        box("Conv\n1×1", "conv", "mixes\nchannels"),
        box("BN,\nReLU", "pointwise"),
        box("Layer\nnorm", "pointwise"),
        box("Self-\nattention", "attention"),
        operator("+"),
        box("Layer\nnorm", "pointwise"),
        box("Linear, 3×3\ndepth-wise conv,\nReLU, linear", "module", "feed-forward"),
        operator("+"),
        span=(0.3, 9.95),
    )
    d.arrow(plus2.right, (10.25, plus2.y))
    d.skip(norm1, plus1, 2.85)
    d.skip(norm2, plus2, 2.85)
    border = relu.right[0] + 0.1
    d.group("In every stage: a patch embedding", (0.15, border - 0.03), (0.65, 3.3))
    d.group("then a transformer block", (border + 0.03, 10.35), (0.65, 3.3))
    ccb = d.place(
        box("Channel correlation\nblock (CCB)", "attention", "stage 4 only: added to the attention heads"),
        attention.x - 0.1,
        1.35,
    )
    d.arrow(norm1.bottom, (norm1.x, ccb.y), ccb.left)
    d.arrow((attention.x, ccb.top[1]), attention.bottom)
    d.footnote(
        "Each position of a stage's map is one token. Stage 1 adds a learned position table after its embedding."
    )
    return d.figure


def _reach(scores: np.ndarray, threshold: float) -> int:
    """How many of the scores along one arm come before the first that is below the threshold."""
    return int(np.cumprod(scores >= threshold).sum())


def input_mask() -> Figure:
    """The mask's steps, each worked through on a 7×7 patch."""
    d = Diagram(6.9)
    patch, *_, times, _ = d.row(
        5.6,
        cube("$x$", PATCH),
        (box("θ: conv 1×1\non the centre", "conv", "one number"), box("η: conv 1×1\non every pixel", "conv", "27×27")),
        box("1. Score\n−(θ − η)²", "data", "27×27"),
        box("2. Grow\na region", "data", "N pixels"),
        box("3. Softmax,\ntimes N", "attention", "27×27", "Eq. 1"),
        operator("×"),
        cube("", PATCH, "Weighted"),
        apart=1,
    )
    d.arrow(patch.top, (patch.x, 6.7), (times.x, 6.7), times.top)

    scores, c, cell = TOY_SCORES, 3, 0.41
    threshold = scores[c - 1 : c + 2, c - 1 : c + 2].min()
    arms = {
        (-1, 0): scores[c - 1 :: -1, c],
        (1, 0): scores[c + 1 :, c],
        (0, -1): scores[c, c - 1 :: -1],
        (0, 1): scores[c, c + 1 :],
    }
    up, down, left, right = reaches = [_reach(arm, threshold) for arm in arms.values()]
    kept = np.zeros(scores.shape, dtype=bool)
    kept[c - up : c + down + 1, c - left : c + right + 1] = True
    outside = 0 if READING.pool_centre else READING.outside
    weights = np.where(kept, np.exp(scores) / np.exp(scores[kept]).mean(), outside)
    if READING.pool_centre:
        effect = "The weighted mean replaces the centre."
    else:
        effect = "Every other pixel stays as it is." if outside == 1 else f"Every other pixel has weight {outside:g}."

    def at(panel: Part, row: float, column: float) -> tuple[float, float]:
        return panel.x + (column - c) * cell, panel.y - (row - c) * cell

    def number(value: float) -> str:
        return f"{value:.1f}".replace("-", "−") if value else "0"

    d.group("A 7×7 example", (0.15, 10.35), (0.1, 4.4))
    similarity = tint("data", np.exp(scores))
    notes = [
        f"The threshold T is the lowest score among\nthe centre's 8 neighbours: {number(threshold)}.",
        "Four arms grow until a score is below T (×).\nThe rectangle that they span is kept.",
        f"The N = {kept.sum()} weights average 1.\n{effect}",
    ]
    scored, grown, weighted = d.row(
        2.25,
        image(similarity, 7 * cell, notes[0], "1. Scores: 0 is most like the centre"),
        image(similarity, 7 * cell, notes[1], "2. Region"),
        image(tint("attention", 0.8 * kept * weights / weights.max()), 7 * cell, notes[2], "3. Weights"),
    )
    for (row, column), score in np.ndenumerate(scores):
        d.text(*at(scored, row, column), number(score), size=9, weight="bold" if score == threshold else "normal")
        d.text(*at(weighted, row, column), number(weights[row, column]), size=9)
    d.outline(scored.x, scored.y, 3 * cell, 3 * cell, lw=1.8)
    for panel in grown, weighted:
        centre = at(panel, c + (down - up) / 2, c + (right - left) / 2)
        d.outline(*centre, (left + right + 1) * cell, (up + down + 1) * cell, lw=1.8)
    d.dot(grown.x, grown.y)
    for (dr, dc), reach in zip(arms, reaches, strict=True):
        d.arrow((grown.x, grown.y), at(grown, c + dr * (reach + 0.3), c + dc * (reach + 0.3)))
        if reach < c:
            d.text(*at(grown, c + dr * (reach + 1), c + dc * (reach + 1)), "×", size=18, color=COLOURS["loss"])
    return d.figure


def channel_correlation() -> Figure:
    """Stage 4's attention: tokens are mixed as usual, and channels by their correlation."""
    d = Diagram(5.9)
    source = d.place(box("Normalised\ntokens", "data", f"9 tokens ×\n{C} channels"), 0.65, 3.75)
    d.group("Self-attention relates the tokens", (1.55, 8.2), (4.25, 5.8))
    query, *_, by_token = d.row(
        4.95,
        box("Linear\nQ and K", "linear", f"9×{C} each", w=1.2),
        box(r"softmax$(QK^\top/\sqrt{16}\,)$", "attention"),
        image(tint("attention", np.random.default_rng(0).random((9, 9)) ** 2), 0.62, f"{C // 16} heads × 9×9", "A"),
        box("$AV$", "attention", w=1.1),
        span=(1.85, 8),
    )
    values = d.place(box("Linear\nV", "linear", w=1.2), query.x, source.y)
    d.group("The CCB relates the channels", (1.55, 8.2), (0.5, 3.25))
    channels = np.arange(12)
    correlation = np.exp(-abs(channels[:, None] - channels) / 3)
    scale, _, _, times, by_channel = d.row(
        2.3,
        box("Centre each\nchannel, scale\nto length 1", "pointwise", f"Z: 9×{C}", w=1.2),
        box(r"$Z^\top Z$", "attention"),
        image(tint("attention", correlation), 0.8, f"{C}×{C}", "R"),
        operator("×"),
        box(r"$V\,(R \odot W)$", "attention", f"9×{C}", w=1.1),
        span=(1.85, 8),
    )
    learned = d.place(box("W, learned", "linear", f"{C}×{C}, starts at zero", h=0.4), times.x, 1.1)
    d.arrow(learned.top, times.bottom)
    for part in query, values, scale:
        d.arrow(source.right, (1.37, source.y), (1.37, part.y), part.left)
    d.dot(1.37, source.y)
    d.dot(by_token.x, values.y)
    for end in by_token.bottom, by_channel.top:
        d.arrow(values.right, (by_token.x, values.y), end)
    d.text(5.2, values.y + 0.05, f"both paths mix the same values, 9×{C}", size=9, color=MUTED, va="bottom")
    plus, _ = d.row(source.y, operator("+"), box("Output\nprojection", "linear", f"9×{C}"), span=(8.5, 10.3))
    d.join(by_token, plus)
    d.join(by_channel, plus)
    d.footnote("⊙ and × multiply element by element. While W is zero, the block is plain self-attention.")
    return d.figure
