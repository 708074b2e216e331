"""A random forest on single spectra (Breiman, Machine Learning 45, 2001).

DACINet's paper gives no settings; these are the ones of the `lms-07/CVSSN` collection.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hsilib.models.registry import View, register
from hsilib.training.settings import at_least


@dataclass(frozen=True)
class Config:
    trees: int = 150
    depth: int = 20

    def __post_init__(self) -> None:
        at_least(1, trees=self.trees, depth=self.depth)


@register("rf", title="Random forest", kind="estimator", config=Config(), revision=1, quick={"trees": 10})
class RandomForest:
    def __init__(self, seed: int, config: Config) -> None:
        from sklearn.ensemble import RandomForestClassifier

        self.forest = RandomForestClassifier(config.trees, max_depth=config.depth, random_state=seed)

    def fit(self, views: Iterable[View]) -> None:
        spectra, labels = zip(*((view.image[view.wanted], view.known[view.wanted]) for view in views), strict=True)
        self.forest.fit(np.concatenate(spectra), np.concatenate(labels))

    def predict_proba(self, view: View) -> np.ndarray:
        return self.forest.predict_proba(view.image[view.wanted])
