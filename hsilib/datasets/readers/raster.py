"""An opened file, whatever its format: what its header says, and a way to read part of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from hsilib.errors import InputError

MAX_VALUES = 2**31  # rows x columns x bands; 8 GiB as float32
BLOCK_VALUES = 2**21  # read at a time

Block = tuple[slice, ...]  # rows, columns, bands


@dataclass
class Raster:
    source: str  # how messages name it: the file, and the variable if it has one
    format: str
    shape: tuple[int, ...]  # (rows, columns, bands); an array keeps the axes it was saved with
    dtype: np.dtype
    read: Callable[[Block], np.ndarray]  # always gives three axes
    chunk: tuple[int, ...] | None = None  # the smallest block that is cheap to read; None is one row
    read_mask: Callable[[Block], np.ndarray] | None = None  # False where a mask or alpha hides the pixel
    interleave: str | None = None
    nodata: float | None = None
    scale: Any = 1.0  # a value is stored * scale + offset; one number, or one for each band
    offset: Any = 0.0
    wavelengths: np.ndarray | None = None  # nanometres
    bad_bands: list[int] = field(default_factory=list)
    alpha_bands: list[int] = field(default_factory=list)
    class_names: dict[int, str] = field(default_factory=dict)
    crs: Any = None
    transform: Any = None
    gcps: Any = None
    rpcs: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)  # of an HDF5 dataset, with names in lower case
    files: list[str] = field(default_factory=list)  # headers and other files that belong to it
    notes: list[str] = field(default_factory=list)  # what had to be assumed, and signs of a fault

    @property
    def shape3(self) -> tuple[int, ...]:
        return (*self.shape, 1, 1, 1)[:3]

    @property
    def long_axes(self) -> tuple[int, ...]:
        return tuple(size for size in self.shape if size > 1)

    @property
    def bands(self) -> list[int]:
        """The bands that hold readings rather than transparency."""
        return [band for band in range(self.shape3[2]) if band not in self.alpha_bands]

    def check_readable(self) -> None:
        check_size(self.source, self.shape)
        if self.dtype.kind not in "buif":
            raise InputError(f"{self.source} holds {self.dtype} values, not real numbers. Save it as real numbers.")
        if len(self.shape) not in (1, 2, 3) or 0 in self.shape:
            raise InputError(f"{self.source} has the shape {self.shape}. Save a cube as (rows, columns, bands).")

    def blocks(self) -> Iterator[Block]:
        """Covers the file with whole chunks, joined into blocks of about BLOCK_VALUES."""
        shape = self.shape3
        steps = list(self.chunk or (1, *shape[1:]))
        for axis in (2, 1, 0):
            steps[axis] = min(shape[axis], steps[axis] * max(1, BLOCK_VALUES // math.prod(steps)))
        for corner in product(*map(range, (0, 0, 0), shape, steps)):
            yield tuple(map(slice, corner, np.minimum(np.add(corner, steps), shape).tolist()))

    def read_all(self) -> np.ndarray:
        self.check_readable()
        values = np.empty(self.shape3, self.read((slice(0, 1),) * 3).dtype.newbyteorder("="))  # MATLAB packs doubles
        for block in self.blocks():
            values[block] = self.read(block)
        return values.reshape(self.shape)


def size_text(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def check_size(source: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise InputError(
            f"{source} is too large: {size_text(shape)} is {math.prod(shape):,} values, and the limit is "
            f"{MAX_VALUES:,}. Crop it or split it into tiles, for example with gdal_translate -srcwin."
        )
