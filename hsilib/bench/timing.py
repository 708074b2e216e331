"""What a benchmark worker does. Each side lives in a process of its own, so that its peak memory is its own."""

import resource
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch

from hsilib.bench.contestants import Plain, Task, Tuned
from hsilib.models import Method
from hsilib.processes import peak_bytes
from hsilib.training.hardware import Hardware
from hsilib.training.progress import silenced

_contestant: list[Plain | Tuned] = []


def prepare(side: str, method: Method, percent: float, device: str) -> None:
    """Set up, and warm up so that no round pays for compiling kernels."""
    _contestant[:] = [(Plain if side == "plain" else Tuned)(Task.of(method, percent), device)]
    play(1, 0, 1)


def play(epochs: int, first: int, last: int) -> tuple[float, float]:
    """The seconds to train so many epochs, and to predict these rows of the scene."""
    (contestant,) = _contestant
    device = contestant.hardware.device
    with silenced(), contestant.hardware.in_use() if isinstance(contestant, Tuned) else nullcontext():
        training = _seconds(device, contestant.train, epochs)
        return training, sum(_seconds(device, contestant.predict, strip) for strip in contestant.strips(first, last))


def peak_memory_mb() -> float:
    return peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e6


def matrix_peak(hardware: Hardware) -> float:
    """Multiply-adds per second in the best of several large matrix products."""
    side = 1024 if hardware.device == "cpu" else 8192
    matrix = torch.randn(side, side).to(hardware.device, hardware.dtype)
    return side**3 / min(_seconds(hardware.device, matrix.matmul, matrix) for _ in range(20))


def _seconds(device: str, work: Callable[[Any], Any], argument: Any) -> float:
    """A worker has one thread, so its processor time is its time, whatever else the machine is doing."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    start = clock()
    work(argument)
    if device != "cpu":
        torch.cuda.synchronize(device)
    return clock() - start
