"""A faster equal of a depth-wise convolution, whose bfloat16 gradient has no fast kernel on a processor."""

import torch
from torch import Tensor, nn


class DepthwiseConv2d(nn.Conv2d):
    """A depth-wise convolution that stays in its weight's precision."""

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        return conv.groups == conv.in_channels > 1

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.to(self.weight.dtype)).to(x.dtype)
