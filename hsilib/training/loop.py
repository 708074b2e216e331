"""The one training loop. A method changes what it learns from by bringing its own step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.errors import InputError
from hsilib.models import Training
from hsilib.training.hardware import Hardware

Source = Callable[[Tensor], Tensor]  # sample numbers -> a batch of inputs


class Outcome(NamedTuple):
    loss: Tensor
    scores: Tensor
    targets: Tensor


@dataclass
class History:
    """Per epoch, over its training batches: the mean loss, and the accuracy in percent."""

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)


def batch_sizes(samples: int, training: Training) -> list[int]:
    """The batches of one epoch. A last batch of one sample is left out, since batch norm cannot use it."""
    full, rest = divmod(samples, training.batch)
    keep_rest = not full or (rest > 1 and not training.drop_last)
    return [training.batch] * full + [rest] * keep_rest


class Batches:
    """A training set, served in a new order every epoch from a random stream of its own."""

    def __init__(self, source: Source, samples: Tensor, targets: Tensor, training: Training, seed: int) -> None:
        self.source, self.samples, self.targets = source, samples, targets
        self.sizes = batch_sizes(len(samples), training)
        self.generator = torch.Generator().manual_seed(seed)
        self.pending: Iterator[tuple[Tensor, Tensor]] = iter(())

    def __len__(self) -> int:
        return len(self.sizes)

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        order = torch.randperm(len(self.samples), generator=self.generator).to(self.samples.device)
        for chosen in order[: sum(self.sizes)].split(self.sizes):
            yield self.source(self.samples[chosen]), self.targets[chosen]

    def __next__(self) -> tuple[Tensor, Tensor]:
        if (batch := next(self.pending, None)) is None:
            self.pending = self.epoch()
            return next(self.pending)
        return batch


def cross_entropy(network: Callable[[Tensor], Tensor], inputs: Tensor, targets: Tensor) -> Outcome:
    """The usual step."""
    scores = network(inputs).float()
    return Outcome(F.cross_entropy(scores, targets), scores, targets)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make initial weights, dropout and CUDA's choice of kernels repeatable, and restore the caller's state after."""
    with (
        torch.random.fork_rng(devices=range(torch.cuda.device_count())),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True),
    ):
        torch.manual_seed(seed)
        yield


def make_optimiser(network: nn.Module, training: Training, fused: bool) -> torch.optim.Optimizer:
    parameters, decay = network.parameters(), training.weight_decay
    if training.optimiser == "adam":
        return torch.optim.Adam(parameters, training.lr, weight_decay=decay, fused=fused)
    nesterov = training.optimiser == "nesterov"
    return torch.optim.SGD(parameters, training.lr, training.momentum, weight_decay=decay, nesterov=nesterov)


def train(
    network: nn.Module, step: Callable[[], Outcome], steps: int, training: Training, hardware: Hardware
) -> History:
    """Call `step` so many times an epoch, and follow the gradient of its loss. Leaves `network` in evaluation mode."""
    optimiser = make_optimiser(network, training, fused=hardware.tuned)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, training.decay_every or 1, training.decay_factor)
    history = History()
    network.train()
    for _ in range(training.epochs):
        losses, hits = [], []
        for _ in range(steps):
            with hardware.autocast():
                loss, scores, targets = step()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())  # read once an epoch, so that a GPU is not made to wait
            hits.append(scores.argmax(dim=1) == targets)
        if training.decay_every:
            schedule.step()
        mean_loss = torch.stack(losses).mean()
        if not mean_loss.isfinite():
            raise InputError(f"Training diverged in epoch {len(history.loss) + 1}. Use an lr below {training.lr:g}.")
        history.loss.append(mean_loss.item())
        history.accuracy.append(100 * torch.cat(hits).float().mean().item())
    optimiser.zero_grad()
    network.eval()
    return history
