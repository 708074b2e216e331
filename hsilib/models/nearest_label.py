"""A control that reads no spectra: every pixel copies the label of the nearest training pixel.

Whatever it scores on a split is owed to the split, not to the image.
"""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import distance_transform_edt

from hsilib.errors import InputError
from hsilib.models.registry import View, register
from hsilib.training.settings import Inputs


@register(
    "nearest_label",
    title="Control: nearest label",
    kind="estimator",
    inputs=Inputs(components=1),
    revision=1,
    halo=None,
)
class NearestLabel:
    def __init__(self, seed: int) -> None:
        self.classes = 0

    def fit(self, views: Iterable[View]) -> None:
        self.classes = max(int(view.known.max()) for view in views)

    def predict_proba(self, view: View) -> np.ndarray:
        if not view.known.any():
            raise InputError("nearest_label has nothing to copy on another scene. Use a method that reads spectra.")
        nearest = distance_transform_edt(view.known == 0, return_distances=False, return_indices=True)
        return np.eye(self.classes, dtype=np.float32)[view.known[tuple(nearest)][view.wanted] - 1]
