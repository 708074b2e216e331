"""Measure the report of `hsilib classify` against the truth: python tools/measure_report.py SCENE [DRAWS [METHOD]]

Some of a benchmark's labels stand in for a user's. The truth is the map's accuracy on all the other labels of the
classes that the report tested. SCENE is a benchmark's name, or CUBE,LABELS for two files.
"""

import sys

import numpy as np
import pandas as pd
from scipy import ndimage

import hsilib
from hsilib.classifier import DEFAULT
from hsilib.datasets.regions import find_regions
from hsilib.mapping.assessment import fit_and_assess
from hsilib.models.reuse import sharing

POINTS, DISCS, RADIUS, FIELDS = 10, 4, 3, 3  # for each class


def points(scene: hsilib.Scene, own: np.ndarray, rng: np.random.Generator, count: int = POINTS) -> np.ndarray:
    return np.isin(np.arange(own.size), rng.permutation(np.flatnonzero(own))[:count]).reshape(own.shape)


def discs(scene: hsilib.Scene, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return own & (ndimage.distance_transform_edt(~points(scene, own, rng, DISCS)) <= RADIUS)


def fields(scene: hsilib.Scene, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole fields. One is left for the truth, if the class has several."""
    (regions,) = find_regions([own.astype(int)], [scene])
    numbers = rng.permutation(np.unique(regions[own]))
    return np.isin(regions, numbers[: np.clip(len(numbers) - 1, 1, FIELDS)])


def main() -> None:
    name, draws, method = [*sys.argv[1:], *("10", DEFAULT)[len(sys.argv) - 2 :]]
    scene = hsilib.read_scene(*name.split(",")) if "," in name else hsilib.load_scene(name)
    rows = []
    with sharing():  # every fit is to the same cube
        for draw, seed in ((draw, seed) for draw in (fields, discs, points) for seed in range(int(draws))):
            rng = np.random.default_rng(seed)
            given = np.any([draw(scene, scene.labels == class_id, rng) for class_id in scene.class_names], axis=0)
            classifier = hsilib.Classifier(method, seed)
            result = fit_and_assess(classifier, [hsilib.Scene(name, scene.cube, scene.labels * given, {})])
            row = {"labels": draw.__name__, "scored": result.measured}
            if result.measured:
                tested = np.unique(result.labelled.classes[result.tested])
                rest = np.isin(scene.labels, tested) & ~given
                truth, (low, high) = 100 * classifier.score(scene.cube, scene.labels * rest), result.interval
                row |= {"report": result.confusion.oa, "truth": truth, "error": abs(result.confusion.oa - truth)}
                row |= {"covered": float(low <= truth <= high), "width": high - low}
            rows.append(row)
            print(row, file=sys.stderr)
    print(pd.DataFrame(rows).groupby("labels", sort=False).mean().round(2))


if __name__ == "__main__":
    main()
