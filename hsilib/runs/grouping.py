"""Telling experiments apart. Rows may be averaged only if their runs differ in nothing but the seed."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from hsilib.errors import InputError, unknown
from hsilib.runs.results import SIZES, TIMES, with_sizes
from hsilib.runs.run import Run


def separate(results: pd.DataFrame, by: Sequence[str], metrics: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The rows, with each run once in its group, and `by` with whatever else it takes to tell experiments apart."""
    rows, by = _comparable(results.reset_index(drop=True), metrics), list(by)
    for name in (name for name in (*by, *metrics) if name not in rows):
        raise unknown("column", name, map(str, rows))
    if "run" not in rows or rows.empty:
        return rows, by
    facts = pd.DataFrame([_facts(run) for run in rows["run"]], dtype=object)
    if "prediction" in rows:
        facts.insert(3, "prediction", rows["prediction"])
    for name in facts:
        codes = pd.Series(pd.factorize(facts[name])[0])
        if codes.nunique() > 1 and (
            not by or codes.groupby([rows[key] for key in by], dropna=False).nunique().max() > 1
        ):
            column = f"{name} of the run" if name in by else name  # the caller has overwritten that column
            rows[column] = facts[name].infer_objects()
            by.append(column)
    keys = [rows[key] for key in by] + [pd.Series([run.seed for run in rows["run"]])]
    groups = rows.groupby(keys, dropna=False, sort=False)
    for metric in metrics:
        if groups[metric].nunique().max() > 1:
            raise InputError(f"One run has several values of {metric}. Group by the column that tells them apart.")
    return rows[groups.cumcount() == 0], by


def one_experiment(results: pd.DataFrame, metric: str = "oa") -> pd.Series:
    """The values of `metric` by seed. Refuses rows that differ in more than the seed."""
    rows, differing = separate(results, [], [metric])
    if differing or not rows["seed"].is_unique:
        what = ", ".join(differing) or "more than the seed"
        raise InputError(f"These rows hold several experiments: they differ in {what}. Select the rows of one.")
    return rows.set_index("seed")[metric].astype(float)


def _comparable(rows: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """With the sizes that `metrics` asks for, and with the times of only the commonest kind of processor."""
    if any(name in SIZES and name not in rows for name in metrics):
        rows = with_sizes(rows)
    for name in set(metrics) & set(TIMES):
        if "processor" in rows and len(timed := rows.loc[rows[name].notna(), "processor"]):
            rows[name] = rows[name].where(rows["processor"] == timed.mode().iloc[0])
    return rows


def _facts(run: Run) -> dict[str, Any]:
    """All that decides a run's result but its seed, with what a reader would name first in front."""
    described = run.describe()
    facts = {"scene": run.info.name, "split": str(run.split), "method": run.method.name}
    facts |= {name: value for name, value in described.pop("settings").items() if name not in facts}
    facts |= {f"{name} details" if name in facts else name: value for name, value in described.items()}
    del facts["seed"]
    return {name: str(value) if isinstance(value, dict | list | tuple) else value for name, value in facts.items()}
