"""VGG-16 (Simonyan and Zisserman, ICLR 2015), as a baseline of DAEDN. It gives one label to a whole crop.

Layers and initialisation follow `pytorch/vision`, with the first layer widened to the bands and no pretrained weights.
Stated by DAEDN's paper: the training recipe. It does not say how the network was adapted.
Changed: batch norm, because Adam at 0.002 is fast for a network without it; pools that round up and a global average,
    so that small crops fit. `batch_norm=False, layout="imagenet"` undoes both.
"""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from hsilib.errors import InputError
from hsilib.models.daedn import INPUTS, TRAINING
from hsilib.models.registry import register
from hsilib.training.settings import at_least

GROUPS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width, convolutions


@dataclass(frozen=True)
class Config:
    batch_norm: bool = True
    narrow: int = 1  # divides every hidden width; 8 is slim enough for a processor
    layout: Literal["crops", "imagenet"] = "crops"  # imagenet: pools round down, and the head reads a 7 x 7 map

    def __post_init__(self) -> None:
        if not 1 <= self.narrow <= 64:
            raise InputError(f"narrow is {self.narrow}, but it divides widths of 64 and more. Use 1 to 64.")


@register("vgg16", title="VGG-16", inputs=INPUTS, training=TRAINING, config=Config(), revision=1, quick={"narrow": 8})
class VGG16(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        imagenet = config.layout == "imagenet"
        at_least(32 if imagenet else 1, patch=patch)
        self.features = nn.Sequential()
        channels = bands
        for full_width, convolutions in GROUPS:
            width = full_width // config.narrow
            for _ in range(convolutions):
                norm = nn.BatchNorm2d(width) if config.batch_norm else nn.Identity()
                self.features.append(nn.Sequential(nn.Conv2d(channels, width, 3, padding=1), norm, nn.ReLU()))
                channels = width
            self.features.append(nn.MaxPool2d(2, ceil_mode=not imagenet))
        side, hidden = 7 if imagenet else 1, 4096 // config.narrow
        self.head = nn.Sequential(
            *(nn.AdaptiveAvgPool2d(side), nn.Flatten()),
            *(nn.Linear(channels * side**2, hidden), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(hidden, classes),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            elif isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.01)
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))
