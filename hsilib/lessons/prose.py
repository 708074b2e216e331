"""Findings as sentences whose numbers and judgements are computed, so that they cannot go stale."""

import re
import textwrap

import pandas as pd
from IPython.display import Markdown, display

from hsilib.errors import InputError
from hsilib.plots import names
from hsilib.runs import VERDICTS, Difference, one_experiment, verdict
from hsilib.runs.grouping import separate
from hsilib.workspace import Workspace


def say(prose: str) -> None:
    """Show Markdown. A number that could not be computed reads "not run"."""
    quick = "*Quick profile: these numbers are not results.*\n\n" * Workspace.current().quick
    display(Markdown(quick + re.sub(r"[+-]?\bnan\b%?", "(not run)", textwrap.dedent(prose).strip())))


def mean_of(results: pd.DataFrame, metric: str = "oa") -> str:
    """`96.78 ± 0.30 (3 seeds)`, or `not run`."""
    values = one_experiment(results, metric).dropna()
    if len(values) < 2:
        return f"{values.mean():.2f} (one seed)" if len(values) else "not run"
    return f"{values.mean():.2f} ± {values.std():.2f} ({len(values)} seeds)"


def effect(difference: Difference, claimed: float | None = None) -> str:
    """The difference, after the scorecard's words for it: the verdict on a `claimed` size, or else gain or loss."""
    if not difference.seeds:
        return VERDICTS["untested"]
    words = VERDICTS if claimed is not None else VERDICTS | {"holds": "a gain", "contradicted": "a loss"}
    return f"**{words[verdict(difference, claimed)]}**, {difference}"


def best_of(results: pd.DataFrame, setting: str) -> str:
    """Which value of a swept `setting` has the highest mean OA."""
    rows, (_, *others) = separate(results, [setting], ["oa"])
    if others:
        raise InputError(f"These rows differ in {', '.join(others)} too, not only in {setting}. Select one sweep.")
    means = rows.groupby(setting)["oa"].mean()
    if means.count() < 2:
        return f"{means.count()} of {len(means)} values run, so there is nothing to compare yet"
    best = " and ".join(names.value(setting, value) for value in means.index[means == means.max()])
    spread = f"OA from {means.min():.2f} to {means.max():.2f}"
    return f"highest at {best}, with {spread} over {means.count()} of {len(means)} values"
