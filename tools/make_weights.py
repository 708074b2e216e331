"""Train the networks that the lessons look inside, and write their weights to results/weights."""

import argparse
import json
from importlib import import_module
from pathlib import Path

from safetensors.torch import save

from hsilib import Run
from hsilib.files import write
from hsilib.reproduce.notebooks import importable
from hsilib.runs.execute import execute
from hsilib.training.hardware import Hardware

ROOT = Path(__file__).resolve().parents[1]
METHODS = ("dacinet", "mstcc")


def first_run(method: str) -> Run:
    """The paper's own network in its comparison on Indian Pines, with the first seed."""
    importable(ROOT / "notebooks")
    return next(run for run in import_module(f"experiments.{method}").comparison() if run.method.name == method)


def write_weights(run: Run, folder: Path, device: str = "auto") -> None:
    """The file also holds the run's settings, so that it opens after a default has changed."""
    record, fitted = execute(run, Hardware.detect(device))
    weights = {name: value.cpu().contiguous() for name, value in fitted.model.state_dict().items()}
    path = folder / f"{run.method.name}.safetensors"
    write(path, save(weights, {"run": json.dumps(run.describe())}))
    print(f"{run}: OA {record.confusion().oa:.2f}. Wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"some of: {', '.join(METHODS)}")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_args()
    if others := set(options.methods) - set(METHODS):
        parser.error(f"No lesson reads weights of {', '.join(others)}. Choose from: {', '.join(METHODS)}.")
    for name in options.methods or METHODS:
        write_weights(first_run(name), ROOT / "results" / "weights", options.device)
