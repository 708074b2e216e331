"""The 3D CNN of Li, Zhang and Shen (Remote Sensing 9(1), 2017): two 3D convolutions and a linear layer.

Layers, initialisation and optimiser follow the model "li" of `nshaud/DeepHyperX`. DACINet's paper names no source for
its 3D CNN, but this one has the printed size on Indian Pines at side 7, with that toolbox's output for "unlabelled".
Assumed: standardised bands, batch 32 and 100 epochs, as for DACINet's other baselines.
Changed: there is no output for "unlabelled", and the rate is not lowered on a plateau.

Shapes: N patches, B bands, side P.
"""

from torch import Tensor, nn

from hsilib.models.registry import register
from hsilib.training.settings import Inputs, Training, at_least


@register(
    "cnn3d_li",
    title="3D CNN (Li)",
    inputs=Inputs(patch=7),
    training=Training(optimiser="sgd", lr=0.01, momentum=0.9, weight_decay=5e-4),
    revision=1,
    quick={"components": 30},
)
class CNN3DLi(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        at_least(5, bands=bands, patch=patch)
        self.body = nn.Sequential(
            *(nn.Conv3d(1, 16, (7, 3, 3), padding=(1, 0, 0)), nn.ReLU()),
            *(nn.Conv3d(16, 32, (3, 3, 3), padding=(1, 0, 0)), nn.ReLU()),
        )
        self.head = nn.Linear(32 * (bands - 4) * (patch - 4) ** 2, classes)
        for layer in self.modules():
            if isinstance(layer, nn.Conv3d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x.unsqueeze(1)).flatten(1))  # (N, 32, B-4, P-4, P-4) -> (N, classes)
