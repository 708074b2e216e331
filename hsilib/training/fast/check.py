"""Speed must never change a result, so the tuned form of a network is first tried against its plain form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from hsilib.training.hardware import Hardware
from hsilib.training.seeding import seeded

SAMPLES = 4

# The errors that rounding may cause, as shares of the plain values: of the scores, and of the gradient.
FLOAT32 = 1e-3, 2e-2
BFLOAT16 = 0.3, 1.0
GROSS = 10.0, 10.0  # beyond any rounding: the mark of a faulty kernel

Trace = tuple[list[Tensor], list[Tensor]]  # scores in training and in evaluation, and each weight's gradient


def suitable(
    hardware: Hardware, build: Callable[[Hardware], nn.Module], shape: tuple[int, ...], tested: bool
) -> Hardware:
    """`hardware`, or else its plain form if a network gives other scores or gradients on it, or fails.

    The networks that are tried are built for the purpose, with random numbers of their own. For a network that hsilib's
    tests cover, only the processor's bfloat16 kernels are in doubt.
    """
    if not hardware.tuned or (tested and not (hardware.device == "cpu" and hardware.bfloat16)):
        return hardware
    trials = [(replace(hardware, bfloat16=False), FLOAT32)] * (not tested)
    trials += [(hardware, GROSS if tested else BFLOAT16)] * hardware.bfloat16
    plain = Hardware(hardware.device, tuned=False)
    try:
        expected = _trace(build, shape, plain)
        same = all(all(map(close, _trace(build, shape, tuned), expected, errors)) for tuned, errors in trials)
    except Exception:  # if the plain form fails too, training will show how
        same = False
    return hardware if same else plain


def close(ours: list[Tensor], expected: list[Tensor], error: float) -> bool:
    """Tensor by tensor. One that is next to nothing beside the others may be all rounding error."""
    floor = torch.stack([part.norm() for part in expected]).norm() / 10
    pairs = zip(ours, expected, strict=True)
    return all(a.shape == b.shape and (a - b).norm() <= error * (b.norm() + floor) for a, b in pairs)


def _trace(build: Callable[[Hardware], nn.Module], shape: tuple[int, ...], hardware: Hardware) -> Trace:
    with hardware.in_use(), seeded(0, hardware.device), torch.enable_grad(), _WithoutDropout():
        network = build(hardware)
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        for weight in weights:
            if not weight.any():  # a branch that starts at 0 would hide what it does later
                weight.data += 0.1 * torch.randn(weight.shape).to(weight)
        x = torch.randn(SAMPLES, *shape).to(hardware.device, hardware.dtype, memory_format=torch.channels_last)
        with hardware.autocast():
            learning = network.train()(hardware.laid_out(x.clone())).float()
        (learning * torch.randn(learning.shape).to(learning)).sum().backward()
        with torch.no_grad(), hardware.autocast():
            predicting = network.eval()(hardware.laid_out(x)).float()
        return [learning.detach(), predicting], [weight.grad for weight in weights if weight.grad is not None]


class _WithoutDropout(TorchFunctionMode):
    """Dropout lays its random numbers out in the order of memory, which tuning changes."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if func is F.dropout else func(*args, **kwargs or {})
