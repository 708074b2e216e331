"""What a file holds, in plain text."""

import math

import numpy as np

from hsilib.datasets.readers.files import PathLike, open_file
from hsilib.datasets.readers.labels import PLAUSIBLE_CLASSES, crs_text, grid_text, label_counts
from hsilib.datasets.readers.mat import MatFile
from hsilib.datasets.readers.raster import MAX_VALUES, Raster, over_limit, ranges_text, size_text

MAX_COUNTED_PIXELS = 2**26  # counting takes about 2 GB at this size

Lines = list[tuple[str, str]]  # an empty heading continues the line above


def describe(path: PathLike, variable: str | None = None) -> str:
    """The text of `hsilib info`. It comes from the header; only a single band is read, to count its labels."""
    with open_file(path, variable) as file:
        lines = _mat_lines(file, variable) if isinstance(file, MatFile) else _raster_lines(file)
    return "\n".join(f"{heading:<13}{text}" for heading, text in lines)


def _raster_lines(raster: Raster) -> Lines:
    lines = [("File", raster.source), ("Format", raster.format)]
    lines += _size_lines(raster.shape, raster.dtype.name, stated_axes=raster.interleave is not None)
    if raster.interleave:
        if len(raster.bands) > 1:
            bad = f"{ranges_text(raster.bad_bands)} (counting from 1)" if raster.bad_bands else "none flagged"
            wavelengths = _wavelength_text(raster.wavelengths)
            lines += [("Interleave", raster.interleave), ("Wavelengths", wavelengths), ("Bad bands", bad)]
        lines.append(("Nodata", "none declared" if raster.nodata is None else f"{raster.nodata:.10g}"))
        if raster.read_mask:
            lines.append(("Mask", f"alpha band {ranges_text(raster.alpha_bands)}" if raster.alpha_bands else "yes"))
        lines.append(("CRS", _place_text(raster)))
    if len(raster.bands) == 1 and _countable(raster.shape):
        lines += _label_lines(raster)
    return lines + [("Note", note) for note in raster.notes]


def _mat_lines(file: MatFile, name: str | None) -> Lines:
    lines = [("File", str(file.path)), ("Format", f"MAT version {file.version}")]
    lines += [("" if index else "Arrays", str(variable)) for index, variable in enumerate(file.variables)]
    arrays = [file.choose(name)] if name else [variable for variable in file.variables if variable.numeric]
    for array in arrays:
        if name or len(array.long_axes) > 2 or math.prod(array.shape) > MAX_VALUES:
            lines += [("Variable", array.name), *_size_lines(array.shape, array.type, stated_axes=False)]
        if len(array.long_axes) == 3:
            lines.append(("Wavelengths", _wavelength_text(file.wavelengths(array.shape[2]))))
        elif len(array.long_axes) == 2 and _countable(array.shape):
            counts = _label_lines(file.open(array))
            lines += [("Variable", array.name), *counts] if counts and not name else counts
    return lines


def _countable(shape: tuple[int, ...]) -> bool:
    return len(shape) in (2, 3) and 0 < math.prod(shape) <= MAX_COUNTED_PIXELS


def _size_lines(shape: tuple[int, ...], dtype: str, stated_axes: bool) -> Lines:
    axes = {2: " (rows x columns)", 3: " (rows x columns x bands)"}.get(len(shape), "")
    if len(shape) == 3 and not stated_axes:
        axes = " (rows x columns x bands, unless the labels fit another order)"
    lines = [("Size", size_text(shape) + axes), ("Type", dtype)]
    if math.prod(shape) > MAX_VALUES:
        return [*lines, ("Memory", over_limit(shape))]
    return [*lines, ("Memory", f"{math.prod(shape) * 4 / 1e6:,.1f} MB as float32")]


def _wavelength_text(wavelengths: np.ndarray | None) -> str:
    return "unknown" if wavelengths is None else f"{wavelengths.min():g} to {wavelengths.max():g} nm"


def _place_text(raster: Raster) -> str:
    if raster.transform is not None:
        return grid_text(raster)
    if raster.gcps:
        return f"{crs_text(raster.gcps[1])}, placed by {len(raster.gcps[0])} ground control points"
    if raster.rpcs:
        return "placed by rational polynomial coefficients"
    return "no georeference" if raster.crs is None else f"{crs_text(raster.crs)}, without a transform"


def _label_lines(raster: Raster) -> Lines:
    counts = label_counts(raster)
    if not 0 < len(counts) <= PLAUSIBLE_CLASSES + 1:
        return []
    unlabelled = counts.pop(0, 0)
    classes = "1 class" if len(counts) == 1 else f"{len(counts)} classes"
    return [("Labels", f"{classes}; pixels: {sum(counts.values()):,} labelled, {unlabelled:,} unlabelled")] + [
        ("", f"{class_id:>5} {count:>11,}  {raster.class_names.get(class_id, '')}".rstrip())
        for class_id, count in counts.items()
    ]
