"""Findings as sentences whose numbers and judgements are computed, so that they cannot go stale."""

import re
import textwrap

import pandas as pd
from IPython.display import Markdown, display

from hsilib.runs import Difference
from hsilib.workspace import Workspace


def say(prose: str) -> None:
    """Show Markdown. A number that could not be computed reads "not run"."""
    quick = "*Quick profile: these numbers are not results.*\n\n" * Workspace.current().quick
    display(Markdown(quick + re.sub(r"[+-]?\bnan\b%?", "(not run)", textwrap.dedent(prose).strip())))


def mean_of(results: pd.DataFrame, metric: str = "oa") -> str:
    """`96.78 ± 0.30 (3 seeds)`, or `not run`."""
    values = results[metric].dropna()
    if len(values) < 2:
        return f"{values.mean():.2f} (one seed)" if len(values) else "not run"
    return f"{values.mean():.2f} ± {values.std():.2f} ({len(values)} seeds)"


def effect(difference: Difference) -> str:
    """The difference, and whether it is clear: its interval excludes zero, with three seeds or more."""
    if difference.seeds < 3:
        return str(difference)
    word = "a clear gain" if difference.low > 0 else "a clear loss" if difference.high < 0 else "no clear difference"
    return f"**{word}**, {difference}"


def best_of(results: pd.DataFrame, setting: str) -> str:
    """Which value of a swept `setting` has the highest mean OA."""
    means = results.groupby(setting)["oa"].mean()
    if means.count() < 2:
        return f"{means.count()} of {len(means)} values run, so there is nothing to compare yet"
    best = " and ".join(f"{value:g}" for value in means.index[means == means.max()])
    spread = f"OA from {means.min():.2f} to {means.max():.2f}"
    return f"highest at {best}, with {spread} over {means.count()} of {len(means)} values"
