"""Runs, their records, and training many of them."""

from hsilib.runs.record import Record
from hsilib.runs.results import collect
from hsilib.runs.run import Run
from hsilib.runs.statistics import Difference, paired, published, summarise

__all__ = ["Difference", "Record", "Run", "collect", "paired", "published", "summarise"]
