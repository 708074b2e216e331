"""From stored values to a clean float32 cube. After the one allocation, everything works in place, a row at a time."""

from collections.abc import Sequence

import numpy as np

from hsilib.datasets.readers.raster import LARGEST_READING, Raster, ranges_text
from hsilib.errors import InputError


def read_cube(raster: Raster, keep_bands: Sequence[int] | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cube, the file's index of each of its bands, and the mask of pixels with data."""
    bands = _wanted_bands(raster, keep_bands)
    cube = _load(raster, bands)
    # A dark band can read 0. Any other nodata value is far from real readings, and is missing wherever it occurs.
    zero_is_nodata = raster.nodata == 0
    counts, varies = _mark_missing(cube, raster.nodata, zero_is_nodata)

    # Dead, constant and mostly empty bands have no say in which pixels hold data.
    deciding = varies & (counts >= np.median(counts[varies]) / 2) if varies.any() else counts > 0
    required = deciding if keep_bands is None else np.ones_like(deciding)
    valid, low, high = _blank_pixels(cube, required, deciding if zero_is_nodata else None)

    if not counts.any():
        raise InputError(
            f"{raster.source} holds no data: every pixel is nodata, NaN or masked. Check its nodata value."
        )
    if not valid.any():
        dead = bands[required & (counts == 0)].tolist()
        detail = f" These bands are empty, counting from 1: {ranges_text(dead)}." if dead else ""
        remedy = "Remove the bands with gaps." if keep_bands is None else "Train a classifier on this scene instead."
        raise InputError(f"{raster.source} has no pixel with data in every band needed.{detail} {remedy}")
    if keep_bands is None:
        keep = low < high  # False too for a band with a gap in a valid pixel, whose extremes are NaN
        if not keep.any():
            raise InputError(f"{raster.source} has the same spectrum in every pixel. Check that it is the right file.")
        _drop_bands(cube, keep)
        bands = bands[keep]
    return cube, bands, valid


def _wanted_bands(raster: Raster, keep_bands: Sequence[int] | None) -> np.ndarray:
    if keep_bands is None:
        bands = np.setdiff1d(raster.bands, raster.bad_bands)
        if not bands.size:
            raise InputError(f"{raster.source} has every band flagged as bad. In bbl, set 1 for the good bands.")
        return bands
    bands = np.asarray(keep_bands)
    if (
        bands.ndim != 1
        or not bands.size
        or bands.dtype.kind not in "iu"
        or bands[0] < 0
        or any(bands[1:] <= bands[:-1])
    ):
        raise InputError(f"keep_bands is {keep_bands!r}. Give band indices, counted from 0, in increasing order.")
    if not np.isin(bands, raster.bands).all():
        raise InputError(
            f"{raster.source} has {len(raster.bands)} bands, but bands up to number {bands[-1] + 1} are needed. "
            "Use a file with the same bands as the scene that the classifier was trained on."
        )
    return bands


def _load(raster: Raster, bands: np.ndarray) -> np.ndarray:
    cube = np.empty((*raster.shape3[:2], len(bands)), np.float32)
    for rows, columns, depth in raster.blocks():
        first, last = np.searchsorted(bands, (depth.start, depth.stop))
        if first < last:
            block = raster.read((rows, columns, depth))
            if last - first < block.shape[2]:
                block = block[:, :, bands[first:last] - depth.start]
            with np.errstate(over="ignore", invalid="ignore"):
                cube[rows, columns, first:last] = block
    if raster.read_mask:
        cube[~raster.read_mask()] = np.nan
    return cube


def _mark_missing(cube: np.ndarray, nodata: float | None, zero_is_nodata: bool) -> tuple[np.ndarray, np.ndarray]:
    """Turns missing values into NaN. Gives each band's number of readings, and whether they differ."""
    counts = np.zeros(cube.shape[2], np.int64)
    low = high = np.full(cube.shape[2], np.nan, np.float32)
    for row in cube:
        missing = ~(np.abs(row) < LARGEST_READING)
        if nodata is not None and abs(nodata) < LARGEST_READING:
            missing |= row == np.float32(nodata)
        counts += len(row)
        if missing.any():
            counts -= missing.sum(axis=0)
            np.copyto(row, np.nan, where=missing & (row != 0) if zero_is_nodata else missing)
            row = np.where(missing, np.nan, row)
        low, high = np.fmin(low, np.fmin.reduce(row)), np.fmax(high, np.fmax.reduce(row))
    return counts, low < high


def _blank_pixels(
    cube: np.ndarray, required: np.ndarray, not_all_zero: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fills pixels without data with NaN. Gives the mask of the others, and each band's extremes over them."""
    valid = np.empty(cube.shape[:2], bool)
    low, high = np.full(cube.shape[2], np.inf), np.full(cube.shape[2], -np.inf)
    for row, good in zip(cube, valid, strict=True):
        good[:] = ~(np.isnan(row) & required).any(axis=1)
        if not_all_zero is not None:
            good &= ((row != 0) & not_all_zero).any(axis=1)
        row[~good] = np.nan
        if good.any():
            readings = row if good.all() else row[good]
            low, high = np.minimum(low, readings.min(axis=0)), np.maximum(high, readings.max(axis=0))
    return valid, low, high


def _drop_bands(cube: np.ndarray, keep: np.ndarray) -> None:
    """Packs the shortened rows at the front of the same memory, and frees the rest. No view of `cube` may exist."""
    if keep.all():
        return
    rows, columns, _ = cube.shape
    kept = np.flatnonzero(keep)
    packed = cube.reshape(-1)[: rows * columns * len(kept)].reshape(rows, columns, len(kept))
    for row in range(rows):
        packed[row] = cube[row].take(kept, axis=1)
    cube.resize((rows, columns, len(kept)), refcheck=False)
