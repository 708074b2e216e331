"""SSAtt, from "Hyperspectral Image Classification With Attention-Aided CNNs" (Hang et al., IEEE TGRS, 2021): one
branch with spectral gates, one with spatial gates, and a learned mix of their scores.

Layers follow the unofficial port in `lms-07/CVSSN`. It has a head after every stage and uses only the last. The other
four are kept under `inert`, so that the size is the port's.
Assumed: that collection's common recipe, 9 x 9 patches of all bands.
Changed: the spatial heads are sized to the patch, where the port takes only sides 8 to 11.

Shapes: N patches, C channels, side P.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from hsilib.models.dacinet import TRAINING
from hsilib.models.layers import conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, at_least

WIDTHS = (32, 64, 128)


class SpectralGate(nn.Module):
    """Scales the channels. The convolutions see a sequence of length 1, so only their middle taps touch data."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.weights = nn.Sequential(
            *(nn.Conv1d(channels, channels, kernel, padding=kernel // 2), nn.ReLU()),
            *(nn.Conv1d(channels, channels, kernel, padding=kernel // 2), nn.Sigmoid()),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights(x.mean(dim=(2, 3)).unsqueeze(2)).unsqueeze(3)  # weights (N, C, 1, 1)


class SpatialGate(nn.Module):
    """Scales the positions."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.weights = nn.Sequential(
            *(nn.Conv2d(channels, 1, 1), nn.ReLU()),
            *(nn.Conv2d(1, 1, kernel, padding=kernel // 2), nn.ReLU()),
            *(nn.Conv2d(1, 1, kernel, padding=kernel // 2), nn.Sigmoid()),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights(x)


def branch(bands: int, gates: Iterable[nn.Module]) -> nn.Sequential:
    """Three stages, each closed by its gate.      (N, bands, P, P) -> (N, 128, P // 4, P // 4)"""
    stages = nn.Sequential()
    for stage, (before, width, gate) in enumerate(zip((bands, *WIDTHS[:-1]), WIDTHS, gates, strict=True)):
        pool = nn.MaxPool2d(2) if stage else nn.Identity()
        stages.append(nn.Sequential(conv_bn_relu(nn.Conv2d(before, width, 3, padding=1)), pool, gate))
    return stages


@register("ssatt", title="SSAtt", inputs=Inputs(patch=9), training=TRAINING, revision=1)
class SSAtt(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(4, patch=patch)
        area = (patch // 4) ** 2
        self.spectral = branch(bands, map(SpectralGate, WIDTHS, (3, 5, 7)))
        self.spatial = branch(bands, map(SpatialGate, WIDTHS, (7, 5, 3)))
        self.spectral_head = nn.Linear(WIDTHS[-1], classes)
        self.spatial_head = nn.Linear(WIDTHS[-1] * area, classes)
        self.mix = nn.Parameter(torch.tensor(0.5))
        self.inert = nn.ModuleList(nn.Linear(width * cells, classes) for width in WIDTHS[:-1] for cells in (1, area))

    def forward(self, x: Tensor) -> Tensor:
        spectral = self.spectral_head(self.spectral(x).mean(dim=(2, 3)))
        spatial = self.spatial_head(self.spatial(x).flatten(1))
        share = self.mix.sigmoid()
        return share * spectral + (1 - share) * spatial
