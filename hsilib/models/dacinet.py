"""DACINet: Double-Attention Context Interactive Network (Remote Sensing 18(7), 1059, 2026; doi:10.3390/rs18071059).

Stated: the three modules and their order, the kernel sizes, a flattened linear head, Adam at 0.001 for 100 epochs.
Assumed: every width, two CIFM blocks, no padding in the hybrid layer, batch 32. They give 596,718 parameters on
    Indian Pines, where the paper prints 0.578 M. An epoch's incomplete batch is left out: with it the loss keeps
    jumping up again, and accuracy on validation pixels is lower.
Added: flips and quarter turns, a cosine rate and label smoothing, which the paper does not mention. They were the best
    of our candidates on validation pixels. `flips=False, schedule=None, label_smoothing=0` gives the bare text.
Changed: nothing by default. `head="pooled"` is our departure.

Shapes: N patches, B bands, side P.
"""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from hsilib.errors import InputError
from hsilib.models.registry import register
from hsilib.training.settings import Inputs, Training, at_least

TRAINING = Training(epochs=100, batch=32, lr=1e-3, flips=True, schedule="cosine", label_smoothing=0.1)


@dataclass(frozen=True)
class Config:
    cifm: bool = True
    attention: Literal["csda", "cbam", "none"] = "csda"  # cbam chains the same two branches
    hcl: bool = True
    kernel: int = 7  # spectral depth of every kernel x 3 x 3 convolution
    head: Literal["flatten", "pooled"] = "flatten"

    def __post_init__(self) -> None:
        if self.kernel % 2 == 0:
            raise InputError(f"kernel is {self.kernel}, but it needs a centre. Use {self.kernel + 1}.")


class ContextBlock(nn.Module):
    """One residual block of the context interaction fusion module (CIFM)."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv3d(1, 4, (kernel, 3, 3), padding=(kernel // 2, 1, 1)),  # Eq. 2
            nn.BatchNorm3d(4),  # Eq. 4
            nn.ReLU(),  # Eq. 3
            nn.Conv3d(4, 1, 1),  # Eq. 5
            nn.BatchNorm3d(1),  # Eq. 6
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)  # Eq. 7      (N, 1, B, P, P)


class DoubleAttention(nn.Module):
    """Channel-spatial double attention (CSDA). The channels are the B bands."""

    def __init__(self, bands: int, serial: bool = False) -> None:
        super().__init__()
        hidden = max(1, bands // 4)
        self.mlp = nn.Sequential(nn.Linear(bands, hidden), nn.ReLU(), nn.Linear(hidden, bands))
        self.conv = nn.Conv2d(2, 1, 7, padding=3)
        self.serial = serial

    def channel_weights(self, x: Tensor) -> Tensor:
        # Eq. 8, 10: sigmoid(MLP(max over space) + MLP(mean over space))      (N, B, P, P) -> (N, B, 1, 1)
        pooled = torch.stack([x.amax(dim=(2, 3)), x.mean(dim=(2, 3))])
        return self.mlp(pooled).sum(dim=0).sigmoid()[:, :, None, None]

    def spatial_weights(self, x: Tensor) -> Tensor:
        # Eq. 9, 12, 13: sigmoid(conv([max over bands; mean over bands]))      (N, B, P, P) -> (N, 1, P, P)
        return self.conv(torch.stack([x.amax(dim=1), x.mean(dim=1)], dim=1)).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        by_channel = x * self.channel_weights(x)  # Eq. 11
        if self.serial:
            return by_channel * self.spatial_weights(by_channel)
        return by_channel + x * self.spatial_weights(x)  # Eq. 14, 15


class HybridLayer(nn.Module):
    """Two 3D convolutions, then two 2D ones (HCL). Each takes 2 from the side of the patch."""

    def __init__(self, bands: int, kernel: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels in (1, 8):
            pad = max(0, kernel - bands + 1) // 2  # only when fewer bands are left than the kernel is deep
            conv = nn.Conv3d(channels, 8, (kernel, 3, 3), padding=(pad, 0, 0))
            layers += [conv, nn.BatchNorm3d(8), nn.ReLU()]
            bands += 2 * pad - kernel + 1
        self.spectral = nn.Sequential(*layers)
        self.spatial = nn.Sequential(
            nn.Flatten(1, 2),  # filters and bands become one axis of channels
            *(nn.Conv2d(8 * bands, 64, 3), nn.BatchNorm2d(64), nn.ReLU()),
            *(nn.Conv2d(64, 256, 3), nn.BatchNorm2d(256), nn.ReLU()),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.spectral(x.unsqueeze(1))  # Eq. 16      (N, B, P, P) -> (N, 8, B-12, P-4, P-4)
        return self.spatial(x)  # Eq. 17      -> (N, 256, P-8, P-8)


@register(
    "dacinet",
    title="DACINet",
    inputs=Inputs(components=36, patch=17),
    training=replace(TRAINING, drop_last=True),
    config=Config(),
    revision=1,
)
class DACINet(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int, config: Config) -> None:
        super().__init__()
        at_least(9 if config.hcl else 1, patch=patch)
        self.cifm = nn.Sequential(*(ContextBlock(config.kernel) for _ in range(2 if config.cifm else 0)))
        self.csda = nn.Identity() if config.attention == "none" else DoubleAttention(bands, config.attention == "cbam")
        self.hcl = HybridLayer(bands, config.kernel) if config.hcl else nn.Identity()
        channels, side = (256, patch - 8) if config.hcl else (bands, patch)
        self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1) if config.head == "pooled" else nn.Identity(), nn.Flatten())
        self.head = nn.Linear(channels if config.head == "pooled" else channels * side**2, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.cifm(x.unsqueeze(1)).squeeze(1)  # (N, B, P, P)
        x = self.hcl(self.csda(x))
        return self.head(self.pool(x))  # Eq. 18, before the softmax      (N, classes)
