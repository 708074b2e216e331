"""From a list of runs to a tidy DataFrame."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsilib.datasets import ImageFolder, PerClass, Scene, load_scene, scene_info
from hsilib.datasets.catalog import BUNDLED
from hsilib.datasets.downloads import MissingFileError
from hsilib.errors import InputError
from hsilib.runs.record import Record
from hsilib.runs.run import Data, Run
from hsilib.runs.schedule import distinct, estimate, recorded, train_runs
from hsilib.runs.store import Store
from hsilib.runs.workers import LocalWorkers
from hsilib.workspace import Workspace

SCORES = ("oa", "aa", "kappa", "precision")
TIMES = ("seconds", "predict_seconds")
SIZES = ("parameters", "multiply_adds")
COLUMNS = (
    *("label", "scene", "split", "percent", "labels_per_class", "method", "seed", "prediction"),
    *(*SCORES, "overlap", *TIMES, "gpu_seconds", "processor"),
)


def collect(
    runs: Iterable[Run], train: bool = False, quiet: bool = False, *, download: bool = False, sizes: bool = False
) -> pd.DataFrame:
    """One row for each run and prediction: what was run, its scores and settings, and the `run` and `record` objects.

    A run without a record has NaN scores. `train` trains it first, if its scene is on this machine or `download` is
    set. `sizes` adds the columns `parameters` and `multiply_adds`, for which each network has to be built.
    """
    workspace = Workspace.current()
    store = Store.of(workspace)
    pairs = [(run, run.reduced() if workspace.quick else run) for run in _on_current_data(runs)]
    records = {run.key: recorded(run, store) for run in distinct(used for _, used in pairs)}
    spare = _spare_copies({used.key: used for _, used in pairs}.values(), records)
    pairs = [(run, used) for run, used in pairs if run.benchmark not in spare]
    actual = distinct(used for _, used in pairs)
    missing = [run for run in actual if records[run.key] is None]
    if missing and (train or workspace.allowance):
        here = missing if download else on_this_machine(missing)
        if not train:
            here = _affordable(here, workspace.allowance)
            left = workspace.allowance - sum(run.cost.seconds for run in here)
            Workspace.active = replace(workspace, allowance=left)
        records |= _train(here, store, quiet and train)  # training that nobody asked for is never silent
        missing = [run for run in missing if records[run.key] is None]
    if missing and not quiet:
        print(f"{len(actual) - len(missing)} of {len(actual)} runs have a record.")
        if not workspace.driven:  # what is saved in a lesson must not depend on the machine
            print(_hint(missing, "set long_training = True" if workspace.lesson else "pass train=True to collect()"))
    rows = [row_of(run, records[used.key], prediction) for run, used in pairs for prediction in run.predictions]
    results = pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*COLUMNS, "run", "record"])
    return with_sizes(results) if sizes else results


def with_sizes(results: pd.DataFrame) -> pd.DataFrame:
    """Adds a patch network's `parameters`, and its `multiply_adds` for one pixel. Other methods get NaN."""

    def size(run: Run) -> tuple[float, float]:
        counted = run.method.size(run.info.shape[2], len(run.info.class_names))
        return (counted.parameters, counted.multiply_adds) if counted else (np.nan, np.nan)

    sizes = np.array([size(run) for run in results["run"]], float).reshape(-1, 2)
    return results.assign(parameters=sizes[:, 0], multiply_adds=sizes[:, 1])


def _on_current_data(runs: Iterable[Run]) -> list[Run]:
    """A user's arrays or files may have been edited since they were hashed. A shallow copy hashes them anew."""
    runs = list(runs)
    copies: dict[Data, Data] = {
        run.scene: replace(run.scene) for run in runs if isinstance(run.scene, Scene | ImageFolder)
    }
    return [run.on(copies[run.scene]) if run.scene in copies else run.renewed() for run in runs]


def _spare_copies(runs: Iterable[Run], records: dict[str, Record | None]) -> set[str]:
    """Of a scene and its lossy copy, one is enough: the scene itself if it has records, and no fewer than the copy."""
    counts = Counter[str]()
    for run in runs:
        if run.benchmark:
            counts[run.benchmark] += records[run.key] is not None
    originals = {copy: original for copy in counts if (original := scene_info(copy).lossy_copy_of) in counts}
    return {copy if counts[original] >= max(1, counts[copy]) else original for copy, original in originals.items()}


def on_this_machine(runs: list[Run]) -> list[Run]:
    absent = set()
    for scene in {run.benchmark for run in runs if run.benchmark and run.benchmark != BUNDLED}:
        try:
            load_scene(scene, download=False)
        except MissingFileError:
            absent.add(scene)
    return [run for run in runs if run.benchmark not in absent]


def _affordable(runs: list[Run], seconds: float) -> list[Run]:
    """All the runs of as many seeds as fit into this time, so that what is compared gets the same seeds."""
    chosen: list[Run] = []
    for seed in sorted({run.seed for run in runs}):
        more = [run for run in runs if run.seed == seed]
        for run in more:
            if (seconds := seconds - run.cost.seconds) < 0:
                return chosen
        chosen += more
    return chosen


def _train(runs: list[Run], store: Store, quiet: bool) -> dict[str, Record | None]:
    if not runs:
        return {}
    with closing(LocalWorkers()) as workers:
        progress = train_runs(runs, store, workers, quiet=quiet)
    if progress.failed:
        raise InputError("Some runs failed; the others have ended.\n" + "\n".join(progress.failed))
    return {run.key: progress.trained.get(run.key) or store.load(run) for run in runs}


def _hint(missing: list[Run], how: str) -> str:
    here = on_this_machine(missing)
    lines = [f"{len(here)} more can be trained here, in {estimate(here)}: {how}."] if here else []
    if scenes := sorted({run.info.title for run in set(missing) - set(here)}):
        lines.append(
            f"{len(missing) - len(here)} need a scene that has to be downloaded ({'; '.join(scenes)}): "
            "pass train=True and download=True to collect()."
        )
    return "\n".join(lines)


def row_of(run: Run, record: Record | None, prediction: str) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(COLUMNS, np.nan)
    row |= {"label": run.label, "scene": run.info.name, "split": str(run.split), "method": run.method.name}
    row |= {"percent": getattr(run.split, "percent", np.nan), "seed": run.seed, "prediction": prediction}
    if record is not None:
        row |= {score: getattr(record.confusion(prediction), score) for score in SCORES}
        row["labels_per_class"] = round(np.count_nonzero(record.trained_on) / len(record.class_names), 1)
        row["processor"] = record.environment["processor"]
        if record.environment["device"] == "cpu":  # processor time does not depend on what else the machine was doing
            row |= {"seconds": record.seconds["train_cpu"], "predict_seconds": record.seconds["predict_cpu"]}
        else:  # a GPU is shared by several runs, so its clock time measures no method
            row["gpu_seconds"] = record.seconds["train"]
        if prediction == "original" and run.method.local:
            row["overlap"] = _overlap(record)
    if isinstance(run.split, PerClass):
        row["labels_per_class"] = run.split.count
    return (
        row
        | {name: value for name, value in run.method.settings.items() if name not in row}
        | {"run": run, "record": record}
    )


_OVERLAPS: dict[tuple[Any, ...], float] = {}


def _overlap(record: Record) -> float:
    """Worked out once for the many runs that share a split and a patch side."""
    arrays = (
        record.trained_on,
        record.predictions["original"].test,
        *([] if record.places is None else [record.places]),
    )
    key = (record.run["settings"]["patch"], record.labels.shape, *(hash(array.tobytes()) for array in arrays))
    if key not in _OVERLAPS:
        _OVERLAPS[key] = record.overlap()
    return _OVERLAPS[key]
