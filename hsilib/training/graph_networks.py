"""Networks that see a whole scene at once."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from hsilib.training.batches import SYMMETRIES, hold_back, turn
from hsilib.training.cost import MULTIPLY_ADDS_PER_SECOND, Cost
from hsilib.training.fast.tuning import tune
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History, Objective, Outcome, cross_entropy, train
from hsilib.training.method import Fitted, Task, View
from hsilib.training.networks import Network
from hsilib.training.seeding import seeded

BYTES_PER_PIXEL = 20_000  # of the activations and their gradients


class GraphNetwork(Network):
    """The registered `nn.Module` is built as `Class(bands, classes[, config])`.

    It maps (rows, columns, bands) to (rows * columns, classes) scores. Its `connect(view)` builds the graph of a scene,
    and is called in training mode to fit, and in evaluation mode to predict.
    """

    @property
    def reach(self) -> None:
        return None

    def suited(self, blank: Fitted) -> Fitted:
        """Float32, and faster layers only where hsilib's tests have compared them."""
        return replace(blank, hardware=Hardware(blank.hardware.device, tuned=blank.hardware.tuned and self.tested))

    def network(self, bands: int, classes: int, hardware: Hardware) -> Any:
        network = self.build(bands, classes).to(hardware.device)
        return tune(network, hardware.device) if hardware.tuned else network

    def fit(self, blank: Fitted, task: Task) -> Fitted:
        blank, view = self.suited(blank), blank.whole_view(task)
        with blank.hardware.in_use(), seeded(task.seed, blank.hardware.device):
            network = self.network(blank.projection.size, len(blank.classes), blank.hardware)
            return replace(blank, model=network, history=self.learn(network, view, task.seed, blank.hardware))

    def learn(self, network: Any, view: View, seed: int, hardware: Hardware) -> History:
        """Every step sees the whole scene, in float32, and the loss reads only the training pixels."""
        training = self.recipe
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

    def predict(self, fitted: Fitted, view: View) -> np.ndarray:
        with fitted.hardware.in_use(), torch.no_grad():
            fitted.model.eval().connect(view)
            scores = fitted.model(torch.from_numpy(view.image).to(fitted.hardware.device))
            return scores.softmax(dim=1).cpu().numpy()[view.wanted.ravel()]

    def cost(self, shape: tuple[int, int, int], classes: int, samples: int, predicted: int) -> Cost:
        """About one multiply-add per weight and pixel, in float32."""
        with seeded(0):
            weights = sum(p.numel() for p in self.build(self.inputs.components or shape[2], classes).parameters())
        pixel_steps = shape[0] * shape[1] * self.recipe.epochs
        work = 3.0 * weights * pixel_steps
        return Cost(
            work, 2 * work / MULTIPLY_ADDS_PER_SECOND + pixel_steps * 5e-6, BYTES_PER_PIXEL * shape[0] * shape[1]
        )
