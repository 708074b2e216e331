"""Any registered method behind scikit-learn's fit and predict, for whole scenes."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hsilib import saved
from hsilib.datasets import Scene
from hsilib.datasets.class_ids import check_class_count
from hsilib.datasets.cleaning import blanked, lost_labels, survey
from hsilib.datasets.holding_out import enough_of, labels_apart_from
from hsilib.datasets.origin import Origin, check_level, stored_values
from hsilib.datasets.preprocessing import blocks, varying_bands
from hsilib.datasets.splits import class_sizes, sample
from hsilib.datasets.spread import Spread
from hsilib.datasets.tiles import TILE, stacked, unstacked
from hsilib.errors import InputError
from hsilib.metrics import Confusion
from hsilib.models import Method, get_method
from hsilib.models.reuse import sharing
from hsilib.training.features import layer_features
from hsilib.training.fitting import check_seed, fit
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted
from hsilib.training.progress import counted
from hsilib.workspace import Workspace

if TYPE_CHECKING:
    from hsilib.runs import Run

DEFAULT = "auto"
OWN_PARAMETERS = ("method", "seed", "device", "tuned", "max_per_class", "tile", "progress", "check", "standardise")


class Classifier(BaseEstimator):
    """`Classifier("dacinet", seed=0, epochs=20).fit(cube, labels).predict(cube)`

    A cube is (rows, columns, bands), with NaN where there is no data, or a `Scene`. Labels are (rows, columns), with 0
    for unlabelled. Further keywords override the method's settings. At most `max_per_class` random pixels of a class
    are trained on, and scenes are predicted in tiles of side `tile`. `tuned=False` uses plain layers in float32.

    A scene that is unlike the fitted one is refused, unless `check` is False. `standardise` first gives each of its
    bands the fitted scene's mean and standard deviation.
    """

    def __init__(
        self,
        method: str = DEFAULT,
        seed: int = 0,
        *,
        device: str = "auto",
        tuned: bool = True,
        max_per_class: int | None = 2000,
        tile: int = TILE,
        progress: bool = True,
        check: bool = True,
        standardise: bool = False,
        **settings: Any,
    ) -> None:
        self.method, self.seed, self.device, self.tuned = method, seed, device, tuned
        self.max_per_class, self.tile, self.progress, self.settings = max_per_class, tile, progress, settings
        self.check, self.standardise = check, standardise

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OWN_PARAMETERS} | self.settings

    def set_params(self, **parameters: Any) -> "Classifier":
        own = {name: parameters.pop(name) for name in OWN_PARAMETERS if name in parameters}
        get_method(own.get("method", self.method), **self.settings | parameters)
        for name, value in (own | {"settings": self.settings | parameters}).items():
            setattr(self, name, value)
        return self

    def fit(
        self,
        cube: np.ndarray | Scene | Sequence[Scene],
        labels: np.ndarray | None = None,
        folds: Sequence[np.ndarray] | None = None,
    ) -> "Classifier":
        """Learn from the labelled pixels. Given a `Scene` alone, or a list of tiles, it uses all of their labels.

        `folds` gives, for each tile, a fold number from 1 for the labels to test. `held_out_` then holds each tile's
        answers for them, from classifiers that saw the other labels only. Where a fold has hundreds of regions, only
        some evenly spaced parts of the scene are tested, and the other answers are 0.
        """
        method = get_method(self.method, **self.settings)
        check_seed(self.seed)
        given: list[Any] = (
            list(cube) if isinstance(cube, list | tuple) and cube and isinstance(cube[0], Scene) else [cube]
        )
        scenes, cubes = [part for part in given if isinstance(part, Scene)], [_cube(part) for part in given]
        if len(cubes) > 1 and (labels is not None or len({part.shape[2] for part in cubes}) > 1):
            raise InputError("Tiles need the same bands, and bring their own labels. Read them with read_scenes.")
        maps = [scene.labels for scene in scenes] if labels is None and scenes else [labels]
        ids = [_labels(part, values) for part, values in zip(maps, cubes, strict=True)]
        used = [tile for tile, part in enumerate(ids) if part.any()] or [0]
        cubes, ids, spread = self._cleaned([cubes[tile] for tile in used], [ids[tile] for tile in used], scenes)
        origin = Origin.of(scenes, cubes, ids, spread)
        for scene in scenes if len(scenes) > 1 else ():  # now, and not after the training
            self._check_tile(scene, origin, method)
        if "components" not in self.settings:  # the method's default yields to a scene with few bands
            method = method.configured(components=min(method.inputs.components, int(spread.bands.sum())))

        gap = max(1, method.reach or 0)
        whole, known = stacked(cubes, gap, np.nan), stacked(ids, gap, 0)
        check_class_count(len(class_sizes(known)))
        with sharing() if folds else nullcontext():
            self.fitted_, self.origin_ = self._fit(method, whole, known), origin
            if folds:
                answers = self._held_out(whole, known, stacked([folds[tile] for tile in used], gap, 0))
                by_tile = dict(zip(used, unstacked(answers, ids, gap), strict=True))
                self.held_out_ = [by_tile.get(tile, np.zeros_like(part)) for tile, part in enumerate(folds)]
        return self

    def _cleaned(
        self, cubes: list[np.ndarray], labels: list[np.ndarray], scenes: list[Scene]
    ) -> tuple[list[np.ndarray], list[np.ndarray], Spread]:
        found = survey(cubes, labels)
        if not found.kept.any():
            raise InputError("Every band of the scene is constant or empty. Check that this is the image file.")
        lost = lost_labels(labels, found.valid, scenes[0].class_names if scenes else {})
        self.notes_ = found.notes(np.arange(len(found.kept))) + lost
        if found.gappy.any() or found.fills or found.flat or found.partial or lost:
            warnings.warn(" ".join(self.notes_), stacklevel=3)
        unused = (
            ~found.kept & varying_bands(part for cube in cubes for part in blocks(cube))
            if not found.kept.all()
            else None
        )
        cubes = [blanked(cube, valid, unused) for cube, valid in zip(cubes, found.valid, strict=True)]
        labels = [part * valid for part, valid in zip(labels, found.valid, strict=True)]
        return cubes, labels, Spread.of(cubes, found.valid, found.kept)

    def _check_tile(self, scene: Scene, origin: Origin, method: Method) -> None:
        """A labelled tile is part of what it would be held against, so only its level can be judged."""
        assert origin.spread is not None
        origin.check_bands(scene)
        if not self.check:
            return
        if method.reach != 0:
            origin.check_pixels(scene)
        valid = np.isfinite(scene.cube[..., origin.spread.bands.argmax()])
        if scene.labels.any():
            check_level(scene.name, scene.cube, origin.spread.mean, origin.spread.bands)
        elif not self.standardise:
            origin.check_values(scene.name, scene.cube, valid)

    def _fit(self, method: Method, cube: np.ndarray, labels: np.ndarray, like: Fitted | None = None) -> Fitted:
        counts = [min(size, self.max_per_class or size) for size in class_sizes(labels)]
        training = labels * sample(labels, counts, np.random.default_rng(self.seed))
        hardware, projection = Hardware.detect(self.device, self.tuned), like.projection if like else None
        return fit(method, cube, training, self.seed, hardware, progress=self.progress, projection=projection)

    def _held_out(self, cube: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
        answers, numbers = np.zeros(labels.shape, np.int64), np.unique(folds[folds > 0])
        for fold in counted(numbers.tolist(), "Testing" if self.progress else None, "fold"):
            held = folds == fold
            known = labels_apart_from(held, labels)
            fitted = self._fit(self.fitted_.method, cube, known, self.fitted_)
            answers += fitted.predict(cube, known=known, wanted=enough_of(held, fold, len(numbers)))
        return answers

    @property
    def classes_(self) -> np.ndarray:
        """The class ids, in the order of the last axis of `predict_proba`."""
        return self.fitted_.classes

    @property
    def findings_(self) -> str:
        """What the method found out about the scene, in words. Of the built-in ones, only `auto` says anything."""
        return str(getattr(self.fitted_.model, "findings", ""))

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

    def predict_with_confidence(self, cube: np.ndarray | Scene) -> tuple[np.ndarray, np.ndarray]:
        """The map of `predict`, and the probability of each pixel's class: NaN where it has none."""
        values, options = self._prepare(cube, None)
        labels, confidence = np.zeros(values.shape[:2], np.int64), np.full(values.shape[:2], np.nan, np.float32)
        for tile, wanted, probabilities in self.fitted_.probabilities(values, **options):
            labels[tile.outer][wanted] = self.classes_[probabilities.argmax(axis=1)]
            confidence[tile.outer][wanted] = probabilities.max(axis=1).clip(0, 1)
        return labels, confidence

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

    @classmethod
    def of(cls, run: "Run", device: str = "auto") -> "Classifier":
        """The model of a run that was trained with `keep_weights=True`."""
        from hsilib.runs.weights import weights_file

        run = run.reduced() if Workspace.current().quick else run.renewed()
        if not (path := weights_file(run)).exists():
            raise InputError(f"No weights are kept of {run}. Give the Run keep_weights=True, and collect(train=True).")
        return cls.load(path, device).set_params(check=not run.quick)  # a small window is unlike its scene

    def features(self, cube: np.ndarray | Scene, where: np.ndarray, layer: str | None = None) -> np.ndarray:
        """(pixels, values) of a patch network, in the order of `labels[where]`.

        They are the output of the layer with this name in `named_modules()`, or else the last linear layer's input.
        """
        values, options = self._prepare(cube, np.asarray(where))
        return layer_features(self.fitted_, values, options["wanted"], layer, self.tile)

    def _prepare(self, cube: np.ndarray | Scene, where: np.ndarray | None) -> tuple[np.ndarray, dict[str, Any]]:
        check_is_fitted(self)
        values, bands, origin = _cube(cube), self.fitted_.projection.bands, self.origin_
        if isinstance(cube, Scene):
            origin.check_bands(cube)
        if values.shape[2] != len(bands):
            raise InputError(
                f"The cube has {values.shape[2]} bands, and the classifier was fitted on {len(bands)}. Fit another."
            )
        if where is not None and np.shape(where) != values.shape[:2]:
            raise InputError(f"where has the shape {np.shape(where)}. Give a mask of {values.shape[:2]} pixels.")
        values = self._comparable(cube, values) if origin.spread else self._as_stored(cube, values)
        wanted = None if where is None else np.asarray(where) > 0
        return values, {"known": origin.known(values), "wanted": wanted, "tile": self.tile, "progress": self.progress}

    def _comparable(self, cube: np.ndarray | Scene, values: np.ndarray) -> np.ndarray:
        """The cube, cleaned as the fitted one was, and checked against that unless it is that."""
        origin, bands = self.origin_, self.fitted_.projection.bands
        assert origin.spread is not None
        found = survey([values], needed=bands)
        values, (valid,) = blanked(values, found.valid[0]), found.valid
        if origin.known(values) is not None:
            return values
        name, unfit = cube.name if isinstance(cube, Scene) else "The cube", np.flatnonzero(found.gappy).tolist()
        if self.check:
            if isinstance(cube, Scene) and cube.bands:
                unfit = [b for b, used in zip(cube.bands, bands, strict=True) if used and b in cube.unfit_bands]
            origin.check_gaps(name, unfit)
            if isinstance(cube, Scene) and self.fitted_.method.reach != 0:
                origin.check_pixels(cube)
            if not self.standardise:
                origin.check_values(name, values, valid)
        return origin.spread.matched(values, valid) if self.standardise else values

    def _as_stored(self, cube: np.ndarray | Scene, values: np.ndarray) -> np.ndarray:
        """A classifier of format 1 learned from values without their file's scale, and kept only their mean."""
        if self.standardise:
            raise InputError("A classifier of format 1 keeps too little of its scene to standardise. Train it again.")
        values, projection = stored_values(cube) if isinstance(cube, Scene) else values, self.fitted_.projection
        if self.check and self.fitted_.method.inputs.scaling != "minmax":
            check_level(getattr(cube, "name", "The cube"), values, projection.offset, projection.bands)
        return values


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
