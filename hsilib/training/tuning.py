"""Swapping a network's plain layers for faster ones that compute the same function from the same parameters."""

from collections import Counter
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from hsilib.models.mstcc import PatchEmbedding
from hsilib.training.depthwise import DepthwiseConv2d, TiledEmbedding
from hsilib.training.volumes import BandedBatchNorm3d, BandedConv3d, Fold, VolumeConv2d

FASTER_ON_CPU: dict[type, Any] = {
    nn.Conv3d: BandedConv3d,
    nn.BatchNorm3d: BandedBatchNorm3d,
    nn.Flatten: Fold,
    nn.Conv2d: DepthwiseConv2d,
    PatchEmbedding: TiledEmbedding,
}
FASTER_ON_GPU: dict[type, Any] = {PatchEmbedding: TiledEmbedding}


def tune(network: nn.Module, device: str = "cpu") -> nn.Module:
    """Tune `network` in place. Its `state_dict` keeps the same keys and values."""
    if device == "cpu":
        _merge_folds(network)
    for layer in network.modules():
        faster = (FASTER_ON_CPU if device == "cpu" else FASTER_ON_GPU).get(type(layer))
        if faster is not None and faster.suits(layer):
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


def for_prediction(network: nn.Module) -> nn.Module:
    """A copy in evaluation mode, with each batch norm that follows a convolution folded into its weights."""
    network = deepcopy(network).eval()
    for layers in [layer for layer in network.modules() if type(layer) is nn.Sequential]:
        pairs: Any = pairwise(list(layers))
        for index, (conv, norm) in enumerate(pairs):
            is_norm = isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d) and norm.track_running_stats
            if is_norm and type(conv) in (nn.Conv2d, nn.Conv3d, BandedConv3d, VolumeConv2d):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network
