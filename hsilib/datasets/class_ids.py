"""What the values of a label map mean: which are classes, and which mark a pixel as unlabelled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsilib.errors import InputError

MAX_CLASS_ID = 2**31 - 1
MAX_CLASSES = 255
OUTSIDE = np.inf  # the value of a pixel that a label file does not cover. One that it marks as no data is NaN
MARKERS = (99, 127, 255, 999, 9999, 32767, 65535, 2**31 - 1, 2**32 - 1)  # often mean unlabelled
NO_CLASS = re.compile(r"_?(un(class|label|defin|know|assign|annot).*|back.?ground|none|no.?data|void|ignored?|bg|)_?")


@dataclass(frozen=True)
class Classes:
    labels: list[np.ndarray]  # ids, with 0 for unlabelled
    names: dict[int, str]  # those that are known
    zero_id: int | None  # the id that stands for the file's class 0
    notes: list[str]


def to_classes(
    maps: Sequence[np.ndarray], names: dict[int, str], unlabelled: Sequence[float] | None, source: str
) -> Classes:
    """`unlabelled` lists all the values that are no class. Without it, they are worked out."""
    values, sizes = np.unique(np.concatenate([part[part != OUTSIDE] for part in maps]), return_counts=True)
    counts = {value: size for value, size in zip(values.tolist(), sizes.tolist(), strict=True) if value == value}
    notes: list[str] = []
    if unlabelled is None:
        unlabelled, notes = _unlabelled(counts, int(sizes[np.isnan(values)].sum()), names, source)
    ids = [value for value in counts if value not in unlabelled]
    mark = "If that means unlabelled, list it with --unlabelled (unlabelled= in Python)."
    for problem, wrong, remedy in (
        ("fractional", [v for v in ids if v % 1], "If they were resampled, do that again with nearest neighbour."),
        ("negative", [v for v in ids if v < 0], mark),
        ("oversized", [v for v in ids if v > MAX_CLASS_ID], mark),
    ):
        if wrong:
            raise InputError(
                f"{source} has {problem} labels, such as {wrong[0]:.10g}, in {sum(counts[v] for v in wrong):,} of its "
                f"pixels. Class ids are whole numbers from 0 to {MAX_CLASS_ID:,}. {remedy}"
            )
    labels = [np.where(np.isin(part, ids), part, 0).astype(np.int64) for part in maps]
    if 0 not in ids:
        return Classes(labels, names, None, notes)
    zero_id = int(max(ids)) + 1
    labels = [np.where(part == 0, zero_id, numbers) for part, numbers in zip(maps, labels, strict=True)]
    notes.append("0 is a class in these labels. If it means unlabelled, list it with --unlabelled.")
    return Classes(labels, names | {zero_id: names.get(0) or "Class 0"}, zero_id, notes)


def _unlabelled(
    counts: dict[float, int], declared: int, names: dict[int, str], source: str
) -> tuple[list[float], list[str]]:
    """`declared` pixels are marked as no data by the file itself."""

    def named(value: float) -> bool:
        return not NO_CLASS.fullmatch(names.get(int(value), "").strip().lower())

    markers = [value for value in counts if value < 0][:1]
    top, others = max(counts, default=0), sorted(counts)[:-1]
    if top in MARKERS and others and top - others[-1] > 1 and not named(top):
        if int(top) in names or (counts[top] == max(counts.values()) and counts[top] > declared):
            markers.append(top)
        elif top >= 255 and others[-1] < top / 8 and len(others) > 2:
            raise InputError(
                f"{source} holds {top:.0f} in {counts[top]:,} pixels, which may be a class or mean unlabelled. List "
                f"all that mean unlabelled: --unlabelled 0 --unlabelled {top:.0f}, or --unlabelled 0 alone."
            )
    notes = [f"Assumed that {value:.10g} means unlabelled, in {counts[value]:,} pixels." for value in markers]
    zeros, marked = counts.get(0, 0), declared + sum(counts[value] for value in markers)
    largest = max((size for value, size in counts.items() if value and value not in markers), default=0)
    if not zeros:
        value = max(counts, key=counts.__getitem__, default=0)
        if not marked and largest > sum(counts.values()) / 2 and not named(value):
            notes.append(f"Every pixel has a label. If {value:.10g} means unlabelled, give --unlabelled {value:.10g}.")
        return markers, notes
    if named(0):
        is_class = bool(marked) or zeros < sum(counts.values()) / 2
    elif not marked or names.get(0):
        return [0, *markers], notes
    elif marked > zeros and zeros <= 5 * largest:
        is_class = True
    elif zeros > max(marked, largest):
        is_class = False
    else:
        other = "".join(f" --unlabelled {value:.10g}" for value in markers)
        raise InputError(
            f"{source} has {zeros:,} pixels of 0 and {marked:,} that are marked otherwise, so 0 may be a class or "
            f"mean unlabelled. Give --unlabelled 0{other}, or{other or ' --unlabelled nan'} alone if 0 is a class."
        )
    if is_class:
        return markers, notes
    other = f"{markers[0]:.10g}" if markers else "nan"
    return [0, *markers], [*notes, f"Assumed that 0 means unlabelled. If it is a class, give --unlabelled {other}."]


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"The labels hold {count} classes, and the limit is {MAX_CLASSES}. Check that they are ids.")
