"""Cubes, their labels and their names, put together as Scenes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.datasets.cleaning import Survey, counted, lost_labels, ranges_text, survey
from hsilib.datasets.readers.arrays import ArrayFile
from hsilib.datasets.readers.cube import finish, load, wanted_bands
from hsilib.datasets.readers.files import PathLike, open_file
from hsilib.datasets.readers.label_source import LabelSource
from hsilib.datasets.readers.labels import bands_last, layouts
from hsilib.datasets.readers.raster import Raster, size_text
from hsilib.datasets.regions import find_regions
from hsilib.datasets.scene import Scene
from hsilib.errors import InputError


def read_scene(path: PathLike, labels: PathLike | None = None, **options: Any) -> Scene:
    """Reads and cleans a cube, with its labels if there are any. The options are those of `read_scenes`."""
    return read_scenes([path], labels, **options)[0]


def read_scenes(
    paths: Sequence[PathLike],
    labels: PathLike | None = None,
    *,
    variable: str | None = None,
    labels_variable: str | None = None,
    class_field: str | None = None,
    class_names: Mapping[int, str] | PathLike | None = None,
    nodata: float | Sequence[float] = (),
    unlabelled: float | Sequence[float] | None = None,
    keep_bands: Sequence[int] | None = None,
    bands_in_file: int | None = None,
    as_stored: bool = False,
) -> list[Scene]:
    """Tiles that share their bands, classes and `notes`. `docs/input-files.md` gives the rules.

    A cube is float32. Pixels without data are NaN in every band and unlabelled. Flagged, constant and gappy bands are
    dropped, unless `keep_bands` and `bands_in_file` (another scene's) say which to read. `as_stored` applies no scale
    and looks for no undeclared fill.
    """
    second = keep_bands is not None or bands_in_file is not None  # for a saved classifier, which needs no labels
    source = LabelSource(labels, labels_variable, class_field, class_names, unlabelled)
    rasters, cubes = list[Raster](), list[np.ndarray]()
    for path in paths:
        with open_file(path, variable) as file:
            raster = _oriented(file, variable, source, path, bands_in_file, second)
            if not rasters:
                keep_bands = raster.bands if keep_bands is None and bands_in_file == len(raster.bands) else keep_bands
                bands = wanted_bands(raster, keep_bands)
            elif raster.bands != rasters[0].bands:
                raise InputError(f"{path} has {len(raster.bands)} bands, unlike {paths[0]}. Classify them apart.")
            rasters.append(raster)
            cubes.append(load(raster, bands, np.ravel(nodata).tolist()))

    flagged = sorted({band for raster in rasters for band in raster.bad_bands})
    for cube in cubes if keep_bands is None else ():
        cube[..., np.isin(bands, flagged)] = np.nan
    classes, polygons = source.classes(rasters)
    found = survey(cubes, classes.labels, None if keep_bands is None else np.ones(len(bands), bool), not as_stored)
    _check_data(found, bands, rasters[0].source)
    found = replace(found, empty=found.empty & ~np.isin(bands, flagged))
    notes = [note for raster in rasters for note in raster.notes]
    if flagged and keep_bands is None:
        notes.append(f"Dropped {counted(len(flagged), 'band')} (flagged as bad): {ranges_text(flagged)}.")
    notes += found.notes(bands) + classes.notes + lost_labels(classes.labels, found.valid, classes.names)
    present = np.unique(np.concatenate([ids[valid] for ids, valid in zip(classes.labels, found.valid, strict=True)]))
    names = {id_: classes.names.get(id_) or f"Class {id_}" for id_ in present.tolist() if id_}
    if source.found and len(names) < 2 - second:
        raise InputError(source.too_few(names, rasters[0], notes))

    scenes, kept, regions = [], bands[found.kept], find_regions(classes.labels, rasters, polygons)
    for tile, (raster, cube, valid) in enumerate(zip(rasters, cubes, found.valid, strict=True)):
        scaling: Any = np.array([np.broadcast_to(v, raster.shape3[2])[kept] for v in (raster.scale, raster.offset)])
        if as_stored or (scaling.T == (1, 0)).all():
            scaling = None
        else:
            notes.insert(0, "Applied the file's scale ({:g}) and offset ({:g}).".format(*np.median(scaling, axis=1)))
        cube = finish(cube, found.kept, valid, scaling)
        centres = None if raster.wavelengths is None else raster.wavelengths[np.searchsorted(raster.bands, kept)]
        more = {name: getattr(raster, name) for name in ("crs", "transform", "gcps", "rpcs")}
        more |= {"bands": tuple(kept.tolist()), "bands_in_file": len(raster.bands), "scaling": scaling}
        more |= {"unfit_bands": tuple(kept[np.isin(kept, flagged) | found.gappy[found.kept]].tolist())}
        more |= {"regions": regions[tile] * valid, "zero_id": classes.zero_id, "by_name": source.by_name}
        more |= {"files": tuple(map(Path, raster.files + source.files))}
        scenes.append(Scene(Path(paths[tile]).stem, cube, classes.labels[tile] * valid, names, centres, **more))
    return [replace(scene, notes=tuple(dict.fromkeys(notes))) for scene in scenes]


def _oriented(
    file: Raster | ArrayFile, name: str | None, labels: LabelSource, path: PathLike, bands: int | None, second: bool
) -> Raster:
    """The cube with its bands last. Its labels show which axis that is, or else the number of bands or wavelengths."""
    cube = file.choose(name) if isinstance(file, ArrayFile) else file
    cube.check_readable()
    if len(cube.bands) < 2:
        raise InputError(
            f"{cube.source} is {size_text(cube.shape)} with a single band, not rows x columns x bands. If these are "
            "the labels, give them with --labels. If it is a table of spectra, save nRow and nCol beside it."
        )
    size = labels.add(path, file, cube, needed=not second)
    if size is None:
        depths = {size: cube.shape3[order[2]] for size, order in layouts(cube).items()}
        bands = bands or (None if cube.wavelengths is None else len(cube.wavelengths))
        size = [cube.shape[:2], *(size for size, depth in depths.items() if depth == bands)][-1]
    cube = bands_last(cube, size)
    cube.wavelengths = cube.wavelengths if getattr(cube.wavelengths, "size", 0) == len(cube.bands) else None
    if not cube.interleave:
        cube.notes.append(f"Assumed that the array is {size_text(cube.shape)} (rows x columns x bands).")
    if cube.transform is None and not cube.gcps and not cube.rpcs:
        cube.notes.append("The file has no georeference, so its map has none.")
    return cube


def _check_data(found: Survey, bands: np.ndarray, source: str) -> None:
    has_data = any(map(np.any, found.valid))
    if found.empty.all() or (found.flat and found.kept.any() and not found.partial and not has_data):
        raise InputError(f"{source} holds no data: every pixel is nodata, NaN or masked. Check its nodata value.")
    if not found.kept.any():
        raise InputError(f"{source} has the same spectrum in every pixel, or only fill. Check that it is the image.")
    if not has_data:
        raise InputError(
            f"{source} has no pixel with data in every band needed. These have gaps or are empty, counting from 1: "
            f"{ranges_text(bands[found.gappy] if found.gappy.any() else bands)}. Train a classifier without them."
        )
