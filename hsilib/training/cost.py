"""How much arithmetic a network needs, counted from one forward pass, and how long that takes on one core."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from hsilib.models import Method
from hsilib.training.batches import batch_sizes
from hsilib.training.seeding import seeded

HEAVY = 3e13  # multiply-adds, forward and backward, above which a run is left to a GPU

# Fitted by eye to the committed records, which were trained on one core with bfloat16. They serve estimates only.
MULTIPLY_ADDS_PER_SECOND = 5e10
SECONDS_PER_LAYER_AND_STEP = 2.5e-4


@dataclass(frozen=True)
class Size:
    parameters: int
    multiply_adds: int  # of one sample's forward pass: convolutions and matrix products
    layers: int


@dataclass(frozen=True)
class Cost:
    multiply_adds: float
    seconds: float

    @property
    def heavy(self) -> bool:
        return self.multiply_adds > HEAVY


_SIZES: dict[Any, Size] = {}


def network_size(method: Method, bands: int, classes: int) -> Size:
    """The size of a patch network on a scene of so many bands. Building it also checks that its settings fit."""
    bands, patch = method.inputs.components or bands, method.inputs.patch
    key = (method.factory, repr(method.config), bands, patch, classes)
    if key not in _SIZES:
        with seeded(0), torch.no_grad(), FlopCounterMode(display=False) as counter:
            network = method.build(bands, patch, classes).eval().requires_grad_(False)
            network(torch.zeros(1, bands, patch, patch))
        layers = sum(not list(layer.children()) for layer in network.modules())
        _SIZES[key] = Size(sum(p.numel() for p in network.parameters()), counter.get_total_flops() // 2, layers)
    return _SIZES[key]


def training_cost(method: Method, shape: tuple[int, int, int], classes: int, samples: int, predicted: int) -> Cost:
    """Training on so many samples of a scene of this shape, and then predicting so many."""
    pixels = shape[0] * shape[1]
    if method.training is None:
        return Cost(0, 1 + pixels * 1e-4)
    if method.kind == "graph":  # about one multiply-add per weight and pixel, in float32
        with seeded(0):
            weights = sum(p.numel() for p in method.build(method.inputs.components or shape[2], classes).parameters())
        work = 3.0 * weights * pixels * method.training.epochs
        return Cost(work, 2 * work / MULTIPLY_ADDS_PER_SECOND + method.training.epochs * pixels * 5e-6)

    size, batches = network_size(method, shape[2], classes), batch_sizes(samples, method.training)
    passes = 3.0  # a backward pass costs two forward ones
    if method.wrapper:
        idle = 0 if method.wrapper.skip_idle else len(batches) - 1
        passes = {"literal": 6, "leak_free": 6, "equal_budget": 6, "released": 6 + idle}.get(method.wrapper.reading, 3)
    work = size.multiply_adds * passes * sum(batches) * method.training.epochs
    overhead = SECONDS_PER_LAYER_AND_STEP * size.layers * passes / 3 * len(batches) * method.training.epochs
    return Cost(work, 1 + overhead + (work + predicted * size.multiply_adds) / MULTIPLY_ADDS_PER_SECOND)
