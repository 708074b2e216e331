"""Training and applying networks: on patches or crops, and on a whole scene's graph."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hsilib.datasets.patches import Patches, pad
from hsilib.models import Inputs, Method, Training, View
from hsilib.training.batches import SYMMETRIES, Batches, Source, hold_back, turn
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History, Objective, Outcome, cross_entropy, train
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


def train_on_samples(
    method: Method,
    network: Any,
    source: Source,
    known: np.ndarray,
    seed: int,
    hardware: Hardware,
    on_device: bool = True,
) -> History:
    """Learn from the samples whose label in `known` is not 0. `on_device` says that `source` reads no file."""
    batches, held = (
        make_batches(method, source, np.flatnonzero(labels), labels, seed, hardware)
        for labels in hold_back(known, recipe_of(method).validation, seed)
    )
    return train_on_batches(method, network, batches, held, hardware, method.static and on_device)


def train_on_batches(
    method: Method, network: Any, batches: Batches, held: Batches, hardware: Hardware, static: bool
) -> History:
    outcome = outcome_of(method, network, batches)
    objective = Objective(len(batches), lambda: (next(batches),), outcome, validation_of(network, held), static)
    history = train(network, objective, recipe_of(method), hardware)
    finish(network, batches, hardware)
    return history


def outcome_of(method: Method, network: nn.Module, batches: Batches) -> Callable[[Tensor], Outcome]:
    """From a draw of `batches` to the network's loss on it."""

    def outcome(draw: Tensor) -> Outcome:
        inputs, targets = batches(draw)
        return cross_entropy(network(inputs), targets, recipe_of(method).label_smoothing)

    return outcome


def validation_of(network: nn.Module, held: Batches) -> Callable[[], Outcome] | None:
    def validate() -> Outcome:
        return cross_entropy(torch.cat([network(inputs) for inputs, _ in held.in_order()]), held.targets)

    return validate if len(held.samples) else None


def finish(network: Any, batches: Batches, hardware: Hardware) -> None:
    """Let a network with a closed-form last stage fit it."""
    if hasattr(network, "finish"):
        with torch.no_grad(), hardware.autocast():
            network.finish(batches.in_order())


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


def train_on_graph(method: Method, network: Any, view: View, seed: int, hardware: Hardware) -> History:
    """Every step sees the whole scene, in float32, and the loss reads only the training pixels."""
    training = recipe_of(method)
    known, held = hold_back(view.known, training.validation, seed)

    def outcome_on(network: Any, image: np.ndarray, labels: np.ndarray, smoothing: float) -> Callable[[], Outcome]:
        arrays = image, np.flatnonzero(labels), labels[labels > 0].astype(np.int64) - 1
        scene, pixels, targets = (torch.from_numpy(array).to(hardware.device) for array in arrays)
        return lambda: cross_entropy(network(scene)[pixels], targets, smoothing)

    outcomes = []
    for way in range(SYMMETRIES if training.flips else 1):  # each way to lay the scene down has a graph of its own
        shared = {id(weight): weight for weight in network.state_dict(keep_vars=True).values()}
        twin = deepcopy(network, shared) if way else network
        turned = View(*(turn(array, way) for array in (view.image, view.valid, known, known > 0)))
        twin.train().connect(turned)
        outcomes.append(outcome_on(twin, turned.image, turned.known, training.label_smoothing))
    ways = torch.Generator().manual_seed(seed)
    objective = Objective(
        steps=1,
        draw=lambda: (torch.randint(len(outcomes), (), generator=ways),),
        outcome=lambda way: outcomes[way](),
        validate=outcome_on(network, view.image, held, 0) if held.any() else None,
    )
    return train(network, objective, training, hardware)


@torch.no_grad()
def predict_graph(network: Any, view: View, hardware: Hardware) -> np.ndarray:
    network.eval().connect(view)
    scores = network(torch.from_numpy(view.image).to(hardware.device))
    return scores.softmax(dim=1).cpu().numpy()[view.wanted.ravel()]
