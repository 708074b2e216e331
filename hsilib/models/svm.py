"""A support vector machine on single spectra (Cortes and Vapnik, Machine Learning 20, 1995).

DACINet's paper gives no settings; these are the ones of the `lms-07/CVSSN` collection.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hsilib.models.registry import View, register

DECISIONS = 2**23  # held at a time: a pixel has one for each pair of classes


@dataclass(frozen=True)
class Config:
    c: float = 20.0


@register("svm", title="SVM", kind="estimator", config=Config(), revision=1)
class SVM:
    def __init__(self, seed: int, config: Config) -> None:
        from sklearn.svm import SVC

        self.svm = SVC(C=config.c, gamma="scale", tol=1e-5, random_state=seed)

    def features(self, view: View) -> np.ndarray:
        return view.image[view.wanted]

    def fit(self, views: Iterable[View]) -> None:
        features, labels = zip(*((self.features(view), view.known[view.wanted]) for view in views), strict=True)
        self.svm.fit(np.concatenate(features), np.concatenate(labels))

    def predict_proba(self, view: View) -> np.ndarray:
        """A softmax of the one-against-one votes. It ranks the classes and is not calibrated."""
        features, pairs = self.features(view), math.comb(len(self.svm.classes_), 2)
        parts = np.array_split(features, -(-len(features) * pairs // DECISIONS))
        votes = np.concatenate([self.svm.decision_function(part) for part in parts])
        return softmax(votes if votes.ndim == 2 else np.column_stack([-votes, votes]), axis=1)
