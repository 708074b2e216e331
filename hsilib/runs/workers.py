"""Where runs are carried out: in processes on this machine, or on a Dask cluster."""

import math
import threading
import warnings
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import cloudpickle
import torch

from hsilib.datasets import Scene, load_scene
from hsilib.errors import InputError, located
from hsilib.fingerprint import differences
from hsilib.models import get_method, list_methods, skdn
from hsilib.processes import Processes, at_once, free_gigabytes, keep_memory
from hsilib.runs.execute import carry_out
from hsilib.runs.run import Run
from hsilib.runs.shared_gpu import SharedGpu
from hsilib.runs.weights import weights_file
from hsilib.training.hardware import Hardware
from hsilib.training.progress import PAUSE, Epoch, silenced, watching

RUNS_PER_PROCESS = 6  # on a GPU, which one of these small networks cannot keep busy
PROCESSES_PER_GPU = 3
BASE, CUDA_BASE = 0.55, 3.0  # gigabytes of a worker that has loaded torch, and CUDA's libraries too
SCENE_COPIES = 4  # in float32: as read, preprocessed, padded and shuffled


class Workers(Protocol):
    has_gpu: bool

    @property
    def slots(self) -> int:
        """How many runs may be in flight."""

    def has_room(self, run: Run) -> bool:
        """Whether the memory holds this run beside those in flight."""

    def submit(self, run: Run) -> Future[bytes]:
        """The run's record, as the bytes of its file."""

    def status(self) -> list[str]:
        """A line for each run in flight that has reported an epoch."""

    def close(self) -> None: ...


def open_workers(jobs: int | None = None, device: str = "auto", scheduler: str | None = None) -> Workers:
    return ClusterWorkers(scheduler, device) if scheduler else LocalWorkers(jobs, device)


class LocalWorkers:
    def __init__(self, jobs: int | None = None, device: str = "auto") -> None:
        self.device = Hardware.detect(device).device
        self.has_gpu = self.device != "cpu"
        self.free = (
            math.inf,
            math.inf,
        )  # gigabytes, of the machine and of the GPU. Given `jobs`, nothing is held back.
        if not jobs:
            self.free = free_gigabytes(), torch.cuda.mem_get_info(self.device)[0] / 1e9 if self.has_gpu else math.inf
        self.slots = jobs or (
            min(at_once(BASE), PROCESSES_PER_GPU * RUNS_PER_PROCESS) if self.has_gpu else at_once(BASE)
        )
        self.processes, self.notes = Processes(), TemporaryDirectory(prefix="hsilib-", ignore_cleanup_errors=True)
        self.flying: dict[Future[bytes], Run] = {}
        self.shared = [SharedGpu(self.device, RUNS_PER_PROCESS) for _ in range(-(-self.slots // RUNS_PER_PROCESS))]

    def has_room(self, run: Run) -> bool:
        flying = [its for future, its in self.flying.items() if not future.done()]
        needs = zip(*map(self._gigabytes, [run, *flying]), strict=True)
        return not flying or all(sum(need) <= free for need, free in zip(needs, self.free, strict=True))

    def _gigabytes(self, run: Run) -> tuple[float, float]:
        """A rough need for the machine's memory and for the GPU's."""
        data, model = SCENE_COPIES * 4 * math.prod(run.info.shape) / 1e9, run.cost.memory / 1e9
        if not (self.has_gpu and run.method.training):
            return BASE + data + model, 0
        process = CUDA_BASE / RUNS_PER_PROCESS if run.method.static else CUDA_BASE
        return process + data, process / 2 + data / SCENE_COPIES + model

    def submit(self, run: Run) -> Future[bytes]:
        """Only steps that are replayed leave their process free for other runs."""
        shares = self.has_gpu and run.method.static
        place = min(self.shared, key=lambda process: process.busy) if shares else self.processes
        device, note = self.device if run.method.training else "cpu", Path(self.notes.name, run.key)
        future = place.submit(_work, _packed(run), device, None, note, weights_file(run) if run.keep_weights else None)
        self.flying = {other: its for other, its in self.flying.items() if not other.done()} | {future: run}
        return future

    def status(self) -> list[str]:
        notes = ((run, Path(self.notes.name, run.key)) for future, run in self.flying.items() if not future.done())
        return [f"{run.label}, seed {run.seed}: {note.read_text()}" for run, note in notes if note.exists()]

    def close(self) -> None:
        self.processes.close()
        for process in self.shared:
            process.close()
        self.notes.cleanup()


class ClusterWorkers:
    """Scenes travel to the workers and records travel back, so they need no shared disk."""

    def __init__(self, address: str, device: str = "auto") -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address} ({error}). Start one: dask scheduler") from None
        self.device, self.revisions, self.scenes = device, _revisions(), dict[str, Any]()
        self.executor = self.client.get_executor(pure=False)
        answers = self.client.run(_admit, self.revisions, device, on_error="return")
        refusals = [f"Worker {name} is refused. {why}" for name, why in answers.items() if isinstance(why, Exception)]
        if refusals:
            self.client.close()
            raise InputError("\n".join(refusals))
        self.has_gpu = bool(answers) and all(answers.values())

    @property
    def slots(self) -> int:
        return max(1, len(self.client.nthreads()))  # workers come and go; with none, one run waits for the first

    def has_room(self, run: Run) -> bool:
        return True  # Dask watches its workers' memory

    def submit(self, run: Run) -> Future[bytes]:
        if run.keep_weights:
            raise InputError("A cluster sends back records, and no weights. Train runs with keep_weights locally.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if run.benchmark and run.benchmark not in self.scenes:  # as a task, so that it survives a worker's death
                scene = cloudpickle.dumps(load_scene(run.benchmark))
                self.scenes[run.benchmark] = self.client.submit(cloudpickle.loads, scene)
            scene = self.scenes.get(run.benchmark or "")
            return self.executor.submit(_work_on_cluster, _packed(run), self.device, scene, self.revisions)

    def status(self) -> list[str]:
        return []

    def close(self) -> None:
        self.executor.shutdown(wait=False)
        self.client.close()


def _packed(run: Run) -> bytes:
    _ = run.key  # so that it travels with the fingerprint of the code on this side
    return cloudpickle.dumps(run)


def _work(
    run: bytes, device: str, scene: Scene | None = None, note: Path | None = None, weights: Path | None = None
) -> bytes:
    """The file `note` tells the parent process how far the run has come."""
    written = -math.inf

    def tell(epoch: Epoch) -> None:
        nonlocal written
        if note and epoch.seconds - written > PAUSE:
            written = epoch.seconds
            with suppress(OSError):  # a full disk is no reason to stop training
                note.write_text(str(epoch))

    asked = cloudpickle.loads(run)
    if other := differences(asked.code, asked.renewed().code):
        raise InputError(
            f"The worker has other code for {', '.join(other)}. After editing a file, restart Python or the kernel. "
            "To change a built-in method in a notebook, register a subclass. On a cluster, install the same code."
        )
    with silenced(), watching(tell), located():
        return carry_out(asked, Hardware.detect(device), scene, weights)[0].to_bytes()


_ONE_AT_A_TIME = threading.Lock()  # the threads of a Dask worker would share torch's random stream


def _work_on_cluster(run: bytes, device: str, scene: Scene | None, revisions: dict[str, int | None]) -> bytes:
    _admit(revisions, device)  # this worker may have joined late
    with _ONE_AT_A_TIME:
        torch.set_num_threads(1)
        keep_memory()
        return _work(run, device, scene)


def _revisions() -> dict[str, int | None]:
    methods = (get_method(name) for name in list_methods())
    return {"skdn": skdn.REVISION} | {method.name: method.revision for method in methods if method.built_in}


def _admit(revisions: dict[str, int | None], device: str) -> bool:
    """Raise unless this process has the same methods. Returns whether it trains on a GPU."""
    if other := sorted({name for name, _ in revisions.items() ^ _revisions().items()}):
        raise InputError(f"It has other revisions of {', '.join(other)}. Install the same hsilib there and restart it.")
    return Hardware.detect(device).device != "cpu"
