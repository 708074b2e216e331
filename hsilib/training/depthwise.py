"""Faster equals of depth-wise convolutions, whose bfloat16 gradient has no fast kernel on a processor."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.mstcc import PatchEmbedding


class DepthwiseConv2d(nn.Conv2d):
    """A depth-wise convolution that stays in its weight's precision."""

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        return conv.groups == conv.in_channels > 1

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.to(self.weight.dtype)).to(x.dtype)


class TiledEmbedding(PatchEmbedding):
    """An embedding whose 3 x 3 windows tile the patch. Its two convolutions merge into one.

    The mask's weights are applied after that product, to 32 channels instead of 200, so no gradient of the patch itself
    is needed. Windows whose weights are all 0 are skipped: a softmax passes no gradient through a weight of 0.
    """

    @staticmethod
    def suits(embedding: PatchEmbedding) -> bool:
        return (embedding.depthwise.stride, embedding.depthwise.padding) == ((3, 3), (0, 0))

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        layers: Any = self.pointwise
        pointwise, norm, activation = layers
        kernel = pointwise.weight * self.depthwise.weight.transpose(0, 1)  # (D, C, 3, 3)
        if weights is None or x.is_cuda:  # counting the windows would make a GPU wait
            y = _whole_windows(x if weights is None else x * weights[:, None].to(x.dtype), kernel)
        else:
            y = _weighted_windows(x, weights, kernel)
        if pointwise.bias is not None:  # the batch norm was folded in
            y = y + pointwise.bias[:, None, None].to(y.dtype)
        return activation(norm(y))


def _whole_windows(x: Tensor, kernel: Tensor) -> Tensor:
    """One matrix product, whose gradient is faster than that of the strided convolution."""
    windows = x.unfold(2, 3, 3).unfold(3, 3, 3).permute(0, 2, 3, 4, 5, 1).flatten(3)  # (N, side, side, 9 C)
    return F.linear(windows, kernel.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)


def _weighted_windows(x: Tensor, weights: Tensor, kernel: Tensor) -> Tensor:
    count, side = len(x), x.shape[2] // 3
    pixels = torch.arange(weights.numel()).view(weights.shape).unfold(1, 3, 3).unfold(2, 3, 3).reshape(-1, 9)
    used = weights.detach().take(pixels).any(dim=1)
    # Rounding the number up keeps the matrix sizes few, and each size has its kernel compiled.
    windows = used.argsort(descending=True, stable=True)[: -(-int(used.sum()) // 64) * 64]
    pixels = pixels[windows].T.flatten()  # by place in the window
    spectra = x.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, pixels).unflatten(0, (9, -1))
    y = spectra @ kernel.flatten(2).permute(2, 1, 0)  # (9, windows, D)
    y = (y * weights.flatten().index_select(0, pixels).view(9, -1, 1).to(y.dtype)).sum(dim=0)
    y = y.new_zeros(len(used), y.shape[1]).index_copy(0, windows, y)
    return y.view(count, side, side, -1).permute(0, 3, 1, 2)
