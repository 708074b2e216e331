"""Where to train and in what precision. None of it changes a run's identity."""

import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

from hsilib.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    bfloat16: bool = False  # products in bfloat16; weights, statistics and the loss stay in float32
    tuned: bool = True

    @classmethod
    def detect(cls, device: str = "auto", tuned: bool = True) -> "Hardware":
        """The fastest setup on `device`. `tuned=False` gives plain layers in float32."""
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        choices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        if (device if device != "cuda" else "cuda:0") not in choices:
            raise InputError(f"There is no device {device!r} here. Choose from: auto, {', '.join(choices)}.")
        if device == "cpu":  # emulated bfloat16 is slower than float32, so ask for the instructions themselves
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
            native = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        else:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(device, tuned and native, tuned)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bfloat16 else torch.float32

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(torch.device(self.device).type, torch.bfloat16, enabled=self.bfloat16)

    def describe(self) -> dict[str, Any]:
        return {
            "device": self.device,
            "processor": processor_name() if self.device == "cpu" else torch.cuda.get_device_name(self.device),
            "precision": "bfloat16" if self.bfloat16 else "float32",
            "tuned": self.tuned,
            "threads": torch.get_num_threads(),
        }


def processor_name() -> str:
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())
