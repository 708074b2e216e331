"""MSTCC: Multidimensional Spectral Transformer with Channel-Wise Correlation (Applied Sciences 13(9), 5482, 2023;
doi:10.3390/app13095482).

Stated: the input mask (Section 3.1, Eq. 1), convolutional patch embeddings, four stages with the channel correlation
    block (CCB) in the last (Section 3.2), side 27, and the training schedule.
Assumed: the whole backbone, since the paper gives no width, depth or size; the form of the mask's score and of the CCB;
    Adam. Differences between the ablations therefore mean more than the accuracies themselves.
Chosen on validation pixels: the pixels outside the mask keep a weight of 1, the backbone's size, and flips and quarter
    turns, which the paper does not mention. `flips=False` gives the bare text.
Changed: the paper calls the score a distance but keeps the high values, so it is a similarity here.

Shapes: N patches, C bands, side P, T tokens of width D.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.layers import DotProductAttention
from hsilib.models.registry import register
from hsilib.training.fast.tuning import faster_form
from hsilib.training.settings import Inputs, Training, at_least

# The paper's protocol, which its baselines share.
INPUTS = Inputs(patch=27, padding="reflect")
TRAINING = Training(epochs=500, batch=32, lr=1e-4, decay_every=100, decay_factor=0.9, flips=True)

HEAD_WIDTH = 16


@dataclass(frozen=True)
class Config:
    mask: Literal["rectangle", "cross", "none"] = "rectangle"  # the box that the four arms span, or the arms alone
    ccb: bool = True
    outside: float = 0.0  # the weight of the pixels outside the mask: 0 blanks them, and 1 leaves them as they are
    training_only: bool = False  # predict without the mask
    pool_centre: bool = False  # the mask changes only the centre, into the weighted mean of the pixels that it keeps
    widening: int = 0  # each stage has this many times its width added


class InputMask(nn.Module):
    """A weight for every pixel of a patch: a softmax in the region that resembles the centre, and `outside` beyond."""

    def __init__(self, bands: int, shape: str, outside: float = 0.0) -> None:
        super().__init__()
        self.theta = nn.Linear(bands, 1, bias=False)  # the paper's two 1 x 1 convolutions
        self.eta = nn.Linear(bands, 1, bias=False)
        self.eta.load_state_dict(self.theta.state_dict())  # the centre starts as its own best match
        self.shape, self.outside = shape, outside

    def scores(self, x: Tensor) -> Tensor:
        # s_j = -(theta(x_centre) - eta(x_j))^2, the logarithm of a Gaussian kernel      (N, C, P, P) -> (N, P, P)
        spectra, c = x.permute(0, 2, 3, 1), x.shape[2] // 2
        return -(self.theta(spectra[:, c, c]).float()[:, None] - self.eta(spectra).squeeze(3).float()).square()

    @torch.no_grad()
    def region(self, scores: Tensor) -> Tensor:
        """Walk four ways from the centre, while the score is as high as the lowest among its 8 neighbours."""
        c = scores.shape[1] // 2
        around = scores[:, c - 1 : c + 2, c - 1 : c + 2].flatten(1)
        threshold = torch.minimum(around[:, :4], around[:, 5:]).amin(dim=1)
        passes = torch.stack([scores[:, :, c], scores[:, c]]) >= threshold[:, None]  # the centre's column and row
        before, after = passes[..., :c].flip(2).cumprod(2).flip(2), passes[..., c + 1 :].cumprod(2)
        rows, columns = torch.cat([before, torch.ones_like(after[..., :1]), after], dim=2).bool()
        kept = rows[:, :, None] & columns[:, None, :]
        if self.shape == "cross":
            offset = (torch.arange(scores.shape[1], device=scores.device) - c).abs()
            kept &= offset[:, None] * offset <= 1  # on an axis, or next to the centre
        return kept

    def forward(self, x: Tensor) -> Tensor:
        scores = self.scores(x)
        kept = self.region(scores).flatten(1)
        # Eq. 1: a softmax over the kept pixels, times their number so that the mean weight is 1
        weights = scores.flatten(1).masked_fill(~kept, -torch.inf).softmax(dim=1) * kept.sum(dim=1, keepdim=True)
        return weights.where(kept, self.outside).view_as(scores)


def with_pooled_centre(x: Tensor, weights: Tensor) -> Tensor:
    """The patches, each with its centre replaced by the weighted mean of its spectra."""
    spectra, weights = x.permute(0, 2, 3, 1).flatten(1, 2), weights.flatten(1)[:, None]  # (N, P*P, C), (N, 1, P*P)
    mean = (weights / weights.sum(dim=2, keepdim=True)).to(x.dtype) @ spectra
    before, _, after = spectra.split([spectra.shape[1] // 2, 1, spectra.shape[1] // 2], dim=1)
    return torch.cat([before, mean.to(x.dtype), after], dim=1).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


class PatchEmbedding(nn.Module):
    """Depth-wise convolution, point-wise convolution, batch norm, ReLU. The first one reads the weighted patch."""

    def __init__(self, channels: int, width: int, stride: int, padding: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(channels, channels, 3, stride, padding, groups=channels, bias=False)
        self.pointwise = nn.Sequential(nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU())

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        return self.pointwise(self.depthwise(x if weights is None else x * weights[:, None].to(x.dtype)))


@faster_form
class TiledEmbedding(PatchEmbedding):
    """For speed alone: where the 3 x 3 windows tile the patch, the two convolutions merge into one.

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


class ChannelCorrelation(nn.Module):
    """V (R * W), where R holds the correlation of every two channels over a patch's tokens and W is learned."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width, width))  # so the network starts as the one without the block

    def correlation(self, tokens: Tensor) -> Tensor:
        z = F.normalize(tokens - tokens.mean(dim=1, keepdim=True), dim=1, eps=1e-6)
        return z.mT @ z  # (N, T, D) -> (N, D, D)

    def forward(self, tokens: Tensor, values: Tensor) -> Tensor:
        return values @ (self.correlation(tokens) * self.weight)


class Block(nn.Module):
    """Self-attention, then a feed-forward part with a depth-wise convolution. Each is normalised first and added."""

    def __init__(self, width: int, ccb: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention = DotProductAttention(HEAD_WIDTH**-0.5)
        self.ccb = ChannelCorrelation(width) if ccb else None
        self.merge = nn.Linear(width, width)
        self.expand = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.mix = nn.Sequential(nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=2 * width), nn.ReLU())
        self.contract = nn.Linear(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1)  # (N, D, S, S) -> (N, S, S, D)
        tokens = self.norm(x).flatten(1, 2)
        q, k, v = self.qkv(tokens).unflatten(2, (3, -1, HEAD_WIDTH)).unbind(2)  # each (N, T, heads, 16)
        heads = self.attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)).transpose(1, 2).flatten(2)
        if self.ccb is not None:
            heads = heads + self.ccb(tokens, v.flatten(2))
        x = x + self.merge(heads).reshape(x.shape)
        hidden = self.mix(self.expand(x).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return (x + self.contract(hidden)).permute(0, 3, 1, 2)


@register("mstcc", title="MSTCC", inputs=INPUTS, training=TRAINING, config=Config(outside=1.0, widening=1), revision=1)
class MSTCC(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        at_least(3, patch=patch)
        self.config = config
        a, b, c = (width * (1 + config.widening) for width in (32, 48, 64))
        self.embedding = PatchEmbedding(bands, a, stride=3, padding=0)  # 9 x 9 tokens for P = 27
        self.positions = nn.Parameter(torch.zeros(patch // 3, patch // 3, a))
        self.stages = nn.Sequential(
            Block(a, ccb=False),
            *(PatchEmbedding(a, b, stride=2, padding=1), Block(b, ccb=False)),  # 5 x 5
            *(PatchEmbedding(b, c, stride=2, padding=1), Block(c, ccb=False)),  # 3 x 3
            *(PatchEmbedding(c, c, stride=1, padding=1), Block(c, ccb=config.ccb)),  # 3 x 3
        )
        self.norm = nn.LayerNorm(c)
        self.head = nn.Linear(c, classes)
        # Built last, so that with one seed all four ablations start from the same backbone.
        outside = 0.0 if config.pool_centre else config.outside
        self.mask = None if config.mask == "none" else InputMask(bands, config.mask, outside)

    def forward(self, x: Tensor) -> Tensor:
        if self.mask is None or (self.config.training_only and not self.training):
            x = self.embedding(x)  # (N, D, P/3, P/3)
        elif self.config.pool_centre:
            x = self.embedding(with_pooled_centre(x, self.mask(x)))
        else:
            x = self.embedding(x, self.mask(x))
        x = self.stages(x + self.positions.permute(2, 0, 1).to(x.dtype))  # (N, D, 3, 3)
        return self.head(self.norm(x.permute(0, 2, 3, 1)).mean(dim=(1, 2)))
