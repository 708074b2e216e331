"""Faster equals of the 3D layers, for processors.

A processor multiplies 16 channels at a time, and the papers' 3D convolutions have 1 to 8. These layers fill the vector
with neighbouring bands instead. They all keep a volume in memory as (N, rows, columns, bands, channels), where a run
of bands and channels is contiguous, while its shape stays PyTorch's (N, channels, bands, rows, columns).
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LANES = 16


def _to_memory_order(x: Tensor) -> Tensor:
    return x.permute(0, 3, 4, 2, 1)


def _to_torch_order(x: Tensor) -> Tensor:
    return x.permute(0, 4, 3, 1, 2)


@cache
def _band(outputs: int, inputs: int, taps: int, stride: int, device: torch.device) -> Tensor:
    """(outputs, inputs, taps): 1 where that tap of that output band reads that input band."""
    with torch.inference_mode(False):  # the cached tensor is used in training too
        start = torch.arange(outputs)[:, None, None] * stride
        return (torch.arange(inputs)[:, None] == start + torch.arange(taps)).float().to(device)


@cache
def _windows(depth: int, count: int, width: int, step: int, pad: int, device: torch.device) -> Tensor:
    """(depth, count * width): multiplying a spectrum by it pads the spectrum and cuts it into overlapping windows."""
    with torch.inference_mode(False):
        source = torch.arange(count)[:, None] * step + torch.arange(width) - pad
        return (torch.arange(depth)[:, None] == source.flatten()).float().to(device)


class BandedConv3d(nn.Conv3d):
    """A 3D convolution that computes a tile of output bands at once, with a banded weight."""

    @staticmethod
    def suits(conv: nn.Conv3d) -> bool:
        ordinary = conv.groups == 1 and conv.dilation == (1, 1, 1) and conv.padding_mode == "zeros"
        return ordinary and not isinstance(conv.padding, str)

    def forward(self, x: Tensor) -> Tensor:
        taps, stride, pad = self.kernel_size[0], self.stride[0], int(self.padding[0])
        depth = (x.shape[2] + 2 * pad - taps) // stride + 1
        route = self._grouped if self.in_channels == 1 else self._packed
        y = route(_to_memory_order(x), depth)  # (N, rows, columns, tiles * tile * channels)
        y = y.unflatten(3, (-1, self.out_channels))
        return _to_torch_order(y if y.shape[3] == depth else y[:, :, :, :depth].contiguous())

    def _banded(self, outputs: int, inputs: int) -> Tensor:
        """The weight as (output band, output channel, kernel row, kernel column, input band, input channel)."""
        band = _band(outputs, inputs, self.kernel_size[0], self.stride[0], self.weight.device).to(self.weight)
        with torch.autocast(band.device.type, enabled=False):
            return torch.einsum("tdk,oikhw->tohwdi", band, self.weight)

    def _bias(self, copies: int) -> Tensor | None:
        return None if self.bias is None else self.bias.repeat(copies)

    def _grouped(self, x: Tensor, depth: int) -> Tensor:
        """One input channel: a grouped 2D convolution, each group reading one window of the spectrum."""
        taps, stride = self.kernel_size[0], self.stride[0]
        width = LANES // 2 if taps <= 3 else LANES * (1 + taps // LANES)
        most = (width - taps) // stride + 1
        tile = next((tile for tile in range(most, most // 2, -1) if depth % tile == 0), most)  # no bands to trim
        count = -(-depth // tile)
        x = x.squeeze(4)
        x = x @ _windows(x.shape[3], count, width, tile * stride, int(self.padding[0]), x.device).to(x)
        weight = self._banded(tile, width).flatten(0, 1).squeeze(4).repeat(count, 1, 1, 1).permute(0, 3, 1, 2)
        rows, columns = (int(size) for size in self.padding[1:])
        if self.stride[1:] != (1, 1) and (rows or columns):  # as in `_packed`
            x, rows, columns = F.pad(x, (0, 0, columns, columns, rows, rows)), 0, 0
        y = F.conv2d(
            x.permute(0, 3, 1, 2), weight, self._bias(count * tile), self.stride[1:], (rows, columns), 1, count
        )
        return y.permute(0, 2, 3, 1)

    def _packed(self, x: Tensor, depth: int) -> Tensor:
        """Several channels: a 3D convolution over tiles of bands, each tile's bands serving as further channels."""
        taps, stride, pad = self.kernel_size[0], self.stride[0], int(self.padding[0])
        tile = depth if taps == 1 and depth * self.out_channels <= 4 * LANES else max(1, LANES // self.in_channels)
        pack = tile * stride
        reach = -(-((tile - 1) * stride + taps) // pack)
        extra = (-(-depth // tile) + reach - 1) * pack - x.shape[3] - pad
        rows, columns = (int(size) for size in self.padding[1:])
        # Not the convolution's own padding: in bfloat16, that gives a wrong gradient on very small maps.
        margins = (0, 0, pad, extra, columns, columns, rows, rows)
        x = F.pad(x, margins) if any(margins) else x
        x = x.reshape(*x.shape[:3], -1, pack * self.in_channels).permute(0, 4, 1, 2, 3)
        weight = self._banded(tile, reach * pack).reshape(tile * self.out_channels, *self.kernel_size[1:], reach, -1)
        y = F.conv3d(x, weight.permute(0, 4, 1, 2, 3), self._bias(tile), (*self.stride[1:], 1))
        return y.permute(0, 2, 3, 4, 1).flatten(3)


class _PooledNorm(torch.autograd.Function):
    """Batch norm of a (samples, bands * channels) matrix, given the batch's mean and variance of each channel."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, eps: float) -> Tensor:
        ctx.eps, ctx.bands = eps, x.shape[1] // len(weight)
        mean, var, weight, bias = torch.stack([mean, var, weight, bias]).repeat(1, ctx.bands)
        ctx.save_for_backward(x, weight, mean, var)
        return F.batch_norm(x, mean, var, weight, bias, eps=eps)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, var = ctx.saved_tensors
        grad = grads[0].contiguous()
        # First as if the statistics were constants ...
        direct, *per_column = torch.ops.aten.native_batch_norm_backward(
            grad, x, weight, mean, var, None, None, False, ctx.eps, [True, True, True]
        )
        sums = torch.stack(per_column).view(2, ctx.bands, -1).sum(dim=1)
        # ... then their own share, which is an affine function of the normalised input.
        slope, offset = sums.repeat(1, ctx.bands) * (-weight * (var + ctx.eps).rsqrt() / (len(x) * ctx.bands))
        return direct.add_(F.batch_norm(x, mean, var, slope, offset, eps=ctx.eps)), sums[0], sums[1], None, None, None


class BandedBatchNorm3d(nn.BatchNorm3d):
    """Batch norm that works on whole runs of bands and channels."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    @staticmethod
    def suits(norm: nn.BatchNorm3d) -> bool:
        return norm.affine and norm.track_running_stats and norm.momentum is not None

    def forward(self, x: Tensor) -> Tensor:
        x = _to_memory_order(x)
        bands = x.shape[3]
        matrix = x.reshape(-1, bands * self.num_features).contiguous()
        if self.training:
            y = _PooledNorm.apply(matrix, self.weight, self.bias, *self._statistics(matrix, bands), self.eps)
        else:
            mean, var = torch.stack([self.running_mean, self.running_var]).repeat(1, bands)
            y = F.batch_norm(matrix, mean, var, self.weight.repeat(bands), self.bias.repeat(bands), eps=self.eps)
        return _to_torch_order(y.view(x.shape))

    @torch.no_grad()
    def _statistics(self, matrix: Tensor, bands: int) -> tuple[Tensor, Tensor]:
        unused = self.weight.new_zeros(matrix.shape[1])  # its type sets that of the result
        means, variances = (v.view(bands, -1) for v in torch.batch_norm_update_stats(matrix, unused, unused, 0.0))
        mean = means.mean(dim=0)
        var = (variances + (means - mean).square()).mean(dim=0)
        count, momentum = len(matrix) * bands, self.momentum or 0.0
        self.running_mean.lerp_(mean, momentum)
        self.running_var.lerp_(var * (count / max(1, count - 1)), momentum)
        self.num_batches_tracked += 1
        return mean, var


class Fold(nn.Flatten):
    """Flattening that keeps channels-last memory on its convolutional side, for the values and for their gradient."""

    @staticmethod
    def suits(flatten: nn.Flatten) -> bool:
        return flatten.start_dim == 1

    def forward(self, x: Tensor) -> Tensor:
        if (x.dim(), self.end_dim) == (5, 2):  # a volume, for a 2D convolution
            return _Transposed.apply(_to_memory_order(x)).flatten(3).permute(0, 3, 1, 2)
        if (x.dim(), self.end_dim) == (4, -1):  # maps, for a linear layer
            return _Transposed.apply(x.flatten(2).mT).flatten(1)
        return super().forward(x)


class VolumeConv2d(nn.Conv2d):
    """A 2D convolution that folds a volume's bands into its channels by reordering its weight, not the volume."""

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.permute(0, 2, 3, 1).unflatten(3, x.shape[1:3]).mT.flatten(3).permute(0, 3, 1, 2)
        return self._conv_forward(_to_memory_order(x).flatten(3).permute(0, 3, 1, 2), weight, self.bias)


class _Transposed(torch.autograd.Function):
    """Swaps the last two axes in memory, and does the same to the gradient so that it arrives contiguous."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.mT.contiguous()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return grads[0].mT.contiguous()
