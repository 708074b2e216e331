"""Our own recipe, and the default of `Classifier`: edge-aware smoothing, extra trees and a random walk.

1. Twenty minimum-noise-fraction components.
2. A graph that joins each pixel to its four neighbours, weakly where their spectra differ.
3. Features: the components, smoothed along that graph at several strengths.
4. Extra trees (Geurts et al., Machine Learning 63, 2006), fitted once more with their own confident answers added.
5. A random walk on the graph (after Grady, IEEE TPAMI 28(11), 2006), held in place at the training pixels.

It is transductive: every step but the first fit of the trees uses the unlabelled spectra of the scene. The constants
were chosen on validation pixels of Indian Pines, with seeds from 100 up.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from threadpoolctl import threadpool_limits

from hsilib.models.registry import View, register
from hsilib.models.reuse import shared
from hsilib.training.settings import Inputs, at_least

# A graph: how many components its distance uses, and the width of its kernel as a multiple of the median distance.
SOFT, SHARP = (20, 1.0), (10, 0.5)
SMOOTHINGS = ((SOFT, 20), (SHARP, 2), (SHARP, 20), (SHARP, 200))
WALK, ANCHOR = 200, 2000  # the pull of a pixel's neighbours, and of a training label, where the trees' answer has 1
CONFIDENT, EXTRA_PER_CLASS = 0.4, 60  # which of its own answers the second fit may use, and how many
SELF_TRAINING_TILES = 2  # of a large scene; their features stay in memory
LEAVES = 4096  # bounds the forest's memory on large or noisy label sets
BATCH = 2**15  # pixels that the forest answers at a time


@dataclass(frozen=True)
class Config:
    smoothing: bool = True
    edges: bool = True  # False joins all neighbours equally
    self_training: bool = True
    walk: bool = True
    trees: int = 100

    def __post_init__(self) -> None:
        at_least(1, trees=self.trees)


def neighbours(view: View, components: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two pixel numbers of every pair of valid 4-neighbours, and their squared distance."""
    pixels, image = np.arange(view.valid.size).reshape(view.valid.shape), view.image[..., :components]
    first, second = np.r_[pixels[:, :-1].ravel(), pixels[:-1].ravel()], np.r_[pixels[:, 1:].ravel(), pixels[1:].ravel()]
    squared = np.concatenate([np.square(np.diff(image, axis=axis)).sum(axis=2).ravel() for axis in (1, 0)])
    valid = view.valid.flat[first] & view.valid.flat[second]
    return first[valid], second[valid], squared[valid]


def solve(laplacian: sparse.sparray, strength: float, values: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The x that minimises sum_i trust_i |x_i - values_i|^2 + strength * sum_ij w_ij |x_i - x_j|^2."""
    matrix = (sparse.diags_array(trust) + strength * laplacian).astype(np.float32).tocsc()
    factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factors.solve((trust[:, None] * values).astype(np.float32))


@register(
    "recipe",
    title="Recipe",
    kind="estimator",
    inputs=Inputs(components=20, mnf=True),
    config=Config(),
    revision=1,
    halo=48,  # the strongest smoothing fades over about 10 pixels
    quick={"trees": 10},
)
class Recipe:
    def __init__(self, seed: int, config: Config) -> None:
        from sklearn.ensemble import ExtraTreesClassifier

        self.seed, self.config = seed, config
        self.forest = ExtraTreesClassifier(
            config.trees, max_leaf_nodes=LEAVES, class_weight="balanced", random_state=seed
        )
        self.medians: list[float] = []  # the median squared distance between neighbours, in SOFT and in SHARP

    def laplacian(self, view: View, graph: tuple[int, float]) -> sparse.sparray:
        # w_ij = exp(-d_ij^2 / (width * median d^2)),  L = diag(sum_j w_ij) - W
        first, second, squared = neighbours(view, graph[0])
        width = graph[1] * self.medians[graph == SHARP]
        weights = np.exp(-squared.astype(np.float64) / width) + 1e-6 if self.config.edges else np.ones(len(first))
        half = sparse.coo_array((weights, (first, second)), shape=(view.valid.size,) * 2)
        return sparse.diags_array((half + half.T).sum(axis=1)) - half - half.T

    def features(self, view: View) -> np.ndarray:
        """(pixels, features), for the whole view."""
        if not self.config.smoothing:
            return view.image.reshape(view.valid.size, -1)
        return shared("smoothed", lambda: self._smoothed(view), view.image, view.valid)

    def _smoothed(self, view: View) -> np.ndarray:
        spectra = view.image.reshape(view.valid.size, -1)
        graphs, trust = {graph: self.laplacian(view, graph) for graph in (SOFT, SHARP)}, np.ones(len(spectra))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool, threadpool_limits(1, "blas"):  # one each
            parts = pool.map(lambda smoothing: solve(graphs[smoothing[0]], smoothing[1], spectra, trust), SMOOTHINGS)
            return np.ascontiguousarray(np.hstack(list(parts)))

    def fit(self, views: Iterable[View]) -> None:
        medians = shared("medians", lambda: np.array([_median_distance(views, graph[0]) for graph in (SOFT, SHARP)]))
        self.medians = medians.tolist()
        samples, labels, kept = [], [], list[tuple[View, np.ndarray]]()
        for view in views:
            features = self.features(view)
            samples.append(features[view.wanted.ravel()])
            labels.append(view.known[view.wanted])
            kept += [(view, features)] * (self.config.self_training and len(kept) < SELF_TRAINING_TILES)
        self.forest.set_params(n_jobs=torch.get_num_threads()).fit(np.concatenate(samples), np.concatenate(labels))
        if not kept:
            return
        rng = np.random.default_rng(self.seed)
        for view, features in kept:
            probabilities = self._probabilities(view, features)
            guesses = (probabilities.argmax(axis=1) + 1) * (probabilities.max(axis=1) > CONFIDENT) * view.valid.ravel()
            for label in self.forest.classes_:
                chosen = rng.permutation(np.flatnonzero(guesses == label))[: EXTRA_PER_CLASS // len(kept)]
                samples.append(features[chosen])
                labels.append(guesses[chosen])
        self.forest.fit(np.concatenate(samples), np.concatenate(labels))

    def predict_proba(self, view: View) -> np.ndarray:
        return self._probabilities(view, self.features(view))[view.wanted.ravel()]

    def _probabilities(self, view: View, features: np.ndarray) -> np.ndarray:
        self.forest.set_params(n_jobs=torch.get_num_threads())
        probabilities = np.ones((len(features), self.forest.n_classes_))  # pixels without data have no neighbours
        for rows in np.array_split(pixels := np.flatnonzero(view.valid), -(-len(pixels) // BATCH)):
            probabilities[rows] = self.forest.predict_proba(features[rows])
        if not self.config.walk:
            return probabilities
        known = view.known.ravel()
        probabilities[known > 0] = np.eye(probabilities.shape[1])[known[known > 0] - 1]
        with threadpool_limits(1, "blas"):  # the factors' blocks are too small to share out
            walked = solve(self.laplacian(view, SHARP), WALK, probabilities, np.where(known > 0, ANCHOR, 1.0)).clip(0)
        return walked / walked.sum(axis=1, keepdims=True)


def _median_distance(views: Iterable[View], components: int) -> float:
    """Identical neighbours, as in padding or resampled images, say nothing about the noise and are left out."""
    squared = np.concatenate([neighbours(view, components)[2] for view in views])
    return float(np.median(squared[squared > 0])) if squared.any() else 1.0
