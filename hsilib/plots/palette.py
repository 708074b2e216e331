"""A figure's pixels in 256 colours, which makes its PNG file and the notebook that shows it much smaller."""

import numpy as np
from PIL import Image

EXACT = 64  # the commonest colours, which are those of the page, the lines and the classes, stay as they are
TOLERANCE = 20  # levels of 255 by which a rarer colour, as on the edge of a letter, may move


def with_palette(image: Image.Image) -> Image.Image:
    """An RGB image with a palette, or as it is if that would show, as in a false-colour picture."""
    codes = np.asarray(image.convert("RGBA")).view("<u4")[..., 0]
    distinct, counts = np.unique(codes, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    colours = distinct[order, None].view(np.uint8)[:, :3]  # the commonest first
    palette, entries = colours, np.arange(len(colours))
    if len(colours) > 256:
        rare = Image.fromarray(colours[None, EXACT:]).quantize(256 - EXACT, Image.Quantize.MAXCOVERAGE)
        palette = np.concatenate([colours[:EXACT], np.array(rare.getpalette(), np.uint8).reshape(-1, 3)])
        entries[EXACT:] = EXACT + np.asarray(rare, int)[0]
    if np.abs(palette[entries].astype(int) - colours).max() > TOLERANCE:
        return image
    indexed = Image.fromarray(entries[order.argsort()].astype(np.uint8)[np.searchsorted(distinct, codes)])
    indexed.putpalette(palette.tobytes())
    return indexed
