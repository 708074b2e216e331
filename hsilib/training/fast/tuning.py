"""Swapping a network's plain layers for faster ones that compute the same function from the same parameters."""

from collections import Counter
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import nn

from hsilib import fingerprint
from hsilib.training.fast.depthwise import DepthwiseConv2d
from hsilib.training.fast.volumes import BandedBatchNorm3d, BandedConv3d, Fold, VolumeConv2d

L = TypeVar("L", bound=type)

FASTER_ON_CPU: dict[type, Any] = {
    nn.Conv3d: BandedConv3d,
    nn.BatchNorm3d: BandedBatchNorm3d,
    nn.Flatten: Fold,
    nn.Conv2d: DepthwiseConv2d,
}


def faster_form(subclass: L) -> L:
    """Marks a subclass of a model's own layer as its faster equal, unless it has a `suits(layer)` that says no.

    Once either class is edited, the plain layer is used, so that the edit takes effect.
    """
    plain: Any = subclass.__base__
    plain.faster_form = subclass
    return subclass


def tune(network: nn.Module, device: str = "cpu") -> nn.Module:
    """Tune `network` in place. Its `state_dict` keeps the same keys and values."""
    if device == "cpu":
        _merge_folds(network)
    for layer in network.modules():
        faster = FASTER_ON_CPU.get(type(layer)) if device == "cpu" else None
        if "faster_form" in vars(type(layer)) and not fingerprint.unknown(fingerprint.code_of(type(layer))):
            faster = layer.faster_form
        if faster is not None and (not hasattr(faster, "suits") or faster.suits(layer)):
            layer.__class__ = faster
        if isinstance(layer, nn.ReLU):  # in place on a view, its gradient would be copied into the wrong layout
            layer.inplace = False
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return network


def _merge_folds(network: nn.Module) -> None:
    """Where a volume is flattened just before a 2D convolution, let the convolution read the volume itself."""
    uses = Counter(layer for _, layer in network.named_modules(remove_duplicate=False))
    for layers in [layer for layer in network.modules() if type(layer) is nn.Sequential]:
        for index, (fold, conv) in enumerate(pairwise(list(layers))):
            while type(conv) is nn.Sequential and len(conv):
                conv = conv[0]
            is_fold = type(fold) is nn.Flatten and (fold.start_dim, fold.end_dim) == (1, 2)
            if is_fold and type(conv) is nn.Conv2d and conv.groups == 1 and uses[conv] == 1:
                layers[index], conv.__class__ = nn.Identity(), VolumeConv2d
