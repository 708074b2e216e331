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

from hsilib.datasets import CropSplit, Fields, ImageFolder, Scene, Shuffle, load_scene
from hsilib.errors import InputError
from hsilib.metrics import Confusion
from hsilib.runs.record import Prediction, Record
from hsilib.runs.run import WINDOW, Run
from hsilib.training.crops import fit_crops, predict_crops
from hsilib.training.fitting import Fitted, fit
from hsilib.training.hardware import Hardware

_benchmark = lru_cache(maxsize=2)(load_scene)


def execute(run: Run, hardware: Hardware | None = None, scene: Scene | None = None) -> tuple[Record, Fitted]:
    """Train and score `run`. `scene` spares a worker from loading the benchmark scene itself."""
    hardware = hardware or Hardware.detect()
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
    partition, labelled, skdn = run.split.draw(scene, run.seed), scene.labels > 0, run.method.wrapper
    if not partition.test.any():
        raise InputError(f"The split '{run.split}' leaves no test pixel. Use a smaller buffer or training share.")
    known = np.where(partition.train, scene.labels, 0)  # the only labels that a method is given ...
    trained_on, tests, second = partition.train, dict.fromkeys(run.predictions, partition.test), None
    shuffle = Shuffle(labelled.shape, skdn.shuffle, run.seed) if skdn else None
    if shuffle and skdn.second_draw:  # ... except in the two readings that show what the released code does
        drawn = shuffle.undo(run.split.draw(replace(scene, labels=shuffle(scene.labels)), run.seed).train)
        second, trained_on = np.where(drawn, scene.labels, 0), partition.train | drawn
        if skdn.reading == "released":
            tests["shuffled"] = labelled & ~drawn
        else:
            tests = dict.fromkeys(run.predictions, partition.test & ~drawn)

    seconds: dict[str, float] = {}
    with _timed(seconds, "train"):
        fitted = fit(run.method, scene.cube, known, run.seed, hardware, second)
    with _timed(seconds, "predict"):
        maps = {"original": fitted.predict(scene.cube, known=known, wanted=labelled)}
        if shuffle:
            other = fitted if fitted.twin is None else replace(fitted, model=fitted.twin)
            moved = other.predict(shuffle(scene.cube), known=shuffle(known), wanted=shuffle(labelled))
            maps["shuffled"] = shuffle.undo(moved)
    return _record(run, fitted, scene.labels, trained_on, maps, tests, seconds), fitted


def _on_crops(run: Run, data: Fields | ImageFolder, hardware: Hardware, scene: Scene | None) -> tuple[Record, Fitted]:
    assert isinstance(run.split, CropSplit)
    side = run.method.inputs.patch
    images = data.images(side, scene) if isinstance(data, Fields) else data.images(side)
    crops = run.split.cut(images, side, run.seed)
    seconds: dict[str, float] = {}
    with _timed(seconds, "train"):
        fitted = fit_crops(run.method, crops.training_part(), run.seed, hardware)
    with _timed(seconds, "predict"):
        maps = {"original": predict_crops(fitted, crops)}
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
