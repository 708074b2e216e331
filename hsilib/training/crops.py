"""Fitting a patch network to whole crops, each with one label."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hsilib.datasets.crops import Crops
from hsilib.datasets.preprocessing import fit_projection
from hsilib.models import Method
from hsilib.training import networks
from hsilib.training.batches import Source
from hsilib.training.fitting import Fitted
from hsilib.training.hardware import Hardware
from hsilib.training.seeding import seeded
from hsilib.training.tuning import for_prediction

KEEP_BYTES = 2**31  # a larger training set is cut from the images again for every batch


def fit_crops(method: Method, crops: Crops, seed: int, hardware: Hardware) -> Fitted:
    """Learn from all of `crops`. Preprocessing sees nothing else."""
    inputs = method.inputs
    projection = fit_projection(crops, inputs.components, inputs.mnf, inputs.scaling)
    fitted = Fitted(method, np.unique(crops.labels), projection, hardware)
    source, known = _source(fitted, crops), fitted.numbered(crops.labels)
    in_memory = len(crops) * crops.side**2 * projection.size * hardware.dtype.itemsize <= KEEP_BYTES
    with hardware.in_use():
        if in_memory:
            kept = torch.cat([source(part).permute(0, 2, 3, 1) for part in torch.arange(len(crops)).split(256)])
            source = lambda batch: kept.index_select(0, batch).permute(0, 3, 1, 2)  # noqa: E731
        with seeded(seed, hardware.device):
            model = networks.build_network(method, projection.size, len(fitted.classes), hardware)
            history = networks.train_on_samples(method, model, source, known, seed, hardware, on_device=in_memory)
    return replace(fitted, model=model, history=history)


def predict_crops(fitted: Fitted, crops: Crops) -> np.ndarray:
    with fitted.hardware.in_use():
        network = for_prediction(fitted.model) if fitted.hardware.tuned else fitted.model
        probabilities = networks.probabilities(network, _source(fitted, crops), np.arange(len(crops)), fitted.hardware)
    return fitted.classes[probabilities.argmax(axis=1)]


def _source(fitted: Fitted, crops: Crops) -> Source:
    def cut(batch: Tensor) -> Tensor:
        images = np.stack([fitted.projection(crops[number])[0] for number in batch.tolist()])
        return torch.from_numpy(images).to(fitted.hardware.device, fitted.hardware.dtype).permute(0, 3, 1, 2)

    return cut
