"""Which labels test which: whole regions are held out, a fold at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from hsilib.datasets import Scene
from hsilib.datasets.regions import find_regions
from hsilib.mapping.fields import in_one_field

MIN_PIXELS = 30  # tested, for a headline score
CROWDED = 0.2  # of the labels touch another class: they are then more of a map than a set of samples
LARGEST_FOLD = 0.75  # of the labels


@dataclass(frozen=True)
class Labelled:
    """Every labelled pixel of all tiles, in raster order."""

    masks: list[np.ndarray]
    classes: np.ndarray
    regions: np.ndarray
    patches: np.ndarray | None  # if the labels are crowded: numbers each group of regions that touch
    one_field: Sequence[int] = ()  # classes whose regions were made one, since they share a field

    @classmethod
    def of(cls, scenes: Sequence[Scene], join_fields: bool = False) -> "Labelled":
        labels, regions = [scene.labels for scene in scenes], [s.regions for s in scenes if s.regions is not None]
        masks = [part > 0 for part in labels]
        regions = regions if len(regions) == len(scenes) else find_regions(labels, scenes)
        crowded = _pick([_touches_another_class(part) for part in labels], masks).sum() > CROWDED * sum(
            map(np.sum, masks)
        )
        patches = _pick(find_regions([mask.astype(int) for mask in masks], scenes), masks) if crowded else None
        classes, numbers = _pick(labels, masks), _pick(regions, masks)
        one_field = in_one_field(scenes, regions) if join_fields else []
        for own in (classes == class_id for class_id in one_field):
            numbers[own] = numbers[own][0]
        return cls(masks, classes, numbers, patches, one_field)

    def pick(self, maps: Sequence[np.ndarray]) -> np.ndarray:
        return _pick(maps, self.masks)

    def spread(self, values: np.ndarray) -> list[np.ndarray]:
        """The inverse of `pick`, with 0 elsewhere."""
        maps = [np.zeros(mask.shape, values.dtype) for mask in self.masks]
        parts = np.split(values, np.cumsum([mask.sum() for mask in self.masks])[:-1])
        for whole, mask, part in zip(maps, self.masks, parts, strict=True):
            whole[mask] = part
        return maps

    def region_counts(self) -> dict[int, int]:
        ids, counts = np.unique(self.classes[np.unique(self.regions, return_index=True)[1]], return_counts=True)
        return dict(zip(ids.tolist(), counts.tolist(), strict=True))

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each pixel's fold, from 1. A class's regions go to the folds in turn, so no fold takes all of them.

        A class with one region has fold 0: it is always trained on, and never tested. Crowded labels go patch by
        patch where they can, since a region held out by itself is ringed by labels of other classes.
        """
        _, first, inverse = np.unique(self.regions, return_index=True, return_inverse=True)
        classes, folds = self.classes[first], np.zeros(len(first), np.int32)
        order = np.lexsort((np.random.default_rng(seed).random(len(first)), classes))
        order = order[np.isin(classes[order], [c for c, regions in self.region_counts().items() if regions > 1])]
        folds[order] = np.arange(len(order)) % count + 1
        if self.patches is not None and not self.ringed:
            sizes, loads = np.bincount(self.patches), np.zeros(count, int)
            by_patch = np.zeros(len(sizes), np.int32)
            for patch in np.argsort(-sizes, kind="stable"):
                by_patch[patch] = loads.argmin() + 1
                loads[by_patch[patch] - 1] += sizes[patch]
            together = by_patch[self.patches[first]]
            for own in (classes == class_id for class_id in np.unique(classes)):
                folds[own] = together[own] if np.ptp(together[own]) else folds[own]
        return folds[inverse]

    @property
    def ringed(self) -> bool:
        """Whether the labels are crowded into one patch, so that each region is held out among its neighbours."""
        return self.patches is not None and np.bincount(self.patches).max() > LARGEST_FOLD * len(self.patches)

    def enough(self, tested: np.ndarray, classes: int) -> bool:
        """Whether a score on the pixels `tested` can stand for a map of so many classes."""
        return tested.sum() >= MIN_PIXELS and len(np.unique(self.classes[tested])) >= max(2, classes / 2)


def interval(share: float, regions: np.ndarray) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval, in percent. A region's pixels err together, so it counts as one sample.

    Regions of unequal size count as fewer (Kish's effective sample size).
    """
    sizes = np.unique(regions, return_counts=True)[1].astype(float)
    right, wrong = np.array([share, 1 - share]) * sizes.sum() ** 2 / (sizes**2).sum()
    low = special.betaincinv(right, wrong + 1, 0.025) if right else 0
    high = special.betaincinv(right + 1, wrong, 0.975) if wrong else 1
    return 100 * float(low), 100 * float(high)


def _touches_another_class(labels: np.ndarray) -> np.ndarray:
    least = ndimage.minimum_filter(np.where(labels > 0, labels, labels.max()), 3)
    return ndimage.maximum_filter(labels, 3) != least


def _pick(maps: Sequence[np.ndarray], masks: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([part[mask] for part, mask in zip(maps, masks, strict=True)])
