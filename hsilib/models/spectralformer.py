"""SpectralFormer (Hong et al., IEEE TGRS 60, 2022): a transformer with one token per band.

Layers, scaling and borders follow the authors' release, `danfenghong/IEEE_TGRS_SpectralFormer`, in its patch-wise form
with cross-layer fusion.
Stated by MSTCC's paper: side 27 and MSTCC's training recipe. SpectralFormer's own authors use side 7, batch 64 and a
    rate of 0.0005.
Added: MSTCC's flips and quarter turns.

Shapes: N patches, B bands, side P.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.errors import InputError
from hsilib.models.layers import EncoderLayer, LastEncoderLayer, TokenSequence
from hsilib.models.mstcc import TRAINING
from hsilib.models.registry import register
from hsilib.training.fast.tuning import faster_form
from hsilib.training.settings import Inputs, at_least

WIDTH = 64
LAYERS = 5


@dataclass(frozen=True)
class Config:
    group: int = 3  # neighbouring bands in a token; the authors use 7 on Pavia University

    def __post_init__(self) -> None:
        if self.group % 2 == 0:
            raise InputError(f"group is {self.group}, but it needs a centre. Use {self.group + 1}.")


class Fusion(nn.Conv2d):
    """A learned mix of two sequences, in which the tokens act as channels."""

    def __init__(self, tokens: int) -> None:
        super().__init__(tokens, tokens, (1, 2))


@faster_form
class FusionAsProduct(Fusion):
    """For speed alone: the kernel is as wide as its input, so the convolution is one matrix product."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        by_feature = x.transpose(1, 2).flatten(2)  # (N, T, 64, 2) -> (N, 64, 2T)
        return F.linear(by_feature, self.weight.flatten(1), self.bias).mT.contiguous().unsqueeze(3)


@register(
    "spectralformer",
    title="SpectralFormer",
    inputs=Inputs(scaling="minmax", patch=27, padding="symmetric"),
    training=TRAINING,
    config=Config(),
    revision=1,
    quick={"components": 30},
)
class SpectralFormer(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        at_least(config.group, bands=bands)
        # One linear map of the joined windows of each group of bands is a convolution along the spectrum.
        self.embed = nn.Conv1d(patch**2, WIDTH, config.group, padding=config.group // 2, padding_mode="circular")
        self.sequence = TokenSequence(bands, WIDTH)
        kinds = [*[EncoderLayer] * (LAYERS - 1), LastEncoderLayer]
        self.layers = nn.ModuleList(kind(WIDTH, heads=4, hidden=8, scale=1 / 4, qkv_bias=False) for kind in kinds)
        self.fusions = nn.ModuleList(Fusion(bands + 1) for _ in range(LAYERS - 2))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, classes))

    def forward(self, x: Tensor) -> Tensor:
        x = self.sequence(self.embed(x.flatten(2).mT).mT)  # (N, B, P, P) -> (N, B+1, 64)
        unfused = []
        for depth, layer in enumerate(self.layers):
            unfused.append(x)
            if depth >= 2:  # mix with the input of two layers back
                x = self.fusions[depth - 2](torch.stack([x, unfused[depth - 2]], dim=3)).squeeze(3)
            x = layer(x)
        return self.head(x[:, 0])
