"""SKDN's experiments. `hsilib/models/skdn.py` says what each reading is."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments import budget
from experiments.budget import PINES, covered, seeds_on
from hsilib import Run
from hsilib.datasets import RandomShare
from hsilib.models import get_method

PROTOCOLS = {PINES: (110, 5), "pavia_university": (90, 10), "salinas": (110, 0.5), "ksc": (120, 20)}  # components, %
READINGS = ("plain_shuffled", "literal", "released", "leak_free", "equal_budget")

_SGD = {"optimiser": "nesterov", "lr": 0.1, "momentum": 0.9, "weight_decay": 1e-4, "decay_every": 150}
SCRIPTS: dict[str, dict[str, Any]] = {  # what the authors' scripts use in place of the text's settings
    "ssftt": {"components": 30, "epochs": 100},
    "dprn": {"components": 0, "patch": 11, "batch": 100, "decay_factor": 0.1, **_SGD},
}
# On patches, MRViT costs a hundred times what a processor can do in ten minutes. This version of it does not.
SMALL_MRVIT = {"components": 30, "filters": 8, "maps": 64, "width": 128, "heads": 4, "epochs": 100}
# Pavia University has eight times the training pixels of Indian Pines, so DPRN and MRViT get an eighth of the epochs.
FEWER_EPOCHS = {"pavia_university": 8}


def context(ratios: Sequence[float] = (0, 20, 50), sweep_seeds: int = budget.SWEEP_SEEDS) -> list[Run]:
    """Three classifiers on shuffled Indian Pines, which read a patch, one pixel, and no spectrum at all."""
    runs, percent, seeds = [], PROTOCOLS[PINES][1], range(sweep_seeds)
    for ratio in ratios:
        plain = "plain_shuffled" if ratio else "plain_original"
        for backbone, reading, title, settings in (
            ("ssftt", plain, "SSFTT on a patch", SCRIPTS["ssftt"]),
            ("ssftt", "plain_shuffled", "SSFTT on the pixel alone", SCRIPTS["ssftt"] | {"patch": 1}),
            ("nearest_label", plain, "Copy the nearest training label", {}),
        ):
            runs += _repeat(PINES, percent, backbone, reading, ratio, seeds, title=title, **settings)
    return runs


def readings(
    scenes: Sequence[str] = (PINES,),
    ratios: Sequence[float] = (0, 20, 50),
    extra_ratios: Sequence[float] = (100,),
    backbone: str = "ssftt",
    components: int = 30,
    epochs: int = 100,
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """Each reading and control on one backbone. The literal reading and `extra_ratios` are for Indian Pines alone."""
    runs = []
    for scene, original in covered(scenes, PROTOCOLS):
        cases = [("plain_original", 0.0)]
        for ratio in dict.fromkeys([*ratios, *extra_ratios] if scene == PINES else ratios):
            cases += [(reading, ratio) for reading in (READINGS if ratio else READINGS[1:4])]  # or they are the first
        for reading, ratio in cases:
            if reading != "literal" or scene == PINES:
                few = reading == "literal" or ratio not in (0, *ratios)
                chosen = seeds_on(scene, sweep_seeds if few else seeds, other_scene_seeds)
                settings = {"components": components, "epochs": epochs}
                runs += _repeat(scene, PROTOCOLS[original][1], backbone, reading, ratio, chosen, **settings)
    return runs


def backbones(
    scenes: Sequence[str] = (PINES,),
    ratios: Sequence[float] = (0, 20, 50),
    code_settings: Sequence[str] = ("ssftt",),
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Tables 2 to 7: three backbones, plain and with SKDN, and two controls. `code_settings` switches on `SCRIPTS`."""
    runs = []
    for scene, original in covered(scenes, PROTOCOLS):
        many, few = seeds_on(scene, seeds, other_scene_seeds), seeds_on(scene, sweep_seeds, other_sweep_seeds)
        percent = PROTOCOLS[original][1]
        for ratio in ratios:
            plain = "plain_shuffled" if ratio else "plain_original"
            for name in ("dprn", "ssftt", "mrvit"):
                settings = _settings(original, name, code_settings, SMALL_MRVIT if name == "mrvit" else {})
                for reading in (
                    plain,
                    "released",
                    *["leak_free"] * (name == "ssftt" or (scene, name) == (PINES, "dprn")),
                ):
                    runs += _repeat(scene, percent, name, reading, ratio, many if name == "ssftt" else few, **settings)
            for name in budget.CONTROLS:
                runs += _repeat(scene, percent, name, plain, ratio, range(classical_seeds))
    return runs


def baselines(
    ratios: Sequence[float] = (0, 20, 50), code_settings: Sequence[str] = ("ssftt",), seeds: int = budget.SEEDS
) -> list[Run]:
    """SKDN on SSFTT and Indian Pines, with two baselines: training on the shuffled scene, and ordinary training."""
    runs = backbones((PINES,), sorted({0, *ratios}), code_settings, seeds)
    return [run for run in runs if run.method.name == "skdn_ssftt"]


def single_pixels(
    scenes: Sequence[str] = (PINES,),
    single_pixel_ratios: Sequence[float] = (0, 20, 50, 100),
    code_settings: Sequence[str] = ("ssftt",),
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Tables 8 to 11, at each scene's lowest training share.

    Shuffling changes none of a single-pixel network's samples. SSFTT is trained at every ratio to show that, and plain
    DPRN and MRViT only at a ratio of 0. The verdict on SKDN rests on MRViT at a ratio of 20.
    """
    runs = []
    for scene, original in covered(scenes, PROTOCOLS):
        many, few = seeds_on(scene, seeds, other_scene_seeds), seeds_on(scene, sweep_seeds, other_sweep_seeds)
        cases = [("dprn", "plain_shuffled", 0.0, few), ("mrvit", "plain_shuffled", 0, many)]
        for ratio in single_pixel_ratios:
            cases += [
                ("cegcn", "plain_shuffled" if ratio else "plain_original", ratio, few),
                ("ssftt", "plain_shuffled", ratio, few),
            ]
            cases += [("mrvit", "released", ratio, many if ratio == 20 else few)]
        for name, reading, ratio, chosen in [*cases, ("mrvit", "leak_free", 20, many)]:
            settings = _single_pixel_settings(original, name, code_settings)
            runs += _repeat(scene, PROTOCOLS[original][1], name, reading, ratio, chosen, **settings)
    return runs


def larger_shares(code_settings: Sequence[str] = ("ssftt",)) -> list[Run]:
    """The rest of Table 8, with one seed. MRViT is out of reach at these shares."""
    cases = [("dprn", 0), *((name, ratio) for name in ("cegcn", "ssftt") for ratio in (20, 50, 100))]
    return [
        run
        for percent in (20, 50)
        for name, ratio in cases
        for run in _repeat(
            PINES, percent, name, "plain_shuffled", ratio, [0], **_single_pixel_settings(PINES, name, code_settings)
        )
    ]


def with_unseen(results: pd.DataFrame) -> pd.DataFrame:
    """Adds `unseen`: the overall accuracy on the pixels outside both draws, which no reading has trained on."""
    released = results[(results["reading"] == "released") & results["record"].notna()]
    drawn = {(row.scene, row.shuffle, row.seed): row.record.trained_on for row in released.itertuples()}

    def score(row: Any) -> float:
        seen = drawn.get((row.scene, row.shuffle, row.seed))
        return row.record.confusion(row.prediction, where=~seen).oa if row.record and seen is not None else np.nan

    return results.assign(unseen=[score(row) for row in results.itertuples()])


def _single_pixel_settings(scene: str, backbone: str, code_settings: Sequence[str]) -> dict[str, Any]:
    if backbone == "cegcn":  # it reads the whole scene
        return {"floor": 0.1 * (scene == PINES)}
    return _settings(scene, backbone, code_settings, {}) | {"patch": 1}


def _settings(scene: str, backbone: str, code_settings: Sequence[str], reduced: dict[str, Any]) -> dict[str, Any]:
    settings = {"components": PROTOCOLS[scene][0], "epochs": 200}
    settings |= (SCRIPTS.get(backbone, {}) if backbone in code_settings else {}) | reduced
    if backbone != "ssftt" and scene in FEWER_EPOCHS:
        settings["epochs"] //= FEWER_EPOCHS[scene]
        reduced = settings
    return settings | {"title": get_method(backbone).title + " (reduced)" * bool(reduced)}


def _repeat(
    scene: str, percent: float, backbone: str, reading: str, ratio: float, seeds: Iterable[int], **settings: Any
) -> list[Run]:
    title = settings.pop("title", get_method(backbone).title)
    names = {"literal": "as written", "released": "as released", "leak_free": "without the leak"}
    label = f"SKDN on {title}, {names[reading]}" if reading in names else title
    label += ", with the second draw's labels" * (reading == "equal_budget")
    settings |= {"label": label, "reading": reading, "shuffle": ratio}
    settings["skip_idle"] = reading == "released" and (scene, backbone) != (PINES, "ssftt")  # there, pass for pass
    return [Run(scene, RandomShare(percent, "total"), f"skdn_{backbone}", seed, **settings) for seed in seeds]
