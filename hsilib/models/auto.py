"""The default of `Classifier`. It finds out from the scene and its labels how much spatial context to trust.

1. Six experts classify each pixel. Three see its spectrum alone, and three its field or its surroundings.
2. An expert's say grows with its accuracy on training pixels that it left out, and falls, pixel by pixel, with the
   distance to the nearest training sample in its own features. Context therefore counts near the labels, where it
   was tested, and the spectrum takes over on ground that is unlike them.
3. Smoothing within fields keeps similar classes apart on farmland, and merges them in a town. Where it keeps them
   apart, the experts that see context get more say, and the pixels of a field vote.

It is transductive: the components and the smoothing use unlabelled spectra. The constants were chosen on the grid of
`docs/default-classifier.md`, with seeds from 100 up.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from threadpoolctl import threadpool_limits

from hsilib.datasets.smoothing import Links, links, smooth
from hsilib.datasets.variogram import Variogram, variogram_of
from hsilib.models import kernel_ridge
from hsilib.models.registry import View, register
from hsilib.models.reuse import shared
from hsilib.training.settings import at_least


class Expert(NamedTuple):
    sees: tuple[str, ...]  # of the layers that `Auto.layers` gives
    say: float  # the logarithm of its weight, before any evidence
    in_fields: float  # added to that in a scene of fields
    trees: bool = False  # extra trees, which a drift in a few values cannot mislead; or else kernel ridge regression


EXPERTS = {
    "bands, by trees": Expert(("bands",), 1.8, -1.8, trees=True),
    "bands": Expert(("bands",), -0.15, -1.4),
    "components": Expert(("broad",), 1.25, -0.45),
    "field, by trees": Expert(("field", "2 pixels"), -1.9, 2.45, trees=True),
    "field": Expert(("field",), -1.45, 1.2),
    "surroundings": Expert(("2 pixels", "4 pixels", "8 pixels"), -0.5, 1.3),
}
AXES = {"fine": (20, 0.003, 0.35), "broad": (12, 10, 0.25), "guide": (20, 0.1, 0.35)}  # see `Variogram.axes`
PER_ACCURACY, PER_DISTANCE = 11, 3  # what the two kinds of evidence add to an expert's say, and take from it
TREES_DISTANCE = 0.3  # trees measure no distance, so they count as this far from their samples everywhere
# Steps in `gap_kept`, as (middle, width): to a scene of fields, and to one in which neighbours are alike at all.
FIELDS, COHERENT = (0.785, 0.03), (0.15, 0.1)
NOISE = 0.3  # of the squared distance between neighbours: what a single pixel adds to that between two classes
VOTE, LABEL_VOTES = 0.35, 3  # the weight of each of a field's two votes, and what a label counts in the stricter one
SPREAD = 3  # the weight, in a field, of the labels close by
PRIOR, FAMILIAR = 0.3, (0.22, 0.04)  # that of a class's share of all labels, past this step in the experts' distance
SAMPLES = 6000  # that the experts learn from. All labels still hold their own pixel and its neighbours in place
BATCH = 2**13  # pixels that a thread answers at a time


@dataclass(frozen=True)
class Config:
    centres: int = 600  # of each kernel expert. Prediction takes time in proportion
    trees: int = 30

    def __post_init__(self) -> None:
        at_least(1, centres=self.centres, trees=self.trees)


@register("auto", title="Auto", kind="estimator", config=Config(), revision=1, halo=32, quick={"centres": 50})
class Auto:
    def __init__(self, seed: int, config: Config) -> None:
        self.seed, self.config = seed, config
        self.axes: dict[str, np.ndarray] = {}
        self.step = 1.0  # the median squared distance between neighbours, on the guide's axes
        self.experts: dict[str, Any] = {}
        self.accuracy: dict[str, float] = {}  # of each expert, on training pixels that it left out
        self.kept = 0.0  # see `gap_kept`

    @property
    def fields(self) -> float:
        """From 0 for a scene whose classes change every few pixels, to 1 for one of fields."""
        return float(_step(self.kept, *FIELDS))

    @property
    def findings(self) -> str:
        votes = ("no vote", "a light vote", "a full vote")[np.searchsorted((0.2, 0.8), self.fields)]
        alone, context = np.reshape([self.accuracy[name] for name in EXPERTS], (2, -1)).max(axis=1)
        tested = (
            f"Training pixels, left out among the others, were recognised in {alone:.0%} of cases by their spectrum "
            f"and in {context:.0%} with their surroundings. That weighs the two, and is not the map's accuracy."
        )
        return (
            f"Smoothing within fields keeps {self.kept:.0%} of the difference between similar classes, so a pixel's "
            f"field got {votes} on its class. "
        ) + (
            tested
            if alone or context
            else "The labels are too few to test a pixel's spectrum against its surroundings."
        )

    def layers(self, view: View, each: Callable[..., Iterator[Any]]) -> tuple[dict[str, np.ndarray], Links, Links]:
        """What the experts see, as (pixels, values), and the links that stop at faint edges and at strong ones."""
        fine, broad, guide = each(view.image.__matmul__, (self.axes[name] for name in AXES))
        sharp, soft = (links(view.valid, guide, width * self.step) for width in (0.5, 1))
        both, plain = np.dstack([fine, broad]), links(view.valid)
        smoothings = {f"{reach} pixels": (both, plain, 0.75 * reach**2, 2) for reach in (2, 4, 8)}
        smoothings["field"] = (both, sharp, 1000, 3)
        layers = {"bands": view.image, "broad": broad, "both": both}
        layers |= zip(smoothings, each(lambda how: smooth(*how), smoothings.values()), strict=True)
        return {name: layer.reshape(view.valid.size, -1) for name, layer in layers.items()}, sharp, soft

    def fit(self, views: Iterable[View]) -> None:
        from sklearn.ensemble import ExtraTreesClassifier

        with _threads() as each:
            variogram = Variogram(shared("variogram", lambda: variogram_of((v.image, v.valid) for v in views)))
            self.axes = {name: variogram.axes(*how) for name, how in AXES.items()}
            self.step = variogram.median_step(self.axes["guide"])
            tiles = [
                {name: layer[view.wanted.ravel()] for name, layer in self.layers(view, each)[0].items()}
                | {"labels": view.known[view.wanted]}
                for view in views
            ]
            found = {name: np.concatenate([tile[name] for tile in tiles]) for name in tiles[0]}
            chosen = _rare_classes_first(found["labels"], self.seed)[:SAMPLES]
            labels = found["labels"][chosen]
            targets = (labels[:, None] == np.unique(labels)).astype(np.float64)
            noise = NOISE * variogram.median_step(np.hstack([self.axes["fine"], self.axes["broad"]]))
            self.kept = gap_kept(found["both"][chosen], found["field"][chosen], targets, noise)

            def learn(name: str) -> tuple[Any, float]:
                samples = _seen(found, EXPERTS[name].sees, chosen)
                if not EXPERTS[name].trees:
                    return kernel_ridge.fit(samples, targets, self.config.centres)
                forest = ExtraTreesClassifier(self.config.trees, bootstrap=True, oob_score=True, random_state=self.seed)
                return forest, float(forest.fit(samples, labels).oob_score_)

            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Some inputs do not have OOB|The number of unique classes")
                for name, learned in zip(EXPERTS, each(learn, EXPERTS), strict=True):
                    self.experts[name], self.accuracy[name] = learned

    def predict_proba(self, view: View) -> np.ndarray:
        scores, distance = np.split(self.scores(view), [-1], axis=1)
        # This changes no answer. It was fitted so that a pixel's confidence is the chance that it is right.
        sharpness = 3.6 * scores.shape[1] ** 0.5 * np.exp(0.43 * self.fields - 2.2 * distance.clip(max=2))
        return softmax(scores * sharpness, axis=1)

    def scores(self, view: View) -> np.ndarray:
        """Those of `_blend` for the wanted pixels, after their neighbours, their field and the labels had a say."""
        with _threads() as each:
            layers, sharp, soft = self.layers(view, each)
            prior, pixels = self.experts["bands"]["prior"], np.flatnonzero(view.valid)
            scores = np.zeros((*view.valid.shape, len(prior) + 1), np.float32)
            batches = np.array_split(pixels, -(-len(pixels) // BATCH))
            scores[view.valid] = np.concatenate(list(each(lambda rows: self._blend(layers, rows), batches)))
            labels = view.known[..., None] == np.arange(1, len(prior) + 2)
            scores[view.known > 0] = labels[view.known > 0]
            votes = (scores + (LABEL_VOTES - 1) * labels.astype(np.float32), sharp, 5000, 3), (scores, soft, 1000)
            smoothings = (*votes, (scores, sharp, 6), (labels, sharp, 50))
            strict, loose, near, spread = each(lambda how: smooth(*how)[view.wanted], smoothings)
        near += (1 - _step(self.kept, *COHERENT)) * (scores[view.wanted] - near)
        usual = PRIOR * _step(near[:, -1:], *FAMILIAR) * np.r_[prior, 0]
        return near + self.fields * (VOTE * (strict + loose - 2 * near) + SPREAD * spread + usual)

    def _blend(self, layers: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """The experts' weighted scores, and in a last column their weighted distance."""
        answers, says = [], []
        for name, expert in EXPERTS.items():
            samples = _seen(layers, expert.sees, rows)
            if expert.trees:
                scores, distance = self.experts[name].predict_proba(samples), np.full(len(rows), TREES_DISTANCE)
            else:
                scores, distance = kernel_ridge.predict(self.experts[name], samples)
            answers.append(np.column_stack([scores, distance]).astype(np.float32))
            evidence = PER_ACCURACY * self.accuracy[name] - PER_DISTANCE * distance
            says.append(expert.say + expert.in_fields * self.fields + evidence)
        return np.einsum("ep,epk->pk", softmax(says, axis=0).astype(np.float32), answers)


def gap_kept(pixels: np.ndarray, smoothed: np.ndarray, targets: np.ndarray, noise: float) -> float:
    """The share of the distance from a class's mean to the nearest other that is left after smoothing: the median.

    The means of few pixels lie apart by their `noise` too, and to lose that is no loss.
    """
    sizes = targets.sum(axis=0)
    means = [targets.T @ values / sizes[:, None] for values in (pixels, smoothed)]
    before, after = (cdist(part, part, "sqeuclidean") for part in means)
    np.fill_diagonal(before, np.inf)
    pairs = np.arange(len(before)), before.argmin(axis=1)
    gaps = np.maximum(before[pairs] - noise * (1 / sizes + 1 / sizes[pairs[1]]), before[pairs] / 4)
    return float(np.median(np.sqrt(after[pairs] / gaps.clip(1e-12))).clip(0, 1))


def _step(value: Any, middle: float, width: float) -> Any:
    return expit((value - middle) / width)


def _seen(layers: dict[str, np.ndarray], names: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
    return np.hstack([layers[name][rows] for name in names])


def _rare_classes_first(labels: np.ndarray, seed: int) -> np.ndarray:
    """A random order. Any start of it holds every class that fits, in proportion to (its size)^0.7."""
    order, turns = np.random.default_rng(seed).permutation(len(labels)), np.empty(len(labels))
    for label in np.unique(labels):
        own = order[labels[order] == label]
        turns[own] = np.arange(len(own)) / len(own) ** 0.7
    return np.argsort(turns, kind="stable")


@contextmanager
def _threads() -> Iterator[Callable[..., Iterator[Any]]]:
    """A parallel `map`. Each call's sums stay in one thread, so the result does not depend on the number of cores."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool, threadpool_limits(1, "blas"):
        yield pool.map
