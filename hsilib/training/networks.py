"""Training and applying networks: on patches or crops, and on a whole scene's graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hsilib.datasets.patches import Patches, pad
from hsilib.models import Inputs, Method, Training, View
from hsilib.training.hardware import Hardware
from hsilib.training.loop import Batches, History, Source, cross_entropy, train
from hsilib.training.tuning import for_prediction, tune


def recipe_of(method: Method) -> Training:
    assert method.training is not None, "only networks have a training recipe"
    return method.training


def build_network(method: Method, bands: int, classes: int, hardware: Hardware) -> Any:
    sizes = (bands, classes) if method.kind == "graph" else (bands, method.inputs.patch, classes)
    network = method.build(*sizes).to(hardware.device)
    return tune(network, hardware.device) if hardware.tuned else network


def cut(image: np.ndarray, inputs: Inputs, hardware: Hardware) -> Patches:
    """The patches of a preprocessed image, which stays on the device."""
    padded = torch.from_numpy(pad(image, inputs.patch, inputs.padding))
    return Patches(padded.to(hardware.device, hardware.dtype), inputs.patch)


def make_batches(
    method: Method, source: Source, samples: np.ndarray, known: np.ndarray, seed: int, hardware: Hardware
) -> Batches:
    """Batches of the numbered `samples`, whose labels 1..K stand at those numbers in `known`."""
    numbers, targets = torch.from_numpy(samples), torch.from_numpy(known.flat[samples].astype(np.int64) - 1)
    return Batches(source, numbers.to(hardware.device), targets.to(hardware.device), recipe_of(method), seed)


def train_on_batches(method: Method, network: Any, batches: Batches, hardware: Hardware) -> History:
    history = train(network, lambda: cross_entropy(network, *next(batches)), len(batches), recipe_of(method), hardware)
    finish(network, batches, hardware)
    return history


def finish(network: Any, batches: Batches, hardware: Hardware) -> None:
    """Let a network with a closed-form last stage fit it."""
    if hasattr(network, "finish"):
        parts = zip(batches.samples.split(64), batches.targets.split(64), strict=True)
        with torch.no_grad(), hardware.autocast():
            network.finish((batches.source(samples), targets) for samples, targets in parts)


@torch.inference_mode()
def probabilities(forward: Callable[[Tensor], Tensor], source: Source, samples: np.ndarray, hardware: Hardware) -> Any:
    """(samples, K). On a processor, small batches stay in the cache."""
    batches = torch.from_numpy(samples).to(hardware.device).split(64 if hardware.device == "cpu" else 512)
    with hardware.autocast():
        scores = torch.cat([forward(source(batch)).float() for batch in batches])
    return scores.softmax(dim=1).cpu().numpy()


def predict_patches(method: Method, network: nn.Module, view: View, hardware: Hardware) -> np.ndarray:
    """Class probabilities of the wanted pixels. Where they are dense, `local` features are computed once per pixel."""
    forward: Any = for_prediction(network) if hardware.tuned else network
    patches = cut(view.image, method.inputs, hardware)
    pixels = np.flatnonzero(view.wanted)
    dense = len(pixels) * patches.side**2 > 4 * view.wanted.size
    if hardware.tuned and hasattr(forward, "local") and hasattr(forward, "classify") and dense:
        patches, forward = _shared_features(forward.local, patches, hardware), forward.classify
    return probabilities(forward, patches, pixels, hardware)


@torch.inference_mode()
def _shared_features(
    local: Callable[[Tensor], Tensor], patches: Patches, hardware: Hardware, rows: int = 32
) -> Patches:
    image = patches.spectra.unflatten(0, (-1, patches.width)).permute(2, 0, 1)[None]
    with hardware.autocast():
        lost = patches.side - local(image[:, :, : patches.side, : patches.side]).shape[2]
        strips = [local(image[:, :, top : top + rows + lost]) for top in range(0, image.shape[2] - lost, rows)]
    return Patches(torch.cat([strip[0].permute(1, 2, 0) for strip in strips]), patches.side - lost)


def train_on_graph(method: Method, network: Any, view: View, hardware: Hardware) -> History:
    """Every step sees the whole scene, in float32, and the loss reads only the training pixels."""
    network.train().connect(view)
    image = torch.from_numpy(view.image).to(hardware.device)
    pixels = torch.from_numpy(np.flatnonzero(view.known)).to(hardware.device)
    targets = torch.from_numpy(view.known[view.known > 0].astype(np.int64) - 1).to(hardware.device)
    return train(
        network, lambda: cross_entropy(lambda x: network(x)[pixels], image, targets), 1, recipe_of(method), hardware
    )


@torch.no_grad()
def predict_graph(network: Any, view: View, hardware: Hardware) -> np.ndarray:
    network.eval().connect(view)
    scores = network(torch.from_numpy(view.image).to(hardware.device))
    return scores.softmax(dim=1).cpu().numpy()[view.wanted.ravel()]
