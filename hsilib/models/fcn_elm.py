"""A stand-in for the FCN-ELM that MSTCC's paper compares with (doi:10.3390/app13095482): a fully convolutional network
whose features go to an extreme learning machine (ELM).

The source is probably Li et al., "Classification of Hyperspectral Imagery Using a New Fully Convolutional Neural
Network" (IEEE GRSL, 2018), of which we have neither text nor code.
Stated: the protocol, which is MSTCC's.
Assumed: every layer. The convolutions are trained through a temporary linear head, and `finish` then fits the ELM.

Shapes: N patches, B bands, side P.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.layers import conv_bn_relu
from hsilib.models.mstcc import INPUTS, TRAINING
from hsilib.models.registry import register
from hsilib.training.patch_networks import after_training

WIDTH = 32
HIDDEN = 1000


def full_precision(x: Tensor) -> AbstractContextManager[object]:
    """Switches autocast off on the device of `x`. The meta device, on which costs are counted, has none."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)


class ExtremeLearningMachine(nn.Module):
    """A fixed random sigmoid layer, then a ridge regression on one-hot targets. Nothing in it has a gradient."""

    mean: Tensor
    std: Tensor
    weight: Tensor
    bias: Tensor
    readout: Tensor
    fitted: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("std", torch.ones(features))
        self.register_buffer("weight", torch.randn(features, HIDDEN) * features**-0.5)
        self.register_buffer("bias", torch.randn(HIDDEN))
        self.register_buffer("readout", torch.zeros(HIDDEN, classes))
        self.register_buffer("fitted", torch.tensor(False))

    def hidden(self, x: Tensor) -> Tensor:
        with full_precision(x):
            return ((x.float() - self.mean) / self.std @ self.weight + self.bias).sigmoid()

    def fit(self, x: Tensor, targets: Tensor) -> None:
        std, mean = torch.std_mean(x.float(), dim=0, correction=0)
        self.mean.copy_(mean)
        self.std.copy_(std.where(std > 1e-6, 1.0))  # a unit that never fires is constant
        # (H^T H + I)^-1 H^T Y, summed in pieces. It needs float64, which not every accelerator has.
        gram = torch.eye(HIDDEN, dtype=torch.float64)
        moments = torch.zeros(self.readout.shape, dtype=torch.float64)
        for piece, labels in zip(x.split(4096), targets.cpu().split(4096), strict=True):
            h = self.hidden(piece).cpu().double()
            gram += h.T @ h
            moments += h.T @ F.one_hot(labels.long(), moments.shape[1]).double()
        self.readout.copy_(torch.linalg.solve(gram, moments).float())
        self.fitted.fill_(True)

    def forward(self, x: Tensor) -> Tensor:
        with full_precision(x):  # the readout's terms nearly cancel
            return self.hidden(x) @ self.readout


@register("fcn_elm", title="FCN-ELM", inputs=INPUTS, training=TRAINING, revision=1, stand_in=True)
class FCNELM(nn.Module):
    def __init__(self, bands: int, patch: int, classes: int) -> None:
        super().__init__()
        self.middle = patch // 2
        self.body = nn.Sequential(
            conv_bn_relu(nn.Conv2d(bands, WIDTH, 1)),
            conv_bn_relu(nn.Conv2d(WIDTH, WIDTH, 3, stride=2, padding=1)),  # side 27 -> 14
            conv_bn_relu(nn.Conv2d(WIDTH, WIDTH, 3, padding=1)),
            conv_bn_relu(nn.ConvTranspose2d(WIDTH, WIDTH, 3, stride=2, padding=1, output_padding=1 - patch % 2)),
        )
        self.head = nn.Linear(WIDTH, classes)
        self.elm = ExtremeLearningMachine(WIDTH + bands, classes)

    def features(self, x: Tensor) -> Tensor:
        """The centre's learned features, then its spectrum.      (N, B, P, P) -> (N, 32 + B)"""
        return torch.cat([maps[:, :, self.middle, self.middle] for maps in (self.body(x), x)], dim=1)

    @after_training
    @torch.no_grad()
    def finish(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Fit the ELM to the training set. From then on it gives the scores, which rank classes and are not logits."""
        pairs = [(self.features(patches.to(self.head.weight)), targets) for patches, targets in batches]
        features, targets = zip(*pairs, strict=True)
        self.elm.fit(torch.cat(features), torch.cat(targets))

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(x)
        scores = self.head(features[:, :WIDTH])
        return scores if self.training else torch.where(self.elm.fitted, self.elm(features), scores)
