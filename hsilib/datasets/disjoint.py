"""Spatially disjoint splits: every test pixel is more than `buffer` pixels from every training pixel.

Distance is the larger of the row and column offsets. A buffer of `patch // 2` therefore keeps test pixels out of the
training patches, and one of `patch - 1` keeps the patches themselves apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from hsilib.datasets.scene import Scene
from hsilib.datasets.splits import Partition, RandomShare, Split, class_pixels, class_sizes, share
from hsilib.errors import InputError


def distance_to(mask: np.ndarray) -> np.ndarray:
    """Every pixel's distance to the nearest pixel of `mask`."""
    return ndimage.distance_transform_cdt(~mask, metric="chessboard")


def _buffered(labels: np.ndarray, train: np.ndarray, buffer: int) -> Partition:
    if buffer < 0:
        raise InputError(f"The buffer is {buffer}. Use 0 or more pixels.")
    return Partition(train, (labels > 0) & (distance_to(train) > buffer))


@dataclass(frozen=True)
class Compact(Split):
    """One compact region per class: the `percent` of its pixels that lie nearest to a random one of them."""

    percent: float
    buffer: int

    def __post_init__(self) -> None:
        share(self.percent)

    def __str__(self) -> str:
        return f"compact {self.percent:g}%, buffer {self.buffer}"

    def counts(self, sizes: list[int]) -> list[int]:
        return RandomShare(self.percent).counts(sizes)

    def draw(self, scene: Scene, seed: int) -> Partition:
        rng = np.random.default_rng(seed)
        train = np.zeros(scene.labels.shape, bool)
        for pixels, count in zip(class_pixels(scene.labels), self.counts(class_sizes(scene.labels)), strict=True):
            places = np.column_stack(np.unravel_index(pixels, train.shape))
            squared = ((places - places[rng.integers(len(places))]) ** 2).sum(axis=1)
            train.flat[pixels[np.argsort(squared, kind="stable")[:count]]] = True
        return _buffered(scene.labels, train, self.buffer)

    def reduced(self) -> Split:
        return replace(self, buffer=min(self.buffer, 2))


@dataclass(frozen=True)
class Blocks(Compact):
    """Squares of a grid. Each class takes its own pixels in random squares until it has at least `percent`.

    All classes visit the squares in the same order, so the training pixels gather in few places. A class that lies in
    two or more squares always leaves one of them out.
    """

    side: int = 16

    def __str__(self) -> str:
        return f"blocks of {self.side}, {self.percent:g}%, buffer {self.buffer}"

    def draw(self, scene: Scene, seed: int) -> Partition:
        if self.side < 1:
            raise InputError(f"The side of a block is {self.side}. Use 1 or more pixels.")
        rows, columns = np.indices(scene.labels.shape) // self.side
        square = rows * (columns.max() + 1) + columns
        turn = np.random.default_rng(seed).permutation(square.max() + 1)[square].ravel()
        train = np.zeros(scene.labels.shape, bool)
        for pixels, count in zip(class_pixels(scene.labels), self.counts(class_sizes(scene.labels)), strict=True):
            turns = turn[pixels]
            last = min(np.sort(turns)[count - 1], max(turns.min(), turns.max() - 1))
            train.flat[pixels[turns <= last]] = True
        return _buffered(scene.labels, train, self.buffer)


@dataclass(frozen=True, init=False)
class Masks(Split):
    """Your own split, as (rows, columns) masks or as pixel numbers. Without `test`, all other labels are tested."""

    train: tuple[int, ...]
    test: tuple[int, ...] | None
    buffer: int
    shape: tuple[int, ...] | None

    def __init__(
        self,
        train: np.ndarray | Sequence[int],
        test: np.ndarray | Sequence[int] | None = None,
        buffer: int = 0,
        shape: Sequence[int] | None = None,
    ) -> None:
        shapes = {np.shape(mask) for mask in (train, test) if mask is not None and np.ndim(mask) == 2}
        if len(shapes) > 1:
            raise InputError(f"The two masks have the sizes {sorted(shapes)}. Both need the size of the scene.")
        object.__setattr__(self, "shape", shapes.pop() if shapes else shape and tuple(shape))
        object.__setattr__(self, "train", _pixel_numbers(train))
        object.__setattr__(self, "test", None if test is None else _pixel_numbers(test))
        object.__setattr__(self, "buffer", buffer)
        if shared := set(self.train) & set(self.test or ()):
            raise InputError(f"{len(shared)} pixels are in both masks. Remove them from one.")

    def __str__(self) -> str:
        return f"own masks, buffer {self.buffer}"

    def counts(self, sizes: list[int]) -> list[int]:
        return [len(self.train)]

    def draw(self, scene: Scene, seed: int) -> Partition:
        labels = scene.labels
        numbers = (*self.train, *(self.test or ()))
        if self.shape not in (None, labels.shape) or not all(0 <= number < labels.size for number in numbers):
            raise InputError(f"The masks do not fit {scene.name}. Give masks of its size, {labels.shape}.")
        pixels = np.arange(labels.size).reshape(labels.shape)
        train = np.isin(pixels, self.train) & (labels > 0)
        return _buffered(labels if self.test is None else labels * np.isin(pixels, self.test), train, self.buffer)


def _pixel_numbers(mask: np.ndarray | Sequence[int]) -> tuple[int, ...]:
    array = np.asarray(mask)
    is_mask = array.ndim == 2 or array.dtype == bool
    return tuple((np.flatnonzero(array > 0) if is_mask else np.unique(array.astype(int))).tolist())
