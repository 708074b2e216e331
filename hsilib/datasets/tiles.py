"""Overlapping tiles, so that the memory for predicting a scene does not grow with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from hsilib.errors import InputError

TILE = 256

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Tile:
    outer: Window  # the core and its surroundings, in the scene
    core: Window  # the pixels that this tile answers for, within `outer`

    def own(self, mask: np.ndarray) -> np.ndarray:
        """The part of a scene's `mask` under this tile, cleared outside the core."""
        part = np.zeros_like(mask[self.outer])
        part[self.core] = mask[self.outer][self.core]
        return part


def tiles(shape: tuple[int, ...], halo: int | None, side: int = TILE) -> list[Tile]:
    """Cores of at most side x side that cover the scene, each with `halo` pixels around it. None gives one tile."""
    if not isinstance(side, int | np.integer) or side < 1:
        raise InputError(f"tile is {side!r}. Give the side of a tile in pixels, such as {TILE}.")
    axes = []
    for length in shape[:2]:
        count = 1 if halo is None else -(-length // side)
        spans = []
        for start, stop in pairwise(length * index // count for index in range(count + 1)):
            first = max(0, start - (halo or 0))
            spans.append((slice(first, min(length, stop + (halo or 0))), slice(start - first, stop - first)))
        axes.append(spans)
    return [Tile((rows[0], columns[0]), (rows[1], columns[1])) for rows, columns in product(*axes)]


def stacked(parts: Sequence[np.ndarray], gap: int, fill: float) -> np.ndarray:
    """Separate images as one, each below the last with `gap` rows of `fill` between. One image is not copied."""
    if len(parts) == 1:
        return parts[0]
    shape = (sum(len(part) + gap for part in parts) - gap, max(part.shape[1] for part in parts), *parts[0].shape[2:])
    whole = np.full(shape, fill, np.result_type(*{part.dtype for part in parts}, np.min_scalar_type(fill)))
    for part, place in zip(parts, unstacked(whole, parts, gap), strict=True):
        place[:] = part
    return whole


def unstacked(whole: np.ndarray, parts: Sequence[np.ndarray], gap: int) -> list[np.ndarray]:
    """Views of `whole` where `stacked` put the `parts`."""
    tops = np.cumsum([0, *(len(part) + gap for part in parts)])
    return [whole[top : top + len(part), : part.shape[1]] for top, part in zip(tops, parts, strict=False)]
