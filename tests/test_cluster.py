"""A real Dask scheduler and workers, as processes on the loopback address."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from commands import wait_for
from distributed import Client

from hsilib import InputError, Run
from hsilib.datasets import RandomShare
from hsilib.runs.schedule import train_runs
from hsilib.runs.store import Store
from hsilib.runs.workers import ClusterWorkers


@pytest.fixture
def cluster(tmp_path):
    """A client, and the workers' processes by name. Each process works in a folder of its own."""
    processes = {}

    def start(name, *arguments):
        (tmp_path / name).mkdir()
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes[name] = subprocess.Popen(command, cwd=tmp_path / name, stderr=subprocess.DEVNULL)

    try:
        file = tmp_path / "scheduler.json"
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for name in ("first", "second"):
            start(name, "worker", address, "--name", name, "--nthreads", "1", "--no-nanny")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_a_killed_worker_loses_no_run_and_other_revisions_are_refused(cluster, tmp_path):
    client, processes = cluster
    runs = [Run("indian_pines", RandomShare(2), "daedn", seed, epochs=12, patch=3) for seed in range(4)]
    store = Store(tmp_path / "records")

    def is_training(dask_worker):
        return dask_worker.name == "first" and any("work_on" in str(task.key) for task in dask_worker.state.executing)

    with closing(ClusterWorkers(client.scheduler.address, "cpu")) as workers, ThreadPoolExecutor(1) as thread:
        training = thread.submit(train_runs, runs, store, workers)
        wait_for(lambda: any(client.run(is_training).values()))
        processes["first"].kill()
        assert not training.result(timeout=600).failed
    assert all(store.load(run).confusion().oa > 30 for run in runs)
    assert not list(tmp_path.glob("second/**/*.npz"))

    def fall_behind():
        from dataclasses import replace

        from hsilib.models.registry import _METHODS

        _METHODS["svm"] = replace(_METHODS["svm"], revision=0)

    client.run(fall_behind)
    with pytest.raises(InputError, match="is refused. It has other revisions of svm"):
        ClusterWorkers(client.scheduler.address, "cpu")
