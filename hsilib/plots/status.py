"""What a table or figure has to say about itself, worked out from the runs behind it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hsilib.datasets import Fields, scene_info
from hsilib.datasets.catalog import BUNDLED
from hsilib.plots import names
from hsilib.runs.grouping import separate
from hsilib.workspace import Workspace

STAND_IN = "Stand-in data, not the paper's."
QUICK = "Quick profile: tiny settings on a small window, not a result."


@dataclass(frozen=True)
class Status:
    name: str  # complete, partial, stand_in or not_run
    marks: str  # what a reader of the numbers must know
    gaps: str = ""  # what is missing
    fill: str = ""  # the command that adds it

    @classmethod
    def of(cls, results: pd.DataFrame | None, workspace: Workspace, stand_in: bool = False) -> "Status":
        rows = [] if results is None else list(zip(results["run"], results["record"], strict=True))
        runs, missing = {run.key: run for run, _ in rows}, {run.key: run for run, record in rows if record is None}
        stand_in = stand_in or any(isinstance(run.scene, Fields) for run in runs.values())
        used = {run.benchmark for key, run in runs.items() if run.benchmark and key not in missing}
        copies = sorted(scene_info(copy).title for scene in used if (copy := scene_info(scene).lossy_copy_of))
        marks = [job_marks(workspace), STAND_IN * stand_in, f"8-bit copy of {' and '.join(copies)}." * bool(copies)]
        remark = " ".join(filter(None, marks))
        if not missing:
            return cls("stand_in" if stand_in else "complete", remark)
        scenes = sorted({run.benchmark for run in missing.values() if run.benchmark})
        gaps = f"{len(missing)} of {len(runs)} runs are not run."
        return cls("partial" if len(missing) < len(runs) else "not_run", remark, gaps, to_fill(workspace, scenes))


def job_marks(workspace: Workspace) -> str:
    changes = "; ".join(f"{name} = {value}" for name, value in workspace.changed.items())
    return f"{QUICK * workspace.quick} {f'Changed parameters: {changes}.' * bool(changes)}".strip()


def one_seed(results: pd.DataFrame | None) -> str:
    """Names the experiments that rest on a single seed."""
    if results is None or (done := results[results["record"].notna()]).empty:
        return ""
    rows, by = separate(done, [])
    single = (
        rows.groupby(by, dropna=False)["run"].transform("size") == 1 if by else pd.Series(len(rows) == 1, rows.index)
    )
    if single.all() or not single.any():
        return "One seed." * bool(single.any())
    for columns in (["scene"], ["label"], ["label", "scene"]):
        if set(columns) <= set(rows):
            named = pd.Series(names.of_rows(rows, columns), rows.index)
            if not set(named[single]) & set(named[~single]):
                return f"One seed for: {'; '.join(named[single].unique())}."
    return "Some results rest on one seed."


def to_fill(workspace: Workspace, scenes: Sequence[str]) -> str:
    """The command that trains all that the running lesson lacks on these scenes, with the user's parameters."""
    if not workspace.lesson:
        return ""
    words = ["./run_all.sh" if (workspace.root / "run_all.sh").exists() else "hsilib reproduce"]
    words += ["--only", workspace.lesson[:2], "--heavy"]
    words += ["--scenes", ",".join(scenes)] * bool(set(scenes) - {BUNDLED})
    for name, value in workspace.changed.items():
        words += ["-p", name, shlex.quote(_typed(value))]
    return f"To fill: {' '.join(words)}"


def _typed(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
