"""Methods that are no networks. They see a scene tile by tile, on the processor."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hsilib.datasets.tiles import TILE
from hsilib.training.cost import Cost
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted, Method, Stored, Task, View
from hsilib.training.seeding import seeded

FILE = "estimator.skops"
TRUSTED = ["sklearn.tree._tree.Tree"]  # beyond what skops trusts by itself


class Estimator(Method):
    """The registered class is built as `Class(seed[, config])`, and has two methods.

    `fit(views)` learns from `known[wanted]` of every view. Together they hold each class 1..K, and can be read again.
    `predict_proba(view)` gives (wanted pixels in raster order, K), each row summing to 1.
    """

    @property
    def reach(self) -> int | None:
        return self.halo

    def fit(self, blank: Fitted, task: Task) -> Fitted:
        with seeded(task.seed):
            model = self.build(task.seed)
            model.fit(_TrainingViews(blank, task))
        return replace(blank, model=model, hardware=Hardware(tuned=blank.hardware.tuned))

    def predict(self, fitted: Fitted, view: View) -> np.ndarray:
        return fitted.model.predict_proba(view)

    def store(self, model: object) -> Stored:
        """Its attributes alone, so that no name of ours is part of the format."""
        import skops.io

        state = {name: value for name, value in vars(model).items() if name != "config"}
        return {FILE: skops.io.dumps(state, compression=zipfile.ZIP_DEFLATED, compresslevel=1)}  # so never whole twice

    def restore(self, blank: Fitted, stored: Stored, seed: int) -> Fitted:
        import skops.io

        model = self.build(seed)
        vars(model).update(skops.io.loads(stored[FILE], trusted=TRUSTED))
        return replace(blank, model=model, hardware=Hardware(tuned=blank.hardware.tuned))

    def cost(self, shape: tuple[int, int, int], classes: int, samples: int, predicted: int) -> Cost:
        return Cost(0, 1 + shape[0] * shape[1] * 1e-4)


@dataclass(frozen=True)
class _TrainingViews:
    """The tiles that hold labels. They are made again on each pass, so only one is in memory."""

    blank: Fitted
    task: Task

    def __iter__(self) -> Iterator[View]:
        labels = self.task.labels
        return (view for _, view in self.blank.views(self.task.cube, labels, labels > 0, TILE, "Fitting"))
