"""`hsilib bench --sweep`: whole runs as a sweep trains them, many at once, against the plain loop one after another."""

import time
from contextlib import closing
from statistics import geometric_mean
from typing import Any

from hsilib.bench import timing
from hsilib.datasets import RandomShare, scene_info
from hsilib.models import Method
from hsilib.processes import Processes
from hsilib.runs import Run
from hsilib.runs.workers import LocalWorkers
from hsilib.training.hardware import Hardware

SCENE, PERCENT = "indian_pines", 5


def measure(methods: list[Method], hardware: Hardware, short: bool) -> list[dict[str, Any]]:
    """Seconds per run, by the clock. The plain loop's are scaled up from three epochs and a tenth of the scene."""
    info, rows = scene_info(SCENE), []
    strip, labelled = info.shape[0] // 10, sum(info.class_sizes.values())
    with closing(Processes()) as plain, closing(LocalWorkers(device=hardware.device)) as workers:

        def seconds_per_run(method: Method, epochs: int) -> float:
            runs = [Run(SCENE, RandomShare(PERCENT, "total"), method, n, epochs=epochs) for n in range(workers.slots)]
            start = time.perf_counter()
            for future in [workers.submit(run) for run in runs]:
                future.result()
            return (time.perf_counter() - start) / len(runs)

        seconds_per_run(methods[0], 1)  # starts the workers
        for method in methods:
            epochs = 2 if short else 100
            plain.submit(timing.prepare, "plain", method, PERCENT, hardware.device).result()
            training, predicting = plain.submit(timing.play, 3, 0, strip).result()
            slow = training / 3 * epochs + predicting * labelled / (strip * info.shape[1])
            fast = seconds_per_run(method, epochs)
            row = {"method": method.name, "epochs": epochs, "at_once": workers.slots, "speedup": round(slow / fast, 2)}
            rows.append(row | {"plain_seconds": round(slow, 2), "tuned_seconds": round(fast, 2)} | hardware.describe())
    return rows


def table(rows: list[dict[str, Any]]) -> str:
    lines = ["| Method | Sweep | Seconds per run |", "|---|---|---|"]
    lines += [f"| {r['method']} | {r['speedup']:.1f}× | {r['plain_seconds']} → {r['tuned_seconds']} |" for r in rows]
    return "\n".join(lines) + (
        f"\n\nGeometric mean: {geometric_mean(row['speedup'] for row in rows):.1f}×. "
        f"{rows[0]['processor']}, {rows[0]['epochs']} epochs, {rows[0]['at_once']} runs at once."
    )
