"""Label maps: finding one, checking that it lies on the cube, and turning its values into class ids."""

from dataclasses import replace
from typing import Any

import numpy as np

from hsilib.datasets.readers.mat import MatFile, Variable
from hsilib.datasets.readers.raster import LARGEST_READING, Block, Raster, size_text
from hsilib.errors import InputError

MAX_CLASS_ID = 2**31 - 1
PLAUSIBLE_CLASSES = 255  # a band with more values is taken for an image, unless the user gives it as the labels
GRID_TOLERANCE = 0.1  # pixels: passes rounded coordinates, and catches a mix-up of pixel centres and corners


class NotLabels(InputError):
    """The values were read, but are not class ids."""


def layouts(cube: Raster) -> dict[tuple[int, ...], tuple[int, int, int]]:
    """Each (rows, columns) that the cube could have, with the order of axes that gives it. Bands last wins a tie."""
    orders = [(0, 1, 2)] if cube.interleave else [(0, 2, 1), (1, 2, 0), (0, 1, 2)]
    return {(cube.shape3[order[0]], cube.shape3[order[1]]): order for order in orders}


def bands_last(cube: Raster, size: tuple[int, ...]) -> Raster:
    """The cube with its axes ordered to fit labels of `size`."""
    order = layouts(cube)[size]
    if order == (0, 1, 2):
        return cube

    def read(block: Block) -> np.ndarray:
        first, second, third = (block[order.index(axis)] for axis in range(3))
        return cube.read((first, second, third)).transpose(order)

    return replace(cube, shape=tuple(cube.shape[axis] for axis in order), read=read)


def label_variables(file: MatFile, cube: Raster) -> tuple[list[Variable], list[Variable]]:
    """The arrays of the cube's size, and those of them whose values could be classes (not heights, or a mask)."""
    fitting = [
        variable
        for variable in file.variables
        if variable.numeric and any(_is_map_of(variable.shape, size) for size in layouts(cube))
    ]
    return fitting, [variable for variable in fitting if _looks_like_labels(file.open(variable), cube)]


def _looks_like_labels(raster: Raster, cube: Raster) -> bool:
    ids = label_counts(raster).keys()
    # A white or dark reference, (columns, bands), has the size of labels for a cube with bands first, but no 0 or 1.
    return 2 <= len(ids - {0}) <= PLAUSIBLE_CLASSES and (_is_map_of(raster.shape, cube.shape[:2]) or min(ids) <= 1)


def _is_map_of(shape: tuple[int, ...], size: tuple[int, ...]) -> bool:
    return shape in (size, (*size, 1), (1, *size))


def read_labels(raster: Raster, cube: Raster) -> np.ndarray:
    """Class ids on the cube's grid, with 0 for unlabelled pixels."""
    shape = raster.shape3[:2] if raster.alpha_bands and len(raster.bands) == 1 else raster.shape
    sizes = [size for size in layouts(cube) if _is_map_of(shape, size)]
    if not sizes and len(shape) == 3 and 1 not in shape:
        raise InputError(
            f"{raster.source} is {size_text(shape)}, but labels need a single band of class ids, not colours or "
            "spectra. Check that the cube and the labels are not swapped, or export the ids as one band."
        )
    if not sizes:
        transposed = _is_map_of(shape, cube.shape[1::-1])
        raise InputError(
            f"The labels have another size: {raster.source} is {size_text(shape)}, and {cube.source} is "
            f"{size_text(cube.shape[:2])} (rows x columns) with {len(cube.bands)} bands. "
            + ("Transpose the labels." if transposed else "Resample the labels to the cube's grid (nearest neighbour).")
        )
    _check_grid(raster, cube)
    return class_ids(raster).reshape(sizes[-1])


def class_ids(raster: Raster) -> np.ndarray:
    values = raster.read_all()
    if raster.alpha_bands:
        values = values[:, :, raster.bands[0]]
    with np.errstate(over="ignore"):
        unlabelled = ~(np.abs(values) < LARGEST_READING)
        if raster.nodata is not None:
            unlabelled |= values == raster.nodata
    if raster.read_mask:
        unlabelled |= ~raster.read_mask()
    values = np.where(unlabelled, 0, values).astype(np.float64)
    unlabel = "If that means unlabelled, set those pixels to 0 or declare it as the nodata value."
    for problem, wrong, remedy in (
        ("fractional", values != np.floor(values), "If they were resampled, do that again with nearest neighbour."),
        ("negative", values < 0, unlabel),
        ("oversized", values > MAX_CLASS_ID, unlabel),
    ):
        if wrong.any():
            raise NotLabels(
                f"{raster.source} has {problem} labels, such as {values[wrong][0]:.9g}, in {wrong.sum():,} of its "
                f"pixels. Class ids are whole numbers from 1 to {MAX_CLASS_ID:,}. {remedy}"
            )
    return values.astype(np.int64)


def label_counts(raster: Raster) -> dict[int, int]:
    """Pixels per id, including 0. Empty if the values cannot be labels."""
    if raster.dtype.kind not in "buif":
        return {}
    try:
        ids, counts = np.unique(class_ids(raster), return_counts=True)
    except NotLabels:
        return {}
    return dict(zip(ids.tolist(), counts.tolist(), strict=True))


def _check_grid(labels: Raster, cube: Raster) -> None:
    """Compares where the corners lie, since one CRS has many spellings. A file without a georeference passes."""
    from rasterio import warp
    from rasterio._err import CPLE_BaseError

    if labels.transform is None or cube.transform is None:
        return
    rows, columns = cube.shape[:2]
    corners = np.array([[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])
    x, y, ones = np.reshape(tuple(labels.transform), (3, 3)) @ corners
    if _on_earth(labels.crs) and _on_earth(cube.crs) and labels.crs != cube.crs:
        try:
            x, y = np.array(warp.transform(labels.crs, cube.crs, x, y))
        except CPLE_BaseError:  # outside the area that the cube's CRS covers
            x = y = np.full(4, np.nan)
    with np.errstate(invalid="ignore"):
        in_cube = np.reshape(tuple(~cube.transform), (3, 3)) @ (x, y, ones)
    if not np.abs(in_cube - corners).max() <= GRID_TOLERANCE:
        raise InputError(
            f"The labels are on another grid: {labels.source} has {grid_text(labels)}, and {cube.source} has "
            f"{grid_text(cube)}. Resample the labels to the cube's grid, for example with "
            "rio warp LABELS NEW.tif --like CUBE."
        )


def _on_earth(crs: Any) -> bool:
    return crs is not None and (crs.is_projected or crs.is_geographic)


def grid_text(raster: Raster) -> str:
    a, b, x, d, e, y = raster.transform[:6]
    turned = f", rotated by {np.degrees(np.arctan2(d, a)):.4g} degrees" if b or d else ""
    size = f"{np.hypot(a, d):.8g} x {np.hypot(b, e):.8g}"
    return f"{crs_text(raster.crs)}, origin ({x:.10g}, {y:.10g}), pixels of {size}{turned}"


def crs_text(crs: Any) -> str:
    if crs is None:
        return "no CRS"
    return ":".join(crs.to_authority() or ()) or crs.to_wkt().split('"')[1]
