"""SSFTT: Spectral-Spatial Feature Tokenization Transformer (Sun et al., IEEE TGRS 60, 2022).

Layers and initialisation follow the authors' release, `zgr6010/HSI_SSFTT`.
Stated by SKDN's paper, which calls it SSTFF: 110 components, side 13, Adam at 0.001 for 200 epochs. SSFTT's own authors
    use 30 components and 100 epochs.
Assumed: batch 64 without the incomplete batch, as in the scripts of SKDN's authors.
Changed: a single pixel (`patch=1`) is tiled to 5 x 5, which adds no information and leaves the layers as they are.

Shapes: N patches, B bands, side P.
"""

import torch
from torch import Tensor, nn

from hsilib.models.layers import EncoderLayer, TokenSequence, conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, Training, at_least

WIDTH = 64
TOKENS = 4


class Tokeniser(nn.Module):
    """Each token is a weighted mean over the positions: softmax(Wa X^T) X Wv."""

    def __init__(self) -> None:
        super().__init__()
        self.wa = nn.Linear(WIDTH, TOKENS, bias=False)
        self.wv = nn.Linear(WIDTH, WIDTH, bias=False)
        nn.init.normal_(self.wa.weight, std=0.079)
        nn.init.normal_(self.wv.weight, std=0.022)

    def forward(self, x: Tensor) -> Tensor:
        weights = self.wa(x).transpose(1, 2).softmax(dim=2)  # (N, positions, 64) -> (N, 4, positions)
        return torch.matmul(weights, self.wv(x))  # (N, 4, 64)


@register(
    "ssftt",
    title="SSFTT",
    inputs=Inputs(components=110, patch=13),
    training=Training(epochs=200, batch=64, lr=1e-3, drop_last=True),
    revision=1,
    quick={"components": 30},
    stages=("local", "classify"),
)
class SSFTT(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(3, components=bands)
        self.tile = patch == 1
        if not self.tile:
            at_least(5, patch=patch)
        self.spectral = conv_bn_relu(nn.Conv3d(1, 8, 3))
        self.spatial = nn.Sequential(nn.Flatten(1, 2), conv_bn_relu(nn.Conv2d(8 * (bands - 2), WIDTH, 3)))
        self.tokeniser = Tokeniser()
        self.sequence = TokenSequence(TOKENS, WIDTH, token_std=0.0, position_std=0.02)
        # The release scales by the width of a token, not by that of a head.
        self.encoder = EncoderLayer(WIDTH, heads=8, hidden=8, scale=WIDTH**-0.5, qkv_bias=True)
        self.head = nn.Linear(WIDTH, classes)
        nn.init.xavier_uniform_(self.head.weight)
        nn.init.normal_(self.head.bias, std=1e-6)

    def local(self, x: Tensor) -> Tensor:
        x = self.spectral(x.unsqueeze(1))  # (N, 8, B-2, P-2, P-2)
        return self.spatial(x)  # (N, 64, P-4, P-4)

    def classify(self, x: Tensor) -> Tensor:
        tokens = self.sequence(self.tokeniser(x.flatten(2).transpose(1, 2)))  # (N, 5, 64)
        return self.head(self.encoder(tokens)[:, 0])

    def forward(self, x: Tensor) -> Tensor:
        return self.classify(self.local(x.repeat(1, 1, 5, 5) if self.tile else x))
