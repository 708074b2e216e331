"""The list of methods. Registering a class is enough to get it trained, tested and offered on the command line.

There are three kinds:

- `patch`: an `nn.Module` built as `Class(bands, patch, classes[, config])`. It maps (N, bands, patch, patch) to
  (N, classes) scores. If it has `finish(batches)`, that is called once after training, in evaluation mode, with the
  training set as (patches, targets) pairs. If `forward(x)` is `classify(local(x))`, and `local` holds only unpadded
  convolutions and pointwise layers, overlapping patches share `local` during prediction.
- `graph`: an `nn.Module` built as `Class(bands, classes[, config])` that sees a whole scene. See `GraphNetwork`.
- `estimator`: anything else, built as `Class(seed[, config])`. See `Estimator`.
"""

import pkgutil
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from hsilib.errors import InputError, unknown
from hsilib.models.settings import Inputs, NoConfig, Training, override

C = TypeVar("C", bound=Callable[..., Any])


@dataclass(frozen=True)
class View:
    """A preprocessed scene, or one tile of it with its surroundings."""

    image: np.ndarray  # (rows, columns, bands) float32; zero where not valid
    valid: np.ndarray  # (rows, columns) bool: the pixel has data
    known: np.ndarray  # (rows, columns) training labels 1..K, 0 elsewhere; all 0 on a scene other than the fitted one
    wanted: np.ndarray  # (rows, columns) bool: the pixels to learn from, or to predict


class Estimator(Protocol):
    def fit(self, views: Iterable[View]) -> None:
        """Learn from `known[wanted]` of every view. Together they hold each class 1..K, and can be read again."""

    def predict_proba(self, view: View) -> np.ndarray:
        """(wanted pixels in raster order, K), each row summing to 1."""


class GraphNetwork(Protocol):
    def connect(self, view: View) -> None:
        """Build the graph of this scene. It is called in training mode to fit, and in evaluation mode to predict."""

    def __call__(self, image: Any) -> Any:
        """(rows, columns, bands) -> (rows * columns, classes) scores."""


@dataclass(frozen=True)
class Method:
    """A method and a value for each of its settings."""

    name: str
    title: str
    kind: Literal["patch", "graph", "estimator"]
    factory: Callable[..., Any]
    inputs: Inputs
    training: Training | None
    config: Any  # a frozen dataclass with the method's own settings
    revision: int | None  # raised whenever the method's results change; None means that records are never kept
    stand_in: bool = False  # our own layers, because the method has no usable public description
    halo: int | None = 0  # how far an estimator looks beyond a pixel; None for the whole scene
    quick: dict[str, Any] = field(default_factory=dict)  # settings that narrow it for the quick profile
    wrapper: Any = None  # the settings of a training procedure around the network, such as SKDN's

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {name: value for group in self._groups().values() for name, value in asdict(group).items()}

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that are not at their registered defaults."""
        defaults = get_method(self.name).settings
        return {name: value for name, value in self.settings.items() if value != defaults[name]}

    @property
    def built_in(self) -> bool:
        return _built_in(self.factory)

    @property
    def static(self) -> bool:
        """Whether its forward pass is known to do the same operations on every batch, so that a GPU may replay it."""
        return self.built_in

    def configured(self, **settings: Any) -> "Method":
        """The same method with some settings changed."""
        for name in settings.keys() - self.settings.keys():
            raise unknown(f"{self.name} setting", name, self.settings)
        return replace(self, **{name: override(group, settings) for name, group in self._groups().items()})

    def build(self, *arguments: int) -> Any:
        """Call the registered class with the leading arguments of its kind."""
        return self.factory(*arguments) if isinstance(self.config, NoConfig) else self.factory(*arguments, self.config)

    def _groups(self) -> dict[str, Any]:
        groups = {name: getattr(self, name) for name in ("inputs", "training", "config", "wrapper")}
        return {name: group for name, group in groups.items() if group is not None}


_METHODS: dict[str, Method] = {}


def register(
    name: str,
    *,
    title: str | None = None,
    kind: Literal["patch", "graph", "estimator"] = "patch",
    inputs: Inputs | None = None,
    training: Training | None = None,
    config: Any = None,
    revision: int | None = None,
    stand_in: bool = False,
    halo: int | None = 0,
    quick: dict[str, Any] | None = None,
) -> Callable[[C], C]:
    """A class decorator that makes a method available under `name`. The arguments are the fields of `Method`."""

    def add(factory: C) -> C:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(f"{name!r} cannot name record files. Use lower-case letters, digits and underscores.")
        if not _built_in(factory) and name in list_methods() and _METHODS[name].built_in:
            raise InputError(f"{name!r} is one of hsilib's own methods, and has its records. Choose another name.")
        _METHODS[name] = Method(
            name=name,
            title=title or name,
            kind=kind,
            factory=factory,
            inputs=inputs or Inputs(),
            training=None if kind == "estimator" else training or Training(),
            config=config or NoConfig(),
            revision=revision,
            stand_in=stand_in,
            halo=halo,
            quick=quick or {},
        )
        return factory

    return add


def _built_in(factory: Callable[..., Any]) -> bool:
    return factory.__module__.startswith("hsilib.models.")


@cache
def _import_models() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"hsilib.models.{module.name}")


def list_methods(kind: str | None = None) -> list[str]:
    """The registered names, or those of one kind."""
    _import_models()
    return sorted(name for name, method in _METHODS.items() if kind in (None, method.kind))


def get_method(name: str, /, **settings: Any) -> Method:
    """The method called `name`, with `settings` in place of its defaults. `skdn_NAME` trains NAME the SKDN way."""
    from hsilib.models.skdn import wrap

    backbone = name if name in list_methods() else str(name).removeprefix("skdn_")
    if backbone not in _METHODS:
        raise unknown("method", name, [*list_methods(), "skdn_ssftt"])
    return (_METHODS[name] if name == backbone else wrap(_METHODS[backbone])).configured(**settings)


def create_model(name: str, /, *, bands: int, classes: int, **settings: Any) -> Any:
    """An untrained patch network for `bands` input channels (after any PCA)."""
    method = get_method(name, **settings)
    return method.build(bands, method.inputs.patch, classes)
