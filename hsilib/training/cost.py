"""How much arithmetic a network needs, counted from one forward pass, and how long that takes on one core."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry, shape_wrapper

from hsilib.errors import InputError

HEAVY = 3e13  # multiply-adds, forward and backward, above which a run is left to a GPU

# Fitted by eye to the committed records, which were trained on one core with bfloat16. They serve estimates only.
MULTIPLY_ADDS_PER_SECOND = 5e10
SECONDS_PER_LAYER_AND_STEP = 2.5e-4


@dataclass(frozen=True)
class Cost:
    multiply_adds: float
    seconds: float
    memory: float = 0  # bytes, for the model alone

    @property
    def heavy(self) -> bool:
        return self.multiply_adds > HEAVY


@dataclass(frozen=True)
class Size:
    parameters: int
    multiply_adds: int  # of one sample's forward pass: convolutions and matrix products
    layers: int
    activations: int  # the values that its layers put out for one sample

    def cost(self, passes: float, batches: list[int], epochs: int, predicted: int) -> Cost:
        """Of so many passes over each of an epoch's batches, and then of predicting."""
        work = self.multiply_adds * passes * sum(batches) * epochs
        overhead = SECONDS_PER_LAYER_AND_STEP * self.layers * passes / 3 * len(batches) * epochs
        seconds = 1 + overhead + (work + predicted * self.multiply_adds) / MULTIPLY_ADDS_PER_SECOND
        # In float32: a weight has a gradient, Adam's two moments and a copy to predict with.
        return Cost(work, seconds, 4 * (5 * self.parameters + min(passes, 6) / 2 * self.activations * max(batches)))


def measure(network: nn.Module, samples: Tensor) -> Size:
    for weight in network.parameters():
        weight.requires_grad = False
    with torch.no_grad(), _Unfused(), _Counter() as counter:
        values, _ = activations(network.eval(), samples)
    weights = sum(weight.numel() for weight in network.parameters())
    return Size(weights, counter.operations // (2 * len(samples)), len(_layers(network)), values // len(samples))


def activations(network: nn.Module, sample: Tensor) -> tuple[int, Tensor]:
    """How many values the network's layers put out for this sample, and its scores."""
    sizes: list[int] = []
    with ExitStack() as hooks:
        for layer in _layers(network):
            hook = layer.register_forward_hook(lambda _, __, y: sizes.append(y.numel() if isinstance(y, Tensor) else 0))
            hooks.enter_context(hook)
        scores = network(sample)
    return sum(sizes), scores


def _layers(network: nn.Module) -> list[nn.Module]:
    return [layer for layer in network.modules() if not list(layer.children())]


class _Unfused(TorchFunctionMode):
    """Under any such mode, torch's transformer layers do not take the fused route, which hides their products."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **kwargs or {})


class _Counter(TorchDispatchMode):
    """Counts with torch's formulas. Its own `FlopCounterMode` would load the compiler, which takes half a second."""

    operations = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, kernel = func(*args, **kwargs or {}), func.overloadpacket
        if formula := shape_wrapper(UNCOUNTED[kernel]) if kernel in UNCOUNTED else flop_registry.get(kernel):
            self.operations += formula(*args, **kwargs or {}, out_val=result)
        return result


# A processor's kernels that torch does not count. From their arguments' shapes to operations, two per multiply-add.
UNCOUNTED = {
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_, **__: (
        2 * prod(q[:-1]) * k[-2] * (q[-1] + v[-1])
    ),
    torch.ops.aten.mkldnn_rnn_layer: lambda x, of_input, of_state, *_, **__: (
        2 * prod(x[:-1]) * (prod(of_input) + prod(of_state))
    ),
}


def network_size(method: Any, bands: int, classes: int) -> Size:
    """The size of a patch network on a scene of so many bands. Building it also checks that its settings fit."""
    if (size := method.size(bands, classes)) is None:
        raise InputError(f"{method.name} has no size per pixel. Give a patch network.")
    return size
