"""HybridSN (Roy et al., IEEE GRSL 17(2), 2020): three 3D convolutions, one 2D convolution, three linear layers.

Layers and initialisation follow the authors' Keras release, `gokriznastic/HybridSN`. DACINet's paper does not say what
input it gave this baseline, so it gets DACINet's. The authors use 30 components, side 25 and batch 256.
"""

from torch import Tensor, nn

from hsilib.models.dacinet import TRAINING
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, at_least


@register(
    "hybridsn",
    title="HybridSN",
    inputs=Inputs(components=36, patch=17),
    training=TRAINING,
    revision=1,
    stages=("local", "classify"),
)
class HybridSN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(13, components=bands)
        at_least(9, patch=patch)
        self.spectral = nn.Sequential(
            *(nn.Conv3d(1, 8, (7, 3, 3)), nn.ReLU()),
            *(nn.Conv3d(8, 16, (5, 3, 3)), nn.ReLU()),
            *(nn.Conv3d(16, 32, (3, 3, 3)), nn.ReLU()),
        )
        self.spatial = nn.Sequential(nn.Flatten(1, 2), nn.Conv2d(32 * (bands - 12), 64, 3), nn.ReLU())
        self.head = nn.Sequential(
            nn.Flatten(),
            *(nn.Linear(64 * (patch - 8) ** 2, 256), nn.ReLU(), nn.Dropout(0.4)),
            *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.4)),
            nn.Linear(128, classes),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv3d | nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def local(self, x: Tensor) -> Tensor:
        x = self.spectral(x.unsqueeze(1))  # (N, 32, B-12, P-6, P-6)
        return self.spatial(x)  # (N, 64, P-8, P-8)

    def classify(self, x: Tensor) -> Tensor:
        return self.head(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.classify(self.local(x))
