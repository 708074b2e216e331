"""SKDN's steps, which take one batch from the original scene and one from its shuffled copy."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hsilib.datasets.shuffling import Shuffle
from hsilib.models import Method, View
from hsilib.training.batches import Batches, hold_back
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History, Objective, Outcome, train
from hsilib.training.networks import cut, finish, make_batches, outcome_of, recipe_of, train_on_batches, validation_of
from hsilib.training.seeding import seeded

REMEMBERED = 200  # forward passes. A batch norm's running statistics keep 0.9 ** 200, or 7e-10, of any before them.


def train_skdn(
    method: Method, build: Callable[[], Any], view: View, second: np.ndarray, seed: int, hardware: Hardware
) -> tuple[Any, Any, History]:
    """The networks for the original and for the shuffled scene, which are one object unless the reading is literal.

    `second` holds the labels of the second draw T', at their original positions.
    """
    config, training = method.wrapper, recipe_of(method)
    shuffle = Shuffle(view.known.shape, config.shuffle, seed)
    moved_to = np.argsort(shuffle.origin)
    known, held = hold_back(view.known, training.validation, seed)
    second = second * (held == 0)
    on_original, on_shuffled = (cut(image, method.inputs, hardware) for image in (view.image, shuffle(view.image)))

    def batches(labels: np.ndarray, shuffled: bool, stream: int = seed) -> Batches:
        pixels = np.flatnonzero(labels)  # listed by original position, so that shuffling does not reorder the samples
        if shuffled:
            return make_batches(method, on_shuffled, moved_to[pixels], shuffle(labels), stream, hardware)
        return make_batches(method, on_original, pixels, labels, stream, hardware)

    network = twin = build()
    if not config.two_branches:
        data, check = (batches(part, config.reading != "plain_original") for part in (np.maximum(known, second), held))
        return network, network, train_on_batches(method, network, data, check, hardware, method.static)

    literal, released = config.reading == "literal", config.reading == "released"
    original = batches(known, shuffled=False)
    shuffled = batches(second if released else known, shuffled=True, stream=seed if literal else seed + 2**31)
    first, other = outcome_of(method, network, original), outcome_of(method, network, shuffled)
    if literal:  # each branch gets the random streams of the plain run on its scene
        first = _with_own_dropout(first, hardware)
        with seeded(seed, hardware.device):
            twin = build()
            other = _with_own_dropout(outcome_of(method, twin, shuffled), hardware)
    steps_left = count(training.epochs * len(original) - 1, -1)

    def draw() -> tuple[Tensor, ...]:
        """The released code forwards a whole epoch of the shuffled scene in every step, and learns from its end."""
        *idle, last = (next(shuffled) for _ in range(len(shuffled) if released else 1))
        forgotten = next(steps_left) * len(shuffled) > REMEMBERED and config.skip_idle and not training.validation
        return next(original), last, *([] if forgotten else idle)

    def outcome(from_original: Tensor, from_shuffled: Tensor, *idle: Tensor) -> Outcome:
        result = first(from_original)
        with torch.no_grad():  # these only move the batch norms' running statistics
            for part in idle:
                network(shuffled(part)[0])
        return result._replace(loss=config.fused_loss(result.loss, other(from_shuffled).loss))

    validate = validation_of(network, batches(held, shuffled=False))
    objective = Objective(len(original), draw, outcome, validate, static=method.static and not literal)
    history = train(nn.ModuleList([network, twin]), objective, training, hardware)
    finish(twin, shuffled, hardware)
    finish(network, original, hardware)
    return network, twin, history


def _with_own_dropout(outcome: Callable[[Tensor], Outcome], hardware: Hardware) -> Callable[[Tensor], Outcome]:
    """`outcome`, drawing from a private continuation of torch's random stream as it is now."""
    device = torch.device(hardware.device)
    generator = torch.default_generator if device.type == "cpu" else torch.cuda.default_generators[device.index or 0]
    state = generator.get_state()

    def private(draw: Tensor) -> Outcome:
        nonlocal state
        generator.set_state(state)
        result = outcome(draw)
        state = generator.get_state()
        return result

    return private
