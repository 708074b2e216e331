"""How complete a table or figure is, worked out from the runs behind it."""

from dataclasses import dataclass

import pandas as pd

from hsilib.datasets import Fields
from hsilib.datasets.catalog import BUNDLED

STAND_IN = "Stand-in data, not the paper's."
QUICK = "Quick profile: tiny settings on a small window, not a result."


@dataclass(frozen=True)
class Status:
    name: str  # complete, partial, stand_in or not_run
    marks: str  # what a reader of the numbers must know
    gaps: str  # what is missing, and the command that fills it

    @classmethod
    def of(cls, results: pd.DataFrame | None, notebook: str | None, quick: bool, stand_in: bool = False) -> "Status":
        rows = [] if results is None else list(zip(results["run"], results["record"], strict=True))
        runs, missing = {run.key: run for run, _ in rows}, {run.key: run for run, record in rows if record is None}
        stand_in = stand_in or any(isinstance(run.scene, Fields) for run in runs.values())
        marks = " ".join([QUICK] * quick + [STAND_IN] * stand_in)
        if not missing:
            return cls("stand_in" if stand_in else "complete", marks, "")
        scenes = sorted({run.benchmark for run in missing.values() if run.benchmark})
        heavy = any(run.cost.heavy and not run.essential for run in missing.values())
        gaps = f"{len(missing)} of {len(runs)} runs are not run."
        if notebook:
            gaps += f" To fill: {command(notebook, scenes, heavy)}"
        return cls("partial" if len(missing) < len(runs) else "not_run", marks, gaps)


def command(notebook: str, scenes: list[str], heavy: bool = False) -> str:
    options = f" --scenes {','.join(scenes)}" * (scenes not in ([], [BUNDLED])) + " --heavy" * heavy
    return f"./run_all.sh --only {notebook[:2]}{options or ' --time-limit none'}"
