"""How good a map is, as numbers. `report` puts them into words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from hsilib.classifier import Classifier
from hsilib.datasets import Scene
from hsilib.errors import InputError
from hsilib.mapping.folds import Labelled, interval
from hsilib.metrics import Confusion


@dataclass(frozen=True)
class Assessment:
    labelled: Labelled
    answers: np.ndarray  # for each labelled pixel; 0 if it was not tested
    classes: list[int]  # of the map
    folds: np.ndarray | None = None  # None if a saved classifier was scored
    trained_on: int = 0  # labels in regions that a saved classifier learned from

    @property
    def tested(self) -> np.ndarray:
        return self.answers > 0

    @property
    def measured(self) -> bool:
        """Whether enough was tested for a headline score."""
        return self.labelled.enough(self.tested, len(self.classes)) and not self.trained_on

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.labelled.classes[self.tested], self.answers[self.tested], self.classes)

    @property
    def interval(self) -> tuple[float, float]:
        """Of the overall accuracy, in percent."""
        return interval(self.confusion.oa / 100, self.labelled.regions[self.tested])

    def distances(self, maps: Sequence[np.ndarray]) -> tuple[float, float]:
        """The median distance in pixels to the nearest training label: of the tested pixels, and of the map's."""
        assert self.folds is not None

        def places(masks: Sequence[np.ndarray], step: int = 1) -> np.ndarray:
            tiles = enumerate(np.argwhere(mask[::step, ::step]) * step for mask in masks)
            return np.concatenate([np.column_stack([np.full(len(part), tile * 1e9), part]) for tile, part in tiles])

        labels, tested = places(self.labelled.masks), []
        for fold in np.unique(self.folds[self.folds > 0]):
            own = labels[self.folds == fold]
            tested.append(KDTree(labels[self.folds != fold]).query(own[:: 1 + len(labels) // 5000])[0])
        mapped = places([part > 0 for part in maps], 1 + int((sum(map(np.size, maps)) / 5000) ** 0.5))
        return float(np.median(np.concatenate(tested))), float(np.median(KDTree(labels).query(mapped)[0]))


def fit_and_assess(classifier: Classifier, scenes: Sequence[Scene], folds: int = 5) -> Assessment:
    """Fits `classifier` on all labels, and tests each region with a further fit that did not see it."""
    if folds == 1:
        raise InputError("One fold would leave nothing to train on. Use 2 or more, or 0 to test nothing.")
    labelled = Labelled.of(scenes, join_fields=folds > 0)
    numbers = labelled.folds(folds, classifier.seed) if folds else np.zeros_like(labelled.classes)
    worthwhile = labelled.enough(numbers > 0, len(labelled.region_counts()))
    classifier.fit(list(scenes), folds=labelled.spread(numbers) if worthwhile else None)
    answers = labelled.pick(classifier.held_out_) if worthwhile else np.zeros_like(numbers)
    return Assessment(labelled, answers, classifier.classes_.tolist(), numbers)


def assess(classifier: Classifier, scenes: Sequence[Scene], maps: Sequence[np.ndarray]) -> Assessment:
    """Scores the maps of a classifier that was fitted earlier on the scenes' labels."""
    labelled, known = Labelled.of(scenes), [classifier.origin_.known(scene.cube) for scene in scenes]
    seen = labelled.pick([s.labels * 0 if part is None else part for s, part in zip(scenes, known, strict=True)]) > 0
    trained_on = int(np.isin(labelled.regions, labelled.regions[seen]).sum())
    return Assessment(labelled, labelled.pick(maps), classifier.classes_.tolist(), None, trained_on)
