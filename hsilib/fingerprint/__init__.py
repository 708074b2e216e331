"""Fingerprints of the code that decides a result, so that a record is never served for other code.

`known.txt` lists the definitions that the committed records stand for. Any other goes into the key of each run that
uses it. `python tools/fingerprints.py` renews the list if the code behaves as it did.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from pathlib import Path
from typing import Any

from hsilib.fingerprint.source import digest
from hsilib.fingerprint.walk import Walk

TABLE = Path(__file__).with_name("known.txt")
KNOWN = frozenset(TABLE.read_text().splitlines())
UNNAMED = "<unnamed>"

Code = frozenset[str]  # a line "name digest" for each definition

_WALKS: dict[tuple[int, bool], tuple[Walk, Code]] = {}
_CHECKED: ContextVar[set[Walk] | None] = ContextVar("checked", default=None)


@contextmanager
def unedited() -> Iterator[None]:
    """For a block that runs none of the user's code. Each definition is then checked for edits once, not per run."""
    token = _CHECKED.set(set())
    try:
        yield
    finally:
        _CHECKED.reset(token)


def code_of(*roots: Any) -> Code:
    """Of these functions, classes or values, and of everything that they use, as it is loaded now."""
    return frozenset().union(*(_walked(root, False) for root in roots))


def code_of_settings(group: Any) -> Code:
    """Of a dataclass of settings. Their defaults do not count, since a run's key has their values.

    It leaves out those that are switched off, though, and a user's code may well tell 0 from None.
    """
    if type(group).__module__.startswith("hsilib."):
        return _walked(type(group), True)
    return _walked(type(group), True) | code_of({part.name: getattr(group, part.name) for part in fields(group)})


def unknown(code: Code) -> Code:
    """The part that was edited, or is a user's own."""
    return code - KNOWN


def summary(code: Code) -> str | None:
    """What stands for it in a run's key."""
    return digest(sorted(edits)) if (edits := unknown(code)) else None


def differences(first: Iterable[str], second: Iterable[str]) -> list[str]:
    """The names that both define, but differently. What has no name reaches another process as a copy."""
    ours, theirs = (dict(line.rsplit(" ", 1) for line in code) for code in (first, second))
    return sorted(name for name in ours.keys() & theirs.keys() - {UNNAMED} if ours[name] != theirs[name])


def _walked(root: Any, settings: bool) -> Code:
    walk, code = _WALKS.get((id(root), settings), (None, frozenset()))
    checked = set() if (block := _CHECKED.get()) is None else block
    if walk and (walk in checked or walk.unchanged()):
        checked.add(walk)
        return code
    walk = Walk((getattr(root, "__module__", None) or "").partition(".")[0])
    name = walk.name_of(root)
    if settings:
        defaults = tuple(part.name for part in fields(root))
        if walk.counts(root.__module__):
            walk.entries[f"{name}()" if name else UNNAMED] = digest(walk.of_class(root, without=defaults))
    elif name:
        walk.describe(root)
    else:
        walk.entries[UNNAMED] = digest(walk.describe(root))
    code = frozenset(f"{name} {value}" for name, value in walk.entries.items())
    if walk.lasting and (name or settings):
        walk.seen[id(root)] = root, ""  # keeps its id from being used again
        _WALKS[id(root), settings] = walk, code
    return code
