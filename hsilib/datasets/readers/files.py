"""From a path to the reader for its format."""

import os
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
ADVICE = dict.fromkeys(SHAPE_SUFFIXES, "If it holds shapes, give it as the labels, and an image as the cube.")
ADVICE[".roi"] = ADVICE[".xml"] = "For regions of interest, use Export to Shapefile in ENVI, and then --class-field."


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
    file.open("rb").close()  # GDAL would report a lack of permission as damage
    suffix = file.suffix.lower()
    if suffix == ".npy":
        return open_npy(file)
    if suffix == ".mat" or h5py.is_hdf5(file):
        arrays = ArrayFile(file)
        stack.callback(arrays.arrays.clear)  # they refer back to it, which would keep what it loaded in memory
        cubes = [array for array in arrays.arrays.values() if len(array.shape) == 3]
        placed = ["grid_mapping" in array.attributes for array in cubes or arrays.arrays.values()]
        if not any(placed) or (cubes and not all(placed)):
            return arrays  # GDAL knows better where a netCDF file lies, and worse which axis holds its bands
    elif header and suffix not in TIFF_SUFFIXES and b"NROWS " not in header.read_bytes().upper():  # or ESRI's
        return stack.enter_context(open_envi(header, file))
    advice = "It may be damaged or cut short, or need a file that is not here, or its ENVI header is missing: "
    advice += f"there is no {file.stem}.hdr beside it. Copy or export it again."
    refusal = f"{file} is not a raster that GDAL reads. {ADVICE.get(suffix, advice)}"
    raster = stack.enter_context(open_raster(file, variable, refusal))
    return stack.enter_context(open_envi(header, file, raster)) if header and suffix in TIFF_SUFFIXES else raster


def read_array(path: PathLike, variable: str | None = None) -> np.ndarray:
    """The values of a file as stored, (rows, columns) or (rows, columns, bands), with nothing cleaned.

    `variable` names the array in a MAT, HDF5 or netCDF file. By default it is the one with the most axes.
    """
    with open_file(path, variable) as file:
        return (file.choose(variable) if isinstance(file, ArrayFile) else file).read_all()
