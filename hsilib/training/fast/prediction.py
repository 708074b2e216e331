"""Faster prediction: batch norms are folded away, and overlapping patches share their first layers.

A method asks for the second with `register(..., stages=("local", "classify"))`. That promises that `forward(x)` is
`classify(local(x))`, and that `local` holds only unpadded convolutions and pointwise layers.
"""

from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from hsilib.datasets.patches import Patches
from hsilib.training.adapted import as_written
from hsilib.training.fast.check import FLOAT32, SAMPLES, close
from hsilib.training.fast.volumes import BandedBatchNorm3d, BandedConv3d, VolumeConv2d
from hsilib.training.hardware import Hardware

Batchwise = Callable[[Tensor], Tensor]
Stages = tuple[str, str] | None


def for_prediction(
    network: nn.Module, source: Any, samples: Tensor, hardware: Hardware, stages: Stages, tested: bool
) -> tuple[Batchwise, Batchwise]:
    """A network and a source of its inputs that together equal these. They are these if the faster ones differ or fail.

    With `stages`, `source` must be `Patches`. `tested` spares the comparison for a network that hsilib's tests cover.
    """
    try:
        if not tested and any(layer._forward_hooks or layer._forward_pre_hooks for layer in network.modules()):
            return network, source  # a copy's hooks would still act on the original
        faster: Any = folded(network)
        local, forward = (getattr(as_written(faster), name) for name in stages) if stages else (None, faster)
        if not tested and not _equal(network, local, forward, source(samples[:SAMPLES]).float()):
            return network, source
        return forward, shared_features(local, source, hardware) if local else source
    except Exception:
        if tested:
            raise
        return network, source


@torch.inference_mode()
def _equal(network: nn.Module, local: Batchwise | None, forward: Batchwise, x: Tensor) -> bool:
    """In float32. `local` sees the patches side by side, as it will see them within the scene."""
    features = x.clone()
    if local:
        side, joined = x.shape[2], local(torch.cat(list(x), dim=2)[None])[0]
        features = joined.unfold(2, joined.shape[1], side).permute(2, 0, 1, 3)
    return close([forward(features)], [network(x)], FLOAT32[0])


def folded(network: nn.Module) -> nn.Module:
    """A copy in evaluation mode, with each batch norm that follows a convolution folded into its weights."""
    network = deepcopy(network).eval()
    for layers in [layer for layer in network.modules() if type(layer) is nn.Sequential]:
        pairs: Any = pairwise(list(layers))
        for index, (conv, norm) in enumerate(pairs):
            is_norm = type(norm) in (nn.BatchNorm2d, nn.BatchNorm3d, BandedBatchNorm3d) and norm.track_running_stats
            if is_norm and type(conv) in (nn.Conv2d, nn.Conv3d, BandedConv3d, VolumeConv2d):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network


@torch.inference_mode()
def shared_features(local: Callable[[Tensor], Tensor], patches: Patches, hardware: Hardware, rows: int = 32) -> Patches:
    """`local` of every patch, computed once per pixel."""
    image = patches.spectra.unflatten(0, (-1, patches.width)).permute(2, 0, 1)[None]
    with hardware.autocast():
        lost = patches.side - local(image[:, :, : patches.side, : patches.side]).shape[2]
        strips = [local(image[:, :, top : top + rows + lost]) for top in range(0, image.shape[2] - lost, rows)]
    return Patches(torch.cat([strip[0].permute(1, 2, 0) for strip in strips]), patches.side - lost)
