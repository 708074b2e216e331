import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from commands import ROOT, call
from scipy import stats
from sklearn.metrics import accuracy_score

from hsilib import InputError, Run
from hsilib.compare import McNemar, compare
from hsilib.compare.job import _entries
from hsilib.models import get_method, list_methods, registry
from hsilib.runs.weights import weights_file

NET = """
from hsilib.models import Inputs, Training, register
from sibling_layers import Net

inputs, training = Inputs(components=8), Training(epochs=1, batch=256)
register("mine", title="My_net", layout="(N, 1, B)", inputs=inputs, training=training)(
    lambda bands, patch, classes: Net(bands, classes)
)
"""
LAYERS = """
from torch import nn

class Net(nn.Linear):
    def forward(self, x):
        return super().forward(x[:, 0]), x
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, _own_workspace):
    """A user's folder, which is no checkout."""
    list_methods()
    monkeypatch.setattr(registry, "_METHODS", dict(registry._METHODS))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("HSILIB_ROOT")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_net.py").write_text(NET)
    (tmp_path / "sibling_layers.py").write_text(LAYERS)
    yield
    for name in ("my_net", "sibling_layers"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(("first", "second"), [(12, 5), (0, 7), (4, 4), (900, 1000)])
def test_mcnemar_is_the_binomial_test(first, second):
    assert McNemar(first, second).p == pytest.approx(stats.binomtest(first, first + second).pvalue)


def test_mcnemar_by_hand():
    assert (McNemar(0, 4).p, McNemar(0, 4).z) == pytest.approx((2 / 16, -2))
    assert (McNemar(0, 0).p, McNemar(0, 0).z) == (1, 0)


def test_the_baselines_are_the_runs_that_the_lessons_list(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "notebooks")
    from experiments import dacinet, leakage

    def keys(names, scene, part):
        entries = _entries([], names, scene, 1, (), (), False)
        return {entry.run.key for entry in entries if entry.part == part}

    def listed(runs):
        return {run.key for run in runs}

    rivals = ["dacinet", "svm", "rf", "smoothed_svm", *dacinet.RIVALS]
    for scene in ("indian_pines", "pavia_university", "salinas_8bit"):
        names = [name for name in rivals if name != "fgcn" or scene == "indian_pines"]
        assert keys(names, scene, "random") <= listed(dacinet.comparison([scene]))
    names, disjoint = [*leakage.NETWORKS, *leakage.OTHERS], leakage.comparison(["indian_pines", leakage.PAVIA])
    for scene, part in [("indian_pines", "random"), ("indian_pines", "disjoint"), ("pavia_university", "disjoint")]:
        assert keys(names, scene, part) <= listed(disjoint)
    assert keys(["dacinet", "hybridsn", "svm", "rf"], "indian_pines", "labels") <= listed(dacinet.shares())


def test_from_a_file_to_the_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "experiments", theirs := ModuleType("experiments"))
    options = [
        "compare",
        "my_net.py",
        "--seeds",
        2,
        "--shares",
        "1,5",
        "--keep-weights",
        "--jobs",
        1,
        "-p",
        "epochs",
        2,
    ]
    status, output = call(monkeypatch, capsys, *options, "--dry-run")
    assert status == 0 and "6 of 16 runs have no record" in output and "My_net: 6 to train, about" in output
    assert not (tmp_path / "paper").exists() and not list(tmp_path.rglob("*.npz"))

    status, output = call(monkeypatch, capsys, *options)
    assert status == 0 and len(list(tmp_path.rglob("*.npz"))) == 6, output
    assert sys.modules["experiments"] is theirs
    again = compare("my_net.py", seeds=2, shares=[1, 5], keep_weights=True, dry_run=True, epochs=2)
    assert not again.missing

    for part in ("random", "disjoint"):
        rows = again.results[again.results.part == part]
        ours, svm = (list(rows[rows.method == name].record) for name in ("mine", "svm"))
        tests = [record.predictions["original"].test for record in ours]
        assert all((a.trained_on == b.trained_on).all() for a, b in zip(ours, svm, strict=True))
        truth = [record.labels[test] for record, test in zip(ours, tests, strict=True)]
        answers = [
            [r.predictions["original"].labels[t] for r, t in zip(side, tests, strict=True)] for side in (ours, svm)
        ]
        scores = [100 * np.array(list(map(accuracy_score, truth, side))) for side in answers]
        gain = pd.read_csv(f"paper/indian_pines-{part}-differences.csv").iloc[0]
        assert (gain["from"], gain["to"]) == pytest.approx(stats.ttest_rel(*scores).confidence_interval(), abs=1e-3)
        counts = pd.crosstab(answers[0][0] == truth[0], answers[1][0] == truth[0])
        test = pd.read_csv(f"paper/indian_pines-{part}-mcnemar.csv").iloc[0]
        assert (test["only it is right"], test["only the other is right"]) == (counts[False][True], counts[True][False])
        table = (tmp_path / f"paper/indian_pines-{part}-classes.tex").read_text()
        assert all(words in table for words in (r"My\_net", "nearest label", "Soybean", r"\textbf"))
    costs = pd.read_csv("paper/indian_pines-random-costs.csv").set_index(["label", "metric"]).ours["My_net"]
    assert (costs["Parameters"], costs["Multiply-adds"]) == (9 * 16, 8 * 16)
    for name in ("random-maps", "disjoint-maps", "random-training", "labels-accuracy"):
        assert (tmp_path / f"paper/indian_pines-{name}.pdf").exists()
        assert f"indian_pines-{name}.pdf" in (tmp_path / "paper/comparison.tex").read_text()

    run = again.run("disjoint", seed=1)
    assert isinstance(run, Run) and again.classifier("disjoint", seed=1).seed == 1
    weights_file(run).unlink()
    for keep, missing in ((True, [run.key]), (False, [])):
        plan = compare("mine", seeds=2, skip="labels", keep_weights=keep, dry_run=True, epochs=2)
        assert [run.key for run in plan.missing] == missing


def test_settings_reach_only_the_own_method():
    entries = _entries([get_method("dacinet", patch=9)], "hybridsn", "salinas", 1, (), "labels,disjoint", False)
    assert [(e.run.method.inputs.components, e.run.method.inputs.patch) for e in entries[:2]] == [(17, 9), (17, 27)]


@pytest.mark.parametrize(
    ("file", "content", "options", "message"),
    [
        ("sibling_layers.py", LAYERS.replace("x[:, 0]", "x[:, 5]"), {}, r"sibling_layers.py, line 6, at `.*IndexError"),
        ("my_net.py", "\nimport absent_module", {}, "my_net.py, line 2, .*No module named"),
        ("my_net.py", "def (", {}, r"SyntaxError.*my_net.py, line 1"),
        ("my_net.py", "", {}, "registers no method. Add"),
        ("json.py", NET, {"methods": "json.py"}, "Rename it"),
        ("my_net.py", NET, {"methods": "other.py"}, "There is no file"),
        ("my_net.py", NET, {"against": "svn"}, "Did you mean 'svm'"),
        ("my_net.py", NET, {"against": "mine"}, "No method is left"),
        ("my_net.py", NET, {"scenes": "indian_pine"}, "Did you mean 'indian_pines'"),
        ("my_net.py", NET, {"skip": "label"}, "Did you mean 'labels'"),
        ("my_net.py", NET, {"seeds": 0}, "1 or more"),
    ],
)
def test_faults_show_before_any_training(tmp_path, file, content, options, message):
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        compare(**{"methods": "my_net.py", "seeds": 1, "skip": "labels,disjoint"} | options)
    assert not (tmp_path / "paper").exists()
