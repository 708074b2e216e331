"""Showing how far training has come. The line is wiped at the end, so a saved notebook keeps nothing of it."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

PAUSE = 0.25  # seconds between two updates of the screen


@dataclass(frozen=True)
class Epoch:
    """An epoch that has just ended."""

    number: int  # from 1
    epochs: int
    history: Any  # the loop's `History` so far
    seconds: float  # since training began

    @property
    def loss(self) -> float:
        return self.history.loss[-1]

    def __str__(self) -> str:
        return (
            f"epoch {self.number}/{self.epochs}, loss {self.loss:.4f}, {_left(self.seconds, self.number, self.epochs)}"
        )


Watcher = Callable[[Epoch], object]

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_SILENT: ContextVar[bool] = ContextVar("silent", default=False)


def watching(watcher: Watcher) -> AbstractContextManager[None]:
    """Within it, any training in this thread calls `watcher` after each epoch, in place of showing its line."""
    return _set(_WATCHER, watcher)


def silenced(silent: bool = True) -> AbstractContextManager[None]:
    """Within it, nothing shows its progress."""
    return _set(_SILENT, silent or _SILENT.get())


@contextmanager
def reporting(epochs: int) -> Iterator[Callable[[Any], None]]:
    """The function that the loop calls with its history after each epoch."""
    start, watcher = time.monotonic(), _WATCHER.get()
    with status() as show:

        def report(history: Any) -> None:
            epoch = Epoch(len(history.loss), epochs, history, time.monotonic() - start)
            watcher(epoch) if watcher else show([f"Training: {epoch}"])

        yield report


def counted(items: Sequence[T], doing: str | None, unit: str) -> Iterator[T]:
    """The items, with a line that says how many are done. `doing=None` shows nothing."""
    start = time.monotonic()
    with status() as show:
        for done, item in enumerate(items):
            if done and doing:
                show([f"{doing}: {unit} {done + 1}/{len(items)}, {_left(time.monotonic() - start, done, len(items))}"])
            yield item


@contextmanager
def status() -> Iterator[Callable[[list[str]], None]]:
    """A function that replaces the lines that it showed last. It does nothing outside a notebook or terminal."""
    bars: list[Any] = []
    shown_at, handle = -PAUSE, None

    def show(lines: list[str]) -> None:
        nonlocal shown_at, handle
        if _SILENT.get() or time.monotonic() - shown_at < PAUSE:
            return
        shown_at = time.monotonic()
        if "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
            if handle is None:
                handle = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)
                wipe.callback(handle.update, {"text/plain": ""}, raw=True)
            handle.update({"text/plain": "\n".join(lines)}, raw=True)
            return
        while len(bars) < len(lines):
            bars.append(wipe.enter_context(tqdm(bar_format="{desc}", leave=False, disable=None, dynamic_ncols=True)))
        for bar, line in zip(bars, [*lines, *[""] * len(bars)], strict=False):
            bar.set_description_str(line)

    with ExitStack() as wipe:
        yield show


def _left(seconds: float, done: int, total: int) -> str:
    return f"{tqdm.format_interval(seconds / done * (total - done))} left"


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
