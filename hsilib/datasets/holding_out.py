"""For one fold of a cross-validation: the labels that are trained on, and the pixels that are tested."""

import numpy as np
from scipy.ndimage import label, maximum_filter

from hsilib.datasets.tiles import tiles

BUFFER = 2  # pixels around a held-out region, whose labels are not trained on either
ENOUGH = 100  # regions to test in one fold


def labels_apart_from(held: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Those outside the mask `held` and its buffer. A class that the buffer would empty keeps its labels there."""
    known = labels * ~maximum_filter(held, 2 * BUFFER + 1)
    return np.where(np.isin(labels, np.unique(known[known > 0])), known, labels * ~held)


def enough_of(held: np.ndarray, fold: int, folds: int) -> np.ndarray:
    """Every so many tiles of the mask, and other ones in each fold. To test all would map the scene once per fold."""
    parts = [part.outer for part in tiles(held.shape, 0) if held[part.outer].any()]
    step, kept = max(1, min(label(held)[1] // ENOUGH, len(parts) // 4, folds)), np.zeros_like(held)
    for window in parts[fold % step :: step]:
        kept[window] = held[window]
    return kept
