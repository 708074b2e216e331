"""DAEDN, from "Research on Forage Hyperspectral Imagery Identification Based on Dual-Attention Auto-Encoding Dense
Convolution Network". No public implementation is known. It gives one label to a whole crop; `patch` is the crop's side.

Stated: the parts and their order (Section 3.1), Eq. 2-4, the 7 x 7 kernels, an encoder without its decoder, and Adam at
    0.002 for 100 epochs in batches of 32.
Assumed: every width, depth and stride, 16 components, and a sum as the merge of the two attentions. The dense blocks
    have DenseNet-BC's proportions for small images. This gives 109,846 parameters for 16 x 40 x 40 crops of 10 classes.
Changed: the default side is 7, because the paper's 40 does not fit inside the fields of Indian Pines, and crops below
    32 are not shrunk by the encoder. The ablations in `Config` are ours.

Shapes: N crops, B bands, side P.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from hsilib.models.layers import conv_bn_relu
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, Training

# The paper's protocol, which its four baselines share.
INPUTS = Inputs(components=16, patch=7)
TRAINING = Training(epochs=100, batch=32, lr=2e-3)

CODE = 12  # maps that leave the encoder
GROWTH = 12  # K of Section 3.1.3: the maps that each dense layer adds
THETA = 0.5  # the share of its maps that a transition keeps


@dataclass(frozen=True)
class Config:
    attention: Literal["parallel", "serial", "none"] = "parallel"  # serial is CBAM: channels first, then positions
    encoder: bool = True  # False averages down to the same side instead


def stride_for(patch: int) -> int:
    """The stride of the two layers before the dense blocks. A small crop has no resolution to spare."""
    return 2 if patch >= 32 else 1


class DualAttention(nn.Module):
    """Section 3.1.1: one weight per channel and one per position."""

    def __init__(self, channels: int, serial: bool = False) -> None:
        super().__init__()
        hidden = max(4, channels // 16)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, channels, bias=False)
        )
        self.conv = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        self.serial = serial

    def channel_weights(self, x: Tensor) -> Tensor:
        # Eq. 2: Mc(F) = sigmoid(MLP(AvgPool(F)) + MLP(MaxPool(F)))      (N, B, P, P) -> (N, B, 1, 1)
        pooled = torch.stack([x.mean(dim=(2, 3)), x.amax(dim=(2, 3))])
        return self.mlp(pooled).sum(dim=0).sigmoid()[:, :, None, None]

    def spatial_weights(self, x: Tensor) -> Tensor:
        # Eq. 3: Ms(F) = sigmoid(conv7x7([AvgPool(F); MaxPool(F)]))      (N, B, P, P) -> (N, 1, P, P)
        return self.conv(torch.stack([x.mean(dim=1), x.amax(dim=1)], dim=1)).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        by_channel = x * self.channel_weights(x)
        if self.serial:
            return by_channel * self.spatial_weights(by_channel)
        return by_channel + x * self.spatial_weights(x)


class DenseLayer(nn.Module):
    """Section 3.1.3: reads all earlier maps of its block, and appends its own."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = 4 * GROWTH
        self.h = nn.Sequential(
            *(nn.BatchNorm2d(channels), nn.ReLU(), nn.Conv2d(channels, inner, 1, bias=False)),
            *(nn.BatchNorm2d(inner), nn.ReLU(), nn.Conv2d(inner, GROWTH, 3, padding=1, bias=False)),
        )

    def forward(self, x: Tensor) -> Tensor:
        # Eq. 4: x_l = H_l([x_0, x_1, ..., x_(l-1)])      (N, C, S, S) -> (N, C + K, S, S)
        return torch.cat([x, self.h(x)], dim=1)


def dense_blocks(channels: int) -> tuple[nn.Sequential, int]:
    """Three blocks of four dense layers with a transition between each two, and the number of maps that they give."""
    stages = nn.Sequential()
    for block in range(3):
        if block:
            kept = int(THETA * channels)
            transition = nn.Sequential(
                *(nn.BatchNorm2d(channels), nn.ReLU(), nn.Conv2d(channels, kept, 1, bias=False)),
                nn.AvgPool2d(2, ceil_mode=True),
            )
            stages.append(transition)
            channels = kept
        stages.append(nn.Sequential(*(DenseLayer(channels + layer * GROWTH) for layer in range(4))))
        channels += 4 * GROWTH
    return stages, channels


def pooled_head(channels: int, classes: int) -> nn.Sequential:
    """DenseNet's classifier, before the softmax."""
    return nn.Sequential(
        *(nn.BatchNorm2d(channels), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)),
    )


@register("daedn", title="DAEDN", inputs=INPUTS, training=TRAINING, config=Config(), revision=1)
class DAEDN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        stride = stride_for(patch)
        self.stem = conv_bn_relu(nn.Conv2d(bands, bands, 3, padding=1, bias=False))
        serial = config.attention == "serial"
        self.attention = nn.Identity() if config.attention == "none" else DualAttention(bands, serial)
        self.encoder: nn.Module
        if config.encoder:  # Section 3.1.2
            self.encoder = nn.Sequential(
                conv_bn_relu(nn.Conv2d(bands, CODE, 7, stride, padding=3, bias=False)),
                conv_bn_relu(nn.Conv2d(CODE, CODE, 3, stride, padding=1, bias=False)),
            )
        else:
            self.encoder = nn.AvgPool2d(stride**2, ceil_mode=True)
        self.dense, channels = dense_blocks(CODE if config.encoder else bands)
        self.head = pooled_head(channels, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(self.stem(x))  # Eq. 2-3      (N, B, P, P)
        x = self.encoder(x)  # (N, 12, 10, 10) for P = 40
        return self.head(self.dense(x))  # Eq. 4      (N, 87, 3, 3) -> (N, classes)
