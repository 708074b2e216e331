"""Means over seeds beside the published values, paired differences, and the verdicts that follow from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hsilib.datasets import Fields, Official, PerClass, RandomShare
from hsilib.errors import InputError
from hsilib.runs.grouping import one_experiment, separate
from hsilib.runs.results import COLUMNS
from hsilib.workspace import Workspace

METRIC_NAMES = {
    "oa": "OA",
    "aa": "AA",
    "kappa": "Kappa",
    "precision": "Precision",
    "overlap": "Overlap share",
    "seconds": "Training time (s)",
    "predict_seconds": "Prediction time (s)",
    "parameters": "Parameters",
    "multiply_adds": "Multiply-adds",
    "labels_per_class": "Labels per class",
}
VERDICTS = {  # each with the words that a reader gets
    "holds": "holds",
    "smaller": "smaller than claimed",
    "negligible": "too small to matter",
    "contradicted": "contradicted",
    "inconclusive": "too few seeds to tell",
    "untested": "not run",
}
NEGLIGIBLE = 0.5  # points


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

    Where a group holds several experiments, whatever differs between them becomes a further column.
    A group takes its published value from the row of `paper` that agrees with it in every column that both have.
    With `classes`, the accuracy of each class comes before the other metrics.
    """
    results, by = separate(results, [by] if isinstance(by, str) else by, metrics)
    rows = []
    for keys, group in results.groupby(by, sort=False, dropna=False):
        done, first = group[group["record"].notna()], group.iloc[0]
        measured = [(METRIC_NAMES.get(metric, metric), metric, None, done[metric]) for metric in metrics]
        if classes:
            names = first["run"].info.class_names
            accuracies = [
                r.confusion(p).class_accuracy for r, p in zip(done["record"], done["prediction"], strict=True)
            ]
            columns = pd.DataFrame(accuracies, columns=sorted(names), dtype=float)
            measured[:0] = [(f"{c} {names[c]}", "class_accuracy", c, columns[c]) for c in columns]
        printed = {} if paper is None else _printed(paper, first)
        for name, metric, class_id, values in measured:
            row: dict[str, Any] = dict(zip(by, keys, strict=True))
            row |= {"metric": name, "ours": values.mean(), "std": _tidy(values.std())}
            row["seeds"] = values.count() or len(done)
            if paper is not None:
                if len(found := printed.get((metric, class_id), [np.nan])) > 1:
                    raise InputError(f"The paper has {len(found)} values of {name} for {keys}. Give one of its tables.")
                row |= {"paper": (value := min(found)), "difference": row["ours"] - value}
            rows.append(row)
    numbers = ["ours", "std", "seeds", *["paper", "difference"] * (paper is not None)]
    return pd.DataFrame(rows, columns=[*by, "metric", *numbers])


def _printed(paper: pd.DataFrame, row: pd.Series) -> dict[tuple[str, int | None], Any]:
    """The published values by metric and class. Stand-in data and our own protocols have none."""
    run = row["run"]
    theirs = isinstance(run.split, RandomShare | PerClass | Official) or getattr(run.split, "by", "") == "random"
    if isinstance(run.scene, Fields) or not theirs:
        return {}
    ours = row.to_dict() | ({"scene": run.info.lossy_copy_of} if run.info.lossy_copy_of else {})
    same, values = np.ones(len(paper), bool), dict[tuple[str, int | None], Any]()
    for column in ours.keys() & set(paper):
        if pd.isna(ours[column]) and column not in (*COLUMNS, *run.method.settings):  # another method's setting
            continue
        same &= (paper[column].isna() if pd.isna(ours[column]) else paper[column] == ours[column]).to_numpy()
    for cell in paper[same].to_dict("records"):
        class_id = None if pd.isna(cell.get("class_id")) else cell["class_id"]
        values.setdefault((cell["metric"], class_id), set()).add(cell["value"])
    return values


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
        half = stdtrit(count - 1, 0.975) * values.std() / count**0.5 if count > 1 else np.nan
        mean = values.mean()
        return cls(_tidy(mean), _tidy(mean - half), _tidy(mean + half), count)

    def __neg__(self) -> "Difference":
        return Difference(-self.mean, -self.high, -self.low, self.seeds)

    def __str__(self) -> str:
        if self.seeds < 2:
            return f"{self.mean:+.2f} (one seed, so no interval)" if self.seeds else "not run"
        return f"{self.mean:+.2f} (95% interval {self.low:+.2f} to {self.high:+.2f}, {self.seeds} seeds)"


def paired(first: pd.DataFrame, second: pd.DataFrame, metric: str = "oa") -> Difference:
    """`first` minus `second`, over the seeds that both have. Each is one experiment, and both are on one scene."""
    both, _ = separate(pd.concat([first.assign(side=0), second.assign(side=1)]), ["side"], [metric])
    sides = [one_experiment(both[both["side"] == side], metric) for side in (0, 1)]
    if "run" in both and len(scenes := {run.info.title for run in both["run"]}) > 1:
        raise InputError(f"Runs on {' and '.join(sorted(scenes))} cannot be paired. Select the rows of one scene.")
    return Difference.of(sides[0] - sides[1])


def verdict(difference: Difference, claimed: float | None = None) -> str:
    """On a claimed gain (or, if negative, loss) of this size. `None` claims a gain of any size.

    After LeBel and others (2019): is there an effect, and is it the claimed one? The first rule that fits decides.
    """
    if claimed is not None and claimed < 0:
        return verdict(-difference, -claimed)
    low, high = difference.low, difference.high  # NaN with one seed, which no rule fits
    if high < 0:
        return "contradicted"
    if low > 0 and high >= (claimed or 0):
        return "holds"
    if high < (claimed or 0):
        return "smaller"
    if low >= -NEGLIGIBLE and high <= NEGLIGIBLE:
        return "negligible"
    return "inconclusive" if difference.seeds else "untested"


def verdict_on_best(rivals: Iterable[Difference]) -> str:
    """On the claim that a setting is best, given each other setting minus that one."""
    rivals = list(rivals)
    if any(rival.low > NEGLIGIBLE for rival in rivals):
        return "contradicted"
    if not any(rival.seeds for rival in rivals):
        return "untested"
    return "holds" if all(rival.seeds > 1 for rival in rivals) else "inconclusive"


def verdict_on_accuracy(difference: Difference, spread: float | None = None) -> str:
    """On the claim that a published accuracy is reached, given ours minus it.

    We may fall short by the paper's own standard deviation, `spread`, or by one point where it gives none.
    """
    floor = -1.0 if spread is None or np.isnan(spread) else -spread
    if difference.low >= floor:
        return "holds"
    if difference.high < floor:
        return "contradicted"
    return "inconclusive" if difference.seeds else "untested"


def _tidy(value: float) -> float:
    """Without what rounding leaves of a zero, so that it is not printed or taken for an effect."""
    return 0.0 if abs(value) < 1e-10 else value
