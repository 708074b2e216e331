"""Kernel ridge regression on class indicators, with the kernel exp(-distance).

Beyond its scores it gives two things that say how far to trust them, at almost no cost: its leave-one-out accuracy,
and each sample's distance to the nearest centre. With fewer centres than samples, it is the Nyström approximation.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

RIDGE = 0.03
BATCH = 256  # samples whose kernel stays in the processor's cache

Model = dict[str, np.ndarray]


def fit(samples: np.ndarray, targets: np.ndarray, centres: int) -> tuple[Model, float]:
    """`targets` is (samples, classes), and the first samples are the centres. Also gives the leave-one-out accuracy."""
    from sklearn.metrics import euclidean_distances

    mean, prior = samples.mean(axis=0, dtype=np.float64), targets.mean(axis=0)
    scale = 1 / (np.sqrt(2 * samples.var(axis=0, dtype=np.float64).sum()) or 1)  # two samples are typically 1 apart
    scaled = (samples - mean) * scale
    kernel = np.exp(-euclidean_distances(scaled[:centres], scaled))
    count = len(kernel)
    # With K_cc = L L^T, this is plain ridge regression on the features L^-1 K_cs.
    outer = cholesky(kernel[:, :count] + 1e-5 * np.eye(count), lower=True)
    features = solve_triangular(outer, kernel, lower=True)
    inner = cholesky(features @ features.T + RIDGE * np.eye(count), lower=True)
    half = solve_triangular(inner, features, lower=True)  # the hat matrix is half^T half
    projected = half @ (targets - prior)
    left_out = targets - (targets - prior - half.T @ projected) / (1 - np.square(half).sum(axis=0))[:, None]
    weights = solve_triangular(outer.T, solve_triangular(inner.T, projected))
    model = {"mean": mean, "scale": scale, "centres": scaled[:count], "weights": weights, "prior": prior}
    accuracy = float(np.mean(left_out.argmax(axis=1) == targets.argmax(axis=1)))
    return {name: np.array(value, np.float32, order="C") for name, value in model.items()}, accuracy


def predict(model: Model, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (samples, classes) scores, and the distances to the nearest centre."""
    centres, scaled = model["centres"], (samples - model["mean"]) * model["scale"]
    # |x - c|^2 = (x, 1, |x|^2) . (-2c, |c|^2, 1), which is one matrix product
    left = np.column_stack([scaled, np.ones_like(scaled[:, 0]), np.einsum("sf,sf->s", scaled, scaled)])
    right = np.vstack([-2 * centres.T, np.square(centres).sum(axis=1), np.ones_like(centres[:, 0])])
    scores, nearest = np.empty((len(left), len(model["prior"])), np.float32), np.empty(len(left), np.float32)
    for rows in (slice(start, start + BATCH) for start in range(0, len(left), BATCH)):
        work = left[rows] @ right
        nearest[rows] = np.sqrt(np.abs(work, out=work), out=work).min(axis=1)
        scores[rows] = np.exp(np.negative(work, out=work), out=work) @ model["weights"]
    return scores + model["prior"], nearest
