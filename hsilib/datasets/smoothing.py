"""Smoothing that stops at edges: the fast global smoother of Min et al. (IEEE TIP 23(12), 2014).

It approximates the x that minimises  sum_i |x_i - values_i|^2 + strength * sum_ij w_ij |x_i - x_j|^2,  where i and j
are neighbours, by solving that exactly along the columns and along the rows in turn.
"""

import numpy as np

Links = tuple[np.ndarray, np.ndarray]  # w_ij from each pixel to the one below, and to the one on its right


def links(valid: np.ndarray, guide: np.ndarray | None = None, width: float = 1) -> Links:
    """w_ij = exp(-|guide_i - guide_j|^2 / width), or 1 without a guide. A pixel without data has no link."""
    down, right = (valid[1:] & valid[:-1]).astype(np.float32), (valid[:, 1:] & valid[:, :-1]).astype(np.float32)
    for axis, weights in enumerate((down, right) if guide is not None else ()):
        steps = np.diff(np.asarray(guide), axis=axis)
        weights *= np.exp(-np.einsum("rcb,rcb->rc", steps, steps) / np.float32(width))
    return down, right


def smooth(values: np.ndarray, weights: Links, strength: float, rounds: int = 2) -> np.ndarray:
    """Of (rows, columns, channels). Where all links are 1, it reaches about sqrt(strength) pixels."""
    result = np.array(values, np.float32, order="C")
    shares = 4.0 ** -np.arange(rounds)  # each round is weaker, and wipes out the streaks of the one before
    for share in shares * strength / 2 / shares.sum():
        for along in (weights[0], weights[1].T):
            _solve(result, along * np.float32(share))
            result = result.swapaxes(0, 1).copy()  # a line is solved faster if it is of one piece in memory
    return result


def _solve(lines: np.ndarray, weights: np.ndarray) -> None:
    """In place, for all columns at once: the tridiagonal system along the first axis, by Thomas's algorithm."""
    weights = np.ascontiguousarray(weights)[..., None]
    pivots, carried = np.ones((*lines.shape[:2], 1), np.float32), np.empty_like(weights)
    for i, weight in enumerate(weights):  # pivots[i] leaves out the link to i + 1 until here, so nothing is subtracted
        carried[i] = weight / (pivots[i] + weight)
        pivots[i + 1] += carried[i] * pivots[i]
        lines[i + 1] += carried[i] * lines[i]
    pivots[:-1] += weights
    lines /= pivots
    for i in reversed(range(len(weights))):
        lines[i] += carried[i] * lines[i + 1]
