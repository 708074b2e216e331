"""Which reading a table or figure of DACINet or MSTCC shows, when only some runs have a record."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from commands import ROOT

from hsilib import Run
from hsilib.datasets import PerClass
from hsilib.reproduce.notebooks import importable
from hsilib.runs.execute import execute

importable(ROOT / "notebooks")
readings = import_module("experiments.readings")


def rows(scores, scene="indian_pines", **settings):
    """`scores` has, for each method, the OA of seeds 0, 1, ... NaN is a run without a record."""
    runs = {
        Run(scene, PerClass(50), method, seed, **settings): oa
        for method, values in scores.items()
        for seed, oa in enumerate(values)
    }
    return pd.DataFrame(
        {"label": run.label, "scene": scene, "seed": run.seed, "oa": oa, "run": run}
        | {"record": None if np.isnan(oa) else "a record"}
        for run, oa in runs.items()
    )


BARE = rows({"dacinet": [90, 91, 92], "hybridsn": [89, 89, 89]}, flips=False)


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"dacinet": [97] * 10, "hybridsn": [np.nan] * 10}, readings.BARE),
        ({"dacinet": [97] * 10, "hybridsn": [96, np.nan, np.nan]}, readings.BARE),
        ({"dacinet": [97, 97, 97, np.nan], "hybridsn": [96] * 3}, readings.CHOSEN),
    ],
)
def test_each_scene_gets_the_reading_that_is_better_recorded(chosen, expected):
    both = pd.concat([rows(chosen), rows({"dacinet": [98]}, "pavia_university")])
    shown = readings.best_recorded(both, BARE)
    assert shown.groupby("scene").reading.agg(set).tolist() == [{expected}, {readings.CHOSEN}]
    assert ("Indian Pines: under the bare text" in readings.named(shown)) == (expected == readings.BARE)


def test_a_network_with_aids_meets_rivals_without_them_only_under_a_warning():
    chosen = rows({"dacinet": [97, 97, 97], "hybridsn": [np.nan] * 3})
    field, note = readings.contest(chosen, BARE, "dacinet")
    assert field.groupby("label").oa.mean().to_dict() == {"DACINet": 91, "DACINet, with our aids": 97, "HybridSN": 89}
    assert "no fair test" in note

    lead, printed = {"Lead": ("DACINet", "HybridSN")}, {"DACINet": 5, "HybridSN": 2}
    ours, theirs = readings.gains(chosen, BARE, lead, printed)
    assert theirs == {"Lead, under the bare text": 3} and ours["Lead, under the bare text"].mean == 2
    assert readings.gains(chosen, chosen, lead, printed) == ({}, {})


def test_a_sweep_keeps_only_the_seeds_that_all_its_values_have():
    sweep = pd.concat(
        [rows({"dacinet": scores}, kernel=k).assign(kernel=k) for k, scores in {5: [90, np.nan], 7: [91, 99]}.items()],
        ignore_index=True,
    )
    assert readings.level(sweep, "kernel").oa.dropna().tolist() == [90, 91]


def test_the_quick_profile_can_keep_a_candidate_s_best_epoch():
    record, _ = execute(Run("indian_pines", PerClass(50), "cnn2d", patch=9, validation=10).reduced())
    assert len(record.history["validation_accuracy"]) == 2
