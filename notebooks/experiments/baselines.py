"""The protocols of `hsilib compare`. They are those of the other experiments, so that their records serve."""

from collections.abc import Sequence
from typing import Any

from experiments import dacinet, leakage
from experiments.budget import PINES
from hsilib import Run, Scene
from hsilib.datasets import Compact, Official, RandomShare, Split, scene_info
from hsilib.models import Method

CONTROL = "nearest_label"  # it reads no spectra
PERCENT, BUFFER = 5, 13  # on a scene that DACINet's paper does not use; between training and test pixels
FIFTHS = (1, 3, 5, 7, 10)  # of a scene's training share, for the sweep


def random_split(scene: str | Scene, method: Method, seed: int) -> Run:
    return _run(scene, RandomShare(_protocol(scene)[0]), method, seed)


def disjoint_split(scene: str | Scene, method: Method, seed: int) -> Run:
    """Pavia University has public disjoint masks. They hold more pixels, so every network gets fewer epochs."""
    if scene not in ("pavia_university", leakage.PAVIA):
        return _run(scene, Compact(_protocol(scene)[0], BUFFER), method, seed)
    if not method.training:
        return _run(leakage.PAVIA, Official(), method, seed)
    epochs = max(1, _run(leakage.PAVIA, Official(), method, seed).method.settings["epochs"] // leakage.FEWER_EPOCHS)
    return _run(leakage.PAVIA, Official(), method, seed, epochs=epochs, label=f"{method.title} (a fifth of the epochs)")


def share_sweep(scene: str | Scene, method: Method, seed: int, percents: Sequence[float] = ()) -> list[Run]:
    percents = percents or [fifths * _protocol(scene)[0] / 5 for fifths in FIFTHS]
    return [_run(scene, RandomShare(percent), method, seed) for percent in percents]


def _protocol(scene: str | Scene) -> tuple[float, int, int]:
    """Training percentage, and DACINet's components and patch side."""
    original = (scene_info(scene).lossy_copy_of or scene).removesuffix("_fixed") if isinstance(scene, str) else None
    return dacinet.PROTOCOLS.get(original, (PERCENT, *dacinet.PROTOCOLS[PINES][1:]))


def _run(scene: str | Scene, split: Split, method: Method, seed: int, **more: Any) -> Run:
    """A setting that the user chose stays. A default number of components yields to a scene with fewer bands."""
    settings = dict(leakage.NETWORKS.get(method.name, {}))
    if method.name in ("dacinet", "hybridsn"):
        settings["components"], settings["patch"] = _protocol(scene)[1:]
    bands = (scene_info(scene) if isinstance(scene, str) else scene.info).shape[2]
    settings["components"] = min(bands, settings.get("components", method.inputs.components))
    return Run(scene, split, method, seed, **settings | method.changes | more)
