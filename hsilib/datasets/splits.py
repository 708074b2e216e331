"""Which labelled pixels are trained on and which are tested: the papers' random splits.

A split is a small frozen description. `draw(scene, seed)` turns it into masks. `disjoint.py` has the spatial splits.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from hsilib.datasets.scene import Scene
from hsilib.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Partition:
    """Two masks over a scene, with no pixel in both."""

    train: np.ndarray
    test: np.ndarray

    def indices(self) -> dict[str, list[int]]:
        """Plain pixel numbers, row * columns + column, ready for JSON or another toolbox."""
        return {"train": np.flatnonzero(self.train).tolist(), "test": np.flatnonzero(self.test).tolist()}


SMALL_CLASS = 50  # pixels

_KINDS: dict[str, type["Split"]] = {}


class Split:
    """A subclass need not be a dataclass: its attributes describe it."""

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls

    def counts(self, sizes: list[int]) -> list[int]:
        """Training pixels for classes of these sizes."""
        raise NotImplementedError

    def draw(self, scene: Scene, seed: int) -> Partition:
        """Take `counts` pixels of each class at random, and test on the rest."""
        train = sample(scene.labels, self.counts(class_sizes(scene.labels)), np.random.default_rng(seed))
        return Partition(train, (scene.labels > 0) & ~train)

    def reduced(self) -> "Split":
        """The split that the quick profile uses in this one's place."""
        return self

    def describe(self) -> dict[str, Any]:
        names = [*getattr(self, "__dataclass_fields__", ()), *vars(self)]
        return {"kind": type(self).__name__} | {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    @staticmethod
    def from_description(description: dict[str, Any]) -> "Split":
        settings = dict(description)
        kind = settings.pop("kind")
        settings.pop("revision", None)
        if kind not in _KINDS:
            raise unknown("split", kind, _KINDS)
        return _KINDS[kind](**settings)


def class_sizes(labels: np.ndarray) -> list[int]:
    return np.unique(labels[labels > 0], return_counts=True)[1].tolist()


def class_pixels(labels: np.ndarray) -> list[np.ndarray]:
    """The pixel numbers of each class that is present, by rising class id."""
    return [np.flatnonzero(labels == class_id) for class_id in np.unique(labels[labels > 0])]


def sample(labels: np.ndarray, counts: Iterable[int], rng: np.random.Generator) -> np.ndarray:
    """A mask with so many random pixels of each class."""
    mask = np.zeros(labels.shape, bool)
    for pixels, count in zip(class_pixels(labels), counts, strict=True):
        mask.flat[rng.permutation(pixels)[:count]] = True
    return mask


def share(percent: float) -> Fraction:
    """`percent` as an exact fraction, so that rounding never depends on floating point."""
    if isinstance(percent, str) or not 0 < percent < 100:
        raise InputError(f"The training share is {percent!r}. Give a percentage above 0 and below 100.")
    return Fraction(str(percent)) / 100


@dataclass(frozen=True)
class RandomShare(Split):
    """A percentage of each class.

    `up` rounds up in each class, as DACINet's tables imply. `total` rounds the total down and shares it out by largest
    remainder, like the stratified split in SKDN's code, so a very small class may get nothing.
    """

    percent: float
    rounding: Literal["up", "total"] = "up"

    def __post_init__(self) -> None:
        share(self.percent)
        if self.rounding not in ("up", "total"):
            raise unknown("rounding", self.rounding, ("up", "total"))

    def __str__(self) -> str:
        return f"random {self.percent:g}%"

    def counts(self, sizes: list[int]) -> list[int]:
        exact = [size * share(self.percent) for size in sizes]
        if self.rounding == "up":
            return [math.ceil(value) for value in exact]
        counts = [math.floor(value) for value in exact]
        by_remainder = sorted(range(len(sizes)), key=lambda index: counts[index] - exact[index])
        for index in by_remainder[: math.floor(sum(exact)) - sum(counts)]:
            counts[index] += 1
        return counts


@dataclass(frozen=True)
class PerClass(Split):
    """`count` pixels of each class, up to what the class can spare, so a larger count never takes fewer.

    A class of up to 50 pixels spares `small`, as in the papers. A larger one spares four fifths, and at least 50.
    Every class keeps one pixel to test.
    """

    count: int
    small: int = 15

    def __post_init__(self) -> None:
        if min(self.count, self.small) < 1:
            raise InputError(f"{min(self.count, self.small)} training pixels per class is too few. Use 1 or more.")

    def __str__(self) -> str:
        return f"{self.count} per class"

    def counts(self, sizes: list[int]) -> list[int]:
        spare = [self.small if size <= SMALL_CLASS else max(SMALL_CLASS, self.small, 4 * size // 5) for size in sizes]
        return [max(1, min(self.count, most, size - 1)) for most, size in zip(spare, sizes, strict=True)]

    def describe(self) -> dict[str, Any]:
        """Records of revision 1 stay valid for the counts at which it took the same pixels."""
        same = self.count <= self.small or self.count == SMALL_CLASS
        return super().describe() | ({} if same else {"revision": 2})

    def reduced(self) -> Split:
        return PerClass(min(self.count, 5), min(self.small, 5))


@dataclass(frozen=True)
class Official(Split):
    """The fixed masks that come with a scene, the same for every seed."""

    def __str__(self) -> str:
        return "fixed masks"

    def counts(self, sizes: list[int]) -> list[int]:
        return PerClass(50).counts(sizes)  # for estimating time only: the masks may not be downloaded yet

    def draw(self, scene: Scene, seed: int) -> Partition:
        if scene.official_train is None:
            raise InputError(f"{scene.name} comes with no fixed masks. Use Masks(train) to give your own.")
        return Partition(scene.official_train, (scene.labels > 0) & ~scene.official_train)


@dataclass(frozen=True)
class Validation(Split):
    """Holds `percent` of another split's training pixels back and scores on them. Its test pixels stay untouched."""

    of: Split
    percent: float = 20

    def __post_init__(self) -> None:
        if isinstance(self.of, dict):
            object.__setattr__(self, "of", Split.from_description(self.of))

    def __str__(self) -> str:
        return f"validation within {self.of}"

    def counts(self, sizes: list[int]) -> list[int]:
        return RandomShare(100 - self.percent).counts(self.of.counts(sizes))

    def draw(self, scene: Scene, seed: int) -> Partition:
        available = self.of.draw(scene, seed).train
        labels = np.where(available, scene.labels, 0)
        counts = RandomShare(100 - self.percent).counts(class_sizes(labels))
        train = sample(labels, counts, np.random.default_rng([seed, 2]))
        return Partition(train, available & ~train)

    def reduced(self) -> Split:
        return Validation(self.of.reduced(), self.percent)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"of": self.of.describe()}
