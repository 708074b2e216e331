"""What the lessons need besides the library: computed prose, a look inside the networks, and explorers."""

from hsilib.lessons.explorers import explore, live_curve, slider
from hsilib.lessons.networks import shapes, show_source, trained
from hsilib.lessons.prose import best_of, effect, mean_of, say
from hsilib.lessons.scenes import class_table
from hsilib.lessons.setup import start

__all__ = [
    "best_of",
    "class_table",
    "effect",
    "explore",
    "live_curve",
    "mean_of",
    "say",
    "shapes",
    "show_source",
    "slider",
    "start",
    "trained",
]
