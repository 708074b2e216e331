"""What a layer of a fitted patch network computes for each pixel."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hsilib.errors import InputError, unknown
from hsilib.training.adapted import as_written
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted
from hsilib.training.patch_networks import cut

BATCH = 64


def layer_features(fitted: Fitted, cube: np.ndarray, wanted: np.ndarray, layer: str | None, tile: int) -> np.ndarray:
    """(wanted pixels in raster order, values) of the layer's output; without a name, of the last linear layer's input.

    They come from plain layers in float32, since tuning merges some layers. A pixel without data gets NaN.
    """
    method, hardware = fitted.method, Hardware(fitted.hardware.device, tuned=False)
    if method.size(fitted.projection.size, len(fitted.classes)) is None:
        raise InputError(f"{method.name} has no layers that work pixel by pixel. Use a patch network.")
    network = method.restore(replace(fitted, hardware=hardware), method.store(fitted.model), 0).model
    layers, seen = {name: part for name, part in as_written(network).named_modules() if name}, dict[str, Any]()
    if layer is None:
        for part in (part for part in layers.values() if isinstance(part, nn.Linear)):
            part.register_forward_pre_hook(lambda _, inputs: seen.update(last=_copy(inputs)))
    elif layer in layers:
        layers[layer].register_forward_hook(lambda _, __, outputs: seen.update(last=_copy(outputs)))
    else:
        raise unknown("layer", layer, layers)

    rows, result = np.cumsum(wanted).reshape(wanted.shape) - 1, None
    for piece, view in fitted.views(cube, None, wanted, tile, None):
        patches, pixels = cut(view.image, method.inputs, hardware), np.flatnonzero(view.wanted)
        for start in range(0, len(pixels), BATCH):
            batch = pixels[start : start + BATCH]
            full = torch.from_numpy(np.resize(batch, BATCH)).to(hardware.device)  # so that the batch's axis is known
            with hardware.in_use(), torch.inference_mode():
                network(hardware.laid_out(patches(full)))
            if "last" not in seen or len(seen["last"]) != BATCH:
                what = f"The layer {layer!r}" if layer else "The last linear layer"
                raise InputError(f"{what} gives no row for each pixel. Name another layer: {', '.join(layers)}.")
            values = seen["last"].reshape(BATCH, -1)[: len(batch)].cpu().numpy()
            if result is None:
                result = np.full((np.count_nonzero(wanted), values.shape[1]), np.nan, np.float32)
            result[rows[piece.outer].flat[batch]] = values
    if result is None:
        raise InputError("None of the chosen pixels has data. Give a mask that holds some.")
    return result


def _copy(values: Any) -> Tensor:
    """A later layer may work in place."""
    return (values[0] if isinstance(values, tuple | list) else values).clone()
