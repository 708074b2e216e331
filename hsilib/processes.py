"""Worker processes that use one core each and never outlive their parent."""

import ctypes
import os
import platform
import re
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import loky
import psutil

from hsilib.errors import InputError

WORKER_ENVIRONMENT = {
    # One thread gives the same sums, and so the same map, whatever the number of workers.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    # glibc would otherwise hand each step's activations back to the kernel and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**26),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}


@cache
def keep_memory() -> None:
    """Gives a running process the thresholds of `WORKER_ENVIRONMENT`. Dask starts its workers with opposite ones."""
    if platform.libc_ver()[0] == "glibc":
        trim, top_pad, mapped = -1, -2, -3  # from malloc.h. A thread's heap is kept only if the pad is as large
        for option, name in ((trim, "TRIM"), (top_pad, "MMAP"), (mapped, "MMAP")):
            ctypes.CDLL(None).mallopt(option, int(WORKER_ENVIRONMENT[f"MALLOC_{name}_THRESHOLD_"]))


def peak_bytes(usage: Any) -> int:
    """From `getrusage` or `wait4`, which count bytes on macOS and kibibytes elsewhere."""
    return usage.ru_maxrss * (1 if platform.system() == "Darwin" else 1024)


def cores() -> int:
    return loky.cpu_count()


def at_once(gigabytes: float, free: float | None = None) -> int:
    """How many processes of this size to start: one per core, as far as the free memory (or a GPU's) holds them."""
    return max(1, min(cores(), int((free_gigabytes() if free is None else free) / gigabytes)))


def free_gigabytes(group: Path = Path("/sys/fs/cgroup")) -> float:
    """Of the machine, or what a container's limit leaves if that is less."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # there is no such group, or its limit is "max"
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        free = min(free, int((group / "memory.max").read_text()) - int(used["anon"]))
    return free / 1e9


def cause(error: BaseException) -> str:
    """Why a worker or kernel failed, in one line. Running out of memory comes with its remedy."""
    words = str(error).strip()
    line = words if isinstance(error, InputError) else f"{type(error).__name__}: {words}"
    remedy = "Start fewer at once with --jobs 1, close other programs, or use a smaller batch or patch."
    if re.search(r"MemoryError|out of memory|can't allocate memory", line):
        return f"It ran out of memory. {remedy}"
    if re.search(r"SIGKILL|DeadKernelError", line):
        return f"Its process was ended, most likely because memory ran out. {remedy}"
    return line.partition("\n")[0]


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
