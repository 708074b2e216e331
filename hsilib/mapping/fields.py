"""Plots that share a field are as alike as the pixels of one plot, and cannot test one another either."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from hsilib.datasets import Scene
from hsilib.datasets.cleaning import survey
from hsilib.datasets.regions import REACH
from hsilib.datasets.spread import Spread

FARTHER = 2  # times as far from the labels as tested pixels lie: a test says little about such ground
ELSEWHERE = 1 / 3  # of the ground that resembles a class
BY_CHANCE = 0.4  # of the classes. Labels spread at random leave fewer in one field, mostly those that have only one


def in_one_field(scenes: Sequence[Scene], regions: Sequence[np.ndarray]) -> list[int]:
    """The classes whose regions all lie in one patch of ground, though much ground like it lies far from there.

    None, if they are no more than chance would give.
    """
    ids, tiles = np.unique(np.concatenate([np.unique(scene.labels) for scene in scenes]), return_counts=True)
    candidates = ids[(ids > 0) & (tiles == 1)]
    if not len(candidates):
        return []
    likeness, found, testable = _likeness(scenes, ids[ids > 0]), [], int((tiles[ids > 0] > 1).sum())
    for scene, numbers, alike in zip(scenes, regions, likeness, strict=True):
        labelled = np.argwhere(np.isin(scene.labels, candidates))
        classes, plots = scene.labels[tuple(labelled.T)], numbers[tuple(labelled.T)]
        for class_id in np.unique(classes).tolist():
            own = classes == class_id
            area, several = sum(int((part == class_id).sum()) for part in likeness), bool(np.ptp(plots[own]))
            testable += several
            if several and _confined(labelled[own], plots[own], alike == class_id, area):
                found.append(class_id)
    return found if len(found) > BY_CHANCE * testable else []


def _confined(pixels: np.ndarray, regions: np.ndarray, alike: np.ndarray, area: int) -> bool:
    """`alike` marks what resembles the class in its own tile, and `area` counts that in all tiles."""
    _, index, sizes = np.unique(regions, return_inverse=True, return_counts=True)
    patches, drawn = _patches(alike)[0], np.zeros_like(alike)
    drawn[tuple(pixels.T)] = True
    in_patch = patches[alike] == patches[tuple(pixels[0])]
    whole_fields = len(pixels) > in_patch.sum() / 2 and _patches(drawn)[1] > 1  # they fill it, and do not touch
    if np.ptp(patches[drawn]) or whole_fields:
        return False
    centres = KDTree(np.column_stack([np.bincount(index, axis) / sizes for axis in pixels.T]))
    apart, ground = np.median(centres.query(centres.data, 2)[0][:, 1]), np.argwhere(alike)
    near = in_patch | (centres.query(ground)[0] <= FARTHER * apart)
    return bool(area - near.sum() > ELSEWHERE * area)


def _patches(mask: np.ndarray) -> tuple[np.ndarray, int]:
    patches, count = ndimage.label(ndimage.maximum_filter(mask, REACH), np.ones((3, 3)))
    return patches, count


def _likeness(scenes: Sequence[Scene], ids: np.ndarray) -> list[np.ndarray]:
    """A rough map: the class whose mean is nearest to each 3 x 3 window, in whitened principal components."""
    found = survey([scene.cube for scene in scenes])
    if not found.kept.any() or not any(map(np.any, found.valid)):
        return [scene.labels for scene in scenes]
    spread, features = Spread.of([scene.cube for scene in scenes], found.valid, found.kept), []
    for scene, valid in zip(scenes, found.valid, strict=True):
        part = np.zeros((*valid.shape, spread.axes.shape[1]), np.float32)
        for row, spectra, has_data in zip(part, scene.cube, valid, strict=True):
            row[has_data] = spread.components(spectra[has_data][:, spread.bands])
        features.append(ndimage.uniform_filter(part, (3, 3, 1), part))
    known = np.concatenate([part[scene.labels > 0] for part, scene in zip(features, scenes, strict=True)])
    classes = np.concatenate([scene.labels[scene.labels > 0] for scene in scenes])
    means = np.array([known[classes == class_id].mean(axis=0) for class_id in ids])
    maps = [ids[[(row @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1) for row in part]] for part in features]
    return [np.where(s.labels > 0, s.labels, m * valid) for s, m, valid in zip(scenes, maps, found.valid, strict=True)]
