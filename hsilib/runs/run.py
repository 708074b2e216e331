"""A run: everything that decides a result, as one frozen value. Its hash names its record."""

import hashlib
import json
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hsilib.datasets import CropSplit, Fields, ImageFolder, Scene, Split, scene_info
from hsilib.datasets.preprocessing import check_components
from hsilib.datasets.scene import SceneInfo
from hsilib.errors import InputError
from hsilib.fingerprint import Code, code_of, summary
from hsilib.models import Method, get_method
from hsilib.runs.protocol import WINDOW, on_crops, on_scene, window
from hsilib.training.cost import Cost
from hsilib.training.fitting import check_seed

Data = str | Scene | Fields | ImageFolder

QUICK_EPOCHS = 2
QUICK_VALIDATION = 20  # percent


@dataclass(frozen=True, init=False, eq=False)
class Run:
    """`Run("indian_pines", RandomShare(5), "dacinet", seed=0, head="pooled")`.

    Further keywords override the method's settings. `label` names the run in tables and is no part of its identity.
    The seed draws the split, the initial weights and the order of the batches.
    """

    scene: Data
    split: Split
    method: Method = field(repr=False)
    seed: int
    label: str
    essential: bool  # trained on a processor even if it is heavy
    quick: bool  # on a small window of the scene
    tuned: bool  # False trains it with plain layers in float32. Like the device, this is no part of its identity.
    keep_weights: bool  # it counts as done only once its fitted model is kept too, for `Classifier.of`

    def __init__(
        self,
        scene: Data,
        split: Split,
        method: str | Method,
        seed: int = 0,
        *,
        label: str | None = None,
        essential: bool = False,
        quick: bool = False,
        tuned: bool = True,
        keep_weights: bool = False,
        **settings: Any,
    ) -> None:
        resolved = get_method(method, **settings) if isinstance(method, str) else method.configured(**settings)
        check_seed(seed)
        if not isinstance(split, Split):
            raise InputError(f"{split!r} is not a split. Use one from hsilib.datasets, such as RandomShare(5).")
        label = (label or resolved.title) + " (stand-in)" * (resolved.stand_in and "stand-in" not in (label or ""))
        vars(self).update(scene=scene, split=split, method=resolved, seed=int(seed))
        vars(self).update(label=label, essential=essential, quick=quick, tuned=tuned, keep_weights=keep_weights)
        check_components(resolved.inputs.components, self.info.shape[2])
        if isinstance(scene, Fields | ImageFolder) != isinstance(split, CropSplit):
            raise InputError("Source images and CropSplit go together. Use both, or a scene with a pixel split.")
        if keep_weights and self.on_crops:
            raise InputError("Weights are kept as a classifier of scenes. For crops, leave keep_weights out.")
        resolved.check(self.on_crops)
        if isinstance(scene, ImageFolder):
            scene.check_room(resolved.inputs.patch)

    @property
    def info(self) -> SceneInfo:
        return scene_info(self.scene) if isinstance(self.scene, str) else self.scene.info

    @property
    def on_crops(self) -> bool:
        return isinstance(self.split, CropSplit)

    @property
    def benchmark(self) -> str | None:
        """The benchmark scene that it needs, if it is not on a user's own data."""
        return self.scene if isinstance(self.scene, str) else getattr(self.scene, "scene", None)

    @property
    def predictions(self) -> tuple[str, ...]:
        """The scenes that it is scored on."""
        return self.method.predictions

    def describe(self) -> dict[str, Any]:
        """The run as plain data, with every setting resolved."""
        return {
            "scene": self.scene if isinstance(self.scene, str) else self.scene.key,
            "split": _plain(self.split.describe()),
            "method": self.method.name,
            "revision": self.method.revision,
            "settings": _plain(self.method.settings),
            "seed": self.seed,
            "quick": self.quick,
        } | ({"code": code} if (code := summary(self.code)) else {})

    @cached_property
    def code(self) -> Code:
        """Of all that decides its result, as that was when it was first asked for."""
        splits = [self.split]
        for split in splits:
            splits += [part for part in vars(split).values() if isinstance(part, Split)]
        protocol = (on_crops, type(self.scene)) if self.on_crops else (on_scene, *[window] * self.quick)
        return self.method.code | code_of(*protocol, *map(type, splits))

    def renewed(self) -> "Run":
        """The same run, keyed on the code as it is now. A notebook may have redefined a helper or a constant."""
        new = copy(self)
        for name in ("code", "key", "cost"):
            vars(new).pop(name, None)
        return self if "code" not in vars(self) or new.code == self.code else new

    @cached_property
    def key(self) -> str:
        return key_of(self.describe())

    @cached_property
    def cost(self) -> Cost:
        sizes = list(self.info.class_sizes.values())
        if self.quick and not self.on_crops:
            sizes = [min(size, WINDOW**2 // len(sizes)) for size in sizes]
        samples = sum(self.split.counts(sizes))
        shape = (WINDOW, WINDOW, self.info.shape[2]) if self.quick else self.info.shape
        return self.method.cost(shape, len(sizes), samples, samples if self.on_crops else sum(sizes))

    def on(self, scene: Data) -> "Run":
        """The same run on other data."""
        flags = {name: getattr(self, name) for name in ("essential", "quick", "tuned", "keep_weights")}
        return Run(scene, self.split, self.method, self.seed, label=self.label, **flags)

    def reduced(self) -> "Run":
        """The quick profile's version: a small window, a few steps, and the method's narrowed settings."""
        settings = dict(self.method.quick)
        if self.method.training:
            settings["epochs"] = min(QUICK_EPOCHS, self.method.training.epochs)
            if self.method.training.validation:  # a smaller share of so few labels would be none
                settings["validation"] = max(QUICK_VALIDATION, self.method.training.validation)
        if "components" in settings:
            settings["components"] = min(settings["components"], self.method.inputs.components or self.info.shape[2])
        settings |= {"label": self.label, "quick": True, "tuned": self.tuned, "keep_weights": self.keep_weights}
        return Run(self.scene, self.split.reduced(), self.method, self.seed, **settings)

    def __str__(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.method.changes.items())
        name = f"{self.method.name}({changes})" if changes else self.method.name
        return f"{name} on {self.info.title}, {self.split}, seed {self.seed} [{self.key.rpartition('-')[2]}]"


def key_of(description: dict[str, Any]) -> str:
    text = json.dumps(_canonical(description), sort_keys=True)
    return f"{description['method']}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def _plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, Split):
        return _plain(value.describe())
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return (
        value
        if isinstance(value, str | int | float | None)
        else f"{getattr(value, '__name__', type(value).__name__)} [{summary(code_of(value))}]"
    )


def _canonical(value: Any) -> Any:
    """Settings that are switched off are left out, so adding one keeps every hash. 5 and 5.0 are the same number."""
    if isinstance(value, dict):
        return {name: _canonical(item) for name, item in value.items() if item not in (None, 0)}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return value if value is None or isinstance(value, str) else float(value)
