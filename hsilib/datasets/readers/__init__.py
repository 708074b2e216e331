"""Reading a user's own files: ENVI, GeoTIFF, MAT and .npy."""

from hsilib.datasets.readers.files import read_array
from hsilib.datasets.readers.raster import MAX_VALUES

__all__ = ["MAX_VALUES", "read_array"]
