"""From a path to the reader for its format."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hsilib.datasets.readers.envi import OTHER_SUFFIXES, find_data, find_header, open_envi
from hsilib.datasets.readers.geotiff import open_geotiff
from hsilib.datasets.readers.mat import MatFile
from hsilib.datasets.readers.npy import open_npy
from hsilib.datasets.readers.raster import Raster
from hsilib.errors import InputError

PathLike = str | os.PathLike[str]
FORMATS = "Give an ENVI (.hdr and its data), GeoTIFF, .mat or .npy file."


def local_file(path: PathLike) -> Path:
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as ~scan.tif)
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises in a folder without permission)
        problem = "is a folder" if os.path.isdir(file) else "does not exist"  # noqa: PTH112
        raise InputError(f"{path} {problem}. Give the path of a file on this computer.")
    return file


@contextmanager
def open_file(path: PathLike, variable: str | None = None, keyword: str = "variable") -> Iterator[Raster | MatFile]:
    """Reads the header only. `keyword` is the argument through which the user gave `variable`."""
    file = local_file(path)
    suffix = file.suffix.lower()
    if variable is not None and suffix != ".mat":
        raise InputError(
            f"{file} is not a MAT file, so it has no variable {variable!r}. "
            f"Leave out {keyword}= or --{keyword.replace('_', '-')}."
        )
    try:
        file.open("rb").close()
        if suffix == ".mat":
            yield MatFile(file)
        elif suffix == ".npy":
            yield open_npy(file)
        elif suffix == ".hdr":
            with open_envi(file, find_data(file)) as raster:
                yield raster
        elif header := find_header(file):
            with open_envi(header, file) as raster:
                yield raster
        else:
            with open_geotiff(file, _no_raster(file)) as raster:
                yield raster
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error


def _no_raster(file: Path) -> str:
    if file.suffix.lower() in (".tif", ".tiff"):
        return f"{file} is not a TIFF raster, or is damaged or cut short. Copy or export it again."
    if file.suffix.lower() in (".shp", ".gpkg", ".geojson", ".kml"):
        return f"{file} holds shapes and is not a raster. Burn them onto the cube's grid, with gdal_rasterize or QGIS."
    if file.suffix.lower() in OTHER_SUFFIXES:
        return f"{file} is not a raster that hsilib reads. {FORMATS}"
    return (
        f"{file} is not a raster that hsilib reads, or its ENVI header is missing: "
        f"there is no {file.stem}.hdr beside it. {FORMATS}"
    )


def choose_raster(file: Raster | MatFile, variable: str | None) -> Raster:
    """The file's array, once it is known to be fit to read."""
    raster = file.open(file.choose(variable)) if isinstance(file, MatFile) else file
    raster.check_readable()
    for note in raster.notes:
        warnings.warn(note, stacklevel=3)
    return raster


def read_array(path: PathLike, variable: str | None = None) -> np.ndarray:
    """The values of a file as stored, (rows, columns) or (rows, columns, bands), with nothing cleaned.

    `variable` names the array in a MAT file. By default it is the one with the most axes.
    """
    with open_file(path, variable) as file:
        return choose_raster(file, variable).read_all()
