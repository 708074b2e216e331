"""From a list of runs to a tidy DataFrame."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsilib.datasets import ImageFolder, Scene
from hsilib.datasets.catalog import BUNDLED
from hsilib.errors import InputError
from hsilib.runs.record import Record
from hsilib.runs.run import Data, Run
from hsilib.runs.schedule import distinct, estimate, recorded, train_runs
from hsilib.runs.store import Store
from hsilib.runs.workers import LocalWorkers
from hsilib.workspace import Workspace

SCORES = ("oa", "aa", "kappa", "precision")
COLUMNS = ("label", "scene", "split", "percent", "method", "seed", "prediction", *SCORES, "overlap", "seconds")


def collect(runs: Iterable[Run], train: bool = False, quiet: bool = False) -> pd.DataFrame:
    """One row for each run and prediction: what was run, its scores and settings, and the `run` and `record` objects.

    A run without a record has NaN scores. It is trained first only if `train` is set.
    """
    workspace = Workspace.current()
    store = Store.of(workspace)
    pairs = [(run, run.reduced() if workspace.quick else run) for run in _on_current_data(runs)]
    actual = distinct(run for _, run in pairs)
    records = {run.key: recorded(run, store) for run in actual}
    missing = [run for run in actual if records[run.key] is None]
    if train and missing:
        with closing(LocalWorkers()) as workers:
            progress = train_runs(missing, store, workers, quiet=quiet)
        if progress.failed:
            raise InputError("Some runs failed; the others have ended.\n" + "\n".join(progress.failed))
        records |= {run.key: progress.trained.get(run.key) or store.load(run) for run in missing}
    elif missing and not quiet:
        print(_what_is_missing(missing, len(actual)))
    rows = [_row(run, records[used.key], prediction) for run, used in pairs for prediction in run.predictions]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*COLUMNS, "run", "record"])


def _on_current_data(runs: Iterable[Run]) -> list[Run]:
    """A user's arrays or files may have been edited since they were hashed. A shallow copy hashes them anew."""
    runs = list(runs)
    copies: dict[Data, Data] = {
        run.scene: replace(run.scene) for run in runs if isinstance(run.scene, Scene | ImageFolder)
    }
    return [run.on(copies[run.scene]) if run.scene in copies else run for run in runs]


def _what_is_missing(missing: list[Run], total: int) -> str:
    here = [run for run in missing if run.benchmark in (BUNDLED, None)]
    lines = [f"{total - len(missing)} of {total} runs have a record."]
    if here:
        lines.append(f"{len(here)} more can be trained here, in {estimate(here)}: pass train=True to collect().")
    if scenes := sorted({run.info.title for run in missing if run not in here}):
        lines.append(f"{len(missing) - len(here)} need a scene that has to be downloaded: {'; '.join(scenes)}.")
    return "\n".join(lines)


def _row(run: Run, record: Record | None, prediction: str) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(COLUMNS, np.nan)
    row |= {"label": run.label, "scene": run.info.name, "split": str(run.split), "method": run.method.name}
    row |= {"percent": getattr(run.split, "percent", np.nan), "seed": run.seed, "prediction": prediction}
    if record is not None:
        row |= {score: getattr(record.confusion(prediction), score) for score in SCORES}
        # Processor time does not depend on what else the machine was doing, and a worker has one thread.
        row["seconds"] = record.seconds["train_cpu" if record.environment["device"] == "cpu" else "train"]
        if prediction == "original" and run.method.local:
            row["overlap"] = record.overlap()
    return (
        row
        | {name: value for name, value in run.method.settings.items() if name not in row}
        | {"run": run, "record": record}
    )
