"""SSAN: Spectral-Spatial Attention Network (Sun et al., IEEE TGRS, 2020).

Layers follow the unofficial port in `lms-07/CVSSN`, whose size is the one that DACINet's paper prints. On 200 bands,
82 M of its 87 M parameters are in the first non-local block. The authors' `XiangtaoZheng/SSAN` has other layers.
Assumed: that collection's common recipe, 9 x 9 patches of all bands.
Added: DACINet's training aids.

Shapes: N patches, B bands, side P, F filters.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from hsilib.models.dacinet import TRAINING
from hsilib.models.layers import PositionAttention, conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, at_least


@dataclass(frozen=True)
class Config:
    filters: int = 32  # of the two spectral convolutions

    def __post_init__(self) -> None:
        at_least(2, filters=self.filters)


class NonLocal(nn.Module):
    """Attention between positions, added to the input. It starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        norm = nn.BatchNorm2d(channels)
        nn.init.zeros_(norm.weight)
        self.body = nn.Sequential(PositionAttention(channels, half, half), nn.Conv2d(half, channels, 1), norm)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


@register(
    "ssan",
    title="SSAN",
    inputs=Inputs(patch=9),
    training=TRAINING,
    config=Config(),
    revision=1,
    quick={"components": 16, "filters": 4},
)
class SSAN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        filters = config.filters
        self.spectral = nn.Sequential(
            nn.Conv3d(1, filters, (7, 1, 1), padding=(3, 0, 0)),
            nn.Conv3d(filters, filters, (7, 1, 1), padding=(3, 0, 0)),
            nn.Flatten(1, 2),
            NonLocal(filters * bands),
        )
        self.spatial = nn.ModuleList(conv_bn_relu(nn.Conv2d(n, 64, 3, padding=1)) for n in (filters * bands, 64))
        self.shared = NonLocal(64)  # one block serves both spatial stages
        self.head = nn.Sequential(
            *(nn.Linear(64 * patch**2, 256), nn.Dropout(0.5), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(256, classes), nn.BatchNorm1d(classes)),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.spectral(x.unsqueeze(1))  # (N, F*B, P, P)
        for stage in self.spatial:
            x = self.shared(stage(x))  # (N, 64, P, P)
        return self.head(x.flatten(1))
