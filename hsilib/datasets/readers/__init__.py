"""Reading a user's own files: ENVI, GeoTIFF, MAT and .npy."""

from hsilib.datasets.readers.assemble import read_scene
from hsilib.datasets.readers.description import describe
from hsilib.datasets.readers.files import read_array
from hsilib.datasets.readers.raster import MAX_VALUES

__all__ = ["MAX_VALUES", "describe", "read_array", "read_scene"]
