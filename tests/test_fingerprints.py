"""A record is never served for other code, and unchanged code is not trained twice."""

import importlib
import linecache
import sys
import types
from itertools import count

import cloudpickle
import pytest
from commands import ROOT

from hsilib import InputError, Run, collect, fingerprint
from hsilib.datasets import Compact, RandomShare, disjoint, preprocessing
from hsilib.models import dacinet, get_method, layers, mstcc, registry, skdn
from hsilib.runs.workers import _packed, _work
from hsilib.training import loop
from hsilib.training.hardware import Hardware

sys.path.insert(0, str(ROOT / "tools"))
import fingerprints  # noqa: E402
import probes  # noqa: E402

RENEW = "run: python tools/fingerprints.py"
STORED = probes.stored()


def test_the_present_code_is_known_and_every_recorded_setting_has_a_probe():
    assert not fingerprints.present() ^ fingerprint.KNOWN, RENEW
    assert not probes.cases_of_records().keys() - STORED.keys(), RENEW
    assert "code" not in Run("indian_pines", RandomShare(5), "skdn_mstcc").describe()


@pytest.mark.parametrize("method", sorted({case["method"] for case, _ in STORED.values()}))
def test_a_revision_keeps_its_behaviour(method):
    for case, before in STORED.values():
        assert case["method"] != method or probes.agree(probes.numbers(case), before), case


def edit(monkeypatch, function, old, new):
    """Give a function the code that it would have after this edit of its file."""
    source = "".join(linecache.getlines(function.__code__.co_filename))
    assert source.count(old) == 1
    codes = [compile(source.replace(old, new), "edited", "exec")]
    for code in codes:
        codes += [part for part in code.co_consts if isinstance(part, types.CodeType)]
    monkeypatch.setattr(function, "__code__", next(c for c in codes if c.co_qualname == function.__qualname__))


NAMES = ("mstcc", "dacinet", "ssftt", "skdn_ssftt", "cnn2d", "svm")
NETWORKS = set(NAMES) - {"svm"}


def keys():
    return {name: Run("indian_pines", RandomShare(5), name).key for name in NAMES}


@pytest.mark.parametrize(
    ("function", "old", "new", "affected"),
    [
        (mstcc.ChannelCorrelation.correlation, "z.mT @ z", "(z.mT @ z).abs()", {"mstcc"}),
        (mstcc.InputMask.forward, "kept, self.outside", "kept, self.outside + 0.01", {"mstcc"}),
        (dacinet.DoubleAttention.forward, "spatial_weights(by_channel)", "spatial_weights(x)", {"dacinet"}),
        (skdn.SKDN.learn, "else seed + 2**31", "else seed", {"skdn_ssftt"}),
        (skdn.SKDN.learn, "network(shuffled(part)[0])", "shuffled(part)", {"skdn_ssftt"}),
        (skdn.Config.fused_loss, "0.5 * shuffled", "0.51 * shuffled", {"skdn_ssftt"}),
        (
            layers.TokenSequence.forward,
            "self.dropout(x + self.positions)",
            "x + self.positions",
            {"ssftt", "skdn_ssftt"},
        ),
        (loop.train, "optimiser.zero_grad()\n        loss.b", "loss.b", NETWORKS),
        (loop.train, "schedule.step()", "pass", NETWORKS),
        (preprocessing._Moments.covariance, "(self.count - 1)", "self.count", set(NAMES)),
    ],
)
def test_an_edit_changes_the_keys_of_what_uses_it_and_a_probe(monkeypatch, function, old, new, affected):
    before = keys()
    edit(monkeypatch, function, old, new)
    assert {name for name, key in keys().items() if key != before[name]} == affected
    assert not any(get_method(name).static for name in affected if affected != set(NAMES))
    cases = [(case, numbers) for case, numbers in STORED.values() if case["method"] in affected]
    assert cases and not all(probes.agree(probes.numbers(case), numbers) for case, numbers in cases)
    monkeypatch.undo()
    assert keys() == before


def test_the_tool_writes_nothing_when_behaviour_changed(monkeypatch, capsys):
    monkeypatch.setattr(probes, "stored", lambda: {name: p for name, p in STORED.items() if name.startswith("split")})
    monkeypatch.setattr(fingerprints, "write", None)
    run = Run("indian_pines", Compact(5, 2), "svm")
    before = run.key, keys()
    edit(monkeypatch, disjoint._buffered, "> buffer", ">= buffer")
    assert run.renewed().key != before[0] and keys() == before[1]
    assert fingerprints.main() == 1 and "disjoint._buffered" in capsys.readouterr().out


def test_an_edit_of_a_layer_with_a_faster_form_takes_effect(monkeypatch):
    def embedding():
        return type(get_method("mstcc").network(8, 3, Hardware()).embedding)

    assert embedding() is mstcc.TiledEmbedding
    edit(monkeypatch, mstcc.PatchEmbedding.forward, "return self.pointwise(", "return 1.00001 * self.pointwise(")
    assert embedding() is mstcc.PatchEmbedding


SOURCE = '''
import torch
from dataclasses import dataclass
from torch import nn
from hsilib.models import Inputs, Training, register

WIDTH, patch = 4, "unused"
SCALE = torch.tensor([1.0])

def times(factor):
    return lambda x: x * factor

double = times(2)

@dataclass(frozen=True)
class Config:
    norm: bool | None = True

class Base(nn.Module):
    slope = 0.1

    @torch.no_grad()
    def shift(self, by=1):
        return by

@register("mine", inputs=Inputs(components=4), training=Training(epochs=2), config=Config())
class Mine(Base):
    """A docstring."""

    def __init__(self, bands, patch, classes, config):
        super().__init__()
        self.patch = patch
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(bands, WIDTH), nn.Linear(WIDTH, classes))

    def forward(self, x):
        """Another."""
        return torch.relu(self.body(double(x) * SCALE + self.shift()))  # a comment
'''
CELLS = count()


@pytest.fixture(params=["notebook", "repl"])
def define(request, monkeypatch, small):
    """Runs source as a cell, and gives a run of the method that it registers."""
    registry.list_methods()
    monkeypatch.setattr(registry, "_METHODS", dict(registry._METHODS))

    def run(source=SOURCE, **settings):
        name = f"<cell {next(CELLS)}>"
        if request.param == "notebook":
            monkeypatch.setitem(linecache.cache, name, (0, None, source.splitlines(True), name))
        run.space = {"__name__": "__main__"}
        exec(compile(source, name, "exec"), run.space)
        return Run(small, RandomShare(30), "mine", **settings)

    return run


def test_own_code_is_keyed_on_all_that_it_uses_and_nothing_else(define):
    same = [
        ("", ""),
        ("  # a comment", ""),
        ('"""Another."""', ""),
        ("A docstring.", "Other words."),
        ("nn.Flatten(), nn", "\n  nn.Flatten(),\n\n nn"),
        ("unused", "still unused"),
        ("self, x)", "self, x: torch.Tensor)"),
    ]
    assert len({define(SOURCE.replace(old, new)).key for old, new in same}) == 1
    other = [("", ""), ("= 4,", "= 5,"), ("[1.0]", "[2.0]"), ("times(2)", "times(3)"), ("x * factor", "x + factor")]
    other += [("0.1", "0.2"), ("by=1", "by=2"), ("return by", "return -by"), ("torch.relu", "torch.tanh")]
    assert len({define(SOURCE.replace(old, new)).key for old, new in other}) == len(other)
    assert len({define(norm=norm).key for norm in (True, False, None)}) == 3


def test_own_code_is_trained_once_until_it_changes(define, capsys):
    run = define()
    assert collect([run], train=True).oa[0] == collect([again := define()]).oa[0] > 0
    define.space["WIDTH"] = 8  # another cell, with the class and its run left as they are
    assert collect([again]).oa.isna().all()


@pytest.mark.parametrize("asked_before", [True, False])
def test_a_file_edited_after_its_import_gives_no_record_the_wrong_key(
    define, tmp_path, monkeypatch, small, asked_before
):
    def load():
        monkeypatch.delitem(sys.modules, "my_net", raising=False)
        monkeypatch.setitem(sys.modules, "my_net", importlib.import_module("my_net"))
        return Run(small, RandomShare(30), "mine")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "my_net.py").write_text(SOURCE)
    run = load()
    old = asked_before and run.key
    (tmp_path / "my_net.py").write_text(SOURCE.replace("torch.relu(", "torch.tanh(+"))
    packed = _packed(run)
    assert old in (False, run.renewed().key)
    assert load().key != run.key == cloudpickle.loads(packed).key  # as a worker would import it
    with pytest.raises(InputError, match="other code for my_net.Mine. After editing a file, restart"):
        _work(packed, "cpu")
    del sys.modules["my_net"]
