"""The `hsilib` command. Each command imports what it needs, so `--help` is quick and training needs no Jupyter."""

import atexit
import gc
import io
import json
import math
import re
import sys
import warnings
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from hsilib.errors import InputError, unknown

app = typer.Typer(
    help="Hyperspectral image classification: reproduce four papers, compare a network, or classify your scene.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Jobs = Annotated[int | None, typer.Option(min=1, help="Runs to train at once. By default, one per core.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.")]
TimeLimit = Annotated[str | None, typer.Option(metavar="TIME", help="Start no run after 90s, 30m or 2h; or none.")]
Variable = Annotated[str | None, typer.Option(help="The cube's name in a file that holds several arrays.")]
Labels = Annotated[Path | None, typer.Option(help="Polygons or points, a raster of class ids, or a folder of those.")]
ClassField = Annotated[str | None, typer.Option(help="The field that holds each shape's class.")]
Layer = Annotated[str | None, typer.Option("--labels-variable", "--layer", help="The labels' array or layer.")]
Nodata = Annotated[list[float] | None, typer.Option(help="A stored value that means no data. Repeatable.")]
Unlabelled = Annotated[list[float] | None, typer.Option(help="Each value that is no class, 0 included. Repeatable.")]
Settings = Annotated[list[str] | None, typer.Option("-p", metavar="NAME VALUE", help="Set a parameter. Repeatable.")]


@app.command()
def reproduce(
    only: Annotated[list[str] | None, typer.Option(help="Notebooks by number or paper: 12, or dacinet,20.")] = None,
    scenes: Annotated[list[str] | None, typer.Option(help="Scenes to download and train on, or all.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Seeds for every experiment.")] = None,
    parameters: Settings = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore the records; write under build/fresh.")] = False,
    profile: Annotated[str, typer.Option(help="paper, or quick for tiny settings under build/quick.")] = "paper",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be trained, and write a plan.")] = False,
    time_limit: TimeLimit = None,
    heavy: Annotated[bool, typer.Option("--heavy", help="Train GPU-sized runs on a processor too.")] = False,
    jobs: Jobs = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Train the runs that have no record, then execute the notebooks to write every table and figure."""
    if profile not in ("paper", "quick"):
        raise unknown("profile", profile, ("paper", "quick"))
    limit = _seconds(time_limit)
    from hsilib.reproduce import job

    options = job.Options(
        only=_names(only),
        scenes=_names(scenes),
        seeds=seeds,
        parameters=_pairs(parameters),
        fresh=fresh,
        quick=profile == "quick",
        dry_run=dry_run,
        time_limit=limit,
        heavy=heavy,
        jobs=jobs,
        device=device,
        scheduler=scheduler,
    )
    raise typer.Exit(0 if job.reproduce(options) else 1)


@app.command()
def train(
    plan: Annotated[Path, typer.Argument(help="The file that `hsilib reproduce --dry-run` wrote.")],
    out: Annotated[Path, typer.Option(help="The folder of records.")] = Path("results/runs"),
    time_limit: TimeLimit = None,
    jobs: Jobs = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Train a plan's runs. Afterwards, copy the records into results/runs of your checkout."""
    from hsilib.runs.plan import read_plan
    from hsilib.runs.schedule import estimate, recorded, train_runs
    from hsilib.runs.store import Store
    from hsilib.runs.workers import open_workers

    limit, store, runs = _seconds(time_limit), Store(out), read_plan(plan)
    missing = [run for run in runs if recorded(run, store) is None]
    with closing(open_workers(jobs, device, scheduler)) as workers:
        print(f"Training {len(missing)} of {len(runs)} runs: {estimate(missing, workers.slots)}.", flush=True)
        progress = train_runs(missing, store, workers, limit)
    print(f"Trained {len(progress.trained)} runs into {out}; {len(progress.left)} were past the time limit.")
    for failure in progress.failed:
        print(f"FAILED {failure}")
    raise typer.Exit(1 if progress.failed else 0)


@app.command()
def compare(
    methods: Annotated[str, typer.Argument(help="A Python file that registers your network, or a method's name.")],
    against: Annotated[list[str] | None, typer.Option(help="Baselines: dacinet,hybridsn,svm. By default, svm.")] = None,
    scenes: Annotated[list[str] | None, typer.Option(help="Benchmark scenes. By default, indian_pines.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the tables and figures.")] = Path("paper"),
    seeds: Annotated[int, typer.Option(min=1, help="Seeds for every experiment.")] = 3,
    shares: Annotated[str | None, typer.Option(help="Training percentages of the sweep: 1,5,10.")] = None,
    skip: Annotated[list[str] | None, typer.Option(help="Parts to leave out: random, disjoint or labels.")] = None,
    settings: Settings = None,
    keep_weights: Annotated[bool, typer.Option("--keep-weights", help="Keep your network's weights.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be trained, and stop.")] = False,
    jobs: Jobs = None,
    device: Device = "auto",
) -> None:
    """Put your network beside the recorded baselines, and write the tables and figures of a paper."""
    from hsilib.compare import job
    from hsilib.models import get_method
    from hsilib.reproduce.notebooks import parse_value

    baselines = _names(against or ["svm"])
    own = job.own_methods(methods, baselines)
    defaults = get_method(own[0]).settings
    for name in _pairs(settings).keys() - defaults.keys():
        raise unknown(f"{own[0]} setting", name, defaults)
    job.compare(
        own,
        baselines,
        _names(scenes or ["indian_pines"]),
        out,
        seeds=seeds,
        shares=parse_value("shares", shares, [1, 5, 10]) if shares else (),
        skip=_names(skip),
        keep_weights=keep_weights,
        dry_run=dry_run,
        jobs=jobs,
        device=device,
        **{name: parse_value(name, text, defaults[name]) for name, text in _pairs(settings).items()},
    )


@app.command()
def classify(
    cubes: Annotated[list[Path], typer.Argument(help="An image, or several tiles with the same bands.")],
    out: Annotated[Path, typer.Option(help="The map to write, a GeoTIFF. For several tiles, a folder.")],
    labels: Labels = None,
    class_field: ClassField = None,
    method: Annotated[str | None, typer.Option(help="Any registered method. By default, auto.")] = None,
    settings: Settings = None,
    model: Annotated[Path | None, typer.Option(help="Apply this saved classifier instead of training.")] = None,
    save_model: Annotated[Path | None, typer.Option(help="Save the classifier to this file.")] = None,
    standardise: Annotated[bool, typer.Option("--standardise", help="Bring each band to the training level.")] = False,
    unchecked: Annotated[bool, typer.Option("--unchecked", help="Map a scene that is unlike the first.")] = False,
    class_names: Annotated[Path | None, typer.Option(help="A CSV file of class ids and names.")] = None,
    nodata: Nodata = None,
    unlabelled: Unlabelled = None,
    variable: Variable = None,
    labels_variable: Layer = None,
    max_per_class: Annotated[int, typer.Option(min=1, help="Most training pixels of one class.")] = 2000,
    folds: Annotated[int, typer.Option(min=0, help="Further fits that test the map. 0 tests nothing.")] = 5,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    device: Device = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Classify a scene. Writes the map, and beside it its confidence, a picture and an accuracy report."""
    from hsilib.mapping import command

    reading = {"variable": variable, "labels_variable": labels_variable, "class_field": class_field}
    inputs = command.Inputs(
        cubes, labels, class_names, model, reading | {"nodata": nodata or (), "unlabelled": unlabelled}
    )
    choices = command.Choices(method, _pairs(settings), max_per_class, folds, seed, device, not unchecked, standardise)
    command.classify(inputs, choices, out, save_model, overwrite)


@app.command()
def info(
    file: Path,
    labels: Labels = None,
    class_field: ClassField = None,
    nodata: Nodata = None,
    unlabelled: Unlabelled = None,
    variable: Variable = None,
    labels_variable: Layer = None,
) -> None:
    """Say what a file holds, and what classify would assume and lose in reading it."""
    from hsilib.datasets.readers import describe

    reading = {"class_field": class_field, "nodata": nodata or (), "unlabelled": unlabelled}
    print(describe(file, variable, labels, labels_variable=labels_variable, **reading))


@app.command()
def bench(
    only: Annotated[list[str] | None, typer.Option(help="Some rows of the table, by name.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How often each is timed.")] = 3,
    short: Annotated[bool, typer.Option("--short", help="Fewer pixels, and no large scene.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Time whole runs, as many at once as a sweep has.")] = False,
    commands: Annotated[bool, typer.Option("--commands", help="Time commands, Python calls and lessons.")] = False,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
) -> None:
    """Time training and prediction against a plain PyTorch loop. Fails if a row is slower than its guard."""
    if commands and sweep:
        raise InputError("--commands and --sweep are two benchmarks. Give one of them.")
    if commands:
        from hsilib.bench.commands import measure, table

        rows = measure(_names(only), rounds, short)
        text = table(rows)
    else:
        from hsilib.bench.report import run_benchmark

        rows, text = run_benchmark(_names(only), rounds, device, short, sweep)
    print(json.dumps(rows, indent=2) if as_json else text)
    if slow := [row.get("work") or row["method"] for row in rows if row.get("slow")]:
        print(f"Slower than its guard: {', '.join(slow)}. Was the machine busy?", file=sys.stderr)
        raise typer.Exit(1)


def _names(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or [] for name in value.split(",") if name.strip()]


def _pairs(values: list[str] | None) -> dict[str, str]:
    for value in values or []:
        if "=" not in value:
            raise InputError(f"-p {value} has no value. Write: -p {value} VALUE")
    return dict(value.split("=", 1) for value in values or [])


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    if text == "none":
        return math.inf
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h)|0", text.strip())
    if not match:
        raise InputError(f"The time limit {text!r} is unclear. Give it with a unit (90s, 30m, 2h), or as none.")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2][0]] if match[1] else 0.0


def _joined_pairs(arguments: list[str]) -> list[str]:
    """`-p NAME VALUE` as `-p NAME=VALUE`, since typer cannot repeat an option that takes two values."""
    joined = list(arguments)
    for index in reversed(range(len(joined) - 2)):
        if joined[index] == "-p" and "=" not in joined[index + 1] and not re.match(r"--|-p$", joined[index + 2]):
            joined[index + 1 : index + 3] = ["=".join(joined[index + 1 : index + 3])]
    return joined


def main() -> None:
    # The libraries bring a million lasting objects. Searching them for garbage, as they load and at the end, would
    # take a third of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(_joined_pairs(sys.argv[1:]), prog_name="hsilib")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
