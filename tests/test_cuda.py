"""On a GPU. They are skipped without one."""

from contextlib import closing

import numpy as np
import pytest
import torch

from hsilib import Run
from hsilib.datasets import RandomShare
from hsilib.models import get_method, list_methods
from hsilib.runs import Record
from hsilib.runs.execute import execute
from hsilib.runs.workers import LocalWorkers
from hsilib.training.hardware import Hardware
from hsilib.training.patch_networks import PatchNetwork

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

NETWORKS = [
    *((name, {}) for name in list_methods() if get_method(name).training),
    *(("skdn_ssftt", {"reading": reading}) for reading in ("literal", "released", "leak_free")),
    ("ssftt", {"optimiser": "nesterov", "momentum": 0.9, "validation": 20}),
]


def short(scene, name, seed=0, **settings):
    aids = {"epochs": 4, "batch": 32, "flips": True, "schedule": "cosine"}
    return Run(scene, RandomShare(20), name, seed, **get_method(name).quick | aids | settings)


def same(first, second):
    maps = (record.predictions["original"].labels for record in (first, second))
    return first.history == second.history and np.array_equal(*maps)


@pytest.mark.parametrize(("name", "settings"), NETWORKS, ids=str)
def test_a_replayed_run_is_the_run_that_is_not_replayed(small, monkeypatch, name, settings):
    run, state = short(small, name, **settings), torch.cuda.get_rng_state()
    replayed = execute(run, Hardware.detect("cuda"))[0]
    monkeypatch.setattr(PatchNetwork, "static", False)
    assert same(replayed, execute(run, Hardware.detect("cuda"))[0])
    assert torch.equal(state, torch.cuda.get_rng_state())


def test_runs_that_share_a_gpu_give_the_maps_that_they_give_alone(small):
    runs = [short(small, name, seed, epochs=12) for name in ("ssftt", "dacinet", "mstcc") for seed in range(2)]
    with closing(LocalWorkers(6, "cuda")) as workers:
        together = [Record.from_bytes(future.result()) for future in [workers.submit(run) for run in runs]]
    assert all(
        same(record, execute(run, Hardware.detect("cuda"))[0]) for run, record in zip(runs, together, strict=True)
    )


def test_float32_is_not_tf32_whatever_the_caller_set(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn.conv, "fp32_precision", "tf32")
    x, weight = torch.randn(8, 64, 16, 16), torch.randn(64, 64, 3, 3)
    with Hardware.detect("cuda", tuned=False).in_use():
        ours = torch.conv2d(x.cuda(), weight.cuda()).cpu()
    assert (ours - torch.conv2d(x, weight)).norm() < 2e-5 * ours.norm()
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"
