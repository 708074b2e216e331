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
from hsilib.datasets.readers.raster import Raster, check_size, size_text
from hsilib.datasets.readers.shapes import read_shapes
from hsilib.errors import InputError

MAX_READ = 2**29  # values, or 2 GiB; a label map takes 32 bytes a pixel to count

Lines = list[tuple[str, str]]  # an empty heading continues the line above


def describe(path: PathLike, variable: str | None = None, labels: PathLike | None = None, **options: Any) -> str:
    """The text of `hsilib info`. Its notes are those of `read_scene`, which takes the same options."""
    lines, rasters = [("File", str(path))], list[Raster]()
    if local_file(path).suffix.lower() in SHAPE_SUFFIXES:
        shapes, crs, fields = read_shapes(local_file(path), variable or options.get("labels_variable"))
        lines += [("Shapes", f"{len(shapes):,}"), ("CRS", crs_text(crs))]
        for name, column in fields.items():
            values = sorted(set(map(str, column)))
            lines.append(("Field", f"{name}: {counted(len(values), 'value')}, such as {', '.join(values[:5])}"))
    else:
        with open_file(path, variable) as file:
            lines.append(("Format", file.format))
            if isinstance(file, ArrayFile):
                lines += [("" if index else "Arrays", text) for index, text in enumerate(file.listed.values())]
                rasters = [file.choose(variable)] if variable else [a for a in file.arrays.values() if a.long_axes[1:]]
            for raster in (rasters := rasters if isinstance(file, ArrayFile) else [file]):
                found = _raster_lines(raster) if raster is file or variable or raster.long_axes[2:] else []
                found += _label_lines(raster) if len(raster.bands) == 1 else []
                lines += [("Variable", raster.source), *found] if found and raster is not file else found
    largest = max(rasters, key=lambda raster: (len(raster.bands) > 1, math.prod(raster.shape)), default=None)
    try:
        check_size("It", largest.shape if largest else ())
        if largest and math.prod(largest.shape) > MAX_READ:
            lines.append(("Note", "Too large to look through for gaps and fill here. The report of its map will say."))
        elif largest and len(largest.bands) > 1:
            scene = read_scene(path, labels, variable=variable, **options)
            lines += _count_lines(scene.labels, scene.class_names, scene.zero_id) if labels else []
            lines += [("Note", note) for note in scene.notes]
    except InputError as error:
        lines.append(("Problem", str(error)))
    return "\n".join(f"{heading:<13}{text}" for heading, text in lines)


def _raster_lines(raster: Raster) -> Lines:
    memory, centres = f"{math.prod(raster.shape) * 4 / 1e6:,.1f} MB as float32", raster.wavelengths
    lines = [("Size", size_text(raster.shape)), ("Type", raster.dtype.name), ("Memory", memory)]
    if len(raster.bands) > 1:
        lines.append(("Wavelengths", "unknown" if centres is None else f"{centres.min():g} to {centres.max():g} nm"))
    if raster.interleave and len(raster.bands) > 1:
        bad = f"{ranges_text(raster.bad_bands)} (counting from 1)" if raster.bad_bands else "none flagged"
        lines += [("Interleave", raster.interleave), ("Bad bands", bad)]
    lines.append(("Nodata", "none declared" if raster.nodata is None else f"{raster.nodata:.10g}"))
    if raster.read_mask:
        lines.append(("Mask", f"alpha band {ranges_text(raster.alpha_bands)}" if raster.alpha_bands else "yes"))
    return [*lines, ("CRS", grid_text(raster))]


def _label_lines(raster: Raster) -> Lines:
    try:
        raster.check_readable()
        if math.prod(raster.shape) > MAX_READ / 8 or len(np.unique(values := label_values(raster))) > MAX_CLASSES + 2:
            return []
        classes = to_classes([values], raster.class_names, None, raster.source)
    except InputError as error:
        return [("As labels", str(error))]
    notes = [("Note", note) for note in raster.notes + classes.notes]
    return _count_lines(classes.labels[0], classes.names, classes.zero_id) + notes


def _count_lines(labels: np.ndarray, names: dict[int, str], zero_id: int | None) -> Lines:
    ids, counts = np.unique(labels[labels > 0], return_counts=True)
    total = f"{counted(len(ids), 'class')}; pixels: {counts.sum():,} labelled, {(labels == 0).sum():,} unlabelled"
    rows = sorted((0 if id_ == zero_id else id_, n, names.get(id_, "")) for id_, n in zip(ids, counts, strict=True))
    return [("Labels", total)] + [("", f"{id_:>5} {count:>11,}  {name}".rstrip()) for id_, count, name in rows]
