"""Running the hsilib command, and small workspaces for it to work in."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]
HSILIB = [sys.executable, "-m", "hsilib"]


def hsilib(*arguments, **options):
    """In a new process. Both streams end up in `stdout`."""
    command = [*HSILIB, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600, **options)


def call(monkeypatch, capsys, *arguments):
    """In this process, which is quicker. Returns the exit status and the output; a traceback fails the test."""
    from hsilib.cli import main

    monkeypatch.setattr(sys, "argv", ["hsilib", *map(str, arguments)])
    status = 0
    try:
        main()
    except SystemExit as exit:
        status = exit.code
    return status, "".join(capsys.readouterr())


def write_notebook(root, plan="runs = []", body="", parameters="seeds = 2", name="10_toy_lesson"):
    shutil.copytree(ROOT / "results/published", root / "results/published", dirs_exist_ok=True)
    imports = "from hsilib import Run, collect\nfrom hsilib.datasets import *\n" * ("Run" in plan)
    cells = [
        nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(imports + plan, metadata={"tags": ["plan"]}),
        nbformat.v4.new_code_cell(body),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = root / "notebooks" / f"{name}.ipynb"
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result
