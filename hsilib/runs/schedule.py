"""Training many runs: cheapest first, each saved as it ends, and none twice."""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import takewhile

from filelock import BaseFileLock, Timeout
from tqdm import tqdm

from hsilib.fingerprint import unedited
from hsilib.processes import cause
from hsilib.runs.record import DamagedRecordError, Record
from hsilib.runs.run import Run
from hsilib.runs.store import Store
from hsilib.runs.weights import weights_file
from hsilib.runs.workers import Workers
from hsilib.training.progress import status


@dataclass
class Progress:
    trained: dict[str, Record] = field(default_factory=dict)  # by the run's key
    failed: list[str] = field(default_factory=list)  # each names its run and the cause
    left: list[Run] = field(default_factory=list)  # not started before the time limit


def distinct(runs: Iterable[Run]) -> list[Run]:
    """One run of each identity; one that keeps its weights or else is essential, if any does or is."""
    ordered = sorted(runs, key=lambda run: (run.keep_weights, run.essential))
    with unedited():
        return list({run.key: run for run in ordered}.values())


def recorded(run: Run, store: Store, report: bool = True) -> Record | None:
    """The run's record. A damaged one is named and counts as missing, as does one whose weights are wanted."""
    if run.keep_weights and not weights_file(run).exists():
        return None
    try:
        return store.load(run)
    except DamagedRecordError as error:
        if report:
            tqdm.write(f"{error}. It has to be trained again: {run}")
        return None


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def estimate(runs: Iterable[Run], slots: int = 1) -> str:
    seconds = [run.cost.seconds for run in runs] or [0]
    return f"about {duration(max(sum(seconds) / slots, *seconds))} on {slots} core{'s' * (slots > 1)}"


def train_runs(
    runs: Iterable[Run], store: Store, workers: Workers, limit: float | None = None, quiet: bool = False
) -> Progress:
    """Train `runs`. No run starts after `limit` seconds. One that fails does not stop the others."""
    queue = deque(sorted(distinct(runs), key=lambda run: run.cost.seconds))
    deadline = None if limit is None else time.monotonic() + limit
    progress, flying, count = Progress(), dict[Future[bytes], tuple[Run, BaseFileLock]](), len(queue)
    bar_format = "{percentage:3.0f}%|{bar}| {elapsed} gone, about {remaining} left"
    total = sum(run.cost.seconds for run in queue)
    with (
        tqdm(total=total, bar_format=bar_format, smoothing=0, leave=False, disable=quiet or None) as bar,
        status() as show,
    ):
        try:
            while flying or queue:
                if deadline is not None and time.monotonic() >= deadline:
                    progress.left += queue
                    queue.clear()
                while len(flying) < workers.slots and (claim := _claim_next(queue, store, workers)):
                    flying[workers.submit(claim[0])] = claim
                if not quiet:
                    show(workers.status()[:8])
                if queue and not flying:  # all that is left is in another job's hands
                    time.sleep(0.5)
                for future in wait(flying, timeout=1, return_when=FIRST_COMPLETED).done:
                    run, lock = flying.pop(future)
                    line = _settle(run, future, store, progress)
                    lock.release()
                    bar.update(min(run.cost.seconds, total - bar.n))
                    if not quiet:
                        tqdm.write(f"[{count - len(queue) - len(flying) - len(progress.left)}/{count}] {line}")
        finally:
            for _, lock in flying.values():
                lock.release()
    return progress


def _claim_next(queue: deque[Run], store: Store, workers: Workers) -> tuple[Run, BaseFileLock] | None:
    """Take the first run that no other job is training. Those that another job has finished are dropped."""
    for run in takewhile(workers.has_room, list(queue)):
        lock = store.lock(run)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        queue.remove(run)
        if recorded(run, store, report=False) is None:
            return run, lock
        lock.release()
    return None


def _settle(run: Run, future: Future[bytes], store: Store, progress: Progress) -> str:
    if (error := future.exception()) is not None:
        progress.failed.append(f"{run}: {cause(error)}")
        return f"FAILED {progress.failed[-1]}"
    record = progress.trained[run.key] = Record.from_bytes(future.result())
    store.save(run, record)
    scores = " and ".join(
        f"{record.confusion(name).oa:.2f}" + f" ({name} scene)" * (len(run.predictions) > 1) for name in run.predictions
    )
    return f"{run}: OA {scores} in {duration(record.seconds['train'] + record.seconds['predict'])}"
