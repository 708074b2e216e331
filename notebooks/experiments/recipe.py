"""Our own methods for a user's scene, against the classical ones."""

from collections.abc import Sequence

import pandas as pd

from experiments import budget
from experiments.budget import PINES, covered
from hsilib import Run
from hsilib.datasets import Compact, PerClass, RandomShare
from hsilib.workspace import Workspace

COMPACT = Compact(10, buffer=4)
PROTOCOLS = (RandomShare(5), PerClass(50), COMPACT)
VARIANTS = {
    "Recipe": {},
    "PCA in place of MNF": {"mnf": False},
    "No smoothing": {"smoothing": False},
    "Edges ignored": {"edges": False},
    "No self-training": {"self_training": False},
    "No random walk": {"walk": False},
}
SHARES = {PINES: 5, "pavia_university": 1, "salinas": 1, "ksc": 5}  # of the grid's random splits, in percent
METHODS = {"auto": "Auto", "recipe": "Recipe", "smoothed_svm": "Smoothed SVM", "svm": "SVM", "rf": "Random forest"}


def controls(scenes: Sequence[str] = (PINES,), classical_seeds: int = budget.CLASSICAL_SEEDS) -> list[Run]:
    """Our methods beside the controls: on Indian Pines, and on Salinas-A, which neither was developed on."""
    return [
        Run(scene, split, method, seed)
        for scene, _ in covered(scenes, (PINES, "salinas_a"))
        for split in PROTOCOLS
        for method in ("auto", "recipe", *budget.CONTROLS)
        for seed in range(classical_seeds)
    ]


def smoothing(classical_seeds: int = budget.CLASSICAL_SEEDS) -> list[Run]:
    """No smoothing, a plain blur and our two methods, near the training pixels and far from them."""
    return [
        Run(PINES, split, method, seed)
        for split in (RandomShare(5), Compact(5, buffer=13))
        for method in ("svm", "smoothed_svm", "recipe", "auto")
        for seed in range(classical_seeds)
    ]


def ablation(classical_seeds: int = budget.CLASSICAL_SEEDS) -> list[Run]:
    """The recipe with one step changed at a time, on Indian Pines."""
    return [
        Run(PINES, split, "recipe", seed, label=label, **changes)
        for label, changes in VARIANTS.items()
        for split in PROTOCOLS
        for seed in range(classical_seeds)
    ]


def grid_splits(percent: float) -> tuple[RandomShare, PerClass, Compact]:
    """Scattered labels, few labels, and one compact region of labels per class."""
    return RandomShare(percent), PerClass(10), COMPACT


def grid(scenes: Sequence[str] = (PINES,), classical_seeds: int = budget.CLASSICAL_SEEDS) -> list[Run]:
    """Each method on each kind of split."""
    return [
        Run(scene, split, method, seed)
        for scene, original in covered(scenes, SHARES)
        for split in grid_splits(SHARES[original])
        for method in METHODS
        for seed in range(classical_seeds)
    ]


def measured(table: str) -> pd.DataFrame:
    """`tiles` or `confidence`, as `tools/measure_default.py` wrote it."""
    return pd.read_csv(Workspace.current().root / "results" / "measured" / f"{table}.csv")


def grid_scores(results: pd.DataFrame) -> pd.DataFrame:
    """The overall accuracy on the grid's records and on the scenes in tiles, by (scene, split, seed) and method."""
    rows = pd.concat([results.assign(scene=[run.info.title for run in results["run"]]), measured("tiles")])
    scores = rows.set_index(["scene", "split", "seed", "method"])["oa"]
    return scores.unstack().reindex(index=scores.index.droplevel("method").unique(), columns=list(METHODS)).dropna()
