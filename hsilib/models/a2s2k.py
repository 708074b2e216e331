"""A2S2K-ResNet: Attention-Based Adaptive Spectral-Spatial Kernel ResNet (Roy et al., IEEE TGRS 59(9), 2021).

Layers follow the authors' release, `suvojit-0x55aa/A2S2K-ResNet`, as kept in `lms-07/CVSSN`. Its kernel selector gives
both branches the same score, so their weights are always one half, and two of its batch norms are never called. These
are kept under `inert`, so that the size is the one that DACINet's paper prints.
Assumed: that collection's common recipe, 9 x 9 patches of all bands.
Added: DACINet's training aids.

Shapes: N patches, B bands, side P, depth D = ceil((B - 6) / 2).
"""

from torch import Tensor, nn

from hsilib.models.dacinet import TRAINING
from hsilib.models.layers import conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, at_least

WIDTH = 24
EPS = 1e-3  # of the batch norms outside the residual blocks


class ChannelGate(nn.Module):
    """Efficient channel attention: three taps along the channel means, stored as the middle of a 3 x 3 kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 1, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        means = x.mean(dim=tuple(range(2, x.dim())), keepdim=True)
        return x * self.conv(means.reshape(-1, 1, WIDTH, 1)).sigmoid().reshape(means.shape)


class Residual(nn.Module):
    """x + gate(body(x)). A spectral block works on volumes, a spatial one on maps."""

    def __init__(self, spectral: bool, first: bool = False) -> None:
        super().__init__()
        norm = nn.BatchNorm3d if spectral else nn.BatchNorm2d

        def conv() -> nn.Module:
            if spectral:
                return nn.Conv3d(WIDTH, WIDTH, (7, 1, 1), padding=(3, 0, 0))
            return nn.Conv2d(WIDTH, WIDTH, 3, padding=1)

        core = [conv(), nn.ReLU(), norm(WIDTH), nn.ReLU(), conv()]
        self.body = nn.Sequential(*core, norm(WIDTH)) if first else nn.Sequential(norm(WIDTH), nn.ReLU(), *core)
        self.gate = ChannelGate()

    def forward(self, x: Tensor) -> Tensor:
        return x + self.gate(self.body(x))


@register(
    "a2s2k", title="A2S2K-ResNet", inputs=Inputs(patch=9), training=TRAINING, revision=1, quick={"components": 20}
)
class A2S2K(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(7, bands=bands, patch=patch)
        depth = (bands - 5) // 2
        self.narrow = conv_bn_relu(nn.Conv3d(1, WIDTH, (7, 1, 1), stride=(2, 1, 1)), EPS)
        self.wide = conv_bn_relu(nn.Conv3d(1, WIDTH, (7, 3, 3), stride=(2, 1, 1), padding=(0, 1, 1)), EPS)
        self.spectral = nn.Sequential(Residual(spectral=True, first=True), Residual(spectral=True))
        self.bridge = nn.Sequential(
            conv_bn_relu(nn.Conv3d(WIDTH, 128, (depth, 1, 1)), EPS),
            nn.Flatten(1, 2),
            conv_bn_relu(nn.Conv2d(128, WIDTH, 3), EPS),
        )
        self.spatial = nn.Sequential(
            Residual(spectral=False), Residual(spectral=False), nn.BatchNorm2d(WIDTH), nn.ReLU()
        )
        # At P = 9 the pool reads only the top-left 5 x 5 of the 7 x 7 map.
        self.head = nn.Sequential(nn.AvgPool2d(5), nn.Flatten(), nn.Linear(WIDTH * ((patch - 2) // 5) ** 2, classes))
        selector = nn.Linear(WIDTH, bands // 2), nn.Linear(bands // 2, WIDTH)
        self.inert = nn.ModuleList([*selector, nn.BatchNorm3d(WIDTH), nn.BatchNorm2d(WIDTH)])

    def forward(self, x: Tensor) -> Tensor:
        x = x.unsqueeze(1)
        x = self.spectral((self.narrow(x) + self.wide(x)) / 2)  # (N, 24, D, P, P)
        return self.head(self.spatial(self.bridge(x)))  # (N, 24, P-2, P-2) -> (N, classes)
