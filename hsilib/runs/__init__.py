"""Runs, their records, and training many of them."""

from hsilib.runs.grouping import one_experiment
from hsilib.runs.record import Record
from hsilib.runs.results import collect
from hsilib.runs.run import Run
from hsilib.runs.statistics import (
    VERDICTS,
    Difference,
    paired,
    published,
    summarise,
    verdict,
    verdict_on_accuracy,
    verdict_on_best,
)

__all__ = [
    "VERDICTS",
    "Difference",
    "Record",
    "Run",
    "collect",
    "one_experiment",
    "paired",
    "published",
    "summarise",
    "verdict",
    "verdict_on_accuracy",
    "verdict_on_best",
]
