import os
import time
import warnings
from contextlib import closing

from hsilib.processes import Processes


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
