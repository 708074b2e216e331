"""SSTN: Spectral-Spatial Transformer Network (Zhong et al., IEEE TGRS, 2022), in the block order A-E-A-E.

Layers follow `zilongzhong/SSTN` as kept in `lms-07/CVSSN`. There, each attention's output is multiplied by a learned
gain that starts at 0 and is followed by ReLU, which has no slope at 0. So the gain never moves, and the spatial
attention is inert. We keep this, since the published numbers come from it.
Assumed: that collection's common recipe, 9 x 9 patches of all bands.
Changed: nothing by default. A positive `gain` is our departure, and lets the attention learn.

Shapes: N patches, C channels, side P.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.dacinet import TRAINING
from hsilib.models.layers import PositionAttention
from hsilib.models.registry import register
from hsilib.training.settings import Inputs

MASKS = 16


@dataclass(frozen=True)
class Config:
    gain: float = 0.0  # where each attention's learned gain starts


class AttentionUnit(nn.Module):
    def __init__(self, channels: int, gain: float) -> None:
        super().__init__()
        self.attention = PositionAttention(channels, keys=channels // 8, values=channels)
        self.gain = nn.Parameter(torch.tensor(gain))
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm((self.gain * self.attention(x)).relu())


class AttentionBlock(nn.Module):
    """The A block: spatial attention."""

    def __init__(self, channels: int, gain: float) -> None:
        super().__init__()
        self.units = nn.Sequential(AttentionUnit(channels, gain), AttentionUnit(channels, gain))

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.units(x)).relu()


class Association(nn.Module):
    """Pools `x` under 16 soft masks made from `guide`, then spreads each result back over its mask."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.masks = nn.Conv2d(channels, MASKS, 1)

    def forward(self, x: Tensor, guide: Tensor) -> Tensor:
        masks = self.masks(guide).flatten(2).softmax(dim=2)  # (N, 16, P*P)
        pooled = x.flatten(2) @ masks.mT  # (N, C, 16)
        # The masks are positive, so LReLU(pooled * mask) = LReLU(pooled) * mask.
        return (F.leaky_relu(pooled)[:, :, :, None] * masks[:, None]).sum(dim=2).reshape(x.shape)


class AssociationBlock(nn.Module):
    """The E block: spectral association."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.first_norm = Association(channels), nn.BatchNorm2d(channels)
        self.second, self.second_norm = Association(channels), nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        guide = self.first_norm(self.first(x, x))
        return self.second_norm(x + self.second(x, guide))


@register("sstn", title="SSTN", inputs=Inputs(patch=9), training=TRAINING, config=Config(), revision=1)
class SSTN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(bands, 49, 1), nn.BatchNorm2d(49)),
            *(AttentionBlock(49, config.gain), AssociationBlock(49)),
            *(nn.Conv2d(49, 16, 1), nn.LeakyReLU(), nn.BatchNorm2d(16)),
            *(AttentionBlock(16, config.gain), AssociationBlock(16)),
        )
        self.head = nn.Linear(16, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x).mean(dim=(2, 3)))
