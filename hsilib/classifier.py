"""Any registered method behind scikit-learn's fit and predict, for whole scenes."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hsilib import saved
from hsilib.datasets import Scene
from hsilib.datasets.preprocessing import blocks, varying_bands
from hsilib.datasets.scene import digest
from hsilib.datasets.splits import class_sizes, sample
from hsilib.datasets.tiles import TILE
from hsilib.errors import InputError
from hsilib.metrics import Confusion
from hsilib.models import get_method
from hsilib.training.fitting import check_seed, fit
from hsilib.training.hardware import Hardware

MAX_CLASSES = 255
OWN_PARAMETERS = ("method", "seed", "device", "tuned", "max_per_class", "tile", "progress")


class Classifier(BaseEstimator):
    """`Classifier("dacinet", seed=0, epochs=20).fit(cube, labels).predict(cube)`

    A cube is (rows, columns, bands), with NaN where there is no data, or a `Scene`. Labels are (rows, columns), with 0
    for unlabelled. Further keywords override the method's settings. At most `max_per_class` random pixels of a class
    are trained on, and scenes are predicted in tiles of side `tile`. `tuned=False` uses plain layers in float32.
    """

    def __init__(
        self,
        method: str = "recipe",
        seed: int = 0,
        *,
        device: str = "auto",
        tuned: bool = True,
        max_per_class: int | None = 2000,
        tile: int = TILE,
        progress: bool = True,
        **settings: Any,
    ) -> None:
        self.method, self.seed, self.device, self.tuned = method, seed, device, tuned
        self.max_per_class, self.tile, self.progress, self.settings = max_per_class, tile, progress, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OWN_PARAMETERS} | self.settings

    def set_params(self, **parameters: Any) -> "Classifier":
        own = {name: parameters.pop(name) for name in OWN_PARAMETERS if name in parameters}
        get_method(own.get("method", self.method), **self.settings | parameters)
        for name, value in (own | {"settings": self.settings | parameters}).items():
            setattr(self, name, value)
        return self

    def fit(self, cube: np.ndarray | Scene, labels: np.ndarray | None = None) -> "Classifier":
        """Learn from the labelled pixels. Given a `Scene` alone, it uses all of that scene's labels."""
        method, values = get_method(self.method, **self.settings), _cube(cube)
        labels = _labels(cube.labels if labels is None and isinstance(cube, Scene) else labels, values)
        check_seed(self.seed)
        if "components" not in self.settings:  # the method's default yields to a scene with few bands
            bands = int(varying_bands(blocks(values)).sum())
            method = method.configured(components=min(method.inputs.components, bands))
        counts = [min(size, self.max_per_class or size) for size in class_sizes(labels)]
        training = labels * sample(labels, counts, np.random.default_rng(self.seed))
        hardware = Hardware.detect(self.device, self.tuned)
        self.fitted_ = fit(method, values, training, self.seed, hardware, progress=self.progress)
        known = labels * np.isin(labels, self.fitted_.classes)
        self.origin_ = saved.Origin.of(cube if isinstance(cube, Scene) else None, known, _fingerprint(values))
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The class ids, in the order of the last axis of `predict_proba`."""
        return self.fitted_.classes

    def predict(self, cube: np.ndarray | Scene, where: np.ndarray | None = None) -> np.ndarray:
        """(rows, columns) class ids: 0 where there is no data, and outside the mask `where`."""
        values, options = self._prepare(cube, where)
        return self.fitted_.predict(values, **options)

    def predict_proba(self, cube: np.ndarray | Scene, where: np.ndarray | None = None) -> np.ndarray:
        """(rows, columns, classes) probabilities, all 0 where `predict` gives 0."""
        values, options = self._prepare(cube, where)
        result = np.zeros((*values.shape[:2], len(self.classes_)), np.float32)
        for tile, wanted, probabilities in self.fitted_.probabilities(values, **options):
            result[tile.outer][wanted] = probabilities
        return result

    def score(self, cube: np.ndarray | Scene, labels: np.ndarray) -> float:
        """Overall accuracy on the labelled pixels that have data, from 0 to 1 as in scikit-learn."""
        labels = _labels(labels, _cube(cube))
        predicted = self.predict(cube, where=labels > 0)
        return Confusion.of(labels[predicted > 0], predicted[predicted > 0]).oa / 100

    def save(self, path: str | Path) -> None:
        check_is_fitted(self)
        options = {name: getattr(self, name) for name in saved.OPTIONS}
        saved.save(Path(path), self.fitted_, self.origin_, self.seed, options)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> "Classifier":
        """Open what `save` wrote. No code in the file is run."""
        fitted, origin, options = saved.load(Path(path), device)
        classifier = cls(fitted.method.name, device=device, **options, **fitted.method.changes)
        classifier.fitted_, classifier.origin_ = fitted, origin
        return classifier

    def _prepare(self, cube: np.ndarray | Scene, where: np.ndarray | None) -> tuple[np.ndarray, dict[str, Any]]:
        check_is_fitted(self)
        values, bands = _cube(cube), len(self.fitted_.projection.bands)
        if isinstance(cube, Scene):
            self.origin_.check_bands(cube)
        if values.shape[2] != bands:
            raise InputError(
                f"The cube has {values.shape[2]} bands, and the classifier was fitted on {bands}. Fit another."
            )
        if where is not None and np.shape(where) != values.shape[:2]:
            raise InputError(f"where has the shape {np.shape(where)}. Give a mask of {values.shape[:2]} pixels.")
        known = self.origin_.labels if _fingerprint(values) == self.origin_.fingerprint else None
        wanted = None if where is None else np.asarray(where) > 0
        return values, {"known": known, "wanted": wanted, "tile": self.tile, "progress": self.progress}


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"The labels hold {count} classes, and the limit is {MAX_CLASSES}. Check that they are ids.")


def _cube(cube: np.ndarray | Scene) -> np.ndarray:
    if isinstance(cube, np.ma.MaskedArray):
        cube = np.ma.filled(cube.astype(np.float32), np.nan)
    values = cube.cube if isinstance(cube, Scene) else np.asarray(cube)
    if values.ndim != 3 or not values.size or values.dtype.kind not in "iuf":
        raise InputError(f"The cube is {values.dtype} of shape {values.shape}. Give numbers as (rows, columns, bands).")
    return values


def _labels(labels: Any, cube: np.ndarray) -> np.ndarray:
    values = np.ma.filled(np.asanyarray(labels), 0)
    if values.shape not in (cube.shape[:2], (*cube.shape[:2], 1)) or values.dtype.kind not in "biuf":
        raise InputError(
            f"The labels are {values.dtype} of shape {values.shape}, and the cube is {cube.shape}. "
            "Give (rows, columns) class ids for a (rows, columns, bands) cube."
        )
    values = np.nan_to_num(values.reshape(cube.shape[:2]), nan=0, posinf=0, neginf=0)
    ids = np.unique(values[values != 0])
    if len(wrong := ids[(ids < 0) | (ids % 1 != 0)]):
        raise InputError(f"The labels hold {wrong[0]}. Use whole numbers from 1, and 0 for unlabelled pixels.")
    check_class_count(len(ids))
    return values.astype(np.min_scalar_type(int(ids.max(initial=0))))


def _fingerprint(cube: np.ndarray) -> str:
    """Recognises the scene that was fitted, whatever its type, so that its training labels are applied to no other."""
    rows = [digest(np.nan_to_num(part.astype(np.float32), copy=False).ravel()) for part in blocks(cube)]
    return digest(np.array(cube.shape, np.int64), np.frombuffer("".join(rows).encode(), np.uint8))
