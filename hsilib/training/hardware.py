"""Where to train and in what precision. None of it changes a run's identity."""

import platform
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from hsilib.errors import InputError
from hsilib.training.seeding import repeatable

LESS_MEMORY = "Use fewer jobs at once, a smaller batch or patch, or fewer components."


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    bfloat16: bool = False  # products in bfloat16; weights, statistics and the loss stay in float32
    tuned: bool = True

    @classmethod
    def detect(cls, device: str = "auto", tuned: bool = True) -> "Hardware":
        """The fastest setup on `device`. `tuned=False` gives plain layers in float32."""
        device = _working_gpu() if device == "auto" else device
        if device == "cpu":  # emulated bfloat16 is slower than float32, so ask for the instructions themselves
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
            return cls(device, tuned and native and torch.ops.mkldnn._is_mkldnn_bf16_supported(), tuned)
        if (device if device != "cuda" else "cuda:0") not in _gpus():
            choices = ", ".join(["auto", "cpu", *_gpus()])
            raise InputError(f"There is no device {device!r} here. Choose from: {choices}.")
        if fault := _fault(device):
            raise InputError(f"{fault} Or use the device cpu.")
        return cls(device, tuned and torch.cuda.get_device_capability(device) >= (8, 0), tuned)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bfloat16 else torch.float32

    @property
    def replays(self) -> bool:
        """Whether training steps may be replayed as CUDA graphs."""
        return self.tuned and self.device != "cpu"

    def laid_out(self, batch: torch.Tensor) -> torch.Tensor:
        """A batch is cut channels-last. A plain network gets PyTorch's usual order, on which `view` works."""
        return batch if self.tuned else batch.clone(memory_format=torch.contiguous_format)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(torch.device(self.device).type, torch.bfloat16, enabled=self.bfloat16)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """On a GPU, work repeatably and in this thread's own stream, so that other threads' kernels run alongside."""
        if self.device == "cpu":
            yield
            return
        stream = _stream(threading.get_ident(), self.device)
        stream.wait_stream(torch.cuda.current_stream(self.device))
        with repeatable(self.device), torch.cuda.device(stream.device), torch.cuda.stream(stream):
            yield
        stream.synchronize()

    def wait(self) -> None:
        """Sleep until a GPU has done this thread's work. Reading a result would keep a core spinning instead."""
        if self.device != "cpu":
            torch.cuda.current_stream(self.device).record_event(torch.cuda.Event(blocking=True)).synchronize()

    def describe(self) -> dict[str, Any]:
        return {
            "device": self.device,
            "processor": processor_name() if self.device == "cpu" else torch.cuda.get_device_name(self.device),
            "precision": "bfloat16" if self.bfloat16 else "float32",
            "tuned": self.tuned,
            "threads": torch.get_num_threads(),
        }


@contextmanager
def within_memory() -> Iterator[None]:
    """Turns running out of memory into a message."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        if not (on_gpu or isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)):
            raise
        raise InputError(f"The {'GPU' if on_gpu else 'machine'} ran out of memory. {LESS_MEMORY}") from None


def processor_name() -> str:
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())


@cache
def _stream(thread: int, device: str) -> Any:
    return torch.cuda.Stream(device)


def _gpus() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def _working_gpu() -> str:
    """The first GPU on which torch works, or else the processor."""
    for device in _gpus():
        if not (fault := _fault(device)):
            return device
        warnings.warn(f"{fault} It is not used.", stacklevel=1)
    return "cpu"


@cache
def _fault(device: str) -> str:
    """Why a GPU that torch lists cannot be used: its driver may be too old, or torch may have no kernels for it."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().splitlines()[0]
        return (
            f"The GPU {device} does not work with this torch ({cause}). Update its driver, or install a torch for it."
        )
    return ""
