"""A control with spatial context and no network: an SVM on principal components, blurred at several scales."""

import numpy as np
from scipy.ndimage import gaussian_filter

from hsilib.models.registry import View, register
from hsilib.models.svm import SVM, Config
from hsilib.training.settings import Inputs

SIGMAS = (2, 4, 8)  # pixels; chosen on validation pixels of Indian Pines


@register(
    "smoothed_svm",
    title="Control: smoothed SVM",
    kind="estimator",
    inputs=Inputs(components=30),
    config=Config(),
    revision=1,
    halo=4 * max(SIGMAS),
)
class SmoothedSVM(SVM):
    def features(self, view: View) -> np.ndarray:
        blurred = []
        for sigma in SIGMAS:  # a mean over the pixels that have data
            total = gaussian_filter(view.image, sigma, mode="constant", axes=(0, 1))
            weight = gaussian_filter(view.valid.astype(np.float32), sigma, mode="constant")
            blurred.append(total[view.wanted] / weight[view.wanted][:, None])
        return np.hstack(blurred)
