"""A stand-in for the 3DCNN that DAEDN's paper compares with. It gives one label to a whole crop.

Stated: 3D convolutions, and DAEDN's training recipe.
Assumed: every layer, since the paper gives no sizes. Its input is DAEDN's.

Shapes: N crops, B bands, side P.
"""

from torch import Tensor, nn

from hsilib.models.daedn import INPUTS, TRAINING
from hsilib.models.layers import conv_bn_relu
from hsilib.models.registry import register


@register("cnn3d_daedn", title="3DCNN", inputs=INPUTS, training=TRAINING, revision=1, stand_in=True)
class CNN3DDAEDN(nn.Module):
    gate: type[nn.Module] = nn.Identity  # built from a number of channels, and put before each pool

    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for before, width in ((1, 8), (8, 16), (16, 32)):
            # The padding is a layer of its own. On processors, PyTorch's bfloat16 weight gradient is wrong when a 3D
            # convolution pads an axis that is shorter than its kernel, and the pools leave such axes.
            conv = nn.ZeroPad3d(1), conv_bn_relu(nn.Conv3d(before, width, 3, bias=False))
            self.body.append(nn.Sequential(*conv, self.gate(width), nn.MaxPool3d(2, ceil_mode=True)))
        self.head = nn.Linear(32 * -(-bands // 8), classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.body(x.unsqueeze(1))  # (N, 32, B/8, P/8, P/8), rounding up
        return self.head(x.mean(dim=(3, 4)).flatten(1))
