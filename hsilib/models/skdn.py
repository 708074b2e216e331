"""SKDN: pixel shuffling and a two-branch loss (Yang et al., Remote Sensing 15(16), 4078, 2023; doi:10.3390/rs15164078).

It is a way to train any patch network: `skdn_ssftt` wraps `ssftt`. The paper and its released code
(`Candy-CY/Random_Shuffling_Data_for_Hyperspectral_Image_Classification_with_SKDN`) disagree, so `reading` chooses:

    reading          networks   labels on the original scene   labels on the shuffled scene
    literal          two        T                              T, moved with its pixels
    released         one        T                              T', a second draw, mostly of test pixels
    leak_free        one        T                              T, moved
    plain_original   one        T
    plain_shuffled   one                                       T, moved
    equal_budget     one                                       T and T', moved

Stated: Eq. 1 and its weights, two separate networks. Taken from the code: what is shuffled, the second draw, one
shared network. Ours: `leak_free` and the three controls.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from itertools import count
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from hsilib.datasets import Scene, Shuffle, Split
from hsilib.errors import InputError
from hsilib.fingerprint import Code, code_of
from hsilib.training.batches import Batches, batch_sizes, hold_back
from hsilib.training.cost import Cost, Size
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History, Objective, Outcome, train
from hsilib.training.method import Fitted, Method, Roles, Stored, Task, View
from hsilib.training.patch_networks import PatchNetwork, cut, finish, validation
from hsilib.training.seeding import seeded

REVISION = 1
REMEMBERED = 200  # forward passes. A batch norm's running statistics keep 0.9 ** 200, or 7e-10, of any before them.


@dataclass(frozen=True)
class Config:
    reading: Literal["literal", "released", "leak_free", "plain_original", "plain_shuffled", "equal_budget"] = (
        "leak_free"
    )
    shuffle: float = 20.0  # percentage of the pixels that change places
    skip_idle: bool = False  # `released` without the forward passes that reach neither a gradient nor the result

    def __post_init__(self) -> None:
        if self.shuffle > 100:
            raise InputError(f"shuffle is {self.shuffle:g}. Give a percentage from 0 to 100.")

    @property
    def two_branches(self) -> bool:
        return self.reading in ("literal", "released", "leak_free")

    @property
    def second_draw(self) -> bool:
        """Whether it trains on T', and so on labels from outside the training set."""
        return self.reading in ("released", "equal_budget")

    def fused_loss(self, original: Tensor, shuffled: Tensor) -> Tensor:
        # Eq. 1: L = alpha * CE(original) + beta * CE(shuffled). The text halves alpha at ratio 0; the code does not.
        alpha = 0.5 if self.shuffle == 0 and self.reading != "released" else 1.0
        return alpha * original + 0.5 * shuffled


@dataclass(frozen=True)
class SKDN(Method):
    """It has its backbone's fields, and its own `Config` as `wrapper`."""

    backbone_class: Any = field(kw_only=True)

    predictions = ("original", "shuffled")

    @classmethod
    def around(cls, backbone: Method) -> "SKDN":
        own: dict[str, Any] = {"name": f"skdn_{backbone.name}", "title": f"SKDN({backbone.title})", "defaults": None}
        own |= {"wrapper": Config(), "revision": backbone.revision and 1000 * REVISION + backbone.revision}
        return cls(**_fields(backbone) | own, backbone_class=type(backbone))

    @property
    def backbone(self) -> Any:
        return self.backbone_class(**_fields(self))

    # ---- Shuffling: a share of the pixels change places, each with its label

    def shuffle(self, labels: np.ndarray, seed: int) -> Shuffle:
        return Shuffle(labels.shape, self.wrapper.shuffle, seed)

    def roles(self, scene: Scene, split: Split, seed: int) -> Roles:
        """The released code draws T' by splitting the shuffled scene anew, and tests that scene on the rest."""
        roles = super().roles(scene, split, seed)
        if not self.wrapper.second_draw:
            return roles
        shuffle, test = self.shuffle(scene.labels, seed), roles.tests["original"]
        second = shuffle.undo(split.draw(replace(scene, labels=shuffle(scene.labels)), seed).train)
        if self.wrapper.reading == "released":
            return Roles(roles.train, {"original": test, "shuffled": (scene.labels > 0) & ~second}, second)
        return Roles(roles.train, dict.fromkeys(self.predictions, test & ~second), second)

    # ---- Training: each step takes one batch from the original scene and one from the shuffled scene

    def fit(self, blank: Fitted, task: Task) -> Fitted:
        backbone = self.backbone
        if self.wrapper.second_draw and not task.second.any():
            raise InputError(f"The {self.wrapper.reading} reading trains on test labels. Use reading='leak_free'.")
        if not isinstance(backbone, PatchNetwork):  # it has no batches, so it can only be given one scene
            if self.wrapper.reading != "plain_original":
                shuffle = self.shuffle(task.labels, task.seed)
                task = replace(task, cube=shuffle(task.cube), labels=shuffle(np.maximum(task.labels, task.second)))
            return backbone.fit(blank, task)

        blank, view = backbone.suited(blank), blank.whole_view(task)
        sizes, hardware = (blank.projection.size, len(blank.classes)), blank.hardware
        with hardware.in_use(), seeded(task.seed, hardware.device):
            second = blank.numbered(task.second) * view.valid
            network, twin, history = self.learn(
                lambda: backbone.network(*sizes, hardware), view, second, task.seed, hardware
            )
        return replace(blank, model=network, twin=twin, history=history)

    def learn(
        self, build: Callable[[], Any], view: View, second: np.ndarray, seed: int, hardware: Hardware
    ) -> tuple[Any, Any, History]:
        """The networks for the original and for the shuffled scene, which are one object unless the reading is literal.

        `second` holds the labels of T', at their original positions.
        """
        config, backbone, training = self.wrapper, self.backbone, self.backbone.recipe
        shuffle = self.shuffle(view.known, seed)
        moved_to = np.argsort(shuffle.origin)
        known, held = hold_back(view.known, training.validation, seed)
        second = second * (held == 0)
        on_original, on_shuffled = (cut(image, self.inputs, hardware) for image in (view.image, shuffle(view.image)))

        def batches(labels: np.ndarray, shuffled: bool, stream: int = seed) -> Batches:
            pixels = np.flatnonzero(labels)  # by original position, so that shuffling does not reorder the samples
            if shuffled:
                return backbone.batches(on_shuffled, moved_to[pixels], shuffle(labels), stream, hardware)
            return backbone.batches(on_original, pixels, labels, stream, hardware)

        network = twin = build()
        if not config.two_branches:
            data, check = (batches(p, config.reading != "plain_original") for p in (np.maximum(known, second), held))
            return network, network, backbone.learn_batches(network, data, check, hardware, self.static)

        literal, released = config.reading == "literal", config.reading == "released"
        original = batches(known, shuffled=False)
        shuffled = batches(second if released else known, shuffled=True, stream=seed if literal else seed + 2**31)
        first, other = backbone.outcome(network, original), backbone.outcome(network, shuffled)
        if literal:  # each branch gets the random streams of the plain run on its scene
            first = _with_own_dropout(first, hardware)
            with seeded(seed, hardware.device):
                twin = build()
                other = _with_own_dropout(backbone.outcome(twin, shuffled), hardware)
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

        validate = validation(network, batches(held, shuffled=False))
        objective = Objective(len(original), draw, outcome, validate, static=self.static and not literal)
        history = train(nn.ModuleList([network, twin]), objective, training, hardware)
        finish(twin, shuffled, hardware)
        finish(network, original, hardware)
        return network, twin, history

    # ---- Testing: on both scenes, with the answers for the shuffled one moved back to their pixels' own places

    def maps(self, fitted: Fitted, task: Task, wanted: np.ndarray) -> dict[str, np.ndarray]:
        maps, shuffle = super().maps(fitted, task, wanted), self.shuffle(task.labels, task.seed)
        one_network = fitted.twin is None or fitted.twin is fitted.model
        if one_network and not self.wrapper.shuffle:  # the two scenes are the same
            return maps | {"shuffled": maps["original"]}
        other = fitted if one_network else replace(fitted, model=fitted.twin)
        moved = other.predict(shuffle(task.cube), known=shuffle(task.labels), wanted=shuffle(wanted))
        return maps | {"shuffled": shuffle.undo(moved)}

    def check(self, on_crops: bool = False) -> None:
        super().check(on_crops)
        if self.wrapper.two_branches and not isinstance(self.backbone, PatchNetwork):
            raise InputError(
                f"SKDN's two branches need a patch network. For {self.name}, use reading='plain_shuffled'."
            )

    def cost(self, shape: tuple[int, int, int], classes: int, samples: int, predicted: int) -> Cost:
        config, backbone = self.wrapper, self.backbone
        if not isinstance(backbone, PatchNetwork):
            return backbone.cost(shape, classes, samples, predicted)
        idle = len(batch_sizes(samples, backbone.recipe)) - 1 if config.reading == "released" else 0
        passes = 6 + idle * (not config.skip_idle) if config.two_branches or config.second_draw else 3
        return backbone.cost(shape, classes, samples, predicted, passes)

    # ---- The rest is the backbone's

    @property
    def reach(self) -> int | None:
        return self.backbone.reach

    @property
    def static(self) -> bool:
        return self.tested and self.backbone.static

    @property
    def code(self) -> Code:
        return super().code | code_of(self.backbone_class)

    def size(self, bands: int, classes: int) -> Size | None:
        return self.backbone.size(bands, classes)

    def predict(self, fitted: Fitted, view: View) -> np.ndarray:
        return self.backbone.predict(fitted, view)

    def store(self, model: Any) -> Stored:
        return self.backbone.store(model)

    def restore(self, blank: Fitted, stored: Stored, seed: int) -> Fitted:
        return self.backbone.restore(blank, stored, seed)


def _fields(method: Method) -> dict[str, Any]:
    return {part.name: getattr(method, part.name) for part in fields(Method)}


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
