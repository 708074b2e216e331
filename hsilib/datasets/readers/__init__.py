"""Reading a user's own files: rasters, arrays and shapes."""

from hsilib.datasets.readers.assemble import read_scene, read_scenes
from hsilib.datasets.readers.description import describe
from hsilib.datasets.readers.files import read_array

__all__ = ["describe", "read_array", "read_scene", "read_scenes"]
