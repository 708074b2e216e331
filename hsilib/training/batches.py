"""A training set, served in batches: shuffled, flipped and turned, with some of it held back for validation."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hsilib.datasets.splits import class_sizes, sample
from hsilib.errors import InputError
from hsilib.training.settings import Training

Source = Callable[[Tensor], Tensor]  # sample numbers -> a batch of inputs

SYMMETRIES = 8  # of a square: four quarter turns, each with and without a flip


def batch_sizes(samples: int, training: Training) -> list[int]:
    """The batches of one epoch. A last batch of one sample is left out, since batch norm cannot use it."""
    full, rest = divmod(samples, training.batch)
    keep_rest = not full or (rest > 1 and not training.drop_last)
    return [training.batch] * full + [rest] * keep_rest


class Batches:
    """Samples in a new order every epoch, from a random stream of their own. `batches(next(batches))` is a batch."""

    def __init__(
        self,
        source: Source,
        samples: Tensor,
        targets: Tensor,
        training: Training,
        seed: int,
        laid_out: Source = lambda batch: batch,
    ) -> None:
        self.laid_out = laid_out
        self.source, self.samples, self.targets, self.flips = source, samples, targets, training.flips
        self.sizes = batch_sizes(len(samples), training)
        self.generator = torch.Generator().manual_seed(seed)
        self.pending: Iterator[Tensor] = iter(())

    def __len__(self) -> int:
        return len(self.sizes)

    def __next__(self) -> Tensor:
        """A draw. Its first row says which samples, and with `flips` its second row says how to turn each."""
        if (draw := next(self.pending, None)) is not None:
            return draw
        rows = [torch.randperm(len(self.samples), generator=self.generator)]
        if self.flips:
            rows.append(torch.randint(SYMMETRIES, rows[0].shape, generator=self.generator))
        self.pending = iter(torch.stack(rows).to(self.samples.device)[:, : sum(self.sizes)].split(self.sizes, dim=1))
        return next(self.pending)

    def __call__(self, draw: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs and the targets of a draw."""
        inputs = self.source(self.samples[draw[0]])
        return self.laid_out(turn_each(inputs, draw[1]) if self.flips else inputs), self.targets[draw[0]]

    def in_order(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Every sample once, as it lies in the scene."""
        for samples, targets in zip(self.samples.split(64), self.targets.split(64), strict=True):
            yield self.laid_out(self.source(samples)), targets


def turn(image: np.ndarray, symmetry: int) -> np.ndarray:
    """One of the eight ways to lay a (rows, columns, ...) image down. 0 leaves it as it is."""
    return np.ascontiguousarray(np.rot90(image[::-1] if symmetry >= 4 else image, symmetry % 4))


def turn_each(patches: Tensor, symmetries: Tensor) -> Tensor:
    """`turn` for a batch of (N, bands, side, side) patches, each by its own symmetry."""
    count, bands, side, _ = patches.shape
    pixels = _origins(side, patches.device)[symmetries] + side**2 * torch.arange(count, device=patches.device)[:, None]
    spectra = patches.permute(0, 2, 3, 1).reshape(-1, bands).index_select(0, pixels.flatten())
    return spectra.view(count, side, side, bands).permute(0, 3, 1, 2)


@cache
def _origins(side: int, device: torch.device) -> Tensor:
    """(symmetries, pixels): where each pixel of a turned patch comes from."""
    numbers = np.arange(side**2).reshape(side, side)
    return torch.from_numpy(np.stack([turn(numbers, way).ravel() for way in range(SYMMETRIES)])).to(device)


def hold_back(known: np.ndarray, percent: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels to train on, and `percent` of each class to validate on. Every class keeps one to train on."""
    counts = [min(size - 1, round(size * percent / 100)) for size in class_sizes(known)]
    if percent and not sum(counts):
        raise InputError(f"validation={percent:g} holds back none of so few labels. Use a larger percentage, or 0.")
    held = sample(known, counts, np.random.default_rng([seed, 3]))
    return known * ~held, known * held
