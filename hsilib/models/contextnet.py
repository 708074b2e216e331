"""ContextualNet, from "Going Deeper With Contextual CNN for Hyperspectral Image Classification" (Lee and Kwon, IEEE
TIP, 2017): a bank of filters of three sizes, then residual 1 x 1 convolutions.

Layers follow the version in `lms-07/CVSSN`, whose size is the one that DACINet's paper prints for "Context".
Assumed: that collection's common recipe, 9 x 9 patches of all bands.
Changed: the last kernel spans the patch whatever its side, where that version takes only 9.

Shapes: N patches, side P, width W.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.dacinet import TRAINING
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, at_least


@dataclass(frozen=True)
class Config:
    width: int = 128

    def __post_init__(self) -> None:
        at_least(1, width=self.width)


class ResponseNorm(nn.Module):
    """`nn.LocalResponseNorm(size)` by a running sum, so that its cost does not grow with the size of the window."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        squares = x.movedim(1, -1).float().square()  # a difference of running sums needs float32
        sums = F.pad(squares, (self.size // 2 + 1, (self.size - 1) // 2)).cumsum(dim=-1)
        mean = (sums[..., self.size :] - sums[..., : -self.size]) / self.size
        return x * (1 + 1e-4 * mean).pow(-0.75).movedim(-1, 1).to(x.dtype)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.body(x)).relu()


@register(
    "contextnet",
    title="ContextualNet",
    inputs=Inputs(patch=9),
    training=TRAINING,
    config=Config(),
    revision=1,
    quick={"width": 24},
)
class ContextualNet(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        width = config.width
        self.bank = nn.ModuleList(nn.Conv2d(bands, width, kernel, padding=kernel // 2) for kernel in (5, 3, 1))
        self.body = nn.Sequential(
            *(ResponseNorm(2 * width), nn.ReLU()),
            *(nn.Conv2d(3 * width, width, 1), ResponseNorm(width), nn.ReLU()),
            *(Residual(width), Residual(width)),
            *(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Dropout(0.5)),
        )
        self.head = nn.Conv2d(width, classes, patch)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([conv(x) for conv in self.bank], dim=1)  # (N, 3W, P, P)
        return self.head(self.body(x)).flatten(1)
