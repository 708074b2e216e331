"""The experiment that a run stands for: split, fit, predict. Nothing here knows of keys or files."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np

from hsilib.datasets import CropSplit, Scene, Split
from hsilib.datasets.sources import SourceImage
from hsilib.training.fitting import fit, fit_crops
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted, Method, Task

WINDOW = 32  # side of the part of a scene that the quick profile uses


@dataclass(frozen=True, eq=False)
class Trial:
    """The fields are those of a `Record`, with `maps` and `tests` for its predictions."""

    fitted: Fitted
    labels: np.ndarray
    trained_on: np.ndarray
    maps: dict[str, np.ndarray]
    tests: dict[str, np.ndarray]
    seconds: dict[str, float]
    places: np.ndarray | None = None


def on_scene(method: Method, scene: Scene, split: Split, seed: int, hardware: Hardware) -> Trial:
    roles, seconds = method.roles(scene, split, seed), dict[str, float]()
    known, second = (np.where(mask, scene.labels, 0) for mask in (roles.train, roles.second))  # all that it is given
    with _timed(seconds, "train"):
        fitted = fit(method, scene.cube, known, seed, hardware, second)
    with _timed(seconds, "predict"):
        maps = method.maps(fitted, Task(scene.cube, known, seed, second), scene.labels > 0)
    return Trial(fitted, scene.labels, roles.train | roles.second, maps, roles.tests, seconds)


def on_crops(method: Method, images: list[SourceImage], split: CropSplit, seed: int, hardware: Hardware) -> Trial:
    crops, seconds = split.cut(images, method.inputs.patch, seed), dict[str, float]()
    with _timed(seconds, "train"):
        fitted = fit_crops(method, crops.training_part(), seed, hardware)
    with _timed(seconds, "predict"):
        maps = {"original": method.predict_crops(fitted, crops)}
    return Trial(fitted, crops.labels, crops.train, maps, {"original": ~crops.train}, seconds, crops.places)


def window(scene: Scene) -> Scene:
    """The small square of the scene that has the most classes with at least 10 pixels."""
    corners = product(*(range(0, max(1, length - WINDOW + 1), WINDOW // 4) for length in scene.labels.shape))
    squares = (np.s_[row : row + WINDOW, column : column + WINDOW] for row, column in corners)
    best = max(squares, key=lambda square: (np.bincount(scene.labels[square].ravel())[1:] >= 10).sum())
    official = None if scene.official_train is None else scene.official_train[best]
    return Scene(scene.name, scene.cube[best], scene.labels[best], scene.class_names, official_train=official)


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    clock, processor = time.perf_counter(), time.process_time()
    yield
    seconds[name] = round(time.perf_counter() - clock, 3)
    seconds[f"{name}_cpu"] = round(time.process_time() - processor, 3)
