"""A network as its authors wrote it, behind the one form that the rest of hsilib knows."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from hsilib.errors import InputError, located
from hsilib.training.hardware import within_memory
from hsilib.training.loop import Outcome

USUAL = "NBPP"
ORDERS: dict[str, Callable[[Tensor], Tensor]] = {  # from (N, B, P, P). S stands for P*P
    USUAL: lambda x: x,
    "NPPB": lambda x: x.permute(0, 2, 3, 1).contiguous(),
    "NBS": lambda x: x.flatten(2).contiguous(),
    "NSB": lambda x: x.flatten(2).mT.contiguous(),
    "NB": lambda x: x.flatten(1).contiguous(),
}


def parse_layout(text: str) -> str:
    """One letter for each axis, from text such as `(N, 1, B, P, P)`."""
    layout = re.sub(r"[\s(),]", "", str(text).upper()).replace("P*P", "S")
    if not layout.startswith("N") or layout.replace("1", "") not in ORDERS:
        raise InputError(
            f"The layout {text!r} is unclear. With N samples, B bands and a patch of side P, give (N, B, P, P), "
            "(N, P, P, B), (N, B, P*P), (N, P*P, B) or (N, B), with a 1 for any further axis: (N, 1, B, P, P)."
        )
    return layout


class Adapted(nn.Module):
    """Maps (N, bands, patch, patch) to (N, classes), whatever layout `network` takes and whatever else it returns."""

    def __init__(self, build: Callable[[], Any], layout: str, classes: int, name: str) -> None:
        super().__init__()
        self.layout, self.classes = layout, classes
        self.building = f"{name} is built from (bands, patch, classes). For another constructor, register a function."
        with located(self.building), within_memory():
            self.network = build()
        if not isinstance(self.network, nn.Module):
            raise InputError(f"{name} built a {type(self.network).__name__}. Return the network, an nn.Module.")
        self.name = name

    def arranged(self, patches: Tensor) -> Tensor:
        x = ORDERS[self.layout.replace("1", "")](patches)
        for axis, letter in enumerate(self.layout):
            x = x.unsqueeze(axis) if letter == "1" else x
        return x

    def forward(self, patches: Tensor) -> Tensor:
        if len(patches) == 1:  # a bare squeeze() would take the batch's axis too
            return self.forward(patches.repeat(2, 1, 1, 1))[:1]
        x = self.arranged(patches)
        with self.explained(x):
            return self.scores(self.network(x), len(x))

    def outcome(self, patches: Tensor, targets: Tensor, loss: Any, step: Any) -> Outcome:
        """Under the method's own `step`, or else its own `loss`."""
        x = self.arranged(patches)
        with self.explained(x):
            if step:
                result = step(self.network, x, targets)
            else:
                outputs = self.network(x)
                result = (loss.to(x.device) if isinstance(loss, nn.Module) else loss)(outputs, targets), outputs
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Tensor)) or result[0].ndim:
            wanted = "step must return (loss, scores), and the loss" if step else "loss"
            raise InputError(f"{self.name}: its {wanted} must be a tensor of one number. Take the mean over the batch.")
        return Outcome(result[0].float(), self.scores(result[1], len(x)).float(), targets)

    def scores(self, outputs: Any, samples: int) -> Tensor:
        scores = outputs[0] if isinstance(outputs, tuple | list) and outputs else outputs
        if not isinstance(scores, Tensor) or scores.shape != (samples, self.classes):
            found = f"the shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
            raise InputError(
                f"{self.name} gave {found} for {samples} samples of {self.classes} classes. Return (samples, classes) "
                f"scores, alone or first in a tuple. {self.building}"
            )
        return scores

    @contextmanager
    def explained(self, x: Tensor) -> Iterator[None]:
        axes = ", ".join(self.layout).replace("S", "P*P")
        with located(f"{self.name} was given ({axes}) = {tuple(x.shape)}, as its layout= says."), within_memory():
            yield


def as_written(network: nn.Module) -> nn.Module:
    return network.network if isinstance(network, Adapted) else network
