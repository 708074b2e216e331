"""Worker processes that use one core each and never outlive their parent."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import loky

WORKER_ENVIRONMENT = {
    # One thread gives the same sums, and so the same map, whatever the number of workers.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    # glibc would otherwise hand each step's activations back to the kernel and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**26),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}


def cores() -> int:
    return loky.cpu_count()


class Processes:
    """Each worker is a pool of its own, so one that crashes takes no other task with it."""

    def __init__(self, environment: dict[str, str] | None = None) -> None:
        self.environment = WORKER_ENVIRONMENT | (environment or {})
        self.tasks: dict[Any, Future[Any]] = {}  # pool -> its latest task
        # loky replaces a worker that has grown, and suspects a leak. Here it has only met a larger network.
        warnings.filterwarnings("ignore", "A worker was restarted", UserWarning)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Run on an idle worker, or start one."""
        for pool in [pool for pool, task in self.tasks.items() if task.done() and task.exception() is not None]:
            pool.shutdown(kill_workers=True)
            del self.tasks[pool]
        idle = (pool for pool, task in self.tasks.items() if task.done() and task.exception() is None)
        pool = next(idle, None) or loky.ProcessPoolExecutor(
            1, initializer=follow_parent, initargs=(os.getpid(),), env=self.environment
        )
        self.tasks[pool] = pool.submit(function, *arguments)
        return self.tasks[pool]

    def close(self) -> None:
        for pool in self.tasks:
            pool.shutdown(kill_workers=True)
        self.tasks.clear()


def follow_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)  # on Ctrl-C, the parent ends its workers
    threading.Thread(target=watch, daemon=True).start()
