"""Letting the two sides take turns, and reporting the ratios."""

import sys
from contextlib import closing
from itertools import pairwise
from statistics import geometric_mean
from typing import Any

import numpy as np

from hsilib.bench import sweep, timing
from hsilib.datasets import RandomShare, scene_info
from hsilib.errors import unknown
from hsilib.models import get_method
from hsilib.processes import Processes
from hsilib.training.hardware import Hardware

# The settings that the notebooks record, less the flips that the plain loop lacks, and the epochs in a round.
CASES: dict[str, tuple[dict[str, Any], int]] = {
    "dacinet": ({"flips": False}, 1),
    "mstcc": ({"flips": False}, 3),
    "skdn_ssftt": ({"components": 30}, 2),
    "daedn": ({}, 6),
    "hybridsn": ({"flips": False}, 1),
}
# The least speed-ups of training and of prediction, on a processor with bfloat16: four fifths of the measured ones.
GUARDS = {
    "dacinet": (2.3, 1.8),
    "mstcc": (1.5, 1.7),
    "skdn_ssftt": (1.35, 11),
    "daedn": (1, 1.35),
    "hybridsn": (1.5, 49),
}


def run_benchmark(
    only: list[str], rounds: int, device: str, short: bool = False, whole_runs: bool = False
) -> tuple[list[dict[str, Any]], str]:
    """The rows, and their table."""
    for name in set(only) - set(CASES):
        raise unknown("benchmark", name, CASES)
    hardware = Hardware.detect(device)
    if whole_runs:
        rows = sweep.measure([get_method(name, **CASES[name][0]) for name in only or CASES], hardware, short)
        return rows, sweep.table(rows)
    rows = [_measure(name, rounds, hardware, short) for name in only or CASES]
    return rows, _table(rows)


def _measure(name: str, rounds: int, hardware: Hardware, short: bool) -> dict[str, Any]:
    """In each round both sides train, then predict the same strip. The strips together are the whole scene."""
    print(f"Timing {name}", file=sys.stderr, flush=True)
    method, epochs, info = get_method(name, **CASES[name][0]), CASES[name][1], scene_info("indian_pines")
    percent, rows = (1.25, min(3 * rounds, info.shape[0])) if short else (5, info.shape[0])
    seconds: dict[str, list[tuple[float, float]]] = {"plain": [], "tuned": []}
    with closing(Processes()) as plain, closing(Processes()) as tuned:
        sides = {"plain": plain, "tuned": tuned}
        for side, worker in sides.items():
            worker.submit(timing.prepare, side, method, percent, hardware.device).result()
        for first, last in pairwise(rows * number // rounds for number in range(rounds + 1)):
            for side, worker in sides.items():
                seconds[side].append(worker.submit(timing.play, epochs, first, last).result())
        memory = {side: worker.submit(timing.peak_memory_mb).result() for side, worker in sides.items()}
        peak = tuned.submit(timing.matrix_peak, hardware).result()

    slow, fast = np.array(seconds["plain"]), np.array(seconds["tuned"])
    samples = sum(RandomShare(percent, "total").counts(list(info.class_sizes.values())))
    work = method.configured(epochs=epochs * rounds).cost(info.shape, len(info.class_names), samples, 0)
    row: dict[str, Any] = {"method": name}
    for column, task in enumerate(("train", "predict")):
        ratios = slow[:, column] / fast[:, column]
        row[f"{task}_speedup"] = round(slow[:, column].sum() / fast[:, column].sum(), 2)
        row[f"{task}_speedup_range"] = [round(ratios.min(), 2), round(ratios.max(), 2)]
    for side, times in (("plain", slow), ("tuned", fast)):
        row[f"{side}_epoch_seconds"] = round(times[:, 0].mean() / epochs, 3)
        row[f"{side}_predict_seconds"] = round(times[:, 1].sum(), 2)
        row[f"{side}_memory_mb"] = round(memory[side])
    row |= {"share_of_peak": round(work.multiply_adds / fast[:, 0].sum() / peak, 3), "peak_gmacs": round(peak / 1e9)}
    guarded = not short and hardware.device == "cpu" and hardware.describe()["precision"] == "bfloat16"
    row["slow"] = guarded and bool((slow.sum(axis=0) / fast.sum(axis=0) < GUARDS[name]).any())
    return row | {"rows_predicted": rows} | hardware.describe() | {"threads": 1}


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [
        "| Method | Training | Epoch (s) | Prediction | Scene (s) | Peak memory (MB) | Share of matrix peak |",
        "|---|---|---|---|---|---|---|",
    ]
    for row in rows:
        cells = [row["method"]]
        for task, unit in (("train", "epoch_seconds"), ("predict", "predict_seconds")):
            low, high = row[f"{task}_speedup_range"]
            cells += [
                f"{row[f'{task}_speedup']:.1f}× ({low:.1f} to {high:.1f})",
                f"{row[f'plain_{unit}']:.2f} → {row[f'tuned_{unit}']:.2f}",
            ]
        cells += [f"{row['plain_memory_mb']} → {row['tuned_memory_mb']}", f"{row['share_of_peak']:.0%}"]
        lines.append(f"| {' | '.join(cells)} |")
    train, predict = (geometric_mean(row[f"{task}_speedup"] for row in rows) for task in ("train", "predict"))
    first = rows[0]
    return "\n".join(lines) + (
        f"\n\nGeometric means: training {train:.1f}×, prediction {predict:.1f}×. Arrows lead from plain to tuned.\n"
        f"{first['processor']}, {first['precision']}, one thread; {first['rows_predicted']} rows of Indian Pines "
        f"predicted; matrix products reach {first['peak_gmacs']} G multiply-adds a second."
    )
