"""The runs of the first lessons, all on Indian Pines."""

from experiments import budget
from experiments.budget import PINES
from hsilib import Run
from hsilib.datasets import Compact, RandomShare


def first_look(classical_seeds: int = budget.CLASSICAL_SEEDS) -> list[Run]:
    """Two methods, each with scattered labels and with labels far from the test pixels."""
    splits, seeds = (RandomShare(5), Compact(5, buffer=13)), range(classical_seeds)
    return [Run(PINES, split, method, seed) for method in ("recipe", "svm") for split in splits for seed in seeds]


def first_classifiers(
    method: str = "svm", percent: float = 5, classical_seeds: int = budget.CLASSICAL_SEEDS
) -> list[Run]:
    """Methods that read single spectra, and the two controls."""
    names = dict.fromkeys([method, "svm", "rf", *budget.CONTROLS])
    return [Run(PINES, RandomShare(percent), name, seed) for name in names for seed in range(classical_seeds)]


def score_to_beat(seed: int = 0) -> list[Run]:
    """The SVM, on the split that the first network is trained on."""
    return [Run(PINES, RandomShare(5), "svm", seed)]
