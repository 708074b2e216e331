import io
import json
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import ROOT
from sklearn.metrics import accuracy_score
from sklearn.svm import SVC
from torch import nn

from hsilib import InputError, Run, collect
from hsilib.datasets import CropSplit, Fields, RandomShare, Validation
from hsilib.lessons import trained
from hsilib.metrics import Confusion
from hsilib.models import Inputs, Training, register, registry
from hsilib.runs import Record
from hsilib.runs.execute import execute
from hsilib.runs.plan import read_plan, write_plan
from hsilib.runs.record import DamagedRecordError
from hsilib.runs.run import key_of
from hsilib.runs.store import Store
from hsilib.runs.workers import LocalWorkers

SPLIT = RandomShare(5)
COMMITTED = Store(ROOT / "results/runs")


@pytest.fixture
def own_registry(monkeypatch):
    registry.list_methods()
    monkeypatch.setattr(registry, "_METHODS", dict(registry._METHODS))


def test_the_key_follows_the_resolved_settings():
    key = Run("indian_pines", SPLIT, "dacinet").key
    assert key == Run("indian_pines", RandomShare(5.0), "dacinet", np.int64(0), patch=np.int64(17), label="x").key
    others = [{"seed": 1}, {"patch": 15}, {"cifm": False}, {"head": "pooled"}, {"lr": 0.002}, {"quick": True}]
    assert len({key, *(Run("indian_pines", SPLIT, "dacinet", **changes).key for changes in others)}) == 7


def test_a_scene_that_is_edited_in_place_loses_its_records(small):
    scene = replace(small, labels=small.labels.copy())
    runs = [Run(scene, RandomShare(30), "svm")]
    assert collect(runs, train=True).oa[0] == collect(runs).oa[0] > 0
    scene.labels[:5] = 0
    assert collect([*runs, Run(scene, RandomShare(30), "svm")]).oa.isna().all()


def test_a_new_setting_that_is_off_keeps_the_key_and_a_new_revision_does_not():
    run = Run("indian_pines", SPLIT, "svm")
    off, on = (run.describe() | {"settings": run.method.settings | {"balanced": value}} for value in (False, True))
    assert key_of(off) == run.key != key_of(on)
    assert Run("indian_pines", SPLIT, replace(run.method, revision=2)).key != run.key


def test_a_users_scene_is_keyed_on_its_content(small):
    edited = small.cube.copy()
    edited[3, 4, 5] += 1
    first, renamed, other = (
        Run(s, SPLIT, "svm").key for s in (small, replace(small, name="b"), replace(small, cube=edited))
    )
    assert first == renamed != other


def test_a_run_scores_what_scikit_learn_scores(pines):
    record, _ = execute(Run("indian_pines", SPLIT, "svm", 4))
    masks, spectra = (
        SPLIT.draw(pines, 4),
        (pines.cube - pines.cube.mean((0, 1), dtype=float)) / pines.cube.std((0, 1), dtype=float),
    )
    svm = SVC(C=20, tol=1e-5, break_ties=True).fit(spectra[masks.train], pines.labels[masks.train])
    assert record.confusion().oa == pytest.approx(
        100 * accuracy_score(pines.labels[masks.test], svm.predict(spectra[masks.test])), abs=0.05
    )


def test_any_damage_to_a_record_is_noticed(small, tmp_path):
    run, store = Run(small, SPLIT, "svm"), Store(tmp_path)
    record, _ = execute(run)
    store.save(run, record)
    path = tmp_path / f"{run.key}.npz"
    whole = path.read_bytes()
    assert (store.load(run).predictions["original"].labels == record.predictions["original"].labels).all()
    other = execute(Run(small, SPLIT, "svm", 1))[0].to_bytes()
    for damaged in (b"", b"<html>", whole[:-30], whole[:200] + bytes(20) + whole[220:], other):
        path.write_bytes(damaged)
        with pytest.raises(DamagedRecordError, match=path.name):
            store.load(run)


def test_a_newer_record_is_not_taken_for_a_damaged_one():
    buffer = io.BytesIO()
    np.savez(buffer, about=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(InputError, match="Upgrade") as caught:
        Record.from_bytes(buffer.getvalue())
    assert not isinstance(caught.value, DamagedRecordError)


def test_a_record_of_format_1_opens():
    record = Record.from_bytes((ROOT / "tests/data/record-format-1.npz").read_bytes())
    assert key_of(record.run) == "svm-2b8e0afe87fe25ed"
    assert (record.trained_on.sum(), record.class_names[9]) == (520, "Oats")
    assert record.confusion().oa == pytest.approx(75.2904, abs=1e-4)


def test_every_committed_record_is_whole_and_agrees_with_its_own_map():
    paths = sorted(COMMITTED.folder.glob("*.npz"))
    assert paths
    for path in paths:
        record = Record.from_bytes(path.read_bytes())
        assert key_of(record.run) == path.stem and not record.run["quick"]
        for prediction in record.predictions.values():
            again = Confusion.of(
                record.labels[prediction.test], prediction.labels[prediction.test], [*record.class_names]
            )
            assert (again.counts == prediction.confusion.counts).all()


@pytest.mark.parametrize("method", ["dacinet", "mstcc"])
def test_the_committed_weights_give_the_recorded_map(pines, monkeypatch, method):
    from hsilib.datasets import PerClass

    monkeypatch.setenv("HSILIB_ROOT", str(ROOT))
    record = COMMITTED.load(Run("indian_pines", SPLIT if method == "dacinet" else PerClass(50), method))
    network, patches = trained(method, pines)
    pixels = np.flatnonzero(pines.labels)[::50]
    predicted = network(patches(torch.from_numpy(pixels))).argmax(dim=1).numpy() + 1
    assert (predicted == record.predictions["original"].labels.flat[pixels]).mean() > 0.95  # recorded in bfloat16


def test_a_plan_gives_its_runs_back(tmp_path):
    runs = [
        Run("salinas", Validation(RandomShare(0.5, "total")), "skdn_ssftt", 2, reading="released"),
        Run(Fields("indian_pines", (2, 3)), CropSplit("by_source"), "vgg16", narrow=8).reduced(),
    ]
    write_plan(runs, tmp_path / "plan.json")
    assert [run.key for run in read_plan(tmp_path / "plan.json")] == [run.key for run in runs]
    (tmp_path / "plan.json").write_text(
        (tmp_path / "plan.json").read_text().replace('"revision": 1,', '"revision": 7,')
    )
    with pytest.raises(InputError, match="revision 7 of vgg16"):
        read_plan(tmp_path / "plan.json")


def test_collect_trains_nothing_unasked(tmp_path, capsys):
    results = collect([Run("indian_pines", SPLIT, "svm")])
    assert results.oa.isna().all() and "train=True" in capsys.readouterr().out
    assert not list(tmp_path.rglob("*.npz"))


def test_progress_gives_the_score_on_each_scene(small, capsys):
    run = Run(small, RandomShare(30), "skdn_nearest_label", reading="plain_shuffled", shuffle=50)
    original, shuffled = collect([run], train=True).oa
    assert original != shuffled
    assert f"OA {original:.2f} (original scene) and {shuffled:.2f} (shuffled scene) in" in capsys.readouterr().out


def test_own_networks_reach_the_workers_and_a_failure_spares_the_others(small, tmp_path, own_registry):
    class Mine(nn.Sequential):
        def __init__(self, bands, patch, classes):
            super().__init__(nn.Flatten(), nn.Linear(bands * patch**2, classes))

    class Crashes(Mine):
        def train(self, mode=True):
            if mode:
                __import__("os")._exit(9)
            return super().train(mode)

    settings = {"inputs": Inputs(components=9, patch=3), "training": Training(epochs=60, lr=0.01)}
    for name, network in (("kept", Mine), ("crashes", Crashes)):
        register(name, **settings)(network)
    runs = [Run(small, RandomShare(30), name) for name in ("crashes", "kept")]
    with pytest.raises(InputError, match="crashes on window"):
        collect(runs, train=True)
    assert [path.name.split("-")[0] for path in tmp_path.rglob("*.npz")] == ["kept"]
    assert collect(runs).oa[1] > 70


def test_a_run_waits_until_the_memory_holds_it(monkeypatch):
    monkeypatch.setattr("hsilib.runs.workers.free_gigabytes", lambda: 2.0)
    small, wide = (Run("indian_pines", SPLIT, name) for name in ("svm", "mrvit"))
    with closing(LocalWorkers(device="cpu")) as workers:
        assert workers.has_room(wide)  # alone, it may try
        workers.flying[Future()] = small
        assert workers.has_room(small) and not workers.has_room(wide)


def test_a_built_in_name_cannot_be_taken(own_registry):
    with pytest.raises(InputError, match="Choose another name"):
        register("dacinet", revision=1)(nn.Linear)
