"""The fitted model of a run with `keep_weights`: a saved classifier under the run's key, outside version control."""

from pathlib import Path

import numpy as np

from hsilib import saved
from hsilib.datasets import Scene
from hsilib.datasets.origin import Origin
from hsilib.datasets.spread import Spread
from hsilib.datasets.tiles import TILE
from hsilib.runs.protocol import Trial
from hsilib.runs.run import Run
from hsilib.workspace import Workspace


def weights_file(run: Run) -> Path:
    return Workspace.current().build / "weights" / f"{run.key}.hsilib"


def keep(path: Path, trial: Trial, scene: Scene, seed: int) -> None:
    fitted, bands = trial.fitted, trial.fitted.projection.bands
    valid = np.isfinite(scene.cube).all(axis=2, where=bands)
    spread = Spread.of([scene.cube], [valid], bands)
    origin = Origin.of([scene], [scene.cube], [scene.labels * (trial.trained_on & valid)], spread)
    saved.save(path, fitted, origin, seed, {"tuned": fitted.hardware.tuned, "max_per_class": None, "tile": TILE})
