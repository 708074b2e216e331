"""Layers that several networks share.

Shapes: N samples, T tokens of width D, H heads.
"""

import torch
from torch import Tensor, nn


def conv_bn_relu(conv: nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d, eps: float = 1e-5) -> nn.Sequential:
    """`conv`, then a batch norm that fits it, then ReLU."""
    norm = nn.BatchNorm3d if isinstance(conv, nn.Conv3d) else nn.BatchNorm2d
    return nn.Sequential(conv, norm(conv.out_channels, eps=eps), nn.ReLU())


class DotProductAttention(nn.Module):
    """softmax(scale * q k^T) v, with the heads already split. It is a module so that a fused kernel can replace it."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        weights = (q @ k.transpose(-2, -1) * self.scale).softmax(dim=-1)  # (N, H, T, T)
        return weights @ v  # (N, H, T, width of v)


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

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # each (N, H, T, D/H)
        x = x + self.merge(self.attention(q, k, v).transpose(1, 2).flatten(2))  # (N, T, D)
        return x + self.mlp(x)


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
