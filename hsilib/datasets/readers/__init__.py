"""Reading a user's own files: ENVI, GeoTIFF, MAT and .npy."""

from hsilib.datasets.readers.assemble import read_scene
from hsilib.datasets.readers.description import describe
from hsilib.datasets.readers.files import read_array

__all__ = ["describe", "read_array", "read_scene"]
