"""How spectra vary from pixel to pixel, across a field and across the scene, and the components that follow."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh

ACROSS = 16  # pixels
SAMPLE = 10_000  # pixels of each tile


def variogram_of(tiles: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The rows of a `Variogram`, from (image, mask of the pixels with data).

    What a scene is too small to show is taken to be its covariance.
    """
    rng, products, sums, steps = np.random.default_rng(0), [], [], []
    for image, valid in tiles:
        pixels = rng.permutation(np.argwhere(valid))[:SAMPLE]
        parts = [image[tuple(pixels.T)], *(_differences(image, valid, pixels, lag) for lag in (1, ACROSS))]
        products.append([(rows := part.astype(np.float64)).T @ rows for part in parts])
        sums.append((parts[0].sum(axis=0, dtype=np.float64), [len(part) for part in parts]))
        steps.append(parts[1][:: 1 + len(parts[1]) // 2000].copy())
    (squares, *others), summed = np.sum(products, axis=0), np.sum([part for part, _ in sums], axis=0)
    (count, *pairs), bands = np.sum([counts for _, counts in sums], axis=0), len(summed)
    total = squares / count - np.outer(summed, summed) / count**2 + 1e-7 * np.eye(bands)
    lags = [part / (2 * n) if n > bands and part.any() else total for part, n in zip(others, pairs, strict=True)]
    kept = np.concatenate(steps)
    return np.vstack([total, *lags, kept[:: 1 + len(kept) // SAMPLE]])


class Variogram:
    def __init__(self, rows: np.ndarray) -> None:
        """The covariance of the spectra; half the mean outer product of the differences between neighbours, and
        between pixels ACROSS apart; and some of the differences between neighbours.
        """
        self.total, self.near, self.across, self.steps = np.split(rows, rows.shape[1] * np.arange(1, 4))

    def axes(self, count: int, floor: float, power: float) -> np.ndarray:
        """(bands, components), with a total variance of 1.

        A small `floor` under the noise gives minimum noise fraction, and a large one principal components. Each has
        the standard deviation (signal / noise)^power. Then every direction is weighted by the share of its variance
        that shows within ACROSS pixels. The rest is a drift over the scene, such as haze or the angle of view, which
        tells where a training pixel lies and not what it is.
        """
        ratios, axes = eigh(self.total, self.near + floor * self.near.diagonal().mean() * np.eye(len(self.near)))
        axes = (axes * ratios.clip(1e-4 * ratios.max()) ** (power - 0.5))[:, : -count - 1 : -1]
        shares, turn = eigh(axes.T @ self.across @ axes, axes.T @ self.total @ axes)
        axes = axes @ (turn * shares.clip(0.01, 1)) @ np.linalg.inv(turn)
        return (axes / np.sqrt(np.trace(axes.T @ self.total @ axes))).astype(np.float32)

    def median_step(self, axes: np.ndarray) -> float:
        """The median squared distance between neighbours. Equal ones, as in a resampled image, are left out."""
        squared = np.square(self.steps @ axes).sum(axis=1)
        return float(np.median(squared[squared > 0])) if squared.any() else 1.0


def _differences(image: np.ndarray, valid: np.ndarray, pixels: np.ndarray, lag: int) -> np.ndarray:
    """From half of the pixels downwards, and from the others to the right."""
    others = pixels + lag * np.eye(2, dtype=int)[np.arange(len(pixels)) % 2]
    paired = np.pad(valid, (0, lag))[tuple(others.T)]
    return image[tuple(others[paired].T)] - image[tuple(pixels[paired].T)]
