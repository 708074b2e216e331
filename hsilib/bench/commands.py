"""`hsilib bench --commands`: how long users wait, in a terminal, in Python and in a notebook. For Linux and macOS."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio

from hsilib.datasets import load_scene
from hsilib.errors import InputError, unknown
from hsilib.processes import peak_bytes

SCENES = {"small": (50, 60, 200), "medium": (610, 340, 103), "large": (1500, 1500, 200)}
UNIT = "import torch"
FIT = "import hsilib; s = hsilib.read_scene('{0}.img', '{0}.npy'); hsilib.Classifier().fit(s).predict(s)"
COLLECT = (
    "import hsilib; from hsilib.datasets import RandomShare as R; "
    "hsilib.collect([hsilib.Run('indian_pines', R(5), m, n) for m in ('dacinet', 'svm') for n in range(10)])"
)


class Case(NamedTuple):
    interface: str
    work: str  # Python, or the arguments of a command
    guard: float  # the most that it may take, in times `UNIT`: about 1.5 times what it takes on two cores
    scene: str = ""


def _classify(scene: str, guard: float, options: str = "--labels {0}.npy --save-model {0}.model") -> Case:
    return Case("Command", f"classify {scene}.img --out map.tif --overwrite {options.format(scene)}", guard, scene)


CASES = {
    "help": Case("Command", "--help", 0.3),
    "info-small": Case("Command", "info small.img --labels small.npy", 0.6, "small"),
    "info-large": Case("Command", "info large.img --labels large.npy", 5.5, "large"),
    "classify-small": _classify("small", 3.3, "--labels {0}.npy"),
    "save-small": _classify("small", 4.3),
    "save-medium": _classify("medium", 34),
    "save-large": _classify("large", 160),
    "apply-small": _classify("small", 3.7, "--model {0}.model"),
    "apply-medium": _classify("medium", 7, "--model {0}.model"),
    "compare": Case("Command", "compare dacinet --against hybridsn,svm --skip disjoint,labels --out paper", 4),
    "dry-run": Case("Command", "reproduce --dry-run", 3.6),
    "fit-small": Case("Python", FIT.format("small"), 3.7, "small"),
    "fit-medium": Case("Python", FIT.format("medium"), 8.5, "medium"),
    "collect": Case("Python", COLLECT, 2.2),
    "lesson-00": Case("Notebook", "reproduce --only 00 --time-limit 0", 11),
    "lesson-52": Case("Notebook", "reproduce --only 52 --time-limit 0", 22),
    "lesson-60": Case("Notebook", "reproduce --only 60 --time-limit 0", 22),
}


def write_scene(stem: Path, rows: int, columns: int, bands: int) -> None:
    """Indian Pines mirrored to this size, as an ENVI cube of 16-bit counts and its labels."""
    scene = load_scene("indian_pines")

    def mirrored(image: np.ndarray) -> np.ndarray:
        return np.pad(image, ((0, rows), (0, columns)), "symmetric")[:rows, :columns]

    grid = {"height": rows, "width": columns, "dtype": "uint16", "transform": rasterio.Affine.scale(20, -20)}
    with rasterio.Env(GDAL_CACHEMAX=16), rasterio.open(f"{stem}.img", "w", "ENVI", count=bands, **grid) as file:
        for band in range(bands):  # one by one, since a child's peak memory starts at that of this process
            file.write(mirrored(scene.cube[:, :, band]), band + 1)
    np.save(f"{stem}.npy", mirrored(scene.labels))


def timed(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Of a new Python process: the seconds on the clock, and the peak gigabytes of it or of its largest child."""
    environment = {name: value for name, value in os.environ.items() if name not in ("HSILIB_ROOT", "HSILIB_JOB")}
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise InputError(f"python {' '.join(arguments)} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return seconds, peak_bytes(usage) / 1e9


def measure(only: list[str], rounds: int, short: bool) -> list[dict[str, Any]]:
    """The best of `rounds`, or of as many as start within ten seconds. All is written to a temporary folder."""
    for name in set(only) - set(CASES):
        raise unknown("benchmark", name, CASES)
    names, rows = only or [name for name, case in CASES.items() if not (short and case.scene == "large")], []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for scene in {CASES[name].scene for name in names} - {""}:
            write_scene(folder / scene, *SCENES[scene])
        unit = min(timed(["-c", UNIT], folder)[0] for _ in range(rounds))
        for name in names:
            print(f"Timing {name}", file=sys.stderr, flush=True)
            case, results = CASES[name], list[tuple[float, float]]()
            if "--model" in case.work and not (folder / f"{case.scene}.model").exists():
                timed(_arguments(CASES[f"save-{case.scene}"]), folder)
            if "reproduce" in case.work and not (folder / "notebooks").exists():
                timed(_arguments(CASES["dry-run"]), folder)  # which copies the notebooks and their records
            while len(results) < rounds and sum(seconds for seconds, _ in results) < 10:
                results.append(timed(_arguments(case), folder))
            seconds, gigabytes = min(results)
            row = {"work": name, "interface": case.interface, "scene": SCENES.get(case.scene), "seconds": seconds}
            row |= {"units": seconds / unit, "guard": case.guard, "gigabytes": gigabytes}
            rows.append(row | {"slow": seconds / unit > case.guard})
    return rows


def table(rows: list[dict[str, Any]]) -> str:
    lines = [f"| Work | Through | Scene | Seconds | Times `{UNIT}` | Guard | Peak memory (GB) |", "|---" * 7 + "|"]
    for row in rows:
        cells = [row["work"], row["interface"], " × ".join(f"{side:,}" for side in row["scene"] or ())]
        cells += [f"{row['seconds']:.1f}", f"{row['units']:.1f}", f"{row['guard']:g}", f"{row['gigabytes']:.2f}"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _arguments(case: Case) -> list[str]:
    return ["-c", case.work] if case.interface == "Python" else ["-m", "hsilib", *case.work.split()]
