"""The two sides of the benchmark. Both train the same network on the same pixels, in batches of the same size."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from hsilib.datasets import RandomShare, Shuffle, load_scene
from hsilib.datasets.patches import pad
from hsilib.datasets.preprocessing import blocks, fit_projection
from hsilib.models import Method, View
from hsilib.training.hardware import Hardware
from hsilib.training.patch_networks import cut


@dataclass(frozen=True)
class Task:
    """Indian Pines after the method's preprocessing, with a share of its labels."""

    method: Any
    view: View
    classes: int

    @classmethod
    def of(cls, method: Method, percent: float) -> "Task":
        scene, inputs = load_scene("indian_pines"), method.inputs
        image, valid = fit_projection(blocks(scene.cube), inputs.components, inputs.mnf, inputs.scaling)(scene.cube)
        train = RandomShare(percent, "total").draw(scene, 0).train
        return cls(method, View(image, valid, scene.labels * train, train), len(scene.class_names))

    @property
    def backbone(self) -> Any:
        return getattr(self.method, "backbone", self.method)

    def network(self, hardware: Hardware) -> Any:
        return self.backbone.network(self.view.image.shape[2], self.classes, hardware)


class Tuned:
    """hsilib's own code, as a run calls it. Cutting patches counts towards its time."""

    def __init__(self, task: Task, device: str) -> None:
        self.task, self.hardware = task, Hardware.detect(device)
        self.network = task.network(self.hardware)

    def train(self, epochs: int) -> None:
        method, view = self.task.method.configured(epochs=epochs), self.task.view
        if method.wrapper:
            method.learn(lambda: self.network, view, np.zeros_like(view.known), 0, self.hardware)
            return
        patches = cut(view.image, method.inputs, self.hardware)
        method.learn(self.network, patches, view.known, 0, self.hardware)

    def strips(self, first: int, last: int) -> Any:
        """The work of predicting these rows, as things to give to `predict`."""
        view, halo = self.task.view, self.task.method.inputs.patch // 2
        rows, wanted = np.s_[max(0, first - halo) : last + halo], np.zeros_like(view.valid)
        wanted[first:last] = True
        yield View(view.image[rows], view.valid[rows], view.known[rows], wanted[rows])

    def predict(self, view: View) -> None:
        self.task.backbone.apply(self.network, view, self.hardware)


class Plain:
    """The usual script: float32, standard layers, and a `DataLoader` over patches cut before the clock starts."""

    def __init__(self, task: Task, device: str) -> None:
        self.task, self.hardware = task, replace(Hardware.detect(device), tuned=False, bfloat16=False)
        self.network, self.recipe = task.network(self.hardware), task.backbone.recipe
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.recipe.lr)
        image, known = task.view.image, task.view.known
        self.windows, self.loaders = self._windows(image), [self._loader(image, known)]
        if task.method.wrapper:
            shuffle = Shuffle(known.shape, task.method.wrapper.shuffle, 0)
            self.loaders.append(self._loader(shuffle(image), shuffle(known)))

    def _windows(self, image: np.ndarray) -> np.ndarray:
        inputs = self.task.method.inputs
        return sliding_window_view(pad(image, inputs.patch, inputs.padding), (inputs.patch,) * 2, axis=(0, 1))

    def _loader(self, image: np.ndarray, known: np.ndarray) -> DataLoader[Any]:
        patches = torch.from_numpy(np.ascontiguousarray(self._windows(image)[known > 0]))
        dataset = TensorDataset(patches, torch.from_numpy(known[known > 0] - 1))
        return DataLoader(dataset, self.recipe.batch, shuffle=True, drop_last=self.recipe.drop_last)

    def train(self, epochs: int) -> None:
        self.network.train()
        device = self.hardware.device
        for _ in range(epochs):
            for batches in zip(*self.loaders, strict=True):
                losses = [F.cross_entropy(self.network(x.to(device)), y.to(device)) for x, y in batches]
                self.optimiser.zero_grad()
                (self.task.method.wrapper.fused_loss(*losses) if len(losses) == 2 else losses[0]).backward()
                self.optimiser.step()

    def strips(self, first: int, last: int) -> Any:
        """Two rows at a time: all the patches of a scene would not fit in memory."""
        for row in range(first, last, 2):
            yield torch.from_numpy(np.ascontiguousarray(self.windows[row : min(row + 2, last)])).flatten(0, 1)

    @torch.no_grad()
    def predict(self, patches: Tensor) -> None:
        self.network.eval()
        for (batch,) in DataLoader(TensorDataset(patches), self.recipe.batch):
            self.network(batch.to(self.hardware.device)).argmax(dim=1).cpu()
