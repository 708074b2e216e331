"""Carrying out one run: scene, split, fit, predict, record."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import product
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np

from hsilib.datasets import CropSplit, Fields, ImageFolder, Scene, load_scene
from hsilib.metrics import Confusion
from hsilib.runs.record import Prediction, Record
from hsilib.runs.run import WINDOW, Run
from hsilib.training.fitting import fit, fit_crops
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted, Task

_benchmark = lru_cache(maxsize=2)(load_scene)


def execute(run: Run, hardware: Hardware | None = None, scene: Scene | None = None) -> tuple[Record, Fitted]:
    """Train and score `run`. `scene` spares a worker from loading the benchmark scene itself."""
    hardware = hardware or Hardware.detect()
    hardware = hardware if run.tuned else Hardware(hardware.device, tuned=False)
    if isinstance(run.scene, Fields | ImageFolder):
        return _on_crops(run, run.scene, hardware, scene)
    scene = run.scene if isinstance(run.scene, Scene) else scene or _benchmark(run.scene)
    return _on_scene(run, window(scene) if run.quick else scene, hardware)


def window(scene: Scene) -> Scene:
    """The small square of the scene that has the most classes with at least 10 pixels."""
    corners = product(*(range(0, max(1, length - WINDOW + 1), WINDOW // 4) for length in scene.labels.shape))
    squares = (np.s_[row : row + WINDOW, column : column + WINDOW] for row, column in corners)
    best = max(squares, key=lambda square: (np.bincount(scene.labels[square].ravel())[1:] >= 10).sum())
    official = None if scene.official_train is None else scene.official_train[best]
    return Scene(scene.name, scene.cube[best], scene.labels[best], scene.class_names, official_train=official)


def _on_scene(run: Run, scene: Scene, hardware: Hardware) -> tuple[Record, Fitted]:
    roles, seconds = run.method.roles(scene, run.split, run.seed), dict[str, float]()
    known, second = (np.where(mask, scene.labels, 0) for mask in (roles.train, roles.second))  # all that it is given
    with _timed(seconds, "train"):
        fitted = fit(run.method, scene.cube, known, run.seed, hardware, second)
    with _timed(seconds, "predict"):
        maps = run.method.maps(fitted, Task(scene.cube, known, run.seed, second), scene.labels > 0)
    return _record(run, fitted, scene.labels, roles.train | roles.second, maps, roles.tests, seconds), fitted


def _on_crops(run: Run, data: Fields | ImageFolder, hardware: Hardware, scene: Scene | None) -> tuple[Record, Fitted]:
    assert isinstance(run.split, CropSplit)
    side = run.method.inputs.patch
    images = data.images(side, scene) if isinstance(data, Fields) else data.images(side)
    crops = run.split.cut(images, side, run.seed)
    seconds: dict[str, float] = {}
    with _timed(seconds, "train"):
        fitted = fit_crops(run.method, crops.training_part(), run.seed, hardware)
    with _timed(seconds, "predict"):
        maps = {"original": run.method.predict_crops(fitted, crops)}
    record = _record(run, fitted, crops.labels, crops.train, maps, {"original": ~crops.train}, seconds)
    return replace(record, places=crops.places), fitted


def _record(
    run: Run,
    fitted: Fitted,
    labels: np.ndarray,
    trained_on: np.ndarray,
    maps: dict[str, np.ndarray],
    tests: dict[str, np.ndarray],
    seconds: dict[str, float],
) -> Record:
    names, predictions = run.info.class_names, {}
    for name, predicted in maps.items():
        test = tests[name] & (predicted > 0)  # a pixel without data has no prediction
        predictions[name] = Prediction(predicted, test, Confusion.of(labels[test], predicted[test], list(names)))
    history = asdict(fitted.history) if fitted.history else {}
    history = {name: [float(f"{value:.5g}") for value in values] for name, values in history.items() if values}
    environment = fitted.hardware.describe() | _software()
    return Record(run.describe(), names, labels, trained_on, predictions, history, seconds, environment)


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    clock, processor = time.perf_counter(), time.process_time()
    yield
    seconds[name] = round(time.perf_counter() - clock, 3)
    seconds[f"{name}_cpu"] = round(time.process_time() - processor, 3)


@cache
def _software() -> dict[str, Any]:
    checkout, commit = Path(__file__).parents[2], None
    if (checkout / ".git").exists() and which("git"):
        commit = subprocess.run(
            ["git", "rev-parse", "HEAD"], cwd=checkout, capture_output=True, text=True
        ).stdout.strip()
    return {
        "versions": {name: version(name) for name in ("hsilib", "torch", "numpy", "scikit-learn")},
        "commit": commit,
    }
