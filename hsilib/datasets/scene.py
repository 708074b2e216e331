"""A hyperspectral image with its labels."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class SceneInfo:
    """What can be said about a scene without its pixels. It is enough to check a run and to estimate its cost."""

    name: str
    title: str
    shape: tuple[int, int, int]  # rows, columns, bands
    class_names: dict[int, str]
    class_sizes: dict[int, int]  # labelled pixels
    lossy_copy_of: str = ""  # the benchmark scene whose place it takes in a table, where that one has no records


@dataclass(frozen=True, eq=False)
class Scene:
    """`cube` is (rows, columns, bands) and `labels` is (rows, columns), with 0 for unlabelled pixels."""

    name: str
    cube: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    class_names: dict[int, str]  # class id -> name
    wavelengths: np.ndarray | None = field(default=None, repr=False)  # nanometres
    official_train: np.ndarray | None = field(default=None, repr=False)  # mask of a split that comes with the scene
    crs: Any = field(default=None, repr=False)
    transform: Any = field(default=None, repr=False)
    gcps: Any = field(default=None, repr=False)  # rasterio's (ground control points, their CRS)
    rpcs: Any = field(default=None, repr=False)  # rasterio's rational polynomial coefficients
    bands: tuple[int, ...] | None = field(default=None, repr=False)  # the file's index, from 0, of each band of `cube`
    bands_in_file: int | None = field(default=None, repr=False)  # before any were dropped, not counting an alpha band
    unfit_bands: tuple[int, ...] = field(default=(), repr=False)  # read on request, though flagged or with wide gaps
    scaling: Any = field(default=None, repr=False)  # each band's (scales, offsets), if the file's were applied
    regions: np.ndarray | None = field(default=None, repr=False)  # numbers each polygon or connected patch of labels
    zero_id: int | None = field(default=None, repr=False)  # the id that stands for a class 0 in the label file
    by_name: bool = field(default=False, repr=False)  # the label file has names, and the ids are ours
    notes: tuple[str, ...] = field(default=(), repr=False)  # what was assumed and lost in reading it
    files: tuple[Path, ...] = field(default=(), repr=False)  # all that it was read from

    @cached_property
    def info(self) -> SceneInfo:
        rows, columns, bands = self.cube.shape
        sizes = {class_id: int((self.labels == class_id).sum()) for class_id in self.class_names}
        return SceneInfo(self.name, self.name, (rows, columns, bands), self.class_names, sizes)

    @cached_property
    def key(self) -> str:
        """Names the content, so that records of a user's scene survive a rename and never an edit."""
        masks = [] if self.official_train is None else [self.official_train]
        return "sha256:" + digest(self.cube, self.labels.astype(np.int64), *masks)


def digest(*arrays: np.ndarray) -> str:
    """A hash of the arrays' shapes, types and values. It reads one row at a time, so a memory map stays on disk."""
    result = hashlib.sha256()
    for array in arrays:
        result.update(f"{array.shape}{array.dtype}".encode())
        for row in np.atleast_2d(array):
            result.update(np.ascontiguousarray(row).data)
    return result.hexdigest()[:32]
