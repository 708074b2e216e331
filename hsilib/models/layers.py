"""Layers that several networks share.

A few public implementations hold parameters that never reach their output. A network keeps those under an attribute
named `inert`, so that its size is the published one. They get no gradient.

Shapes: N samples, T tokens of width D, H heads.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hsilib.training.fast.tuning import faster_form


def conv_bn_relu(conv: nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d, eps: float = 1e-5) -> nn.Sequential:
    """`conv`, then a batch norm that fits it, then ReLU."""
    norm = nn.BatchNorm3d if isinstance(conv, nn.Conv3d) else nn.BatchNorm2d
    return nn.Sequential(conv, norm(conv.out_channels, eps=eps), nn.ReLU())


class DotProductAttention(nn.Module):
    """softmax(scale * q k^T) v, with the heads already split."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        weights = (q @ k.transpose(-2, -1) * self.scale).softmax(dim=-1)  # (N, H, T, T)
        return weights @ v  # (N, H, T, width of v)


class PositionAttention(nn.Module):
    """Unscaled attention between the positions of a map, with one head."""

    def __init__(self, channels: int, keys: int, values: int) -> None:
        super().__init__()
        self.widths = [keys, keys, values]
        self.qkv = nn.Conv2d(channels, sum(self.widths), 1)
        self.attention = DotProductAttention(1.0)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).flatten(2).mT.unsqueeze(1).split(self.widths, dim=3)  # each (N, 1, positions, width)
        return self.attention(q, k, v).squeeze(1).mT.unflatten(2, x.shape[2:])  # (N, values, rows, columns)


class EncoderLayer(nn.Module):
    """A transformer encoder layer with the norm first: x + attention(LN(x)), then x + MLP(LN(x))."""

    def __init__(self, width: int, heads: int, hidden: int, *, scale: float, qkv_bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=qkv_bias))
        self.attention = DotProductAttention(scale)
        self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(0.1))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            *(nn.Linear(width, hidden), nn.GELU(), nn.Dropout(0.1)),
            *(nn.Linear(hidden, width), nn.Dropout(0.1)),
        )

    def attend(self, x: Tensor, asking: slice) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # each (N, H, T, D/H)
        return self.attention(q[:, :, asking], k, v).transpose(1, 2).flatten(2)  # (N, asking tokens, D)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.merge(self.attend(x, asking=slice(None)))
        return x + self.mlp(x)


class LastEncoderLayer(EncoderLayer):
    """It puts out the class token alone."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)[:, :1]  # (N, 1, D)


@faster_form
class ClassTokenOnly(LastEncoderLayer):
    """For speed alone: training does not compute the other tokens. Dropout still draws their random numbers."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)

        def through(layers: nn.Sequential, y: Tensor) -> Tensor:
            for layer in layers:
                is_dropout = isinstance(layer, nn.Dropout)
                y = y * layer(y.new_ones(*x.shape[:2], y.shape[2]))[:, :1] if is_dropout else layer(y)
            return y

        token = x[:, :1] + through(self.merge, self.attend(x, asking=slice(1)))
        return token + through(self.mlp, token)


class TokenSequence(nn.Module):
    """Puts a learned class token in front and adds a learned position table. Both start normal."""

    def __init__(self, tokens: int, width: int, token_std: float = 1.0, position_std: float = 1.0) -> None:
        super().__init__()
        self.class_token = nn.Parameter(token_std * torch.randn(1, 1, width))
        self.positions = nn.Parameter(position_std * torch.randn(1, tokens + 1, width))
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], dim=1)  # (N, T, D) -> (N, T+1, D)
        return self.dropout(x + self.positions)


class ValidPixels(nn.Module):
    """Moves between a scene and the list of its valid pixels, so that batch norm never sees a pixel without data."""

    index: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.shape: tuple[int, ...] = ()
        self.register_buffer("index", torch.empty(0, dtype=torch.long), persistent=False)

    def locate(self, valid: np.ndarray) -> None:
        self.shape = valid.shape
        self.index = self.index.new_tensor(np.flatnonzero(valid))

    def gather(self, image: Tensor) -> Tensor:
        """(rows, columns, channels) -> (valid pixels, channels)"""
        if image.shape[:2] != self.shape:
            raise RuntimeError("The graph was not built for this scene. Call connect(view) first.")
        pixels = image.flatten(0, 1)
        return pixels if len(pixels) == len(self.index) else pixels.index_select(0, self.index)

    def scatter(self, pixels: Tensor) -> Tensor:
        """(valid pixels, channels) -> (rows, columns, channels), with zeros at the other pixels."""
        size = self.shape[0] * self.shape[1]
        if len(pixels) < size:
            pixels = pixels.new_zeros(size, pixels.shape[1]).index_copy(0, self.index, pixels)
        return pixels.unflatten(0, self.shape)
