"""How much arithmetic a network needs, counted from one forward pass, and how long that takes on one core."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from hsilib.errors import InputError

HEAVY = 3e13  # multiply-adds, forward and backward, above which a run is left to a GPU

# Fitted by eye to the committed records, which were trained on one core with bfloat16. They serve estimates only.
MULTIPLY_ADDS_PER_SECOND = 5e10
SECONDS_PER_LAYER_AND_STEP = 2.5e-4


@dataclass(frozen=True)
class Cost:
    multiply_adds: float
    seconds: float

    @property
    def heavy(self) -> bool:
        return self.multiply_adds > HEAVY


@dataclass(frozen=True)
class Size:
    parameters: int
    multiply_adds: int  # of one sample's forward pass: convolutions and matrix products
    layers: int

    def cost(self, passes: float, samples: int, steps: int, predicted: int) -> Cost:
        """Of so many passes over each of the samples that all the steps see, and then of predicting."""
        work = self.multiply_adds * passes * samples
        overhead = SECONDS_PER_LAYER_AND_STEP * self.layers * passes / 3 * steps
        return Cost(work, 1 + overhead + (work + predicted * self.multiply_adds) / MULTIPLY_ADDS_PER_SECOND)


def measure(network: nn.Module, sample: Tensor) -> Size:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval().requires_grad_(False)(sample)
    layers = sum(not list(layer.children()) for layer in network.modules())
    return Size(sum(p.numel() for p in network.parameters()), counter.get_total_flops() // 2, layers)


def network_size(method: Any, bands: int, classes: int) -> Size:
    """The size of a patch network on a scene of so many bands. Building it also checks that its settings fit."""
    if (size := method.size(bands, classes)) is None:
        raise InputError(f"{method.name} has no size per pixel. Give a patch network.")
    return size
