"""Running the hsilib command, and small workspaces for it to work in."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from textwrap import indent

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
    """A lesson with one experiment, a function of `seeds` whose lines are `plan`."""
    shutil.copytree(ROOT / "results/published", root / "results/published", dirs_exist_ok=True)
    folder, module = root / "notebooks/experiments", f"toy{name[:2]}"
    folder.mkdir(parents=True, exist_ok=True)
    for file in ("__init__.py", "inventory.py", "inventory.csv"):
        shutil.copy(ROOT / "notebooks/experiments" / file, folder)
    imports = "from hsilib import Run\nfrom hsilib.datasets import *\n" * ("Run" in plan)
    (folder / f"{module}.py").write_text(f"{imports}def listed(seeds=1):\n{indent(plan, '    ')}\n    return runs\n")
    setup = f"""
from hsilib import collect
from hsilib.lessons import start
start("{name[:2]}", globals())
from experiments import {module}
runs = {module}.listed(seeds)
"""
    cells = [
        nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(setup if "runs" in body else "pass"),
        nbformat.v4.new_code_cell(body),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = root / "notebooks" / f"{name}.ipynb"
    metadata = {"kernelspec": kernel, "hsilib": {"experiments": [f"{module}.listed"]}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)
    return path


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result
