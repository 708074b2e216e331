"""MRViT: Mixed Residual Convolutions with Vision Transformer (Cao et al., IEEE ICCT, 2022).

Layers follow the scripts of SKDN's authors,
`Candy-CY/Random_Shuffling_Data_for_Hyperspectral_Image_Classification_with_SKDN`. A patch costs 5.9 G multiply-adds.
Stated by SKDN's paper: 110 components, side 13, Adam at 0.001 for 200 epochs.
Assumed: batch 64 without the incomplete batch, as in those scripts.
Changed: the components keep their order. The scripts move the strongest to the middle, and lose the second in doing
    so. The position table has one row per token, where some scripts allocate 442 and read the first 170.

Shapes: N patches, B bands, side P.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.errors import InputError
from hsilib.models.layers import EncoderLayer, LastEncoderLayer, TokenSequence, conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.fast.tuning import faster_form
from hsilib.training.settings import Inputs, Training, at_least


@dataclass(frozen=True)
class Config:
    filters: int = 32  # of the first convolution; the next two have twice as many
    maps: int = 110  # of the last convolution, whatever the number of bands
    width: int = 1024  # of a token
    heads: int = 16

    def __post_init__(self) -> None:
        at_least(1, filters=self.filters, maps=self.maps, width=self.width, heads=self.heads)
        if self.width % self.heads:
            raise InputError(f"width is {self.width}, which {self.heads} heads cannot share. Use a multiple of heads.")


class MixedResidual(nn.Module):
    """Two convolutions, of which the second also reads the input of the first."""

    def __init__(self, conv: type[nn.Conv2d] | type[nn.Conv3d], channels: int, inner: int, outputs: int) -> None:
        super().__init__()
        self.first = conv_bn_relu(conv(channels, inner, 3, padding=1))
        self.second = conv_bn_relu(conv(inner + channels, outputs, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        return self.second(torch.cat([self.first(x), x], dim=1))


@faster_form
class MiddleTaps(MixedResidual):
    """For speed alone: on a single pixel, eight of a 3 x 3 kernel's nine taps meet only padding."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or x.shape[2:] != (1, 1):
            return super().forward(x)
        return _on_a_pixel(self.second, torch.cat([_on_a_pixel(self.first, x), x], dim=1))


def _on_a_pixel(layers: Any, x: Tensor) -> Tensor:
    conv, norm, activation = layers
    middle = conv.weight.permute(0, 2, 3, 1).flatten(1, 2)[:, 4]  # so that its gradient is laid out as the weight is
    return activation(norm(F.linear(x.flatten(1), middle, conv.bias)[:, :, None, None]))


@register(
    "mrvit",
    title="MRViT",
    inputs=Inputs(components=110, patch=13),
    training=Training(epochs=200, batch=64, lr=1e-3, drop_last=True),
    config=Config(),
    revision=1,
    quick={"components": 16, "filters": 4, "maps": 16, "width": 32, "heads": 2},
)
class MRViT(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        filters, width = config.filters, config.width
        self.features = nn.Sequential(
            MixedResidual(nn.Conv3d, 1, filters, 2 * filters),
            nn.Flatten(1, 2),  # (N, 64, B, P, P) -> (N, 64B, P, P)
            MixedResidual(nn.Conv2d, 2 * filters * bands, 2 * filters, config.maps),
        )
        self.embed = nn.Linear(config.maps, width)
        self.sequence = TokenSequence(patch**2, width)
        # The scripts scale by the width of a token, not by that of a head.
        kinds = EncoderLayer, LastEncoderLayer
        self.encoder = nn.Sequential(
            *(kind(width, config.heads, 2 * width, scale=width**-0.5, qkv_bias=False) for kind in kinds)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.features(x.unsqueeze(1)).flatten(2).mT  # (N, P*P, 110)
        tokens = self.encoder(self.sequence(self.embed(pixels)))  # (N, P*P + 1, 1024) -> (N, 1, 1024)
        return self.head(tokens[:, 0])
