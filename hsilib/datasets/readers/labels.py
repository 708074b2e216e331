"""Label rasters: finding one, and laying its values on the cube's grid."""

from dataclasses import replace
from typing import Any

import numpy as np

from hsilib.datasets.class_ids import MAX_CLASSES, OUTSIDE
from hsilib.datasets.cleaning import LARGEST_READING
from hsilib.datasets.readers.arrays import ArrayFile
from hsilib.datasets.readers.raster import Block, Raster, check_size, size_text
from hsilib.datasets.regions import apply, reprojected
from hsilib.errors import InputError

GRID_TOLERANCE = 0.1  # pixels: passes rounded coordinates, and catches a mix-up of pixel centres and corners
COLOUR = 2**24  # a mask's colour is the value COLOUR + 0xRRGGBB


def layouts(cube: Raster) -> dict[tuple[int, ...], tuple[int, int, int]]:
    """Each (rows, columns) that the cube could have, with the order of axes that gives it. Bands last wins a tie."""
    orders = [(0, 1, 2)] if cube.interleave else [(0, 2, 1), (1, 2, 0), (0, 1, 2)]
    return {(cube.shape3[order[0]], cube.shape3[order[1]]): order for order in orders}


def bands_last(cube: Raster, size: tuple[int, ...]) -> Raster:
    """The cube with its axes ordered to fit labels of `size`."""
    order = layouts(cube)[size]

    def read(block: Block) -> np.ndarray:
        return cube.read(tuple(block[order.index(axis)] for axis in range(3))).transpose(order)

    chunk = cube.chunk and tuple(cube.chunk[axis] for axis in order)
    return replace(cube, shape=tuple(cube.shape3[axis] for axis in order), read=read, chunk=chunk)


def label_variables(file: ArrayFile, cube: Raster) -> tuple[list[str], list[str]]:
    """The arrays of the cube's size, and those of them whose values could be classes (not heights, or a mask)."""

    def plausible(raster: Raster) -> bool:
        ids = np.unique(np.nan_to_num(label_values(raster)))
        # A white or dark reference, (columns, bands), has the size of labels for a cube with bands first, but no 0 or 1
        upright = _is_map_of(raster.shape, cube.shape[:2]) or ids[0] <= 1
        return 2 <= (ids > 0).sum() <= MAX_CLASSES and (ids < 0).sum() < 2 and not (ids % 1).any() and upright

    fitting = [name for name, a in file.arrays.items() if any(_is_map_of(a.shape, size) for size in layouts(cube))]
    return fitting, [name for name in fitting if plausible(file.arrays[name])]


def _is_map_of(shape: tuple[int, ...], size: tuple[int, ...]) -> bool:
    return shape in (size, (*size, 1), (1, *size))


def label_values(raster: Raster, window: tuple[slice, slice] | None = None) -> np.ndarray:
    """Floats, with NaN where the file says that it has no data."""
    rows, columns, depth = (slice(0, size) for size in raster.shape3)
    block = (*(window or (rows, columns)), depth)
    stored = raster.read(block)
    if _is_coloured(raster) and np.ptp(stored[..., :3], axis=2).any():
        values = COLOUR + stored[..., :3] @ np.array([2.0**16, 2**8, 1])
    else:
        stored = stored[..., 0] if raster.interleave else stored
        with np.errstate(over="ignore"):
            values = np.where((np.abs(stored) < LARGEST_READING) & (stored != raster.nodata), stored, np.float64("nan"))
    return np.where(raster.read_mask(block), values, np.nan) if raster.read_mask else values


def _is_coloured(raster: Raster) -> bool:
    return len(raster.bands) == 3 and raster.dtype == np.uint8 and raster.format in ("PNG", "BMP", "GeoTIFF")


def lay_on(cube: Raster, raster: Raster) -> np.ndarray:
    """The label values on the cube's grid. Where both have a place, each pixel takes the label under its centre."""
    shape = raster.shape[:2] if (raster.interleave and len(raster.bands) == 1) or _is_coloured(raster) else raster.shape
    if len(shape) > 2 and 1 not in shape:
        raise InputError(
            f"{raster.source} is {size_text(shape)}, but labels need a single band of class ids, not spectra. "
            "Check that the cube and the labels are not swapped, or export the ids as one band."
        )
    if raster.format == "JPEG":
        raise InputError(f"{raster.source} is a JPEG, which blurs class ids into others. Save the labels as a PNG.")
    if raster.transform is not None and cube.transform is not None:
        return _resampled(cube, raster)
    if sizes := [size for size in layouts(cube) if _is_map_of(shape, size)]:
        return label_values(raster).reshape(sizes[-1])
    transposed = _is_map_of(shape, cube.shape[1::-1])
    raise InputError(
        f"The labels have another size: {raster.source} is {size_text(shape)}, and {cube.source} is "
        f"{size_text(cube.shape[:2])} (rows x columns) with {len(cube.bands)} bands. "
        + ("Transpose the labels." if transposed else "Resample the labels to the cube's grid, or georeference both.")
    )


def _resampled(cube: Raster, raster: Raster) -> np.ndarray:
    x, y = apply(cube.transform, *(np.indices(cube.shape[:2])[::-1].reshape(2, -1) + 0.5))
    places = np.array(apply(~raster.transform, *reprojected(x, y, cube.crs, raster.crs))[::-1])
    inside = ((places >= 0) & (places < np.array(raster.shape[:2])[:, None])).all(axis=0)
    values = np.full(len(x), OUTSIDE)
    if inside.any():
        pixels = places[:, inside].astype(int)
        first, size = pixels.min(axis=1), tuple((np.ptp(pixels, axis=1) + 1).tolist())
        check_size(f"The part of {raster.source} under the cube", size)
        rows, columns = (slice(start, start + length) for start, length in zip(first.tolist(), size, strict=True))
        values[inside] = label_values(raster, (rows, columns))[tuple(pixels - first[:, None])]
        if np.abs(places[:, inside] - pixels - 0.5).max() > GRID_TOLERANCE or np.prod(size) != inside.sum():
            raster.notes.append("The labels are on another grid: each pixel took the label under its centre.")
    return values.reshape(cube.shape[:2])


def grid_text(raster: Raster) -> str:
    if raster.transform is None:
        how = f"{len(raster.gcps[0])} ground control points" if raster.gcps else "rational polynomial coefficients"
        return f"placed by {how}" if raster.gcps or raster.rpcs else "no georeference"
    a, b, x, d, e, y = raster.transform[:6]
    turned = f", rotated by {np.degrees(np.arctan2(d, a)):.4g} degrees" if b or d else ""
    size = f"{np.hypot(a, d):.8g} x {np.hypot(b, e):.8g}"
    return f"{crs_text(raster.crs)}, origin ({x:.10g}, {y:.10g}), pixels of {size}{turned}"


def crs_text(crs: Any) -> str:
    return "no CRS" if crs is None else ":".join(crs.to_authority() or ()) or crs.to_wkt().split('"')[1]
