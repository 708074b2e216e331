"""The papers' networks under a random split, and under a spatially disjoint one with as many training pixels."""

from collections.abc import Sequence
from typing import Any

from experiments import budget
from experiments.budget import PINES, covered, seeds_on
from hsilib import Run
from hsilib.datasets import Compact, Official, RandomShare
from hsilib.models import get_method

PAVIA = "pavia_university_fixed"
NETWORKS: dict[str, dict[str, Any]] = {
    "dacinet": {},
    "mstcc": {},
    "skdn_ssftt": {"reading": "leak_free", "components": 30, "epochs": 100},
    "daedn": {},
}
OTHERS = ("svm", "recipe", *budget.CONTROLS)
FEWER_EPOCHS = 5  # Pavia's masks hold over five times the training pixels of Indian Pines, so this leaves as many steps


def comparison(
    scenes: Sequence[str] = (PINES,),
    percent: float = 5,
    buffer: int = 13,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """`percent` and `buffer` are for Indian Pines. Pavia University's fixed masks train on 9% of its labels."""
    splits = {PINES: (RandomShare(percent), Compact(percent, buffer)), PAVIA: (RandomShare(9), Official())}
    runs = []
    for scene, _ in covered(scenes, splits):
        for name in (*NETWORKS, *OTHERS):
            method, label = get_method(name, **NETWORKS.get(name, {})), None
            seeds = seeds_on(scene, sweep_seeds, other_sweep_seeds) if method.training else range(classical_seeds)
            if scene == PAVIA and method.training:
                size = {"components": 13} if name == "dacinet" else {}
                method = method.configured(epochs=method.training.epochs // FEWER_EPOCHS, **size)
                label = f"{method.title} (a fifth of the epochs)"
            for split in splits[scene]:
                nothing_random = isinstance(split, Official) and name in ("svm", *budget.CONTROLS)
                runs += [
                    Run(scene, split, method, seed, label=label) for seed in seeds[: 1 if nothing_random else None]
                ]
    return runs
