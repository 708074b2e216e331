"""SKDN's steps, which take one batch from the original scene and one from its shuffled copy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from hsilib.datasets.shuffling import Shuffle
from hsilib.models import Method, View
from hsilib.training.hardware import Hardware
from hsilib.training.loop import Batches, History, Outcome, cross_entropy, train
from hsilib.training.networks import cut, finish, make_batches, recipe_of, train_on_batches


def train_skdn(
    method: Method, build: Callable[[], Any], view: View, second: np.ndarray, seed: int, hardware: Hardware
) -> tuple[Any, Any, History]:
    """The networks for the original and for the shuffled scene, which are one object unless the reading is literal.

    `second` holds the labels of the second draw T', at their original positions.
    """
    config = method.wrapper
    shuffle = Shuffle(view.known.shape, config.shuffle, seed)
    moved_to = np.argsort(shuffle.origin)

    def batches(known: np.ndarray, shuffled: bool, stream: int = seed) -> Batches:
        pixels = np.flatnonzero(known)  # listed by original position, so that shuffling does not reorder the samples
        image, pixels, known = (
            (shuffle(view.image), moved_to[pixels], shuffle(known)) if shuffled else (view.image, pixels, known)
        )
        return make_batches(method, cut(image, method.inputs, hardware), pixels, known, stream, hardware)

    network = twin = build()
    if not config.two_branches:
        data = batches(np.maximum(view.known, second), shuffled=config.reading != "plain_original")
        return network, network, train_on_batches(method, network, data, hardware)

    original = batches(view.known, shuffled=False)
    first: Callable[[], Outcome] = partial(_next_loss, network, original)
    other: Callable[[], Outcome]
    if config.reading == "literal":  # each branch gets the random streams of the plain run on its scene
        first = _with_own_dropout(first, hardware)
        torch.manual_seed(seed)
        twin, shuffled = build(), batches(view.known, shuffled=True)
        other = _with_own_dropout(partial(_next_loss, twin, shuffled), hardware)
    else:
        released = config.reading == "released"
        shuffled = batches(second if released else view.known, shuffled=True, stream=seed + 2**31)
        other = partial(_loss_of_last_batch if released else _next_loss, network, shuffled)

    def step() -> Outcome:
        outcome = first()
        return outcome._replace(loss=config.fused_loss(outcome.loss, other().loss))

    history = train(nn.ModuleList([network, twin]), step, len(original), recipe_of(method), hardware)
    finish(twin, shuffled, hardware)
    finish(network, original, hardware)
    return network, twin, history


def _next_loss(network: nn.Module, batches: Batches) -> Outcome:
    return cross_entropy(network, *next(batches))


def _loss_of_last_batch(network: nn.Module, batches: Batches) -> Outcome:
    """The released code forwards a whole epoch in every step. All of it moves the batch norms' running statistics."""
    with torch.no_grad():
        for _ in range(len(batches) - 1):
            network(next(batches)[0])
    return _next_loss(network, batches)


def _with_own_dropout(step: Callable[[], Outcome], hardware: Hardware) -> Callable[[], Outcome]:
    """`step`, drawing from a private continuation of torch's random stream as it is now."""
    device = torch.device(hardware.device)
    generator = torch.default_generator if device.type == "cpu" else torch.cuda.default_generators[device.index or 0]
    state = generator.get_state()

    def private_step() -> Outcome:
        nonlocal state
        generator.set_state(state)
        outcome = step()
        state = generator.get_state()
        return outcome

    return private_step
