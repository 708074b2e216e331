"""Making a run repeatable, also when several share a process, as they do on a GPU.

torch has one random stream per device. A run swaps its own in while it has the turn, and only one run has it at a time.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

_TURN = threading.RLock()


class Streams:
    """A run's own random streams: the processor's, and its GPU's if it has one."""

    def __init__(self, seed: int, device: str) -> None:
        self.cpu = torch.Generator().manual_seed(seed).get_state()
        self.gpu = None if device == "cpu" else torch.Generator(device).manual_seed(seed)
        self.index = torch.device(device).index or 0

    def take_turn(self) -> None:
        _TURN.acquire()
        self._swap()

    def end_turn(self) -> None:
        self._swap()
        _TURN.release()

    def _swap(self) -> None:
        own, self.cpu = self.cpu, torch.get_rng_state()
        torch.set_rng_state(own)
        if self.gpu is not None:  # by reference, so that a CUDA graph goes on drawing from this run's stream
            torch.cuda.init()
            default = torch.cuda.default_generators[self.index]
            mine, self.gpu = self.gpu, default.graphsafe_get_state()
            default.graphsafe_set_state(mine)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.streams: list[Streams] = []


_THREAD = _Thread()


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Make initial weights and dropout repeatable, and leave the caller's random state as it was."""
    streams = Streams(seed, device)
    streams.take_turn()
    _THREAD.streams.append(streams)
    try:
        with repeatable(device):
            yield
    finally:
        _THREAD.streams.pop().end_turn()


@contextmanager
def turn_given_up() -> Iterator[None]:
    """Let other runs have the turn, during work that uses none of torch's default streams."""
    for streams in reversed(_THREAD.streams):
        streams.end_turn()
    try:
        yield
    finally:
        for streams in _THREAD.streams:
            streams.take_turn()


@contextmanager
def turn_taken_back() -> Iterator[None]:
    """The reverse, inside `turn_given_up`."""
    for streams in _THREAD.streams:
        streams.take_turn()
    try:
        yield
    finally:
        for streams in reversed(_THREAD.streams):
            streams.end_turn()


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """On a GPU: kernels that sum in a fixed order, and float32 that is not quietly TF32."""
    with ExitStack() as undo:
        if device != "cpu":
            cudnn = torch.backends.cudnn
            for owner, name, value in [
                (cudnn, "benchmark", False),
                (cudnn, "deterministic", True),
                (cudnn.conv, "fp32_precision", "ieee"),  # type: ignore[attr-defined]
                (cudnn.rnn, "fp32_precision", "ieee"),
                (torch.backends.cuda.matmul, "fp32_precision", "ieee"),
                (torch.utils.deterministic, "fill_uninitialized_memory", False),
            ]:
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
            if not torch.are_deterministic_algorithms_enabled():
                undo.callback(torch.use_deterministic_algorithms, False)
                torch.use_deterministic_algorithms(True, warn_only=True)
        yield
