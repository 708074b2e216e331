"""From a path to the reader for its format."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import numpy as np

from hsilib.datasets.readers.arrays import ArrayFile, open_npy
from hsilib.datasets.readers.envi import TIFF_SUFFIXES, find_data, find_header, open_envi
from hsilib.datasets.readers.gdal import open_raster
from hsilib.datasets.readers.raster import Raster
from hsilib.errors import InputError

PathLike = str | os.PathLike[str]
SHAPE_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".kml")


def local_file(path: PathLike) -> Path:
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as ~scan.tif)
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises in a folder without permission)
        problem = "is a folder" if os.path.isdir(file) else "does not exist"  # noqa: PTH112
        raise InputError(f"{path} {problem}. Give the path of a file on this computer.")
    return file


@contextmanager
def open_file(path: PathLike, variable: str | None = None, keyword: str = "variable") -> Iterator[Raster | ArrayFile]:
    """Reads the header only. `keyword` is the argument through which the user gave `variable`."""
    try:
        with ExitStack() as stack:
            file = _open(local_file(path), variable, stack)
            if variable is not None and isinstance(file, Raster) and file.format in ("NumPy", "ENVI", "GeoTIFF", "PNG"):
                raise InputError(f"{path} has no variables. Leave out {keyword}= or --{keyword.replace('_', '-')}.")
            yield file
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error


def _open(file: Path, variable: str | None, stack: ExitStack) -> Raster | ArrayFile:
    header, file = (file, find_data(file)) if file.suffix.lower() == ".hdr" else (find_header(file), file)
    file.open("rb").close()
    suffix = file.suffix.lower()
    if suffix == ".npy":
        return open_npy(file)
    if suffix == ".mat" or h5py.is_hdf5(file):
        arrays = ArrayFile(file)
        if not any("grid_mapping" in array.attributes for array in arrays.variables) or any(
            len(array.shape) == 3 and "grid_mapping" not in array.attributes for array in arrays.variables
        ):  # GDAL knows better where a netCDF file lies, and worse which axis holds its bands
            return arrays
    elif header and suffix not in TIFF_SUFFIXES and b"NROWS " not in header.read_bytes().upper():  # or ESRI's
        return stack.enter_context(open_envi(header, file))
    refusal = f"{file} is not a raster that GDAL reads, or is damaged or cut short, or its ENVI header is missing: "
    refusal += f"there is no {file.stem}.hdr beside it. Copy or export it again."
    if suffix in SHAPE_SUFFIXES:
        refusal = f"{file} holds shapes and is not a raster. Give it as the labels, and an image as the cube."
    elif suffix in (".roi", ".xml"):
        refusal = f"{file} is not a raster. If it holds regions of interest, use Export to Shapefile in ENVI, and "
        refusal += (
            "give that file, with the field of the names as --class-field. Or save them as a classification image."
        )
    raster = stack.enter_context(open_raster(file, variable, refusal))
    return stack.enter_context(open_envi(header, file, raster)) if header and suffix in TIFF_SUFFIXES else raster


def choose_raster(file: Raster | ArrayFile, variable: str | None) -> Raster:
    """The file's array, once it is known to be fit to read."""
    raster = file.open(file.choose(variable)) if isinstance(file, ArrayFile) else file
    raster.check_readable()
    for oddity in raster.oddities:
        warnings.warn(oddity, stacklevel=3)
    return raster


def read_array(path: PathLike, variable: str | None = None) -> np.ndarray:
    """The values of a file as stored, (rows, columns) or (rows, columns, bands), with nothing cleaned.

    `variable` names the array in a MAT, HDF5 or netCDF file. By default it is the one with the most axes.
    """
    with open_file(path, variable) as file:
        return choose_raster(file, variable).read_all()
