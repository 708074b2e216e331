"""Every score, from one confusion matrix. Scores are percentages, as the papers print them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts[i, j]` samples of `classes[i]` were given `classes[j]`. A class without samples has no accuracy."""

    counts: np.ndarray
    classes: tuple[int, ...]

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray, classes: Sequence[int] | None = None) -> "Confusion":
        ids = np.union1d(np.union1d(truth, predicted), [] if classes is None else classes).astype(np.int64)
        cells = np.searchsorted(ids, np.ravel(truth)) * len(ids) + np.searchsorted(ids, np.ravel(predicted))
        return cls(np.bincount(cells, minlength=len(ids) ** 2).reshape(len(ids), len(ids)), tuple(ids.tolist()))

    @property
    def support(self) -> np.ndarray:
        """Samples of each class."""
        return self.counts.sum(axis=1)

    @property
    def class_accuracy(self) -> np.ndarray:
        return _percent(self.counts.diagonal(), self.support)

    @property
    def class_precision(self) -> np.ndarray:
        return _percent(self.counts.diagonal(), self.counts.sum(axis=0))

    @property
    def oa(self) -> float:
        """Overall accuracy: the share of samples that are right."""
        return float(_percent(self.counts.trace(), self.counts.sum()))

    @property
    def aa(self) -> float:
        """Average accuracy: the mean over the classes that have samples. It is the same as macro recall."""
        return self._class_mean(self.class_accuracy)

    @property
    def precision(self) -> float:
        """Macro precision over the classes that have samples. One that is never predicted counts as 0."""
        return self._class_mean(np.nan_to_num(self.class_precision))

    @property
    def kappa(self) -> float:
        """Cohen's kappa: agreement beyond what the two sets of class shares give by chance."""
        total = float(self.counts.sum())
        chance = self.support.astype(float) @ self.counts.sum(axis=0)
        return float(_percent(total * self.counts.trace() - chance, total**2 - chance))

    def _class_mean(self, values: np.ndarray) -> float:
        return float(values[self.support > 0].mean()) if self.support.any() else np.nan


def _percent(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    return 100 * np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=np.greater(whole, 0))


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> float:
    """How far confidence (0 to 1) lies from the share of right answers, in points.

    It is the mean over equally wide bins of confidence, weighted by their samples (Naeini et al., AAAI 2015).
    """
    places = np.minimum((np.asarray(confidence) * bins).astype(int), bins - 1)
    return 100 * float(np.abs(np.bincount(places, np.subtract(confidence, right, dtype=float))).sum() / len(places))
