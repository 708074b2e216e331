"""Networks that give one label to a square of pixels: the patch around a pixel, or a crop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from hsilib.datasets.crops import Crops
from hsilib.datasets.patches import Patches, pad
from hsilib.errors import InputError
from hsilib.fingerprint import code_of
from hsilib.training.adapted import USUAL, Adapted, as_written
from hsilib.training.batches import Batches, Source, batch_sizes, hold_back
from hsilib.training.cost import Cost, Size, activations, measure
from hsilib.training.fast.check import suitable
from hsilib.training.fast.prediction import Stages, for_prediction
from hsilib.training.fast.tuning import tune
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History, Objective, Outcome, cross_entropy, train
from hsilib.training.method import Fitted, Task, View
from hsilib.training.networks import Network
from hsilib.training.seeding import seeded
from hsilib.training.settings import Inputs

F = TypeVar("F", bound=Callable[..., Any])

KEEP_BYTES = 2**31  # a larger set of training crops is cut from the images again for every batch
WIDE = 2**22  # activations of one sample, from which fewer samples are predicted at once

_SIZES: dict[Any, Size] = {}


class PatchNetwork(Network):
    """The registered `nn.Module` is built as `Class(bands, patch, classes[, config])`.

    It maps patches in its `layout` to (N, classes) scores, or to a tuple that starts with them.
    """

    @property
    def reach(self) -> int:
        return self.inputs.patch // 2

    @property
    def static(self) -> bool:
        return self.tested and not self.name.endswith("vgg16")  # a replayed VGG-16 has been seen to end otherwise

    def check(self, on_crops: bool = False) -> None:
        if not on_crops:  # a crop needs no centre
            super().check()
        if self.inputs.patch > 1 and self.layout.replace("1", "") == "NB":
            raise InputError(f"{self.name} takes single spectra, but patch is {self.inputs.patch}. Use patch=1.")
        if self.recipe.label_smoothing and (self.loss or self.step):
            raise InputError(f"{self.name} has a loss of its own, which label_smoothing cannot reach. Smooth it there.")

    @property
    def adapted(self) -> bool:
        """Whether its network is wrapped. hsilib's own are written in the form that the wrapper gives."""
        return not self.built_in or self.layout != USUAL or bool(self.loss or self.step)

    def suited(self, blank: Fitted) -> Fitted:
        if self.loss or self.step:  # only scores are tried against their plain form, and these may read anything
            return replace(blank, hardware=Hardware(blank.hardware.device, tuned=False))
        bands, side = blank.projection.size, self.inputs.patch
        build = partial(self.network, bands, len(blank.classes))
        return replace(blank, hardware=suitable(blank.hardware, build, (bands, side, side), tested=self.tested))

    def network(self, bands: int, classes: int, hardware: Hardware) -> Any:
        build = partial(self.build, bands, self.inputs.patch, classes)
        network = (Adapted(build, self.layout, classes, self.name) if self.adapted else build()).to(hardware.device)
        if any(map(is_lazy, network.parameters())):  # such layers take their sizes from a first batch
            with torch.no_grad():
                network.eval()(torch.zeros(2, bands, self.inputs.patch, self.inputs.patch, device=hardware.device))
        return tune(network, hardware.device) if hardware.tuned else network

    def fit(self, blank: Fitted, task: Task) -> Fitted:
        blank, view = self.suited(blank), blank.whole_view(task)
        hardware = blank.hardware
        with hardware.in_use(), seeded(task.seed, hardware.device):
            network = self.network(blank.projection.size, len(blank.classes), hardware)
            history = self.learn(network, cut(view.image, self.inputs, hardware), view.known, task.seed, hardware)
        return replace(blank, model=network, history=history)

    def learn(
        self, network: Any, source: Source, known: np.ndarray, seed: int, hardware: Hardware, on_device: bool = True
    ) -> History:
        """From the samples whose label in `known` is not 0. `on_device` says that `source` reads no file."""
        batches, held = (
            self.batches(source, np.flatnonzero(labels), labels, seed, hardware)
            for labels in hold_back(known, self.recipe.validation, seed)
        )
        return self.learn_batches(network, batches, held, hardware, self.static and on_device)

    def learn_batches(self, network: Any, batches: Batches, held: Batches, hardware: Hardware, static: bool) -> History:
        outcome = self.outcome(network, batches)
        objective = Objective(len(batches), lambda: (next(batches),), outcome, validation(network, held), static)
        history = train(network, objective, self.recipe, hardware)
        finish(network, batches, hardware)
        return history

    def batches(self, source: Source, samples: np.ndarray, known: np.ndarray, seed: int, hardware: Hardware) -> Batches:
        """Of the numbered `samples`, whose labels 1..K stand at those numbers in `known`."""
        numbers, targets = torch.from_numpy(samples), torch.from_numpy(known.flat[samples].astype(np.int64) - 1)
        return Batches(
            source, numbers.to(hardware.device), targets.to(hardware.device), self.recipe, seed, hardware.laid_out
        )

    def outcome(self, network: nn.Module, batches: Batches) -> Callable[[Tensor], Outcome]:
        """From a draw of `batches` to the network's loss on it."""

        def outcome(draw: Tensor) -> Outcome:
            inputs, targets = batches(draw)
            if self.loss or self.step:
                return cast(Adapted, network).outcome(inputs, targets, self.loss, self.step)
            return cross_entropy(network(inputs), targets, self.recipe.label_smoothing)

        return outcome

    def predict(self, fitted: Fitted, view: View) -> np.ndarray:
        return self.apply(fitted.model, view, fitted.hardware)

    def apply(self, network: nn.Module, view: View, hardware: Hardware) -> np.ndarray:
        with hardware.in_use():
            patches, pixels = cut(view.image, self.inputs, hardware), np.flatnonzero(view.wanted)
            dense = len(pixels) * patches.side**2 > 4 * view.wanted.size
            return self.probabilities(network, patches, pixels, hardware, self.stages if dense else None)

    def probabilities(
        self, network: nn.Module, source: Source, samples: np.ndarray, hardware: Hardware, stages: Stages = None
    ) -> np.ndarray:
        """(samples, K). On a processor, small batches stay in the cache. A very wide network gets smaller ones."""
        numbers, forward = torch.from_numpy(samples).to(hardware.device), cast(Source, network)
        with torch.inference_mode(), hardware.autocast():
            values, first = activations(network, hardware.laid_out(source(numbers[:1])))
        at_once = max(1, (64 if hardware.device == "cpu" else 512) >> (values // WIDE).bit_length())
        if hardware.tuned:
            forward, source = for_prediction(network, source, numbers, hardware, stages, tested=self.tested)
        with torch.inference_mode(), hardware.autocast():
            scores = first.new_empty(len(numbers), first.shape[1], dtype=torch.float32)
            for batch, place in zip(numbers.split(at_once), scores.split(at_once), strict=True):
                place.copy_(forward(hardware.laid_out(source(batch))))
        return scores.softmax(dim=1).cpu().numpy()

    def fit_crops(self, blank: Fitted, crops: Crops, seed: int) -> Fitted:
        blank = self.suited(blank)
        source, known, hardware = _crop_source(blank, crops), blank.numbered(crops.labels), blank.hardware
        in_memory = len(crops) * crops.side**2 * blank.projection.size * hardware.dtype.itemsize <= KEEP_BYTES
        with hardware.in_use():
            if in_memory:
                kept = torch.cat([source(part).permute(0, 2, 3, 1) for part in torch.arange(len(crops)).split(256)])
                source = lambda batch: kept.index_select(0, batch).permute(0, 3, 1, 2)  # noqa: E731
            with seeded(seed, hardware.device):
                network = self.network(blank.projection.size, len(blank.classes), hardware)
                history = self.learn(network, source, known, seed, hardware, on_device=in_memory)
        return replace(blank, model=network, history=history)

    def predict_crops(self, fitted: Fitted, crops: Crops) -> np.ndarray:
        with fitted.hardware.in_use():
            result = self.probabilities(
                fitted.model, _crop_source(fitted, crops), np.arange(len(crops)), fitted.hardware
            )
        return fitted.classes[result.argmax(axis=1)]

    def size(self, bands: int, classes: int) -> Size:
        bands, patch = self.inputs.components or bands, self.inputs.patch
        key = (code_of(self.factory), self.factory, self.layout, repr(self.config), bands, patch, classes)
        if key not in _SIZES:
            with seeded(0):
                samples = torch.zeros(2 if self.adapted else 1, bands, patch, patch)
                _SIZES[key] = measure(self.network(bands, classes, Hardware(tuned=False)), samples)
        return _SIZES[key]

    def cost(
        self, shape: tuple[int, int, int], classes: int, samples: int, predicted: int, passes: float = 3.0
    ) -> Cost:
        """`passes` are those of one step. A backward pass costs two forward ones."""
        batches = batch_sizes(samples, self.recipe)
        return self.size(shape[2], classes).cost(passes, batches, self.recipe.epochs, predicted)


def cut(image: np.ndarray, inputs: Inputs, hardware: Hardware) -> Patches:
    """The patches of a preprocessed image, which stays on the device."""
    padded = torch.from_numpy(pad(image, inputs.patch, inputs.padding))
    return Patches(padded.to(hardware.device, hardware.dtype), inputs.patch)


def validation(network: nn.Module, held: Batches) -> Callable[[], Outcome] | None:
    def validate() -> Outcome:
        return cross_entropy(torch.cat([network(inputs) for inputs, _ in held.in_order()]), held.targets)

    return validate if len(held.samples) else None


def after_training(method: F) -> F:
    """Marks a network's method that fits a last stage in closed form.

    It is called once after training, in evaluation mode, with the training set as (patches, targets) pairs.
    """
    vars(method)["after_training"] = True
    return method


def finish(network: nn.Module, batches: Batches, hardware: Hardware) -> None:
    arranged, network = network.arranged if isinstance(network, Adapted) else lambda x: x, as_written(network)
    members = (member for base in type(network).__mro__ for member in vars(base).items())
    for name in dict.fromkeys(name for name, value in members if getattr(value, "after_training", None) is True):
        with torch.no_grad(), hardware.autocast():
            getattr(network, name)((arranged(patches), targets) for patches, targets in batches.in_order())


def _crop_source(fitted: Fitted, crops: Crops) -> Source:
    def source(batch: Tensor) -> Tensor:
        images = np.stack([fitted.projection(crops[number])[0] for number in batch.tolist()])
        return torch.from_numpy(images).to(fitted.hardware.device, fitted.hardware.dtype).permute(0, 3, 1, 2)

    return source
