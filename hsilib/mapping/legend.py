"""The classes of a map: their names, and the values that they have in the user's files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsilib.datasets import Scene
from hsilib.datasets.origin import UNCHECKED
from hsilib.datasets.readers.class_names import tidy
from hsilib.errors import InputError


@dataclass(frozen=True)
class Legend:
    names: dict[int, str]
    zero_id: int | None  # stands for the user's class 0, since 0 is no class in an array

    @classmethod
    def of(cls, classes: Iterable[int], names: dict[int, str], zero_id: int | None, given: dict[int, str]) -> "Legend":
        """`given` names, by the user's values, come before the others."""
        values = {class_id: 0 if class_id == zero_id else class_id for class_id in classes}
        return cls({c: tidy(given.get(v) or names.get(c) or f"Class {v}") for c, v in values.items()}, zero_id)

    def value(self, class_id: int) -> int:
        return 0 if class_id == self.zero_id else class_id

    def ordered(self, classes: Sequence[int]) -> list[tuple[int, int]]:
        """(index, class id), by rising value."""
        return sorted(enumerate(classes), key=lambda pair: self.value(pair[1]))

    def listed(self, classes: Iterable[int]) -> str:
        return ", ".join(self.names[class_id] for class_id in sorted(classes, key=self.value))

    def adopt(self, scenes: Sequence[Scene], check: bool) -> tuple["Legend", list[Scene]]:
        """The scenes with their labels in these ids, and the legend with any classes that only they have."""
        own, names, ids = Legend(scenes[0].class_names, scenes[0].zero_id), dict(self.names), {0: 0}
        by_name = {name.casefold(): class_id for class_id, name in names.items()}
        by_value, zero_id = {self.value(class_id): class_id for class_id in names}, self.zero_id
        for class_id, name in own.names.items():
            value, spare = own.value(class_id), max(*names, *own.names) + 1
            if scenes[0].by_name:
                ids[class_id] = by_name.get(tidy(name).casefold(), spare)
            else:
                ids[class_id] = by_value.get(value, spare if value in (0, zero_id) else value)
                zero_id = zero_id if value else ids[class_id]
            known = names.setdefault(ids[class_id], tidy(name))
            if check and f"Class {value}" not in (name, known) and known.casefold() != tidy(name).casefold():
                raise InputError(
                    f"The labels call class {value} {name!r}, and the classifier calls it {known!r}. Number them "
                    f"alike, or give one set of names with --class-names. {UNCHECKED}"
                )
        old, new = np.array(sorted(ids.items())).T
        return Legend(names, zero_id), [replace(s, labels=new[np.searchsorted(old, s.labels)]) for s in scenes]
