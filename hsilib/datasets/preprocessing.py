"""Scaling, PCA and minimum noise fraction. Each is an affine map of a spectrum, fitted without any label."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from hsilib.errors import InputError

BLOCK_VALUES = 2**22  # a cube is read in blocks of about this size, so memory does not grow with the scene


@dataclass(frozen=True, eq=False)
class Projection:
    """`(spectrum[bands] - offset) @ weights`, or times `weights` when that is a vector."""

    bands: np.ndarray  # mask of the bands that vary
    offset: np.ndarray
    weights: np.ndarray

    @property
    def size(self) -> int:
        return self.weights.shape[-1]

    def __call__(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The float32 image, zero where a pixel has no data, and the mask of the pixels that have."""
        image = np.empty((*cube.shape[:-1], self.size), np.float32)
        valid = np.empty(cube.shape[:-1], bool)
        for rows in _row_blocks(cube):
            in_place = image[rows] if self.weights.ndim == 1 else None
            centred = np.subtract(_selected(cube[rows], self.bands), self.offset, in_place, dtype=np.float32)
            valid[rows] = np.isfinite(centred).all(axis=-1)
            centred[~valid[rows]] = 0
            if in_place is None:
                image[rows] = centred @ self.weights
            else:
                in_place *= self.weights
        return image, valid


def blocks(cube: np.ndarray) -> list[np.ndarray]:
    """Views of consecutive rows of `cube`."""
    return [cube[rows] for rows in _row_blocks(cube)]


def varying_bands(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The mask of the bands that hold more than one value. The others are dead and carry no information."""
    low, high = _range(parts)
    return low < high


def check_components(components: int, bands: int) -> None:
    if components > bands:
        raise InputError(
            f"components is {components}, but the scene has only {bands} usable bands. Use {bands} or fewer."
        )


def fit_projection(
    parts: Iterable[np.ndarray], components: int = 0, mnf: bool = False, scaling: str = "standardise"
) -> Projection:
    """Fit on every valid pixel of `parts`, which are (..., columns, bands) arrays and are read twice.

    With `components`, the result is whitened: each component has unit variance.
    """
    bands = varying_bands(parts)
    if not bands.any():
        raise InputError("Every band of the scene is constant or empty. Check that this is the image file.")
    check_components(components, int(bands.sum()))
    if not components and scaling == "minmax":
        low, high = _range(_valid_rows(_selected(part, bands)) for part in parts)
        return Projection(bands, low.astype(np.float32), _inverse(high - low))

    signal, noise = _Moments(full=components > 0), _Moments(full=True)
    for part in parts:
        values = _selected(part, bands).astype(np.float64)
        signal.add(_valid_rows(values))
        if mnf:  # neighbours hold nearly the same signal, so their difference is mostly noise
            noise.add(_valid_rows(np.diff(values, axis=-2)))
    if signal.count < 2:
        raise InputError("Fewer than two pixels have data in every band. Drop the bands that are mostly empty.")
    covariance = signal.covariance()
    if not components:
        return Projection(bands, signal.mean().astype(np.float32), _inverse(np.sqrt(covariance)))

    metric = None
    if mnf and noise.count > 1:
        metric = noise.covariance() + 1e-9 * np.diag(np.diag(covariance) + 1e-12)
    axes = eigh(covariance, metric)[1][:, ::-1][:, :components]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(components)])  # the solver's sign is arbitrary
    spread = np.sqrt(((covariance @ axes) * axes).sum(axis=0).clip(0))
    spread[spread < 1e-6 * np.sqrt(np.diag(covariance)) @ np.abs(axes)] = 0  # rounding error, not signal
    return Projection(bands, signal.mean().astype(np.float32), (axes * _inverse(spread)).astype(np.float32))


class _Moments:
    """A running mean and covariance, or just the variances."""

    def __init__(self, full: bool) -> None:
        self.full, self.count = full, 0
        self.origin = self.total = self.squares = np.zeros(())

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            self.origin = self.origin if self.count else rows.mean(axis=0)  # sums about it keep their precision
            rows = rows - self.origin
            self.count += len(rows)
            self.total = self.total + rows.sum(axis=0)
            self.squares = self.squares + (rows.T @ rows if self.full else np.einsum("nb,nb->b", rows, rows))

    def mean(self) -> np.ndarray:
        return self.origin + self.total / self.count

    def covariance(self) -> np.ndarray:
        products = np.outer(self.total, self.total) if self.full else self.total**2
        return (self.squares - products / self.count) / (self.count - 1)


def _row_blocks(cube: np.ndarray) -> Iterator[slice]:
    step = max(1, BLOCK_VALUES // max(1, cube[0].size))
    return (slice(start, start + step) for start in range(0, len(cube), step))


def _selected(values: np.ndarray, bands: np.ndarray) -> np.ndarray:
    return values if bands.all() else values[..., bands]


def _valid_rows(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(-1, values.shape[-1])
    valid = np.isfinite(rows).all(axis=1)
    return rows if valid.all() else rows[valid]


def _range(parts: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each band, ignoring NaN."""
    spectra = (part.reshape(-1, part.shape[-1]) for part in parts if part.size)
    lows, highs = zip(*((np.fmin.reduce(rows), np.fmax.reduce(rows)) for rows in spectra), strict=True)
    return np.fmin.reduce(lows).astype(np.float64), np.fmax.reduce(highs).astype(np.float64)


def _inverse(spread: np.ndarray) -> np.ndarray:
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0).astype(np.float32)
