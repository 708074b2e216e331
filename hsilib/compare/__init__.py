"""A method of your own beside the recorded baselines, as the tables and figures of a paper."""

from hsilib.compare.job import Comparison, compare
from hsilib.compare.significance import McNemar

__all__ = ["Comparison", "McNemar", "compare"]
