"""What both kinds of network share: a training recipe, and weights to store."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from hsilib.training.adapted import as_written
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted, Method, Stored
from hsilib.training.seeding import seeded
from hsilib.training.settings import Training

PREFIX = "network."


class Network(Method):
    @property
    def recipe(self) -> Training:
        assert self.training is not None
        return self.training

    def suited(self, blank: Fitted) -> Fitted:
        """`blank`, with as much of its hardware's speed as this network can use."""
        raise NotImplementedError

    def network(self, bands: int, classes: int, hardware: Hardware) -> Any:
        """An untrained network, on the device."""
        raise NotImplementedError

    def store(self, model: nn.Module) -> Stored:
        return {PREFIX + name: value.cpu().numpy() for name, value in as_written(model).state_dict().items()}

    def restore(self, blank: Fitted, stored: Stored, seed: int) -> Fitted:
        blank = self.suited(blank)
        with seeded(0):
            network = self.network(blank.projection.size, len(blank.classes), blank.hardware)
        names = [name for name in stored if name.startswith(PREFIX)]
        as_written(network).load_state_dict({name.removeprefix(PREFIX): torch.tensor(stored[name]) for name in names})
        return replace(blank, model=network.eval())
