"""A stand-in for the 3DSECNN that DAEDN's paper compares with. It gives one label to a whole crop.

Stated: a 3D CNN with channel attention, and DAEDN's training recipe.
Assumed: the layers of `cnn3d_daedn`, with a squeeze-and-excitation gate of reduction 4 before each pool.
"""

from torch import Tensor, nn

from hsilib.models.cnn3d_daedn import CNN3DDAEDN
from hsilib.models.daedn import INPUTS, TRAINING
from hsilib.models.registry import register


class SqueezeExcitation(nn.Module):
    """Scales each channel of a volume by a weight made from the means of all channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weights = nn.Sequential(
            nn.Linear(channels, channels // 4), nn.ReLU(), nn.Linear(channels // 4, channels), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights(x.mean(dim=(2, 3, 4)))[:, :, None, None, None]


@register("secnn3d", title="3DSECNN", inputs=INPUTS, training=TRAINING, revision=1, stand_in=True)
class SECNN3D(CNN3DDAEDN):
    gate = SqueezeExcitation
