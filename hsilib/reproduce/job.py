"""One call of `hsilib reproduce`, from its options to its summary."""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hsilib.datasets import list_scenes, load_scene, scene_info
from hsilib.datasets.catalog import BUNDLED
from hsilib.datasets.downloads import MissingFileError
from hsilib.errors import InputError, unknown
from hsilib.processes import at_once
from hsilib.reproduce.bundle import unpack
from hsilib.reproduce.execution import KERNEL_GIGABYTES, execute_all
from hsilib.reproduce.notebooks import Notebook, inventory, parse_value, quick_values, seed_values, select
from hsilib.reproduce.spot_check import spot_check
from hsilib.runs import Run
from hsilib.runs.plan import write_plan
from hsilib.runs.schedule import distinct, estimate, recorded, train_runs
from hsilib.runs.store import Store
from hsilib.runs.workers import Workers, open_workers
from hsilib.workspace import Workspace

BRIEF = 300.0  # seconds: a brief call starts no run after this time, and none that is estimated to take longer


@dataclass(frozen=True)
class Options:
    only: list[str] = field(default_factory=list)
    scenes: list[str] = field(default_factory=list)
    seeds: int | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    fresh: bool = False
    quick: bool = False
    dry_run: bool = False
    time_limit: float | None = None
    heavy: bool = False
    jobs: int | None = None
    device: str = "auto"
    scheduler: str | None = None

    @property
    def plain(self) -> bool:
        """Whether it makes the committed tables and figures, and no variation of them."""
        return not (self.quick or self.fresh or self.parameters or self.seeds)

    def workspace(self, root: Path) -> Workspace:
        by_hand = root / "build" / "custom"
        if self.quick or self.fresh:
            return Workspace(root, root / "build" / ("quick" if self.quick else "fresh"), quick=self.quick)
        return Workspace(root, root, (by_hand,)) if self.plain else Workspace(root, by_hand, (root,))

    @property
    def brief(self) -> bool:
        """Whether the call sets no time limit, and asks for no runs beyond the default ones."""
        return self.plain and self.time_limit is None and not (self.scenes or self.heavy or self.scheduler)

    @property
    def limit(self) -> float | None:
        return BRIEF if self.brief else self.time_limit


def reproduce(options: Options) -> bool:
    """Returns whether everything succeeded. Bad options raise `InputError` before anything is trained."""
    workspace = options.workspace(Workspace.home())
    if not workspace.published.is_dir():
        print(f"Copied {unpack(workspace.root)} files, the notebooks and their records, into {workspace.root}.")
    notebooks = _with_parameters(select(workspace, options.only), options)
    scenes = _scenes(options.scenes)
    runs = [run for notebook, values in notebooks.items() for run in notebook.runs(**values)]
    runs = distinct(run.reduced() if options.quick else run for run in runs)
    afresh = options.fresh and not options.dry_run
    with (
        closing(open_workers(options.jobs, options.device, options.scheduler)) as workers,
        _exclusive(workspace, "records") if afresh else nullcontext(),
    ):
        reused, wanted, left_out = _triage(runs, scenes, workspace, workers, options)
        if options.dry_run:
            _describe(reused, wanted, left_out, workspace, workers)
            return True
        for scene, problem in _fetch(scenes, tolerant="all" in options.scenes).items():
            print(f"Going on without {scene}: {problem}")
            left_out[f"on {scene}, which could not be downloaded"] = [run for run in wanted if run.benchmark == scene]
            wanted = [run for run in wanted if run.benchmark != scene]
        if wanted and options.limit != 0:
            limit = (
                f" None will start after {options.limit / 60:g} min." if options.limit and options.limit < 1e9 else ""
            )
            print(f"Training {len(wanted)} runs, cheapest first: {estimate(wanted, workers.slots)}.{limit}", flush=True)
        store = Store.of(workspace)
        if afresh and options.limit != 0:
            _begin_afresh(wanted, store, workspace)
        for run in reused if workspace.tracked else []:  # what was trained by hand joins the committed records
            if run not in store and (record := store.load(run)):
                store.save(run, record)
        progress = train_runs(wanted, store, workers, options.limit)
        left_out["past the time limit (go on with --time-limit none)"] = progress.left
        checked, agrees = spot_check(reused, store, workers) if options.limit != 0 else ("", True)
        workers.close()
        with _exclusive(workspace, "figures"):
            failures = progress.failed + _make_figures(notebooks, workspace, options.jobs or at_once(KERNEL_GIGABYTES))
        if afresh and not progress.left and not failures:
            (workspace.build / "unfinished").unlink(missing_ok=True)
    print(f"\nReused {len(reused)} records and trained {len(progress.trained)} runs.")
    _print_left_out(left_out)
    print(*filter(None, [checked, *(f"FAILED {failure}" for failure in failures)]), sep="\n")
    print(f"Tables and figures are in {workspace.figures}; index.csv there gives the status of each.")
    return agrees and not failures


def _with_parameters(notebooks: list[Notebook], options: Options) -> dict[Notebook, dict[str, Any]]:
    known = {name for notebook in notebooks for name in notebook.defaults}
    for name in options.parameters.keys() - known:
        raise unknown("parameter", name, known)
    values = {}
    for notebook in notebooks:
        defaults, given = notebook.defaults, options.parameters
        values[notebook] = (
            (quick_values(defaults) if options.quick else {})
            | (seed_values(defaults, options.seeds) if options.seeds else {})
            | {name: parse_value(name, text, defaults[name]) for name, text in given.items() if name in defaults}
        )
    return values


def _scenes(named: list[str]) -> list[str]:
    """The benchmark scenes to train on."""
    for scene in set(named) - {"all"}:
        scene_info(scene)
    return list_scenes() if "all" in named else sorted(set(named)) or [BUNDLED]


def _triage(
    runs: list[Run], scenes: list[str], workspace: Workspace, workers: Workers, options: Options
) -> tuple[list[Run], list[Run], dict[str, list[Run]]]:
    """The runs that have a record, those to train, and those left out, by reason."""
    reused, wanted, long, heavy, elsewhere = [], [], [], [], []
    store, usable = Store.of(workspace), options.limit == 0 or not (options.fresh and _finished(workspace))
    for run in runs:
        if usable and (store.seems_whole(run) if options.dry_run else recorded(run, store) is not None):
            reused.append(run)
        elif run.benchmark not in (*scenes, None):
            elsewhere.append(run)
        elif run.cost.heavy and not (options.heavy or workers.has_gpu or run.essential or run.quick):
            heavy.append(run)
        elif options.brief and run.cost.seconds > BRIEF and not (workers.has_gpu or run.essential or run in store):
            long.append(run)
        else:
            wanted.append(run)
    left_out = {
        f"over {BRIEF / 60:g} min each, {estimate(long, workers.slots)} (add --time-limit none)": long,
        "heavy (add --heavy, or use a GPU)": heavy,
        "on other scenes (add --scenes all)": elsewhere,
    }
    return reused, wanted, left_out


def _describe(
    reused: list[Run], wanted: list[Run], left_out: dict[str, list[Run]], workspace: Workspace, workers: Workers
) -> None:
    wanted = sorted(wanted, key=lambda run: run.cost.seconds)
    for run in wanted:
        print(f"{run.cost.seconds:7.0f} s  {run}")
    plan = workspace.root / "build" / "plan.json"
    write_plan(wanted, plan)
    print(f"Would reuse {len(reused)} records and train {len(wanted)} runs: {estimate(wanted, workers.slots)}.")
    _print_left_out(left_out)
    print(f"To train them elsewhere, copy {plan} there and run: hsilib train plan.json")


def _print_left_out(left_out: dict[str, list[Run]]) -> None:
    for reason, runs in left_out.items():
        if runs:
            print(f"Left out {len(runs)} runs: {reason}.")


def _fetch(scenes: list[str], tolerant: bool) -> dict[str, InputError]:
    problems: dict[str, InputError] = {}
    for scene in sorted(set(scenes) - {BUNDLED}):
        try:
            load_scene(scene)
        except MissingFileError as error:
            if not tolerant:
                raise
            problems[scene] = error
    return problems


def _make_figures(notebooks: dict[Notebook, dict[str, Any]], workspace: Workspace, jobs: int) -> list[str]:
    """Execute the notebooks, have the index written, and return the failures."""
    reports = workspace.build / "items"
    shutil.rmtree(reports, ignore_errors=True)
    failures = execute_all(notebooks, workspace, jobs)
    if course := inventory(workspace):
        course.write_index(
            workspace.figures, {path.stem: json.loads(path.read_bytes()) for path in reports.glob("*.json")}
        )
    return failures


def _finished(workspace: Workspace) -> bool:
    """`--fresh` reads its own records only to resume a call that left work undone."""
    return not (workspace.build / "unfinished").exists()


def _begin_afresh(runs: list[Run], store: Store, workspace: Workspace) -> None:
    """The records that an earlier, finished call made of these runs move to a folder of their own."""
    if _finished(workspace):
        folders = (store.folder.with_name(f"earlier-{number}") for number in count(1))
        earlier = next(folder for folder in folders if not folder.exists())
        for path in (store.path(run) for run in runs if run in store):
            earlier.mkdir(exist_ok=True)
            path.rename(earlier / path.name)
    (workspace.build / "unfinished").touch()


@contextmanager
def _exclusive(workspace: Workspace, what: str) -> Iterator[None]:
    lock = FileLock(workspace.build / f"{what}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another job that is writing the same {what}.", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
