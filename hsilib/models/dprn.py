"""DPRN, or pResNet: Deep Pyramidal Residual Network (Paoletti et al., IEEE TGRS 57(2), 2019).

Layers and initialisation follow the authors' release, `mhaut/pResNet-HSI`.
Stated by SKDN's paper: 110 components, side 13, Adam at 0.001 for 200 epochs. DPRN's own authors use all bands, side
    11 and Nesterov SGD, and report the epoch that is best on the test pixels.
Assumed: batch 64 without the incomplete batch, as for SKDN's other backbones, and a global average before the head,
    since the release lists no pool for side 13.
Changed: a single pixel (`patch=1`) is tiled to 5 x 5, which adds no information and leaves the layers as they are.

Shapes: N patches, side P.
"""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.registry import register
from hsilib.training.settings import Inputs, Training, at_least

STEM = 16
BLOCKS = 9


@dataclass(frozen=True)
class Config:
    widening: int = 48  # the inner width rises evenly from 16 to 16 + this


class Bottleneck(nn.Module):
    def __init__(self, channels: int, width: int, halve: bool) -> None:
        super().__init__()
        kernel, stride = (8, 2) if halve else (7, 1)
        self.body = nn.Sequential(
            nn.BatchNorm2d(channels),
            *(nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, width, kernel, stride, padding=3, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width)),
        )
        self.shortcut = nn.AvgPool2d(2) if halve else nn.Identity()
        self.added = 4 * width - channels

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + F.pad(self.shortcut(x), (0, 0, 0, 0, 0, self.added))  # the new channels have no shortcut


@register(
    "dprn",
    title="DPRN",
    inputs=Inputs(components=110, patch=13),
    training=Training(epochs=200, batch=64, lr=1e-3, drop_last=True),
    config=Config(),
    revision=1,
    quick={"components": 30, "widening": 0},
)
class DPRN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        self.tile = patch == 1
        if not self.tile:
            at_least(4, patch=patch)
        self.stem = nn.Sequential(nn.Conv2d(bands, STEM, 3, padding=1, bias=False), nn.BatchNorm2d(STEM))
        self.blocks = nn.Sequential()
        channels = STEM
        for block in range(1, BLOCKS + 1):
            width = round(STEM + config.widening * block / BLOCKS)
            self.blocks.append(Bottleneck(channels, width, halve=block in (4, 7)))
            channels = 4 * width
        self.head = nn.Sequential(
            nn.BatchNorm2d(channels), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def forward(self, x: Tensor) -> Tensor:
        if self.tile:
            x = x.repeat(1, 1, 5, 5)
        return self.head(self.blocks(self.stem(x)))  # (N, 256, P // 4, P // 4) -> (N, classes)
