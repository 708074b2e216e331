"""From stored values to a float32 cube. After the one allocation, everything works in place."""

from collections.abc import Sequence

import numpy as np

from hsilib.datasets.cleaning import LARGEST_READING
from hsilib.datasets.on_disk import empty_cube
from hsilib.datasets.readers.raster import Raster
from hsilib.errors import InputError


def wanted_bands(raster: Raster, keep_bands: Sequence[int] | None) -> np.ndarray:
    bands = np.setdiff1d(raster.bands, raster.bad_bands) if keep_bands is None else np.asarray(keep_bands)
    if keep_bands is None and not bands.size:
        raise InputError(f"{raster.source} has every band flagged as bad. In bbl, set 1 for the good bands.")
    if bands.ndim != 1 or not bands.size or bands.dtype.kind not in "iu" or (np.diff([-1, *bands.tolist()]) < 1).any():
        raise InputError(f"keep_bands is {keep_bands!r}. Give band indices, counted from 0, in increasing order.")
    if not np.isin(bands, raster.bands).all():
        raise InputError(f"{raster.source} has {len(raster.bands)} bands, and lacks band {bands[-1] + 1}. Resample it.")
    return bands


def load(raster: Raster, bands: np.ndarray, nodata: Sequence[float]) -> np.ndarray:
    """The stored values of `bands`, with NaN for what the file or `nodata` declares to be missing."""
    shape = (*raster.shape3[:2], len(bands))
    by_windows = next(raster.blocks())[0].stop <= shape[0] / 4  # or else each block would rewrite the whole cube
    cube = empty_cube(shape) if by_windows else np.empty(shape, np.float32)
    declared = [np.float32(v) for v in (raster.nodata, *nodata) if v is not None and abs(v) < LARGEST_READING]
    for rows, columns, depth in raster.blocks():
        first, last = np.searchsorted(bands, (depth.start, depth.stop))
        if first < last:
            block, part = raster.read((rows, columns, depth)), cube[rows, columns, first:last]
            with np.errstate(over="ignore", invalid="ignore"):
                part[:] = block if last - first == block.shape[2] else block[:, :, bands[first:last] - depth.start]
            for value in filter(None, declared):
                part[part == value] = np.nan
    if 0 in declared:  # a dark band can read 0, so it takes a whole spectrum of them. A dead band has no say
        live = np.fmin.reduce(cube, axis=(0, 1)) < np.fmax.reduce(cube, axis=(0, 1))
        for row in cube:
            row[~((np.abs(row) > 0) & live).any(axis=1)] = np.nan
    if raster.read_mask:
        cube[~raster.read_mask((slice(0, cube.shape[0]), slice(0, cube.shape[1]), slice(0, 1)))] = np.nan
    return cube


def finish(cube: np.ndarray, keep: np.ndarray, valid: np.ndarray, scaling: np.ndarray | None) -> np.ndarray:
    """Packs the rows, less the dropped bands, at the front of the same memory. No view of `cube` may exist."""
    shape = (*valid.shape, int(keep.sum()))
    packed = cube.reshape(-1)[: np.prod(shape)].reshape(shape)
    for row in range(len(cube)) if scaling is not None or not keep.all() else ():
        values = cube[row].compress(keep, axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            packed[row] = values if scaling is None else values * scaling[0] + scaling[1]
    packed[~valid] = np.nan
    if not cube.flags.owndata:
        return packed
    cube.resize(shape, refcheck=False)
    return cube
