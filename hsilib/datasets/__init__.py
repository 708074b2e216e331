"""Scenes, and the steps from a scene to what a method sees: split, preprocessing, patches or crops."""

from hsilib.datasets.catalog import list_scenes, load_scene, scene_info
from hsilib.datasets.crops import CropSplit
from hsilib.datasets.disjoint import Blocks, Compact, Masks
from hsilib.datasets.scene import Scene
from hsilib.datasets.shuffling import Shuffle
from hsilib.datasets.sources import Fields, ImageFolder
from hsilib.datasets.splits import Official, PerClass, RandomShare, Split, Validation

__all__ = [
    "Blocks",
    "Compact",
    "CropSplit",
    "Fields",
    "ImageFolder",
    "Masks",
    "Official",
    "PerClass",
    "RandomShare",
    "Scene",
    "Shuffle",
    "Split",
    "Validation",
    "list_scenes",
    "load_scene",
    "scene_info",
]
