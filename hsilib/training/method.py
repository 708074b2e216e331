"""What every method provides, and a method that has been fitted.

`PatchNetwork`, `GraphNetwork` and `Estimator` are the three kinds. No other code asks which one it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hsilib import fingerprint
from hsilib.datasets import Scene, Split
from hsilib.datasets.crops import Crops
from hsilib.datasets.patches import check_side
from hsilib.datasets.preprocessing import Projection
from hsilib.datasets.tiles import TILE, Tile, tiles
from hsilib.errors import InputError, unknown
from hsilib.fingerprint import UNNAMED, Code, code_of, code_of_settings, digest
from hsilib.training.adapted import USUAL
from hsilib.training.cost import Cost, Size
from hsilib.training.hardware import Hardware, within_memory
from hsilib.training.loop import History
from hsilib.training.progress import counted
from hsilib.training.settings import Inputs, NoConfig, Training, override

Stored = Mapping[str, Any]  # a model as data, by name: arrays, and the bytes of files


@dataclass(frozen=True)
class View:
    """A preprocessed scene, or one tile of it with its surroundings."""

    image: np.ndarray  # (rows, columns, bands) float32; zero where not valid
    valid: np.ndarray  # (rows, columns) bool: the pixel has data
    known: np.ndarray  # (rows, columns) training labels 1..K, 0 elsewhere; all 0 on a scene other than the fitted one
    wanted: np.ndarray  # (rows, columns) bool: the pixels to learn from, or to predict


@dataclass(frozen=True, eq=False)
class Task:
    """What a method is fitted to."""

    cube: np.ndarray
    labels: np.ndarray  # class ids, 0 where none is given
    seed: int
    second: np.ndarray  # a second draw of labels, all 0 unless the method's `roles` ask for one


class Roles(NamedTuple):
    """Masks that say what a run does with each labelled pixel."""

    train: np.ndarray
    tests: dict[str, np.ndarray]  # for each of the method's `predictions`
    second: np.ndarray  # a second draw to train on


@dataclass(frozen=True)
class Method(ABC):
    """A method and a value for each of its settings."""

    name: str
    title: str
    kind: str
    factory: Callable[..., Any]
    inputs: Inputs
    training: Training | None
    config: Any  # a frozen dataclass with the method's own settings
    revision: int | None  # of a built-in method: raised when its results are meant to change
    stand_in: bool = False  # our own layers, because the method has no usable public description
    halo: int | None = 0  # how far an estimator looks beyond a pixel; None for the whole scene
    quick: dict[str, Any] = field(default_factory=dict)  # settings that narrow it for the quick profile
    stages: tuple[str, str] | None = None  # of a patch network: see `fast.prediction`
    layout: str = USUAL  # of a patch network: the axes that it takes, see `adapted`
    loss: Callable[..., Any] | None = None  # of a patch network: from its outputs and the targets
    step: Callable[..., Any] | None = None  # or from the network, its inputs and the targets, to (loss, scores)
    wrapper: Any = None  # the settings of a training procedure around the network, such as SKDN's
    defaults: dict[str, Any] | None = field(default=None, repr=False, compare=False)  # as registered

    predictions: ClassVar[tuple[str, ...]] = ("original",)  # the scenes that a run is scored on

    # ---- What each kind does in its own way

    @property
    @abstractmethod
    def reach(self) -> int | None:
        """How many pixels away it looks. None is the whole scene."""

    @abstractmethod
    def fit(self, blank: "Fitted", task: Task) -> "Fitted":
        """`blank`, which has the classes and the preprocessing, with a model that has learned the task."""

    @abstractmethod
    def predict(self, fitted: "Fitted", view: View) -> np.ndarray:
        """(wanted pixels in raster order, classes) probabilities."""

    @abstractmethod
    def store(self, model: Any) -> Stored: ...

    @abstractmethod
    def restore(self, blank: "Fitted", stored: Stored, seed: int) -> "Fitted":
        """The reverse of `store`."""

    @abstractmethod
    def cost(self, shape: tuple[int, int, int], classes: int, samples: int, predicted: int) -> Cost:
        """Of training on so many samples of a scene of this shape, and then predicting so many."""

    # ---- What only some do differently

    @property
    def static(self) -> bool:
        """Whether its training step is known to do the same operations on every batch, so that a GPU may replay it."""
        return False

    @property
    def local(self) -> bool:
        """Whether it sees just the patch around a pixel."""
        return self.reach == self.inputs.patch // 2

    def size(self, bands: int, classes: int) -> Size | None:
        """Of a network that works pixel by pixel, on a scene of so many bands."""
        return None

    def check(self, on_crops: bool = False) -> None:
        """Refuse settings that no data could be fitted with."""
        if on_crops:
            raise InputError(f"{self.name} needs a whole scene. For crops, use a patch network such as daedn.")
        check_side(self.inputs.patch)

    def fit_crops(self, blank: "Fitted", crops: Crops, seed: int) -> "Fitted":
        raise NotImplementedError("`check` refuses crops")

    def predict_crops(self, fitted: "Fitted", crops: Crops) -> np.ndarray:
        raise NotImplementedError("`check` refuses crops")

    def roles(self, scene: Scene, split: Split, seed: int) -> Roles:
        partition = split.draw(scene, seed)
        if not partition.test.any():
            raise InputError(f"The split '{split}' leaves no test pixel. Use a smaller buffer or training share.")
        return Roles(partition.train, dict.fromkeys(self.predictions, partition.test), np.zeros_like(partition.train))

    def maps(self, fitted: "Fitted", task: Task, wanted: np.ndarray) -> dict[str, np.ndarray]:
        """The label map of each of `predictions`."""
        return {"original": fitted.predict(task.cube, known=task.labels, wanted=wanted)}

    # ---- Settings

    @property
    def groups(self) -> dict[str, Any]:
        groups = {name: getattr(self, name) for name in ("inputs", "training", "config", "wrapper")}
        return {name: group for name, group in groups.items() if group is not None}

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {part.name: getattr(group, part.name) for group in self.groups.values() for part in fields(group)}

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that are not at their registered defaults."""
        return {name: value for name, value in self.settings.items() if value != (self.defaults or {}).get(name, value)}

    @property
    def built_in(self) -> bool:
        return self.factory.__module__.startswith("hsilib.models.")

    @property
    def code(self) -> Code:
        """Of all that it fits and predicts with."""
        roots = (root for root in (type(self), self.factory, self.loss, self.step) if root is not None)
        code = code_of(*roots).union(*map(code_of_settings, self.groups.values()))
        name = f"{self.factory.__module__}.{self.factory.__qualname__}:registered" if self.built_in else UNNAMED
        own = [self.layout] * (self.layout != USUAL) + [part for part in ("loss", "step") if getattr(self, part)]
        return code | {f"{name} {digest(self.kind, self.halo, self.stages, *own)}"}

    @property
    def tested(self) -> bool:
        """Whether it is a built-in method that nobody has edited, and so is what hsilib's tests cover."""
        return self.built_in and not fingerprint.unknown(self.code)

    def configured(self, **settings: Any) -> "Method":
        """The same method with some settings changed."""
        present = self.settings
        for name in settings.keys() - present.keys():
            raise unknown(f"{self.name} setting", name, present)
        groups = {name: override(group, settings) for name, group in self.groups.items()}
        return replace(self, defaults=self.defaults or present, **groups)

    def build(self, *arguments: int) -> Any:
        """Call the registered class with the leading arguments of its kind."""
        return self.factory(*arguments) if isinstance(self.config, NoConfig) else self.factory(*arguments, self.config)


@dataclass(frozen=True, eq=False)
class Fitted:
    method: Method
    classes: np.ndarray  # the user's class ids, in the order of the model's outputs
    projection: Projection
    hardware: Hardware
    model: Any = None
    history: History | None = None
    twin: Any = None  # a second model, if the method trains two

    def predict(self, cube: np.ndarray, **where: Any) -> np.ndarray:
        """The label map, 0 where nothing was predicted. The keywords are those of `probabilities`."""
        labels = np.zeros(cube.shape[:2], self.classes.dtype)
        for tile, wanted, probabilities in self.probabilities(cube, **where):
            labels[tile.outer][wanted] = self.classes[probabilities.argmax(axis=1)]
        return labels

    def probabilities(
        self,
        cube: np.ndarray,
        known: np.ndarray | None = None,
        wanted: np.ndarray | None = None,
        tile: int = TILE,
        progress: bool = False,
    ) -> Iterator[tuple[Tile, np.ndarray, np.ndarray]]:
        """Tile by tile, the mask of the pixels predicted and their class probabilities.

        `known` holds the training labels if this is the scene that was fitted. Pixels without data are never wanted.
        """
        for part, view in self.views(cube, known, wanted, tile, "Predicting" if progress else None):
            with within_memory():
                probabilities = self.method.predict(self, view)
            yield part, view.wanted, probabilities

    def views(
        self, cube: np.ndarray, known: np.ndarray | None, wanted: np.ndarray | None, side: int, doing: str | None
    ) -> Iterator[tuple[Tile, View]]:
        """The preprocessed tiles that hold a wanted pixel."""
        wanted = np.ones(cube.shape[:2], bool) if wanted is None else wanted
        parts = [part for part in tiles(cube.shape, self.method.reach, side) if part.own(wanted).any()]
        for part in counted(parts, doing, "tile"):
            image, valid = self.projection(cube[part.outer])
            numbers = np.zeros(valid.shape, np.int64) if known is None else self.numbered(known[part.outer]) * valid
            if (own := part.own(wanted) & valid).any():
                yield part, View(image, valid, numbers, own)

    def whole_view(self, task: Task) -> View:
        image, valid = self.projection(task.cube)
        return View(image, valid, self.numbered(task.labels) * valid, (task.labels > 0) & valid)

    def numbered(self, labels: np.ndarray) -> np.ndarray:
        """Class ids as 1..K."""
        return np.where(labels > 0, np.searchsorted(self.classes, labels) + 1, 0)
