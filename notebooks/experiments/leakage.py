"""The papers' networks under a random split, and under a spatially disjoint one with as many training pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments import budget, mstcc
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
OTHERS = ("svm", "recipe", "auto", *budget.CONTROLS)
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
            method = get_method(name, **NETWORKS.get(name, {}))
            label = method.title
            seeds = seeds_on(scene, sweep_seeds, other_sweep_seeds) if method.training else range(classical_seeds)
            if scene == PAVIA and method.training:
                size = {"components": 13} if method.name == "dacinet" else {}
                method = method.configured(epochs=method.training.epochs // FEWER_EPOCHS, **size)
                label = f"{label} (a fifth of the epochs)"
            for split in splits[scene]:
                nothing_random = isinstance(split, Official) and method.name in ("svm", *budget.CONTROLS)
                runs += [
                    Run(scene, split, method, seed, label=label) for seed in seeds[: 1 if nothing_random else None]
                ]
    return runs


def on_pavia(
    scenes: Sequence[str] = (PAVIA,),
    classical_seeds: int = budget.CLASSICAL_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """The comparison on Pavia University alone, if `scenes` names its fixed masks."""
    wanted = [scene for scene, _ in covered(scenes, [PAVIA])]
    return comparison(wanted, classical_seeds=classical_seeds, other_sweep_seeds=other_sweep_seeds)


def fixed_masks() -> list[Run]:
    """The controls on the public masks of Indian Pines whose pixel counts are those of MSTCC's paper."""
    return [Run(mstcc.FIXED, Official(), name) for name in budget.CONTROLS]


def side_by_side(results: pd.DataFrame) -> pd.DataFrame:
    """The comparison on one scene. The column `disjoint` tells the splits apart.

    A buffer leaves some classes without test pixels, so each seed's random split is scored on the classes that remain.
    """
    rows = results[results.prediction == "original"]
    rows = rows.assign(disjoint=[not isinstance(run.split, RandomShare) for run in rows.run]).reset_index(drop=True)
    done = rows[rows.record.notna()]
    tested = {
        row.seed: row.record.labels[row.record.predictions["original"].test] for row in done[done.disjoint].itertuples()
    }
    for row in done[~done.disjoint & done.seed.isin(tested)].itertuples():
        confusion = row.record.confusion(where=np.isin(row.record.labels, tested[row.seed]))
        rows.loc[row.Index, ["oa", "aa", "kappa"]] = confusion.oa, confusion.aa, confusion.kappa
    return rows
