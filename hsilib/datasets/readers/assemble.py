"""A cube, its labels and their names, put together as a Scene."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from hsilib.datasets.readers.class_names import read_class_names
from hsilib.datasets.readers.cube import read_cube
from hsilib.datasets.readers.files import PathLike, choose_raster, local_file, open_file
from hsilib.datasets.readers.labels import bands_last, label_variables, layouts, read_labels
from hsilib.datasets.readers.mat import MatFile
from hsilib.datasets.readers.raster import Raster, size_text
from hsilib.datasets.scene import Scene
from hsilib.errors import InputError


def read_scene(
    path: PathLike,
    labels: PathLike | None = None,
    *,
    variable: str | None = None,
    labels_variable: str | None = None,
    class_names: Mapping[int, str] | PathLike | None = None,
    keep_bands: Sequence[int] | None = None,
    bands_in_file: int | None = None,
) -> Scene:
    """Reads and cleans an ENVI, GeoTIFF, MAT or .npy cube, with its labels if there are any.

    The cube is float32. Pixels without data are NaN in every band and unlabelled. Flagged, empty and constant bands
    are dropped, unless `keep_bands` (another scene's `.bands`) says which to read. Without labels, `bands_in_file`
    tells which axis of a MAT or .npy cube holds the bands. `variable` and `labels_variable` name arrays in MAT files.
    `class_names` is a dict from id to name, or a CSV file of the two.
    """
    given_names = {} if class_names is None else read_class_names(class_names)
    with ExitStack() as stack:
        file = stack.enter_context(open_file(path, variable))
        raster = choose_raster(file, variable)
        if len(raster.bands) < 2:
            raise InputError(
                f"{raster.source} is {size_text(raster.shape)} with a single band, not rows x columns x bands. "
                "If these are the labels, give them with labels= or --labels. If it is a table of spectra, reshape it."
            )

        if labels is None and labels_variable is None:
            label_map = _labels_beside_cube(file, raster, needed=keep_bands is None)
        else:
            source = path if labels is None else labels
            shared = isinstance(file, MatFile) and local_file(source).samefile(file.path)
            label_file = file if shared else stack.enter_context(open_file(source, labels_variable, "labels_variable"))
            label_map = _given_labels(label_file, labels_variable, raster)

        # Labels come first: they are quick to refuse, and they may settle the order of the cube's axes.
        if label_map is not None:
            ids = read_labels(label_map, raster)
            _check_classes(ids, label_map.source)
            raster = bands_last(raster, ids.shape)
        else:
            raster = _with_band_count(raster, bands_in_file)
            ids = np.zeros(raster.shape[:2], np.int64)
        cube, bands, valid = read_cube(raster, keep_bands)
        wavelengths = file.wavelengths(len(raster.bands)) if isinstance(file, MatFile) else raster.wavelengths

    names = {}
    if label_map is not None:
        ids[~valid] = 0
        _check_classes(ids, f"{label_map.source}, on the pixels where {raster.source} has data,")
        names = label_map.class_names
    return Scene(
        name=local_file(path).stem,
        cube=cube,
        labels=ids,
        class_names={id_: given_names.get(id_) or names.get(id_) or f"Class {id_}" for id_ in _classes(ids)},
        wavelengths=None if wavelengths is None else wavelengths[np.searchsorted(raster.bands, bands)],
        crs=raster.crs,
        transform=raster.transform,
        gcps=raster.gcps,
        rpcs=raster.rpcs,
        bands=tuple(bands.tolist()),
        bands_in_file=len(raster.bands),
    )


def _with_band_count(cube: Raster, count: int | None) -> Raster:
    """The cube with an axis of that length last. It stays as it is if it fits already, or has no such axis."""
    sizes = [size for size, order in layouts(cube).items() if cube.shape3[order[2]] == count]
    return bands_last(cube, sizes[-1]) if sizes and len(cube.bands) != count else cube


def _labels_beside_cube(file: Raster | MatFile, cube: Raster, needed: bool) -> Raster | None:
    """The label map in the cube's own MAT file. A saved classifier needs none, so several are then no error."""
    if not isinstance(file, MatFile):
        return None
    _, maps = label_variables(file, cube)
    if len(maps) == 1 or (maps and needed):
        return file.open(file.choose(None, "labels_variable", maps))
    return None


def _given_labels(file: Raster | MatFile, variable: str | None, cube: Raster) -> Raster:
    if isinstance(file, MatFile):
        fitting, maps = label_variables(file, cube)
        flat = [array for array in file.variables if array.numeric and len(array.long_axes) == 2]
        file = file.open(file.choose(variable, "labels_variable", maps or fitting or flat))
    return choose_raster(file, None)


def _classes(ids: np.ndarray) -> list[int]:
    return np.unique(ids[ids > 0]).tolist()


def _check_classes(ids: np.ndarray, source: str) -> None:
    classes = _classes(ids)
    if len(classes) < 2:
        found = f"only class {classes[0]}" if classes else "no labelled pixel"
        raise InputError(
            f"{source} has fewer than two classes: {found}. Label at least two classes, "
            "numbered from 1, since 0 means unlabelled."
        )
