"""RSSAN: Residual Spectral-Spatial Attention Network (Zhu et al., IEEE TGRS, 2021).

Layers follow the unofficial port in `lms-07/CVSSN`. Its two oddities are kept: the channel weights pass through two
sigmoids, and a block multiplies its gated features by the ungated ones.
Assumed: that collection's common recipe, 9 x 9 patches of all bands. `lierererniu/RSSAN-Hyperspectral-Image` uses side
    17 and RMSprop.
Added: DACINet's training aids.

Shapes: N patches, C channels, side P.
"""

import torch
from torch import Tensor, nn

from hsilib.models.dacinet import TRAINING
from hsilib.models.layers import conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.settings import Inputs

WIDTH = 32
EPS = 1e-3


class Gates(nn.Module):
    """Scales the channels, then the positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(1, channels // 8)
        self.mlp = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid())
        self.conv = nn.Conv2d(2, 1, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        pooled = torch.stack([x.mean(dim=(2, 3)), x.amax(dim=(2, 3))])  # (2, N, C)
        x = x * self.mlp(pooled).sum(dim=0).sigmoid()[:, :, None, None]
        return x * self.conv(torch.stack([x.mean(dim=1), x.amax(dim=1)], dim=1)).sigmoid()


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_bn_relu(nn.Conv2d(WIDTH, WIDTH, 3, padding=1), EPS),
            *(nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm2d(WIDTH, EPS)),
        )
        self.gates = Gates(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        features = self.body(x)
        return (self.gates(features) * features + x).relu()  # (N, 32, P, P)


@register("rssan", title="RSSAN", inputs=Inputs(patch=9), training=TRAINING, revision=1)
class RSSAN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(Gates(bands), conv_bn_relu(nn.Conv2d(bands, WIDTH, 3, padding=1), EPS))
        self.blocks = nn.Sequential(Block(), Block())
        self.head = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 1), nn.Flatten(), nn.Linear(WIDTH * patch**2, classes))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.stem(x)))
