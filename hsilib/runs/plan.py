"""A list of runs as a JSON file, to be trained on another machine."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hsilib.datasets import Fields, ImageFolder, Split
from hsilib.errors import InputError
from hsilib.files import write
from hsilib.runs.run import Data, Run


def write_plan(runs: Iterable[Run], path: Path) -> None:
    entries = []
    for run in runs:
        folder = {"folder": str(run.scene.root)} if isinstance(run.scene, ImageFolder) else {}
        entries.append(json.dumps({"key": run.key, "label": run.label, "tuned": run.tuned, **run.describe(), **folder}))
    write(path, "[\n" + ",\n".join(entries) + "\n]\n")


def read_plan(path: Path) -> list[Run]:
    try:
        return [_run(entry) for entry in json.loads(path.read_bytes())]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a plan ({error}). Write one with: hsilib reproduce --dry-run") from None


def _run(entry: dict[str, Any]) -> Run:
    scene: Data = entry["scene"]
    if "folder" in entry:
        scene = ImageFolder(entry["folder"])
    elif entry["scene"].startswith("fields:"):
        _, name, classes, *plots = entry["scene"].split(":")
        scene = Fields(name, tuple(map(int, classes.split(","))), *map(int, plots))
    split = Split.from_description(entry["split"])
    flags = {name: entry[name] for name in ("label", "quick", "tuned") if name in entry}
    run = Run(scene, split, entry["method"], entry["seed"], **flags, **entry["settings"])
    if run.method.revision != entry["revision"]:
        raise InputError(
            f"The plan wants revision {entry['revision']} of {run.method.name}, and this hsilib has "
            f"{run.method.revision}. Install the same hsilib on both machines."
        )
    if run.describe().get("code") != entry.get("code"):
        raise InputError(f"The plan was made with other code for {run.method.name}. Copy your edits to this machine.")
    return run
