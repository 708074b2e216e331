"""A stand-in for the CNN-2D that MSTCC's paper compares with (doi:10.3390/app13095482).

Stated: side 27, and 500 epochs in batches of 32 at a rate of 0.0001, multiplied by 0.9 every 100 epochs.
Assumed: every layer, since the paper gives no source and no sizes. The strides are those of our MSTCC's first three
    stages. Also Adam, standardised bands and reflected borders, as for MSTCC.
"""

from torch import Tensor, nn

from hsilib.models.layers import conv_bn_relu
from hsilib.models.mstcc import INPUTS, TRAINING
from hsilib.models.registry import register
from hsilib.training.settings import at_least


@register("cnn2d", title="CNN-2D", inputs=INPUTS, training=TRAINING, revision=1, stand_in=True)
class CNN2D(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(3, patch=patch)
        self.body = nn.Sequential(
            conv_bn_relu(nn.Conv2d(bands, 32, 3, stride=3, bias=False)),  # side 27 -> 9
            conv_bn_relu(nn.Conv2d(32, 64, 3, stride=2, padding=1, bias=False)),  # -> 5
            conv_bn_relu(nn.Conv2d(64, 64, 3, stride=2, padding=1, bias=False)),  # -> 3
        )
        self.head = nn.Linear(64, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x).mean(dim=(2, 3)))
