"""Fitting any method to a scene, and predicting with it. `Classifier` and every run come through here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from hsilib.datasets.patches import check_side
from hsilib.datasets.preprocessing import Projection, blocks, fit_projection
from hsilib.datasets.shuffling import Shuffle
from hsilib.datasets.tiles import TILE, Tile, tiles
from hsilib.errors import InputError
from hsilib.models import Method, View
from hsilib.training import networks
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History
from hsilib.training.seeding import seeded
from hsilib.training.two_scenes import train_skdn


@dataclass(frozen=True, eq=False)
class Fitted:
    method: Method
    classes: np.ndarray  # the user's class ids, in the order of the model's outputs
    projection: Projection
    hardware: Hardware
    model: Any = None
    history: History | None = None
    twin: Any = None  # the network for SKDN's shuffled scene

    def predict(self, cube: np.ndarray, **where: Any) -> np.ndarray:
        """The label map, 0 where nothing was predicted. The keywords are those of `probabilities`."""
        labels = np.zeros(cube.shape[:2], self.classes.dtype)
        for tile, wanted, probabilities in self.probabilities(cube, **where):
            labels[tile.outer][wanted] = self.classes[probabilities.argmax(axis=1)]
        return labels

    def probabilities(
        self,
        cube: np.ndarray,
        known: np.ndarray | None = None,
        wanted: np.ndarray | None = None,
        tile: int = TILE,
        progress: bool = False,
    ) -> Iterator[tuple[Tile, np.ndarray, np.ndarray]]:
        """Tile by tile, the mask of the pixels predicted and their class probabilities.

        `known` holds the training labels if this is the scene that was fitted. Pixels without data are never wanted.
        """
        for part, view in self.views(cube, known, wanted, tile, "Predicting" if progress else None):
            if self.method.kind == "estimator":
                yield part, view.wanted, self.model.predict_proba(view)
                continue
            with self.hardware.in_use():
                if self.method.kind == "graph":
                    probabilities = networks.predict_graph(self.model, view, self.hardware)
                else:
                    probabilities = networks.predict_patches(self.method, self.model, view, self.hardware)
            yield part, view.wanted, probabilities

    def views(
        self, cube: np.ndarray, known: np.ndarray | None, wanted: np.ndarray | None, side: int, progress: str | None
    ) -> Iterator[tuple[Tile, View]]:
        """The preprocessed tiles that hold a wanted pixel."""
        wanted = np.ones(cube.shape[:2], bool) if wanted is None else wanted
        halo = {"patch": self.method.inputs.patch // 2, "graph": None, "estimator": self.method.halo}[self.method.kind]
        parts = [part for part in tiles(cube.shape, halo, side) if part.own(wanted).any()]
        for part in tqdm(parts, progress, unit="tile", leave=False) if progress and len(parts) > 1 else parts:
            image, valid = self.projection(cube[part.outer])
            numbers = np.zeros(valid.shape, np.int64) if known is None else self.numbered(known[part.outer]) * valid
            if (own := part.own(wanted) & valid).any():
                yield part, View(image, valid, numbers, own)

    def numbered(self, labels: np.ndarray) -> np.ndarray:
        """Class ids as 1..K."""
        return np.where(labels > 0, np.searchsorted(self.classes, labels) + 1, 0)


@dataclass(frozen=True)
class _TrainingViews:
    """The tiles that hold labels. They are made again on each pass, so only one is in memory."""

    fitted: Fitted
    cube: np.ndarray
    labels: np.ndarray
    progress: bool

    def __iter__(self) -> Iterator[View]:
        tiled = self.fitted.views(self.cube, self.labels, self.labels > 0, TILE, "Fitting" if self.progress else None)
        return (view for _, view in tiled)


def hardware_for(method: Method, hardware: Hardware) -> Hardware:
    """Only networks use a GPU, and only patch networks use bfloat16."""
    if method.training is None:
        return Hardware(tuned=hardware.tuned)
    return replace(hardware, bfloat16=hardware.bfloat16 and method.kind == "patch")


def check_method(method: Method) -> None:
    """Refuse settings that no scene could be fitted with."""
    check_side(method.inputs.patch)
    if method.wrapper and method.wrapper.two_branches and method.kind != "patch":
        raise InputError(f"SKDN's two branches need a patch network. For {method.name}, use reading='plain_shuffled'.")


def check_seed(seed: object) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise InputError(f"The seed is {seed!r}. Use a whole number from 0 to {2**31 - 1}.")


def fit(
    method: Method,
    cube: np.ndarray,
    labels: np.ndarray,
    seed: int,
    hardware: Hardware,
    second: np.ndarray | None = None,
    progress: bool = False,
    projection: Projection | None = None,
) -> Fitted:
    """Learn from the pixels where `labels` is not 0. Preprocessing also uses the spectra of all the others.

    `second` is for the SKDN readings that train on a second draw of labels. `projection` is that of an earlier fit
    of this method to this cube, which saves fitting it again.
    """
    check_method(method)
    if method.wrapper and method.wrapper.second_draw and second is None:
        raise InputError(f"The {method.wrapper.reading} reading trains on test labels. Use reading='leak_free'.")
    second = np.zeros_like(labels) if second is None else second
    inputs = method.inputs
    projection = projection or fit_projection(blocks(cube), inputs.components, inputs.mnf, inputs.scaling)
    has_data = np.concatenate([np.isfinite(part)[..., projection.bands].all(axis=2) for part in blocks(cube)])
    classes = np.setdiff1d(np.union1d(labels[has_data], second[has_data]), [0]).astype(np.int64)
    if len(classes) < 2:
        raise InputError(
            f"Training needs two classes or more on pixels with data, and found {len(classes)}. Add labels."
        )
    fitted = Fitted(method, classes, projection, hardware_for(method, hardware))

    if method.wrapper and method.kind != "patch" and method.wrapper.reading != "plain_original":
        shuffle = Shuffle(labels.shape, method.wrapper.shuffle, seed)
        cube, labels = shuffle(cube), shuffle(np.maximum(labels, second))
    if method.kind == "estimator":
        with seeded(seed):
            model = method.build(seed)
            model.fit(_TrainingViews(fitted, cube, labels, progress))
        return replace(fitted, model=model)

    image, valid = projection(cube)
    view = View(image, valid, fitted.numbered(labels) * valid, (labels > 0) & valid)
    build = partial(networks.build_network, method, projection.size, len(classes), fitted.hardware)
    with hardware.in_use(), seeded(seed, hardware.device):
        if method.kind == "graph":
            model = build()
            history = networks.train_on_graph(method, model, view, seed, fitted.hardware)
            return replace(fitted, model=model, history=history)
        if method.wrapper:
            model, twin, history = train_skdn(method, build, view, fitted.numbered(second) * valid, seed, hardware)
            return replace(fitted, model=model, history=history, twin=twin)
        model, patches = build(), networks.cut(image, inputs, hardware)
        history = networks.train_on_samples(method, model, patches, view.known, seed, hardware)
        return replace(fitted, model=model, history=history)
