"""The settings that methods share: what a method is fed, and how a network is trained.

A setting that is 0, False or None is switched off and stays out of a run's hash. Give a new setting such a default,
and the existing records remain valid.
"""

import math
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from hsilib.errors import InputError

T = TypeVar("T")

ANY_TYPE = ConfigDict(arbitrary_types_allowed=True)
REMEDIES = {
    bool: "Use True or False",
    int: "Use a whole number that is not negative",
    float: "Use a number that is not negative",
}


@dataclass(frozen=True)
class Inputs:
    """From a cube to what the method sees."""

    components: int = 0  # whitened principal components; 0 keeps every band
    mnf: bool = False  # order the components by signal-to-noise ratio (minimum noise fraction), not by variance
    scaling: Literal["standardise", "minmax"] = "standardise"  # of each band, when all are kept
    patch: int = 1  # side of the window around a pixel
    padding: Literal["zero", "reflect", "symmetric"] = "zero"  # what a window holds beyond the border

    def __post_init__(self) -> None:
        at_least(1, patch=self.patch)


@dataclass(frozen=True)
class Training:
    """A network's training recipe. Without `validation`, the last epoch is the one that is scored."""

    epochs: int = 100
    batch: int = 32
    lr: float = 1e-3
    optimiser: Literal["adam", "adamw", "sgd", "nesterov"] = "adam"
    momentum: float = 0.0  # for the two kinds of SGD
    weight_decay: float = 0.0
    decay_every: int = 0  # every this many epochs, multiply the rate ...
    decay_factor: float = 0.0  # ... by this
    drop_last: bool = False  # leave out an epoch's incomplete batch
    schedule: Literal["cosine", None] = None  # lower the rate to 0 along half a cosine, in place of any decay in steps
    flips: bool = False  # show each sample flipped and turned by quarters, at random
    label_smoothing: float = 0.0  # the share of each target that is spread over all the classes
    validation: float = 0.0  # percentage of the training samples to hold back; the epoch that is best on them is kept
    patience: int = 0  # stop after this many epochs without a better one

    def __post_init__(self) -> None:
        at_least(1, epochs=self.epochs)
        at_least(2, batch=self.batch)  # batch norm needs two samples
        if self.lr == 0:
            raise InputError("lr is 0, so nothing would be learned. Use a positive rate, such as 0.001.")
        if self.decay_every and not self.decay_factor:
            raise InputError("decay_every needs a decay_factor. Give one, such as 0.9.")
        if self.optimiser == "nesterov" and not self.momentum:
            raise InputError("The nesterov optimiser needs a momentum. Give one, such as 0.9.")
        if self.label_smoothing >= 1:
            raise InputError(f"label_smoothing is {self.label_smoothing:g}. Give a share below 1, such as 0.1.")
        if self.validation >= 100:
            raise InputError(f"validation is {self.validation:g}. Give a percentage below 100, such as 10.")
        if self.patience and not self.validation:
            raise InputError("patience needs samples to validate on. Give a percentage too, such as validation=10.")


@dataclass(frozen=True)
class NoConfig:
    """The configuration of a method that has no settings of its own."""


def at_least(minimum: int, **values: int) -> None:
    """Refuse a setting that is below `minimum`."""
    for name, value in values.items():
        if value < minimum:
            raise InputError(f"{name} is {value}, which is too small. Use {minimum} or more.")


def override(group: T, settings: dict[str, Any]) -> T:
    """A copy of the dataclass `group` with those `settings` that it has, each checked against its annotation."""
    untyped: Any = group
    mine = [f.name for f in fields(untyped) if f.name in settings]
    if not mine:
        return group
    hints = _hints(untyped.__class__)
    return replace(untyped, **{name: _checked(name, settings[name], hints[name]) for name in mine})


def _checked(name: str, value: Any, hint: Any) -> Any:
    """`value` as the plain type `hint`, so that 1, 1.0 and numpy's 1 all give one hash."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and value in ("none", "None") and {None, type(None)} & set(get_args(hint)):
        value = None  # as typed in a command
    try:
        return _validator(hint).validate_python(value)
    except ValidationError as error:
        if get_origin(hint) is Literal:
            remedy = f"Choose from: {', '.join(map(str, get_args(hint)))}"
        else:
            remedy = REMEDIES.get(hint) or error.errors()[0]["msg"].replace("Input should be", "Use")
        raise InputError(f"{name} cannot be {value!r}. {remedy}.") from None


@cache
def _hints(group: Any) -> dict[str, Any]:
    return get_type_hints(group)


@cache
def _validator(hint: Any) -> TypeAdapter[Any]:
    if hint in (int, float):
        hint = Annotated[hint, Field(strict=True, ge=0, lt=math.inf if hint is float else None)]
    return TypeAdapter(hint, config=None if is_dataclass(hint) else ANY_TYPE)
