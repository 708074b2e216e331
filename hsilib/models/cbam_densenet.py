"""A stand-in for the CBAM-DenseNet (CAD) that DAEDN's paper compares with. It gives one label to a whole crop.

Stated: channel and spatial attention in series, a DenseNet, and DAEDN's training recipe.
Assumed: every layer. The stem, the attention and the dense blocks are our DAEDN's, and DenseNet's usual entry takes the
    place of its encoder.

Shapes: N crops, B bands, side P.
"""

from torch import Tensor, nn

from hsilib.models.daedn import GROWTH, INPUTS, TRAINING, DualAttention, dense_blocks, pooled_head, stride_for
from hsilib.models.layers import conv_bn_relu
from hsilib.models.registry import register


@register("cbam_densenet", title="CBAM-DenseNet", inputs=INPUTS, training=TRAINING, revision=1, stand_in=True)
class CBAMDenseNet(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        stride = stride_for(patch)
        self.stem = conv_bn_relu(nn.Conv2d(bands, bands, 3, padding=1, bias=False))
        self.attention = DualAttention(bands, serial=True)
        self.entry = nn.Sequential(
            conv_bn_relu(nn.Conv2d(bands, 2 * GROWTH, 7, stride, padding=3, bias=False)),
            nn.MaxPool2d(3, stride, padding=1),
        )
        self.dense, channels = dense_blocks(2 * GROWTH)
        self.head = pooled_head(channels, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(self.stem(x))  # (N, B, P, P)
        return self.head(self.dense(self.entry(x)))  # the entry gives (N, 24, 10, 10) for P = 40
