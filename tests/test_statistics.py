"""Summaries, paired differences and verdicts, against values worked out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from commands import ROOT

from hsilib import InputError, Run, collect
from hsilib.datasets import Compact, PerClass, RandomShare
from hsilib.lessons import best_of, effect, mean_of
from hsilib.runs import Difference, Record, paired, summarise, verdict, verdict_on_accuracy, verdict_on_best
from hsilib.runs.run import key_of
from hsilib.runs.store import Store
from hsilib.workspace import Workspace

RECORD = Record.from_bytes((ROOT / "tests/data/record-format-1.npz").read_bytes())
SPLIT = RandomShare(5)


def rows(scores, scene="indian_pines", split=SPLIT, **settings):
    runs = [Run(scene, split, "svm", seed, **settings) for seed in range(len(scores))]
    return collect(runs, quiet=True).assign(oa=scores, record=[RECORD] * len(scores))


def record(run, **environment):
    made = replace(RECORD, run=run.describe(), environment=RECORD.environment | environment)
    assert key_of(made.run) == run.key
    Store.of(Workspace.current()).save(run, made)


@pytest.mark.parametrize(
    ("other", "column"),
    [
        ({"split": Compact(5, 13)}, "split"),
        ({"split": RandomShare(5, "total")}, "split details"),
        ({"scene": "salinas_a"}, "scene"),
        ({"c": 1.0}, "c"),
    ],
)
def test_different_experiments_are_never_pooled(other, column):
    mixed = pd.concat([rows([70, 72, 74]), rows([40, 41, 42], **other)])
    table = summarise(mixed, metrics=["oa"])
    assert list(table) == ["label", column, "metric", "ours", "std", "seeds"]
    assert table[["ours", "std", "seeds"]].to_numpy().tolist() == [[72, 2, 3], [41, 1, 3]]
    for refused in (mean_of, lambda both: paired(both.iloc[[0, 4]], both[:3]), lambda both: best_of(both, "label")):
        with pytest.raises(InputError, match=f"differ in {column}"):
            refused(mixed)


def test_a_run_that_is_listed_twice_counts_once():
    twice = pd.concat([rows([70, 72, 74]), rows([70])])
    assert summarise(twice, metrics=["oa"]).iloc[0].tolist() == ["SVM", "OA", 72, 2, 3]
    assert mean_of(twice) == "72.00 ± 2.00 (3 seeds)"
    with pytest.raises(InputError, match="several values of oa"):
        summarise(pd.concat([rows([70]), rows([71])]))


def test_a_paired_interval():
    gain = paired(rows([71, 74, 77, 99]), rows([70, 72, 74], c=1.0))  # 1, 2 and 3; t is 4.303 for three seeds
    assert (gain.mean, gain.low, gain.high, gain.seeds) == pytest.approx((2, -0.484, 4.484, 3), abs=1e-3)
    with pytest.raises(InputError, match="one scene"):
        paired(rows([70]), rows([70], scene="salinas_a"))


def test_published_values_meet_a_lossy_copy_but_no_other_protocol():
    paper = pd.DataFrame({"scene": ["salinas"], "percent": 5, "metric": "oa", "value": 90.0})
    both = pd.concat([rows([91], "salinas_8bit"), rows([60], "salinas_8bit", Compact(5, 13))])
    assert summarise(both, metrics=["oa"], paper=paper).difference.tolist() == pytest.approx([1, np.nan], nan_ok=True)


@pytest.mark.parametrize(("real", "copy", "kept"), [(0, 0, "ksc_8bit"), (1, 2, "ksc_8bit"), (1, 1, "ksc")])
def test_a_scene_or_its_copy_is_collected_but_not_both(real, copy, kept):
    runs = {scene: [Run(scene, SPLIT, "svm", seed) for seed in range(2)] for scene in ("ksc", "ksc_8bit")}
    for run in runs["ksc"][:real] + runs["ksc_8bit"][:copy]:
        record(run)
    assert collect(runs["ksc"] + runs["ksc_8bit"]).scene.tolist() == [kept] * 2


def test_times_of_different_hardware_never_meet():
    runs = [Run("indian_pines", SPLIT, "svm", seed) for seed in range(4)]
    for run, device, processor in zip(runs, ["cpu", "cpu", "cpu", "cuda"], "AABG", strict=True):
        record(run, device=device, processor=processor)
    results = collect(runs)
    assert results.seconds.isna().tolist() == results.gpu_seconds.notna().tolist() == [False, False, False, True]
    assert summarise(results, metrics=["oa", "seconds"]).seeds.tolist() == [4, 2]
    assert paired(results, results, "seconds").seeds == 2


def test_sizes_and_labels_per_class():
    runs = [Run("indian_pines", SPLIT, "svm"), Run("indian_pines", PerClass(7), "dacinet")]
    record(runs[0])
    results = collect(runs, sizes=True)
    assert results.labels_per_class.tolist() == [520 / 16, 7]
    assert np.isnan(results.parameters[0]) and results.multiply_adds[1] > results.parameters[1] > 5e5


def test_training_is_what_the_hint_said(monkeypatch, capsys, tmp_path):
    from hsilib.runs import results

    monkeypatch.delenv("HSILIB_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path)
    trained = []
    monkeypatch.setattr(results, "_train", lambda runs, *_: trained.append(runs) or {})
    runs = [Run(scene, SPLIT, "svm", seed) for scene in ("indian_pines", "houston") for seed in range(3)]
    collect(runs)
    assert "3 more can be trained here" in capsys.readouterr().out and not trained
    collect(runs, train=True)
    collect(runs, train=True, download=True)
    monkeypatch.setattr(Workspace, "active", replace(Workspace.current(), allowance=2.5 * runs[0].cost.seconds))
    collect(runs)
    assert trained == [runs[:3], runs, runs[:2]]


def test_training_that_a_lesson_starts_by_itself_shows_its_progress(monkeypatch):
    from hsilib.runs import results

    silent = []
    monkeypatch.setattr(results, "_train", lambda runs, store, quiet: silent.append(quiet) or {})
    monkeypatch.setattr(Workspace, "active", replace(Workspace.current(), allowance=60))
    for train in (False, True):
        collect([Run("indian_pines", SPLIT, "svm", 12345)], train=train, quiet=True)
    assert silent == [False, True]


def test_without_a_checkout_the_records_come_from_the_package(monkeypatch, tmp_path):
    from hsilib.lessons import start

    monkeypatch.delenv("HSILIB_ROOT")
    monkeypatch.chdir(tmp_path)
    start("02", {})
    assert collect([Run("indian_pines", SPLIT, "svm")]).oa[0] == pytest.approx(75.29, abs=0.01)
    assert Workspace.current().figures == tmp_path / "build/custom/figures"


def interval(low, high, seeds=10):
    return Difference((low + high) / 2, low, high, seeds)


ONE_SEED, NOT_RUN = Difference(9, np.nan, np.nan, 1), Difference(np.nan, np.nan, np.nan, 0)


@pytest.mark.parametrize(
    ("difference", "claimed", "expected"),
    [
        (interval(-3, -0.1), 2, "contradicted"),
        (interval(-0.4, -0.1), None, "contradicted"),
        (interval(0.1, 2), 2, "holds"),
        (interval(5, 6), 2, "holds"),
        (interval(0.1, 0.2), None, "holds"),
        (interval(0.1, 1.9), 2, "smaller"),
        (interval(-0.3, 0.3), 2, "smaller"),
        (interval(-9, 1.9), 2, "smaller"),
        (interval(-0.5, 0.5), 0.17, "negligible"),
        (interval(-0.3, 0.3), None, "negligible"),
        (interval(-0.6, 0.3), None, "inconclusive"),
        (interval(-0.1, 2.5), 2, "inconclusive"),
        (interval(-3, -1), -2, "holds"),
        (interval(-1.5, -1), -2, "smaller"),
        (interval(1, 3), -2, "contradicted"),
        (ONE_SEED, 2, "inconclusive"),
        (NOT_RUN, 2, "untested"),
    ],
)
def test_verdicts(difference, claimed, expected):
    assert verdict(difference, claimed) == expected


def test_verdicts_on_a_best_setting_and_a_published_accuracy():
    rivals = [
        [interval(0.5, 9), interval(-3, -1)],
        [interval(0.6, 1), NOT_RUN],
        [interval(-3, -1), ONE_SEED],
        [NOT_RUN],
    ]
    assert [*map(verdict_on_best, rivals)] == ["holds", "contradicted", "inconclusive", "untested"]
    cases = [(interval(-1, 0), None), (interval(-1.5, 0), np.nan), (interval(-1.5, 0), 2), (interval(-0.9, -0.6), 0.5)]
    assert [verdict_on_accuracy(*case) for case in cases] == ["holds", "inconclusive", "holds", "contradicted"]


def test_prose_uses_the_words_of_the_verdicts():
    assert effect(interval(-30, 5, 3)).startswith("**too few seeds to tell**, -12.50")
    assert effect(interval(-3, -1)).startswith("**a loss**")
    assert effect(interval(0.1, 1), claimed=2).startswith("**smaller than claimed**")


def test_rounding_error_is_no_effect():
    difference = Difference.of(pd.Series([0.1 + 0.2 - 0.3] * 3))
    assert difference == Difference(0, 0, 0, 3) and verdict(difference) == "negligible"
