"""Means over seeds beside the published values, and paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from hsilib.workspace import Workspace

METRIC_NAMES = {"oa": "OA", "aa": "AA", "overlap": "overlap share"}


def published(paper: str, table: str | None = None) -> pd.DataFrame:
    """Numbers as a paper prints them, from `results/published/<paper>.csv`."""
    cells = pd.read_csv(Workspace.current().published / f"{paper}.csv")
    return cells if table is None else cells[cells["table"] == table].dropna(axis=1, how="all")


def summarise(
    results: pd.DataFrame,
    by: str | Sequence[str] = "label",
    metrics: Sequence[str] = ("oa", "aa", "kappa"),
    paper: pd.DataFrame | None = None,
    classes: bool = False,
) -> pd.DataFrame:
    """One row per group and metric: `ours` (the mean over seeds), `std`, `seeds`, and `paper` and `difference`.

    A group takes its published value from the row of `paper` that agrees with it in every column that both have.
    With `classes`, the accuracy of each class comes before the other metrics.
    """
    by = [by] if isinstance(by, str) else list(by)
    rows = []
    for keys, group in results.groupby(by, sort=False, dropna=False):
        done, first = group[group["record"].notna()], group.iloc[0]
        measured = [(METRIC_NAMES.get(metric, metric), metric, None, done[metric]) for metric in metrics]
        if classes:
            names = first["run"].info.class_names
            accuracies = [row.record.confusion(row.prediction).class_accuracy for row in done.itertuples()]
            columns = pd.DataFrame(accuracies, columns=sorted(names), dtype=float)
            measured[:0] = [(f"{c} {names[c]}", "class_accuracy", c, columns[c]) for c in columns]
        printed = None if paper is None else _matching(paper, first)
        for name, metric, class_id, values in measured:
            row: dict[str, Any] = dict(zip(by, keys, strict=True)) | {
                "metric": name,
                "ours": values.mean(),
                "std": values.std(),
            }
            row["seeds"] = len(done) if values.isna().all() else values.count()
            if printed is not None:
                cell = printed[
                    (printed["metric"] == metric) & (class_id is None or printed.get("class_id") == class_id)
                ]
                row["paper"] = cell["value"].item() if len(cell) else np.nan
                row["difference"] = row["ours"] - row["paper"]
            rows.append(row)
    return pd.DataFrame(rows)


def _matching(paper: pd.DataFrame, run: pd.Series) -> pd.DataFrame:
    shared = [column for column in paper if column in run]
    return paper[(paper[shared] == run[shared]).all(axis=1)]


@dataclass(frozen=True)
class Difference:
    """A mean over seeds with its 95% Student interval, which needs two seeds or more."""

    mean: float
    low: float
    high: float
    seeds: int

    @classmethod
    def of(cls, values: pd.Series) -> "Difference":
        count = int(values.count())
        half = stats.t.ppf(0.975, count - 1) * values.std() / count**0.5 if count > 1 else np.nan
        return cls(values.mean(), values.mean() - half, values.mean() + half, count)

    def __str__(self) -> str:
        if self.seeds < 2:
            return f"{self.mean:+.2f} (one seed, so no interval)" if self.seeds else "not run"
        return f"{self.mean:+.2f} (95% interval {self.low:+.2f} to {self.high:+.2f}, {self.seeds} seeds)"


def paired(first: pd.DataFrame, second: pd.DataFrame, metric: str = "oa") -> Difference:
    """`first` minus `second`, over the seeds that both have. Runs with one seed share their split."""
    sides = [side.set_index("seed")[metric].astype(float) for side in (first, second)]
    if not all(side.index.is_unique for side in sides):
        raise ValueError("A side has several rows for one seed. Select one variant, scene and prediction on each.")
    return Difference.of(sides[0] - sides[1])
