"""A stand-in for the CNN-3D that MSTCC's paper compares with (doi:10.3390/app13095482).

Stated: the protocol, which is MSTCC's.
Assumed: every layer, since the paper gives no source and no sizes. The spatial strides are those of our MSTCC's first
    two stages.
"""

from torch import Tensor, nn

from hsilib.models.layers import conv_bn_relu
from hsilib.models.mstcc import INPUTS, TRAINING
from hsilib.models.registry import register
from hsilib.training.settings import at_least


@register("cnn3d_mstcc", title="CNN-3D", inputs=INPUTS, training=TRAINING, revision=1, stand_in=True)
class CNN3DMSTCC(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(31, bands=bands)  # the first layer must leave 7 for the second
        at_least(3, patch=patch)
        self.body = nn.Sequential(
            conv_bn_relu(nn.Conv3d(1, 8, (7, 3, 3), stride=(4, 3, 3), bias=False)),  # 200 x 27 x 27 -> 49 x 9 x 9
            conv_bn_relu(nn.Conv3d(8, 16, (7, 3, 3), stride=2, padding=(0, 1, 1), bias=False)),  # -> 22 x 5 x 5
        )
        depth = (bands - 7) // 4 + 1
        self.head = nn.Linear(16 * ((depth - 7) // 2 + 1), classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x.unsqueeze(1)).mean(dim=(3, 4)).flatten(1))
