import os
import signal
import time
import warnings
from contextlib import closing
from types import SimpleNamespace

from hsilib.processes import Processes, at_once, cause, free_gigabytes


def test_a_worker_that_has_grown_is_replaced_without_a_warning():
    def grow():
        os.ballast = b"x" * 2**24  # outlives the task
        time.sleep(1.1)  # loky looks at a worker's memory once a second at most

    with (
        warnings.catch_warnings(record=True, action="always") as raised,
        closing(Processes({"LOKY_MAX_MEMORY_LEAK_SIZE": "1e6"})) as processes,
    ):
        first = processes.submit(os.getpid).result()
        processes.submit(grow).result()
        assert processes.submit(os.getpid).result() != first
    assert not raised


def test_processes_are_counted_by_cores_and_by_free_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("hsilib.processes.cores", lambda: 8)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=7e9))
    assert [at_once(2, free) for free in (0.5, 7, 100)] == [1, 3, 8]
    (tmp_path / "memory.stat").write_text("anon 500000000\nfile 900000000\n")
    for limit, free in (("max", 7), ("2000000000", 1.5)):
        (tmp_path / "memory.max").write_text(f"{limit}\n")
        assert free_gigabytes(tmp_path) == free


def test_running_out_of_memory_is_a_message():
    with closing(Processes()) as processes:
        for task in (lambda: bytearray(2**60), lambda: os.kill(os.getpid(), signal.SIGKILL)):
            assert "--jobs 1" in cause(processes.submit(task).exception())
    assert cause(KeyError("a")) == "KeyError: 'a'"
