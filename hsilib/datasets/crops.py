"""Crops that carry one label each, cut from source images, and the two ways to split them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hsilib.datasets.scene import Scene
from hsilib.datasets.sources import SourceImage
from hsilib.datasets.splits import Partition, RandomShare, Split, class_sizes, sample, share
from hsilib.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Crops:
    images: list[SourceImage]
    side: int
    places: np.ndarray  # (crops, 4): image number, row, column, quarter turns
    train: np.ndarray  # (crops,) mask; the others are tested

    @property
    def labels(self) -> np.ndarray:
        return np.array([image.class_id for image in self.images])[self.places[:, 0]]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, number: int) -> np.ndarray:
        """(side, side, bands), calibrated and turned."""
        image, row, column, turns = self.places[number]
        return np.rot90(self.images[image].crop(row, column, self.side), turns)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[number] for number in range(len(self)))

    def training_part(self) -> "Crops":
        return replace(self, places=self.places[self.train], train=self.train[self.train])


def overlapping(places: np.ndarray, train: np.ndarray, side: int) -> np.ndarray:
    """For each test crop, whether it shares a pixel with a training crop."""
    known = places[train]
    return np.array(
        [
            (np.abs(known[known[:, 0] == place[0], 1:3] - place[1:3]) < side).all(axis=1).any()
            for place in places[~train]
        ]
    )


@dataclass(frozen=True)
class CropSplit(Split):
    """`positions` crops per class, each with a twin that is turned by 90 or 180 degrees.

    `random` splits crops and twins alike. `by_source` holds out whole images (or groups) first, and cuts after.
    """

    by: Literal["random", "by_source"]
    percent: float = 70
    positions: int = 100
    keep_largest: bool = False  # never hold out a class's largest source

    def __post_init__(self) -> None:
        if self.by not in ("random", "by_source"):
            raise unknown("crop split", self.by, ("random", "by_source"))
        if not 1 <= self.positions * share(self.percent) <= self.positions - 1:
            raise InputError(
                f"{self.percent:g}% of {self.positions} positions leaves one side empty. Use more positions."
            )

    def __str__(self) -> str:
        return f"{self.by} {self.percent:g}%"

    def counts(self, sizes: list[int]) -> list[int]:
        return RandomShare(self.percent).counts([2 * self.positions] * len(sizes))

    def reduced(self) -> Split:
        return replace(self, positions=min(self.positions, 10), percent=min(90, max(10, self.percent)))

    def draw(self, scene: Scene, seed: int) -> Partition:
        raise InputError("A crop split needs source images. Use Fields(...) or ImageFolder(...) in the scene's place.")

    def cut(self, images: list[SourceImage], side: int, seed: int) -> Crops:
        rng = np.random.default_rng(seed)
        corners = [image.corners(side) for image in images]
        held_out = self._held_out(images, corners, rng) if self.by == "by_source" else set()
        in_training = RandomShare(self.percent).counts([self.positions])[0] if held_out else self.positions
        places, train = [], []
        for class_id in sorted({image.class_id for image in images}):
            for tested, count in ((False, in_training), (True, self.positions - in_training)):
                numbers = [n for n, i in enumerate(images) if (i.class_id, i.group in held_out) == (class_id, tested)]
                ends = np.cumsum([0, *(len(corners[number]) for number in numbers)])
                for chosen in rng.choice(ends[-1], count, replace=count > ends[-1]):
                    at = int(np.searchsorted(ends, chosen, side="right")) - 1
                    row, column = divmod(corners[numbers[at]][chosen - ends[at]], images[numbers[at]].cube.shape[1])
                    places += [(numbers[at], row, column, turns) for turns in (0, rng.integers(1, 3))]
                    train += [not tested] * 2
        crops = Crops(images, side, np.array(places), np.array(train))
        if held_out:
            return crops
        return replace(crops, train=sample(crops.labels, self.counts(class_sizes(crops.labels)), rng))

    def _held_out(self, images: list[SourceImage], corners: list[np.ndarray], rng: np.random.Generator) -> set[str]:
        """Groups to test on. One that spans several classes is on the same side for all of them."""
        tested: dict[str, bool] = {}
        for class_id in sorted({image.class_id for image in images}):
            room: dict[str, int] = {}
            for image, places in zip(images, corners, strict=True):
                if image.class_id == class_id:
                    room[image.group] = room.get(image.group, 0) + len(places)
                    name = image.name
            if self.keep_largest:
                tested.setdefault(max(room, key=room.__getitem__), False)
            wanted = min(len(room) - 1, max(1, round((1 - share(self.percent)) * len(room))))
            for group in rng.permutation([group for group in room if group not in tested]).tolist():
                tested[group] = sum(tested.get(other, False) for other in room) < wanted
            if len({tested[group] for group in room}) < 2:
                raise InputError(
                    f"by_source cannot put the class of {name} on both sides: it has {len(room)} independent images "
                    "or groups. Add more, or use the random split."
                )
        return {group for group, held in tested.items() if held}
