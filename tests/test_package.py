import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import HSILIB, ROOT, hsilib

# Data flows from the first to the last. Packages in one group do not know one another.
LAYERS = [
    {"errors"},
    {"files", "fingerprint", "processes", "workspace"},
    {"datasets", "metrics"},
    {"training"},
    {"models"},
    {"saved"},
    {"runs"},
    {"plots", "classifier", "bench"},
    {"reproduce"},
    {"lessons", "mapping", "compare"},
    {"cli"},
]


def test_imports_never_point_back():
    level = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "hsilib").rglob("*.py"):
        own = path.relative_to(ROOT / "hsilib").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hsilib") and not own.startswith("__"):
                other = [*node.module.split(".")[1:], node.names[0].name][0]
                assert other == own or level[other] < level[own], f"{path} imports {other}"


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, hsilib, hsilib.cli; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_benchmark_prints_json_and_no_warning():
    command = [*HSILIB, "bench", "--only", "skdn_ssftt", "--short", "--rounds", "1", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    (row,) = json.loads(done.stdout)
    assert row["method"] == "skdn_ssftt" and done.stderr == "Timing skdn_ssftt\n"
    assert row["train_speedup"] == pytest.approx(row["plain_epoch_seconds"] / row["tuned_epoch_seconds"], rel=0.05)
    assert row["predict_speedup"] > 0


def test_an_installed_wheel_works_outside_the_checkout(tmp_path, small):
    site, work = tmp_path / "site", tmp_path / "work"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl")], check=True)
    (work / "notebooks").mkdir(parents=True)
    (work / "notebooks/02_first_classifier.ipynb").write_text("mine")
    np.save(work / "cube.npy", small.cube)
    np.save(work / "labels.npy", small.labels)
    options = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site), "HSILIB_ROOT": ""}}
    used = subprocess.check_output(
        [sys.executable, "-c", "import hsilib; print(hsilib.__file__)"], text=True, **options
    )
    assert Path(used.strip()).is_relative_to(site)
    for arguments in ("classify cube.npy --labels labels.npy --out map.tif", "reproduce --only 01"):
        done = hsilib(*arguments.split(), **options)
        assert done.returncode == 0, done.stdout
    assert (work / "map.tif").exists() and (work / "figures/data/data-classes.png").exists()
    assert (work / "notebooks/02_first_classifier.ipynb").read_text() == "mine" and list(
        work.glob("results/runs/*.npz")
    )
