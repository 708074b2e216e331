"""Checks for what_holds.ipynb."""

import numpy as np
from scipy import optimize, spatial, stats

from .feedback import Answer, check, close, compare, require, require_mask, require_shape


@check
def copy_nearest(answer: Answer) -> None:
    labels = np.zeros((20, 26), int)
    labels[[2, 4, 11, 17, 18], [3, 20, 11, 2, 24]] = 7, 2, 9, 4, 5
    result = answer(labels)
    require_shape(result, labels.shape)
    require(result.all(), "Some pixels are still 0. Measure the distance to the labelled pixels, not to the others.")
    require(np.isin(result, labels).all(), "These are not class ids. Look up the label of the pixel that you found.")

    def is_nearest(metric: str) -> bool:
        distances = spatial.distance.cdist(np.argwhere(labels >= 0), np.argwhere(labels), metric)
        chosen = result.reshape(-1, 1) == labels[labels > 0]
        return close(distances[chosen], distances.min(axis=1))  # a tie may go either way

    require(not is_nearest("cityblock") and not is_nearest("chebyshev"), "Measure distance along a straight line.")
    require(is_nearest("euclidean"), "Some pixels have the label of a training pixel that is not their nearest.")


@check
def beyond_buffer(answer: Answer) -> None:
    labelled, train = np.random.default_rng(0).random((20, 26)) < 0.8, np.zeros((20, 26), bool)
    train[[1, 9, 10, 18], [1, 12, 12, 22]] = True
    labelled |= train

    def beyond(limit: int, metric: str = "chebyshev") -> np.ndarray:
        distances = spatial.distance.cdist(np.argwhere(np.ones_like(train)), np.argwhere(train), metric)
        return distances.min(axis=1).reshape(train.shape) > limit

    for buffer in (3, 1, 0):
        result = answer(labelled, train, buffer)
        require_mask(result, train.shape)
        require(not result[~labelled].any(), "Some of your test pixels have no label.")
        mistakes = {
            "A pixel at exactly `buffer` is still too near.": labelled & beyond(buffer - 1),
            "Your buffer is round, but a patch is square.": labelled & beyond(buffer, "euclidean"),
            "Your buffer is a diamond, but a patch is square.": labelled & beyond(buffer, "cityblock"),
        }
        hint = f"It fails at a buffer of {buffer}, which reaches that far on each side of a training pixel."
        compare(result, labelled & beyond(buffer), hint, mistakes)


@check
def smooth(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=9), rng.uniform(0.1, 0.9, 8)

    def by_search(links: np.ndarray) -> np.ndarray:
        return optimize.least_squares(lambda x: np.r_[x - values, np.sqrt(links) * np.diff(x)], values).x

    result = answer(values, weights, 4.0)
    require_shape(result, (9,))
    require(close(answer(np.ones(9), weights, 4.0), np.ones(9)), "A flat line changes. Each row of L must sum to 0.")
    mistakes = {
        "Your result does not depend on `strength`.": by_search(weights),
        "Your result does not depend on `weights`.": by_search(np.full(8, 4.0)),
        "The weights are squared. Each enters L once.": by_search(4 * weights**2),
    }
    hint = "L is positive on its diagonal and negative beside it. Solve the system: do not multiply by it."
    compare(result, by_search(4 * weights), hint, mistakes, tolerance=1e-4)


@check
def seeds_needed(answer: Answer) -> None:
    def is_clear(gain: float, spread: float, seeds: int) -> bool:
        differences = gain + spread * stats.zscore(np.arange(seeds), ddof=1)
        return stats.ttest_1samp(differences, 0).pvalue < 0.05

    for gain, spread in ((1.0, 1.0), (2.0, 1.5), (0.3, 1.5), (1.0, 0.43), (5.0, 0.1)):
        seeds, case = answer(gain, spread), f"For a gain of {gain} and a spread of {spread}"
        require(isinstance(seeds, int | np.integer), "Return a whole number, as an `int`.")
        require(seeds >= 3, "The course never calls a difference clear with fewer than three seeds.")
        require(is_clear(gain, spread, seeds), f"{case}, {seeds} seeds are too few. Does your t change with n - 1?")
        require(seeds == 3 or not is_clear(gain, spread, seeds - 1), f"{case}, fewer than {seeds} seeds would do.")
