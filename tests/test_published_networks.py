"""Networks in the usual styles of the field run unchanged."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from hsilib import Classifier, InputError, Run
from hsilib.datasets import RandomShare
from hsilib.models import Inputs, Training, get_method, list_methods, register, registry
from hsilib.runs.execute import execute
from hsilib.training.cost import network_size

BANDS, SIDE, HIDDEN = 6, 3, 7


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    list_methods()
    monkeypatch.setattr(registry, "_METHODS", dict(registry._METHODS))


class Net(nn.Module):
    def __init__(self, shape, n_classes):
        super().__init__()
        self.shape = shape
        self.hidden = nn.Linear(torch.zeros(1, *shape).view(1, -1).size(1), HIDDEN)
        self.relu, self.out = nn.ReLU(inplace=True), nn.Linear(HIDDEN, n_classes)

    def forward(self, x):
        assert x.shape[1:] == self.shape
        features = self.relu(self.hidden(x.view(x.size(0), -1)))
        scores = self.out(features[:, :, None].squeeze())
        return (scores, features) if self.training else scores


def registered(layout="(N, B, P, P)", shape=(BANDS, SIDE, SIDE), patch=SIDE, **more):
    settings = {"inputs": Inputs(components=BANDS, patch=patch), "training": Training(epochs=2, batch=16)}
    register("mine", layout=layout, **settings, **more)(lambda bands, patch, classes: Net(shape, classes))


def kept(scene, method="mine"):
    run = Run(scene, RandomShare(10), method, keep_weights=True)
    return execute(run)[0], Classifier.of(run, "cpu")


@pytest.mark.parametrize(
    ("layout", "shape", "order"),
    [
        ("(N, 1, B, P, P)", (1, BANDS, SIDE, SIDE), (2, 0, 1)),
        ("(N, 1, P, P, B)", (1, SIDE, SIDE, BANDS), (0, 1, 2)),
        ("NPPB", (SIDE, SIDE, BANDS), (0, 1, 2)),
        ("(N, B, P*P)", (BANDS, SIDE**2), (2, 0, 1)),
        ("(N, P*P, B)", (SIDE**2, BANDS), (0, 1, 2)),
        ("(N, B)", (BANDS,), None),
        ("(N, 1, B)", (1, BANDS), None),
    ],
)
def test_a_layout_gives_the_network_its_own_axes(small, layout, shape, order):
    registered(layout, shape, SIDE if order else 1)
    record, classifier = kept(small)
    weights = {name: value.numpy() for name, value in classifier.fitted_.model.network.state_dict().items()}
    image, where = classifier.fitted_.projection(small.cube)[0], np.zeros(small.labels.shape, bool)
    where[[5, 20], [9, 4]] = True
    windows = [
        image[r - 1 : r + 2, c - 1 : c + 2].transpose(order) if order else image[r, c] for r, c in np.argwhere(where)
    ]
    hidden = np.reshape(windows, (2, -1)) @ weights["hidden.weight"].T + weights["hidden.bias"]

    assert classifier.set_params(tile=16).features(small, where, "hidden") == pytest.approx(hidden, abs=1e-5)
    assert classifier.features(small, where) == pytest.approx(hidden.clip(0), abs=1e-5)
    assert (classifier.predict(small, small.labels > 0) == record.predictions["original"].labels).all()
    assert network_size(get_method("mine"), 200, 4).multiply_adds == (np.prod(shape) + 4) * HIDDEN


def test_an_own_loss_or_step_is_what_is_trained_on(small):
    def loss(outputs, targets):
        return F.cross_entropy(outputs[0], targets) + 100

    def step(network, x, targets):
        outputs = network(x)
        return loss(outputs, targets), outputs[0]

    histories, keys = [], set()
    for own in ({}, {"loss": loss}, {"step": step}):
        registered("NPPB", (SIDE, SIDE, BANDS), **own)
        run = Run(small, RandomShare(10), "mine", tuned=False)
        histories.append(np.array(execute(run)[0].history["loss"]))
        keys.add(run.key)
    assert histories[1] == pytest.approx(histories[0] + 100, abs=0.01) and (histories[1] == histories[2]).all()
    assert len(keys) == 3
    assert min(kept(small, "skdn_mine")[0].history["loss"]) > 150  # both branches, weighted 1 and 0.5


def test_the_layout_is_part_of_the_key(small):
    keys = set()
    for layout in ("(N, B, P, P)", "nbpp", "NPPB"):
        registered(layout)
        keys.add(Run(small, RandomShare(10), "mine").key)
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            {"layout": "NPPB"},
            r"test_published_networks.py, line \d+, at `assert x.shape.*\(N, P, P, B\) = \(16, 3, 3, 6\)",
        ),
        ({"shape": (-1,)}, r"line \d+, at `self.hidden = .*register a function"),
        ({"layout": "NCHW"}, "unclear.* give"),
        ({"layout": "N1B"}, "Use patch=1"),
        ({"loss": lambda outputs, targets: outputs[0]}, "one number"),
        ({"step": lambda network, x, targets: x.sum()}, r"return \(loss, scores\)"),
        ({"step": lambda network, x, targets: (x.sum(), x)}, r"gave the shape \(16, 6, 3, 3\)"),
        ({"loss": nn.Linear(1, 1)}, "use step="),
        ({"loss": sum, "step": sum}, "either"),
        ({"loss": sum, "kind": "graph"}, "for patch networks"),
    ],
)
def test_a_fault_is_named(small, fault, message):
    with pytest.raises(InputError, match=message):
        registered(**fault)
        execute(Run(small, RandomShare(10), "mine"))


def test_weights_and_layers_that_are_not_there(small):
    registered()
    with pytest.raises(InputError, match="keep_weights=True"):
        Classifier.of(Run(small, RandomShare(10), "mine"))
    with pytest.raises(InputError, match="Did you mean 'hidden'"):
        kept(small)[1].features(small, small.labels > 0, "hiden")
    with pytest.raises(InputError, match="Use a patch network"):
        Classifier("svm").fit(small).features(small, small.labels > 0)
