"""Sharing the work that needs no labels between several fits to one scene, such as the folds of a report."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from hsilib.datasets.scene import digest

_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Within it, `shared` computes each array once. They wait on disk, so memory does not grow with the scene."""
    with nullcontext(_FOLDER.get()) if _FOLDER.get() else tempfile.TemporaryDirectory(prefix="hsilib-") as folder:
        token = _FOLDER.set(Path(str(folder)))
        try:
            yield
        finally:
            _FOLDER.reset(token)


def shared(name: str, compute: Callable[[], np.ndarray], *inputs: np.ndarray) -> np.ndarray:
    """What `compute` gives. Within `sharing`, it is kept under its name and the content of its `inputs`."""
    if (folder := _FOLDER.get()) is None:
        return compute()
    path = folder / f"{name}-{digest(*inputs)}.npy"
    with suppress(OSError, ValueError, EOFError):  # absent, or cut short by a full disk
        return np.load(path)
    result = compute()
    with suppress(OSError):
        np.save(path, result)
    return result
