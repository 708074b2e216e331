"""A comparison from start to end: list the runs, train those without a record, and write the folder."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from hsilib.classifier import Classifier
from hsilib.compare.folder import INDEX, Item, make_items, write_folder
from hsilib.compare.sources import methods_in, protocols
from hsilib.datasets import Scene, load_scene
from hsilib.errors import InputError, unknown
from hsilib.models import Method, get_method
from hsilib.runs import Run
from hsilib.runs.results import on_this_machine, row_of
from hsilib.runs.schedule import distinct, estimate, recorded, train_runs
from hsilib.runs.store import Store
from hsilib.runs.workers import LocalWorkers
from hsilib.workspace import RECORDS, Workspace

PARTS = ("random", "disjoint", "labels")

Names = str | Sequence[str]


class Entry(NamedTuple):
    scene: str  # as it was asked for. Its disjoint split may lie on other labels of the same image
    part: str
    run: Run


@dataclass(frozen=True, eq=False)
class Comparison:
    folder: Path
    missing: list[Run] = field(repr=False)  # the runs that had no record
    results: pd.DataFrame = field(repr=False)  # as from `collect`, with the columns `asked` (the scene) and `part`
    items: dict[str, Item] = field(repr=False)  # by file name. Empty after a dry run

    def show(self, *names: str) -> None:
        """In a notebook, the tables and figures whose names hold any of these words; without any, all of them."""
        from IPython.display import HTML, Image, display

        for name in (name for name in names if not any(name in stem for stem in self.items)):
            raise unknown("table or figure", name, self.items)
        chosen = dict.fromkeys(stem for name in names or [""] for stem in self.items if name in stem)
        for item in map(self.items.__getitem__, chosen):
            layout = item.layout
            display(HTML(layout.html(item.title, item.note)) if layout else Image(item.files[".png"], alt=item.title))

    def run(self, part: str = "random", seed: int = 0, method: str | None = None, scene: str | None = None) -> Run:
        """By default, that of the first method on the first scene."""
        rows = self.results
        for column, value in {"part": part, "seed": seed, "method": method, "asked": scene}.items():
            if value is not None and (rows := (before := rows)[rows[column] == value]).empty:
                raise unknown(column.replace("asked", "scene"), value, set(map(str, before[column])))
        return rows["run"].iloc[0]

    def classifier(self, *which: Any, **named: Any) -> Classifier:
        """From the kept weights of `run(...)`."""
        return Classifier.of(self.run(*which, **named))


def compare(
    methods: Names | PathLike[str],
    against: Names = "svm",
    scenes: str | Scene | Sequence[str | Scene] = "indian_pines",
    out: str | PathLike[str] = "paper",
    *,
    seeds: int = 3,
    shares: Sequence[float] = (),
    skip: Names = (),
    keep_weights: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
    jobs: int | None = None,
    device: str = "auto",
    **settings: Any,
) -> Comparison:
    """Put `methods` (registered names, or a Python file that registers some) beside the baselines `against`.

    `shares` are the training percentages of the sweep, which is made on the first scene. `skip` names some of `PARTS`.
    Further keywords change the settings of `methods`, and never those of a baseline.
    """
    workspace, folder = Workspace.current(), Path(out).expanduser()
    own = [get_method(name, **settings) for name in own_methods(methods, against)]
    entries = _entries(own, against, scenes, seeds, shares, skip, keep_weights)
    used = [entry.run.reduced() if workspace.quick else entry.run for entry in entries]
    # A user's records are never committed, so they go to the untracked folder even while the course is being built.
    store = Store(workspace.build / RECORDS, tuple(place / RECORDS for place in (workspace.out, *workspace.reads)))
    runs = distinct(used)
    records = {run.key: recorded(run, store) for run in runs}
    missing = [run for run in runs if records[run.key] is None]
    with closing(LocalWorkers(jobs, device)) as workers:
        downloads = {run.benchmark or "" for run in set(missing) - set(on_this_machine(missing))}
        plan = _plan(runs, missing, workers.slots, downloads)  # it builds each network, so most faults show here
        if dry_run or not quiet:
            print(plan, flush=True)
        if not dry_run:
            folder.mkdir(parents=True, exist_ok=True)  # now, and not after hours of training
            for scene in sorted(downloads):
                load_scene(scene)
            progress = train_runs(missing, store, workers, quiet=quiet)
            if progress.failed:
                count = f"{len(progress.failed)} of {len(missing)} runs failed, and the others are kept"
                raise InputError(f"{count}. The first was {progress.failed[0]}")
            records |= {run.key: recorded(run, store) for run in missing}
    results = pd.DataFrame(
        {"asked": entry.scene, "part": entry.part} | row_of(entry.run, records[run.key], "original")
        for entry, run in zip(entries, used, strict=True)
    )
    if dry_run:
        return Comparison(folder, missing, results, {})
    items = make_items(results, [method.name for method in own])
    write_folder(folder, items, results)
    if not quiet:
        print(f"Wrote {len(items)} tables and figures. {folder / INDEX}.md and {INDEX}.tex show them all.")
    return Comparison(folder, missing, results, items)


def own_methods(methods: Names | PathLike[str], against: Names) -> list[str]:
    """Their names, once any file is imported. One that `against` names too is a baseline."""
    given = [str(methods)] if isinstance(methods, PathLike) or str(methods).endswith(".py") else _names(methods)
    found = [name for part in given for name in (methods_in(Path(part)) if part.endswith(".py") else [part])]
    if not (names := [name for name in dict.fromkeys(found) if name not in _names(against)]):
        raise InputError("No method is left to compare. Name one that is not among the baselines.")
    return names


def _entries(
    own: list[Method], against: Names, scenes: Any, seeds: int, shares: Sequence[float], skip: Names, keep: bool
) -> list[Entry]:
    for part in set(_names(skip)) - set(PARTS):
        raise unknown("part", part, PARTS)
    if not isinstance(seeds, int) or seeds < 1:
        raise InputError(f"seeds is {seeds!r}. Give their number, 1 or more.")
    course, entries = protocols(Workspace.current()), list[Entry]()
    baselines = [get_method(name) for name in _names(against)]
    control = [get_method(course.CONTROL)] * (course.CONTROL not in [method.name for method in own + baselines])
    if len({method.title for method in own + baselines + control}) < len(own + baselines + control):
        raise InputError("Two of the methods have the same title. Give yours another, with register(title=...).")
    for number, scene in enumerate([scenes] if isinstance(scenes, Scene) else _names(scenes)):
        name = scene if isinstance(scene, str) else scene.name
        if name in {entry.scene for entry in entries}:
            raise InputError(f"Two scenes are called {name!r}, and would share their files. Rename one.")
        for part, split in {"random": course.random_split, "disjoint": course.disjoint_split}.items():
            for method in own + baselines + control if part not in _names(skip) else ():
                for run in (split(scene, method, seed) for seed in range(seeds)):
                    kept = keep and any(method is mine for mine in own)
                    run = Run(run.scene, run.split, run.method, run.seed, label=run.label, keep_weights=kept)
                    entries.append(Entry(name, part, run))
        for method in own + baselines if not number and "labels" not in _names(skip) else ():
            runs = (run for seed in range(seeds) for run in course.share_sweep(scene, method, seed, list(shares)))
            entries += [Entry(name, "labels", run) for run in runs]
    if not entries:
        raise InputError("Nothing is left to compare. Name a scene, and skip fewer parts.")
    return entries


def _plan(runs: list[Run], missing: list[Run], slots: int, downloads: set[str]) -> str:
    if not missing:
        return f"All {len(runs)} runs have a record."
    lines = [f"{len(missing)} of {len(runs)} runs have no record. Training takes {estimate(missing, slots)}."]
    for title in dict.fromkeys(run.method.title for run in missing):
        its = [run for run in missing if run.method.title == title]
        lines.append(f"  {title}: {len(its)} to train, {estimate(its, slots)}")
    return "\n".join(lines + [f"To download first: {', '.join(sorted(downloads))}."] * bool(downloads))


def _names(values: Any) -> list[Any]:
    """From a list, or from text with commas."""
    parts = [part.strip() for part in values.split(",")] if isinstance(values, str) else values
    return list(dict.fromkeys(part for part in parts if part != ""))
