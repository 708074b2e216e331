"""Training one recorded run again, to show that the records come from this code."""

import numpy as np

from hsilib.datasets.catalog import BUNDLED
from hsilib.processes import cause
from hsilib.runs import Record, Run
from hsilib.runs.store import Store
from hsilib.runs.workers import Workers

LONGEST = 400  # seconds
TOLERANCE = 5.0  # points of OA: on another processor, rounding takes training along another path, as a new seed would


def spot_check(runs: list[Run], store: Store, workers: Workers) -> tuple[str, bool]:
    """A line for the summary, and whether the result agrees.

    It takes the network run that learned well in the least time, one that was recorded on a processor if it can.
    """
    pairs = ((run, store.load(run)) for run in runs if run.method.static and run.benchmark == BUNDLED)
    good = [(run, record) for run, record in pairs if record and record.confusion().oa > 85]
    timed = [
        (record.seconds["train_cpu"] + record.seconds["predict_cpu"], run, record)
        for run, record in good
        if record.environment["device"] == "cpu"
    ]
    if not any(seconds < LONGEST for seconds, *_ in timed):
        timed = [(run.cost.seconds, run, record) for run, record in good]
    seconds, run, old = min(timed, key=lambda entry: entry[0], default=(LONGEST, None, None))
    if run is None or old is None or seconds >= LONGEST:
        return "", True
    print(f"Spot check: training {run} again.", flush=True)
    future = workers.submit(run)
    if error := future.exception():
        return f"FAILED the spot check of {run}: {cause(error)}", False
    new = Record.from_bytes(future.result())
    if np.array_equal(new.predictions["original"].labels, old.predictions["original"].labels):
        return f"Spot check: {run} gave exactly the recorded map.", True
    agrees = abs(new.confusion().oa - old.confusion().oa) <= TOLERANCE
    return (
        f"{'Spot check' if agrees else 'FAILED the spot check'}: {run} gave OA {new.confusion().oa:.2f} here, and "
        f"{old.confusion().oa:.2f} when it was recorded on {old.environment['processor']}."
    ), agrees
