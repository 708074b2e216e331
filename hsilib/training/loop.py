"""The one training loop. A method changes what it learns from by bringing its own `Objective`."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from math import cos, pi
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, StepLR

from hsilib.errors import InputError
from hsilib.training.hardware import Hardware
from hsilib.training.progress import reporting
from hsilib.training.replay import replayed
from hsilib.training.settings import Training


class Outcome(NamedTuple):
    loss: Tensor
    scores: Tensor
    targets: Tensor


@dataclass(frozen=True)
class Objective:
    """What a network learns from. Drawing a batch is kept apart from computing on it, so a GPU can replay a step."""

    steps: int  # in an epoch
    draw: Callable[[], tuple[Tensor, ...]]  # the next step's random choices, such as its sample numbers
    outcome: Callable[..., Outcome]  # of the network, given those choices
    validate: Callable[[], Outcome] | None = None  # on the samples that are held back
    static: bool = False  # `outcome` does the same operations on every draw of one shape


@dataclass
class History:
    """Per epoch, the mean loss and the accuracy in percent: over its training batches, and on held-back samples."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        """The best epoch has the highest validation accuracy, and among equals the lowest validation loss."""
        merits = [(right, -loss) for right, loss in zip(self.validation_accuracy, self.validation_loss, strict=True)]
        return len(merits) - 1 - merits.index(max(merits))


def train(network: nn.Module, objective: Objective, training: Training, hardware: Hardware) -> History:
    """Follow the gradient of the objective's loss. Leaves `network` in evaluation mode."""
    optimiser = make_optimiser(network, training, hardware)
    schedule = make_schedule(optimiser, training)
    history, best_weights = History(), None

    def step(*choices: Tensor) -> tuple[Tensor, Tensor]:
        with hardware.autocast():
            loss, scores, targets = objective.outcome(*choices)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach(), scores.argmax(dim=1) == targets

    with replayed(step, objective.static and hardware.replays) as take_step, reporting(training.epochs) as report:
        for epoch in range(1, training.epochs + 1):
            network.train()
            losses, hits = zip(*(take_step(*objective.draw()) for _ in range(objective.steps)), strict=True)
            schedule.step()
            hardware.wait()

            mean_loss = torch.stack(losses).mean()  # read once an epoch, so that a GPU is not made to wait
            if not mean_loss.isfinite():
                raise InputError(f"Training diverged in epoch {epoch}. Use an lr below {training.lr:g}.")
            history.loss.append(mean_loss.item())
            history.accuracy.append(_percent(torch.cat(hits)))

            if objective.validate:
                network.eval()
                with torch.no_grad(), hardware.autocast():
                    loss, scores, targets = objective.validate()
                history.validation_loss.append(loss.item())
                history.validation_accuracy.append(_percent(scores.argmax(dim=1) == targets))
                if history.epochs_since_best == 0:
                    best_weights = deepcopy(network.state_dict())
            report(history)
            if training.patience and objective.validate and history.epochs_since_best == training.patience:
                break
        optimiser.zero_grad()

    if best_weights:
        network.load_state_dict(best_weights)
    network.eval()
    return history


def cross_entropy(scores: Tensor, targets: Tensor, smoothing: float = 0.0) -> Outcome:
    """The usual loss. With `smoothing`, that share of each target is spread over all the classes."""
    scores = scores.float()
    return Outcome(F.cross_entropy(scores, targets, label_smoothing=smoothing), scores, targets)


def make_optimiser(network: nn.Module, training: Training, hardware: Hardware) -> Optimizer:
    weights, decay, replays = network.parameters(), training.weight_decay, hardware.replays
    lr = torch.tensor(training.lr, device=hardware.device) if replays else training.lr  # a replay sees it change
    if training.optimiser in ("adam", "adamw"):
        kind = AdamW if training.optimiser == "adamw" else Adam
        return kind(weights, lr, weight_decay=decay, fused=hardware.tuned, capturable=replays)
    nesterov = training.optimiser == "nesterov"
    return SGD(weights, lr, training.momentum, weight_decay=decay, nesterov=nesterov, fused=replays or None)


def make_schedule(optimiser: Optimizer, training: Training) -> LRScheduler:
    """It sets the rate once an epoch."""
    if training.schedule == "cosine":
        return LambdaLR(optimiser, lambda epoch: (1 + cos(pi * epoch / training.epochs)) / 2)
    return StepLR(optimiser, training.decay_every or training.epochs, training.decay_factor or 1)


def _percent(hits: Tensor) -> float:
    return 100 * hits.float().mean().item()
