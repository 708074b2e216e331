"""Processes that each carry out several runs at once, in threads.

Processes take turns on a GPU, and one of these small networks fills a fraction of it. The kernels of one process's
threads run side by side.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing.managers import BaseManager
from typing import Any

import loky.backend
import torch
from threadpoolctl import threadpool_limits

from hsilib.processes import follow_parent
from hsilib.training.seeding import repeatable

_FOR_GOOD = ExitStack()


class _Server(BaseManager):
    """It answers each of its caller's threads in a thread of its own."""

    Caller: Any


class _Caller:
    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        torch.set_num_threads(1)
        return function(*arguments)


_Server.register("Caller", _Caller)


def _prepare(parent: int, device: str) -> None:
    follow_parent(parent)
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "32"  # or streams would share a queue, and wait for one another
    threadpool_limits(1)
    _FOR_GOOD.enter_context(repeatable(device))  # so that a run that ends restores nothing under the others


class SharedGpu:
    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads, self.busy = device, ThreadPoolExecutor(threads), 0
        self.lock = threading.Lock()
        self.server: _Server | None = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with self.lock:
            self.busy += 1
        return self.threads.submit(self._call, function, *arguments)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        if self.server is not None:
            self._end(self.server)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with self.lock:
                if self.server is None:
                    server = _Server(ctx=loky.backend.get_context("loky"))
                    server.start(_prepare, (os.getpid(), self.device))
                    self.server, self.caller = server, server.Caller()
                server, caller = self.server, self.caller
            try:
                return caller.call(function, *arguments)
            except (EOFError, ConnectionError, torch.AcceleratorError):  # after these, the process is of no use
                self._end(server)
                raise
        finally:
            with self.lock:
                self.busy -= 1

    def _end(self, server: Any) -> None:
        if self.server is server:
            self.server = None
        server._process.terminate()
