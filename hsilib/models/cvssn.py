"""CVSSN, from "Exploring the Relationship Between Center and Neighborhoods" (Li et al., IEEE TCSVT 33(4), 2023): pixels
are weighted by their likeness to the centre, once on the spectra and once on learned features.

Layers and recipe follow the authors' release, `lms-07/CVSSN`. It reads both weighted arrays back without transposing
them, which scrambles positions and channels. We keep this, since the published numbers come from it.
Changed: a spectrum too short to fill a map with one reflection is reflected again.

Shapes: N patches, B bands, C channels, side P.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.dacinet import TRAINING
from hsilib.models.registry import register
from hsilib.training.settings import Inputs

WIDTH = 128


def nearness(a: Tensor, b: Tensor) -> Tensor:
    """1 / (1 + Euclidean distance), along the last axis."""
    return 1 / (1 + torch.linalg.vector_norm(a - b, dim=-1))


def add_scrambled(x: Tensor, weighted: Tensor) -> Tensor:
    """Adds a (N, P*P, C) array to a (N, C, P, P) one in the order of its values, as the release does."""
    return x + weighted.reshape(x.shape)


class Fusion(nn.Module):
    """Lays the centre's spectrum out as P x P maps, and appends them to the patch."""

    order: Tensor

    def __init__(self, bands: int, patch: int) -> None:
        super().__init__()
        order = np.pad(np.arange(bands), (0, -bands % patch**2), mode="reflect").reshape(-1, patch, patch)
        self.register_buffer("order", torch.tensor(order), persistent=False)
        self.channels = bands + len(order)

    def forward(self, x: Tensor) -> Tensor:
        middle = x.shape[2] // 2
        return torch.cat([x, x[:, :, middle, middle][:, self.order]], dim=1)


class InputWeighting(nn.Module):
    """Weights the spectra by a learned mix of their nearness and their cosine to the centre."""

    def __init__(self, centre: int) -> None:
        super().__init__()
        self.centre = centre
        self.mix = nn.Parameter(torch.tensor(0.5))

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.flatten(2).mT  # (N, P*P, C)
        centre = pixels[:, self.centre, None]
        by_distance = nearness(centre, pixels).softmax(dim=1)
        by_angle = F.cosine_similarity(centre, pixels, dim=2).softmax(dim=1)
        share = self.mix.sigmoid()
        return add_scrambled(x, (share * by_distance + (1 - share) * by_angle).unsqueeze(2) * pixels)


class FeatureWeighting(nn.Module):
    """Attention with a single query, the centre's, and nearness in place of the dot product."""

    def __init__(self, centre: int) -> None:
        super().__init__()
        self.centre = centre
        self.qkv = nn.Conv2d(WIDTH, 3 * WIDTH, 1, bias=False)
        self.norm = nn.BatchNorm2d(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).flatten(2).mT.chunk(3, dim=2)  # each (N, P*P, C)
        weights = nearness(q[:, self.centre, None], k).softmax(dim=1)
        return self.norm(add_scrambled(x, weights.unsqueeze(2) * v))


def separable(channels: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        *(nn.BatchNorm2d(channels), nn.Conv2d(channels, WIDTH, 1, bias=False), nn.LeakyReLU()),
        *(nn.Conv2d(WIDTH, WIDTH, kernel, padding=kernel // 2, groups=WIDTH), nn.ReLU()),
    )


@register("cvssn", title="CVSSN", inputs=Inputs(patch=9), training=TRAINING, revision=1)
class CVSSN(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        centre = (patch // 2) * (patch + 1)  # in raster order
        fusion = Fusion(bands, patch)
        self.spectral = nn.Sequential(
            *(fusion, InputWeighting(centre)),
            *(separable(fusion.channels, 1), separable(WIDTH, 3), FeatureWeighting(centre)),
        )
        self.fine = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.LeakyReLU())
        self.coarse = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU())
        self.head = nn.Sequential(
            *(nn.BatchNorm2d(WIDTH), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
            *(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, classes)),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.spectral(x)  # (N, B, P, P) -> (N, 128, P, P)
        return self.head(self.fine(x) + self.coarse(x))
