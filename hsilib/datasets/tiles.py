"""Overlapping tiles, so that the memory for predicting a scene does not grow with it."""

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
