"""The list of methods. Registering a class is enough to get it trained, tested and offered on the command line."""

import pkgutil
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar

from torch import nn

from hsilib.errors import InputError, unknown
from hsilib.models.skdn import SKDN
from hsilib.training.adapted import USUAL, parse_layout
from hsilib.training.estimators import Estimator
from hsilib.training.graph_networks import GraphNetwork
from hsilib.training.method import Method
from hsilib.training.method import View as View
from hsilib.training.networks import Network
from hsilib.training.patch_networks import PatchNetwork
from hsilib.training.settings import Inputs, NoConfig, Training

C = TypeVar("C", bound=Callable[..., Any])

KINDS: dict[str, type[Method]] = {"patch": PatchNetwork, "graph": GraphNetwork, "estimator": Estimator}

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
    stages: tuple[str, str] | None = None,
    layout: str = "(N, B, P, P)",
    loss: Callable[..., Any] | None = None,
    step: Callable[..., Any] | None = None,
) -> Callable[[C], C]:
    """Decorates a class, or a function that builds one, and makes it a method called `name`.

    The arguments are the fields of `Method`. The docstring of each of `KINDS` says what the class must provide.
    """

    def add(factory: C) -> C:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(f"{name!r} cannot name record files. Use lower-case letters, digits and underscores.")
        if kind not in KINDS:
            raise unknown("kind", kind, KINDS)
        if kind != "patch" and (loss or step or parse_layout(layout) != USUAL):
            raise InputError(f"layout, loss and step are for patch networks. Leave them out for the kind {kind!r}.")
        if loss and step:
            raise InputError("A step computes its own loss. Give either loss or step.")
        if isinstance(loss, nn.Module) and list(loss.parameters()):
            raise InputError("This loss has weights, which nothing would train. Put it in the network, and use step=.")
        method = KINDS[kind](
            name=name,
            title=title or name,
            kind=kind,
            factory=factory,
            inputs=inputs or Inputs(),
            training=training or Training() if issubclass(KINDS[kind], Network) else None,
            config=config or NoConfig(),
            revision=revision,
            stand_in=stand_in,
            halo=halo,
            quick=quick or {},
            stages=stages,
            layout=parse_layout(layout),
            loss=loss,
            step=step,
        )
        if not method.built_in and name in list_methods() and _METHODS[name].built_in:
            raise InputError(f"{name!r} is one of hsilib's own methods, and has its records. Choose another name.")
        _METHODS[name] = method
        return factory

    return add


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
    _import_models()
    backbone = name if isinstance(name, str) and name in _METHODS else str(name).removeprefix("skdn_")
    if backbone not in _METHODS:
        raise unknown("method", name, [*list_methods(), "skdn_ssftt"])
    return (_METHODS[name] if name == backbone else SKDN.around(_METHODS[backbone])).configured(**settings)


def create_model(name: str, /, *, bands: int, classes: int, **settings: Any) -> Any:
    """An untrained patch network for `bands` input channels (after any PCA)."""
    method = get_method(name, **settings)
    return method.build(bands, method.inputs.patch, classes)
