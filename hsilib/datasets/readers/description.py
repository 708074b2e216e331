"""What a file holds, in plain text."""

import math
from typing import Any

import numpy as np

from hsilib.datasets.class_ids import MAX_CLASSES, to_classes
from hsilib.datasets.cleaning import counted, ranges_text
from hsilib.datasets.readers.arrays import ArrayFile
from hsilib.datasets.readers.assemble import read_scene
from hsilib.datasets.readers.files import SHAPE_SUFFIXES, PathLike, local_file, open_file
from hsilib.datasets.readers.labels import crs_text, grid_text, label_values
from hsilib.datasets.readers.raster import MAX_VALUES, Raster, over_limit, size_text
from hsilib.datasets.readers.shapes import read_shapes
from hsilib.errors import InputError

MAX_READ = 2**29  # values, or 2 GiB; a label map takes 32 bytes a pixel to count

Lines = list[tuple[str, str]]  # an empty heading continues the line above


def describe(path: PathLike, variable: str | None = None, labels: PathLike | None = None, **options: Any) -> str:
    """The text of `hsilib info`. Its notes are those of `read_scene`, which takes the same options."""
    lines, values = [("File", str(path))], 0
    if local_file(path).suffix.lower() in SHAPE_SUFFIXES:
        shapes, crs, fields = read_shapes(local_file(path), variable or options.get("labels_variable"))
        lines += [("Shapes", f"{len(shapes):,}"), ("CRS", crs_text(crs))]
        for name, column in fields.items():
            found = sorted(set(map(str, column)))
            lines.append(("Field", f"{name}: {counted(len(found), 'value')}, such as {', '.join(found[:5])}"))
    else:
        with open_file(path, variable) as file:
            lines += [("Format", file.format)]
            lines += _array_lines(file, variable) if isinstance(file, ArrayFile) else _raster_lines(file)
            sizes = [array.shape for array in file.variables] if isinstance(file, ArrayFile) else [file.shape]
            values = max((math.prod(shape) for shape in sizes if len(shape) == 3), default=0)
    if values > MAX_READ:
        lines.append(("Note", "Too large to look through for gaps and fill here. The report of its map will say."))
    elif values and (labels or not any(heading == "Labels" for heading, _ in lines) or isinstance(file, ArrayFile)):
        try:
            scene = read_scene(path, labels, variable=variable, **options)
            lines += _count_lines(scene.labels, scene.class_names, scene.zero_id) if labels else []
            lines += [("Note", note) for note in scene.notes]
        except InputError as error:
            lines.append(("Problem", str(error)))
    return "\n".join(f"{heading:<13}{text}" for heading, text in lines)


def _raster_lines(raster: Raster) -> Lines:
    lines = _size_lines(raster.shape, raster.dtype.name)
    if raster.interleave:
        if len(raster.bands) > 1:
            bad = f"{ranges_text(raster.bad_bands)} (counting from 1)" if raster.bad_bands else "none flagged"
            lines += [("Interleave", raster.interleave), _wavelength_line(raster.wavelengths), ("Bad bands", bad)]
        lines.append(("Nodata", "none declared" if raster.nodata is None else f"{raster.nodata:.10g}"))
        if raster.read_mask:
            lines.append(("Mask", f"alpha band {ranges_text(raster.alpha_bands)}" if raster.alpha_bands else "yes"))
        lines.append(("CRS", grid_text(raster)))
    return lines + (_label_lines(raster) if len(raster.bands) == 1 else [])


def _array_lines(file: ArrayFile, name: str | None) -> Lines:
    lines = [("" if index else "Arrays", str(variable)) for index, variable in enumerate(file.variables)]
    for array in [file.choose(name)] if name else [variable for variable in file.variables if variable.numeric]:
        if name or len(array.long_axes) > 2 or math.prod(array.shape) > MAX_VALUES:
            lines += [("Variable", array.name), *_size_lines(array.shape, array.type)]
        if len(array.long_axes) == 3:
            lines.append(
                _wavelength_line(next((w for n in array.shape if (w := file.wavelengths(n)) is not None), None))
            )
        elif len(array.long_axes) == 2 and math.prod(array.shape) <= MAX_READ / 8:
            counts = _label_lines(file.open(array))
            lines += [("Variable", array.name), *counts] if counts and not name else counts
    return lines


def _size_lines(shape: tuple[int, ...], dtype: str) -> Lines:
    memory = over_limit(shape) if math.prod(shape) > MAX_VALUES else f"{math.prod(shape) * 4 / 1e6:,.1f} MB as float32"
    return [("Size", size_text(shape)), ("Type", dtype), ("Memory", memory)]


def _wavelength_line(wavelengths: np.ndarray | None) -> tuple[str, str]:
    return "Wavelengths", "unknown" if wavelengths is None else f"{wavelengths.min():g} to {wavelengths.max():g} nm"


def _label_lines(raster: Raster) -> Lines:
    if (
        raster.dtype.kind not in "buif"
        or len(raster.shape) not in (2, 3)
        or not 0 < math.prod(raster.shape) <= MAX_READ / 8
    ):
        return []
    values = label_values(raster)
    if len(np.unique(values)) > MAX_CLASSES + 2:
        return []
    try:
        classes = to_classes([values], raster.class_names, None, raster.source)
    except InputError as error:
        return [("As labels", str(error))]
    notes = [("Note", note) for note in raster.notes + raster.oddities + classes.notes]
    return _count_lines(classes.labels[0], classes.names, classes.zero_id) + notes


def _count_lines(labels: np.ndarray, names: dict[int, str], zero_id: int | None) -> Lines:
    ids, counts = np.unique(labels[labels > 0], return_counts=True)
    total = f"{counted(len(ids), 'class')}; pixels: {counts.sum():,} labelled, {(labels == 0).sum():,} unlabelled"
    rows = sorted((0 if id_ == zero_id else id_, n, names.get(id_, "")) for id_, n in zip(ids, counts, strict=True))
    return [("Labels", total)] + [("", f"{id_:>5} {count:>11,}  {name}".rstrip()) for id_, count, name in rows]
