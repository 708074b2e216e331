"""Carrying out one run, and making its record."""

import subprocess
from dataclasses import asdict
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from shutil import which
from typing import Any

from hsilib.datasets import CropSplit, Fields, ImageFolder, Scene, load_scene
from hsilib.metrics import Confusion
from hsilib.runs.protocol import Trial, on_crops, on_scene, window
from hsilib.runs.record import Prediction, Record
from hsilib.runs.run import Run
from hsilib.runs.weights import keep, weights_file
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted

_benchmark = lru_cache(maxsize=2)(load_scene)


def execute(run: Run, hardware: Hardware | None = None) -> tuple[Record, Fitted]:
    """Train and score `run`, in this process."""
    run = run.renewed()
    return carry_out(run, hardware or Hardware.detect(), weights=weights_file(run) if run.keep_weights else None)


def carry_out(
    run: Run, hardware: Hardware, scene: Scene | None = None, weights: Path | None = None
) -> tuple[Record, Fitted]:
    """The caller answers for `run.code`. `scene` spares a worker from loading the benchmark scene itself.

    The fitted model is saved as `weights`.
    """
    hardware = hardware if run.tuned else Hardware(hardware.device, tuned=False)
    if isinstance(run.scene, Fields | ImageFolder):
        assert isinstance(run.split, CropSplit)
        side = run.method.inputs.patch
        images = run.scene.images(side, scene) if isinstance(run.scene, Fields) else run.scene.images(side)
        trial = on_crops(run.method, images, run.split, run.seed, hardware)
    else:
        scene = run.scene if isinstance(run.scene, Scene) else scene or _benchmark(run.scene)
        scene = window(scene) if run.quick else scene
        trial = on_scene(run.method, scene, run.split, run.seed, hardware)
        if weights:
            keep(weights, trial, scene, run.seed)
    return _record(run, trial), trial.fitted


def _record(run: Run, trial: Trial) -> Record:
    names, labels, predictions = run.info.class_names, trial.labels, {}
    for name, predicted in trial.maps.items():
        test = trial.tests[name] & (predicted > 0)  # a pixel without data has no prediction
        predictions[name] = Prediction(predicted, test, Confusion.of(labels[test], predicted[test], list(names)))
    history = asdict(trial.fitted.history) if trial.fitted.history else {}
    history = {name: [float(f"{value:.5g}") for value in values] for name, values in history.items() if values}
    environment = trial.fitted.hardware.describe() | _software()
    return Record(
        run.describe(), names, labels, trial.trained_on, predictions, history, trial.seconds, environment, trial.places
    )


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
