"""Speed never changes what a user's network computes, however it is written."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from hsilib import InputError, Run
from hsilib.datasets import RandomShare
from hsilib.models import Inputs, Training, View, get_method
from hsilib.runs.execute import execute
from hsilib.training.cost import network_size
from hsilib.training.hardware import Hardware
from hsilib.training.patch_networks import cut

BANDS, SIDE = 6, 5


class Usual(nn.Module):
    def __init__(self, bands, patch, classes):
        super().__init__()
        self.volume = nn.Sequential(nn.Conv3d(1, 2, 3, padding=1), nn.BatchNorm3d(2), nn.ReLU(inplace=True))
        self.body = nn.Sequential(nn.Flatten(1, 2), nn.Conv2d(2 * bands, 8, 3), nn.BatchNorm2d(8), nn.Dropout(0.3))
        self.head = nn.Linear(8 * (patch - 2) ** 2, classes)
        self.prepare()

    def prepare(self):
        pass

    def features(self, x):
        return self.body(self.volume(x[:, None]))

    def forward(self, x):
        return self.head(self.features(x).flatten(1))


class NormAndActivation(nn.BatchNorm2d):
    def forward(self, x):
        return super().forward(x).relu()


class OwnNorm(Usual):
    def prepare(self):
        self.body[2] = NormAndActivation(8)


class TellingNames(Usual):
    def local(self, x):
        return self.features(x)

    def classify(self, x):
        return self.head(x.flatten(1))

    def finish(self, x):
        return x.tanh()

    def forward(self, x):
        return self.classify(self.finish(self.local(x)))


class Hooked(Usual):
    def prepare(self):
        self.body[1].register_forward_hook(lambda _, __, y: setattr(self, "kept", y))

    def features(self, x):
        return super().features(x) + self.kept


class ReadsAPart(Usual):
    def features(self, x):
        flat = self.volume(x[:, None])
        return self.body(flat) + self.body[1](flat.flatten(1, 2))


class ReadsAFoldedPart(Usual):
    def features(self, x):
        return super().features(x) + self.volume[0](x[:, None])[:, :1, 0, 1:-1, 1:-1]


class InPlace(Usual):
    def prepare(self):
        self.relu, self.conv = nn.ReLU(inplace=True), nn.Conv2d(8, 8, 1)

    def features(self, x):
        x = super().features(x)
        return x + self.conv(self.relu(x))


class Views(Usual):
    def forward(self, x):
        return self.head(self.features(x.view(len(x), -1).view(x.shape)).view(len(x), -1))


class WeightNorm(Usual):
    def prepare(self):
        with pytest.warns(FutureWarning):
            nn.utils.weight_norm(self.body[1])


class Lazy(Usual):
    def prepare(self):
        self.body[1] = nn.LazyConv2d(8, 3)


def method_of(network, **fields):
    inputs, training = Inputs(components=BANDS, patch=SIDE), Training(epochs=1, batch=16)
    return replace(get_method("cnn2d"), name="mine", factory=network, inputs=inputs, training=training, **fields)


@pytest.mark.parametrize(
    ("network", "stages", "tuned"),
    [
        *((network, None, True) for network in (Usual, OwnNorm, TellingNames, Hooked, ReadsAFoldedPart, Lazy)),
        *((network, None, False) for network in (ReadsAPart, InPlace, Views)),
        (WeightNorm, None, True),
        (TellingNames, ("local", "classify"), True),  # a promise that it does not keep
    ],
)
def test_a_network_predicts_what_its_own_forward_gives(small, network, stages, tuned):
    method, state = method_of(network, stages=stages), torch.get_rng_state()
    record, fitted = execute(Run(small, RandomShare(10), method), Hardware())
    assert record.environment["tuned"] == tuned and torch.equal(state, torch.get_rng_state())
    assert fitted.model.network.volume[1].num_batches_tracked == 4  # the steps of one epoch, and nothing else

    plain, (image, valid) = network(BANDS, SIDE, len(fitted.classes)).eval(), fitted.projection(small.cube)
    plain.load_state_dict(fitted.model.network.state_dict())
    patches = cut(image, method.inputs, Hardware())(torch.arange(valid.size)).contiguous()
    expected = plain(patches).softmax(dim=1).detach().numpy()
    assert method.predict(fitted, View(image, valid, 0 * valid, valid)) == pytest.approx(expected, abs=1e-5)


def test_a_run_can_ask_for_plain_layers(small):
    run = Run(small, RandomShare(10), method_of(Usual), tuned=False)
    record, fitted = execute(run.reduced().on(small))
    assert (record.environment["tuned"], record.environment["precision"]) == (False, "float32")
    assert type(fitted.model.network.volume[0]) is nn.Conv3d and run.key == Run(small, run.split, run.method).key


def test_running_out_of_memory_is_a_message(small):
    class Greedy(Usual):
        def prepare(self):
            torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(InputError, match="ran out of memory. Use fewer jobs"):
        execute(Run(small, RandomShare(10), method_of(Greedy)))


def test_a_wide_network_predicts_few_samples_at_once():
    seen = []

    class Wide(nn.Module):
        def forward(self, x):
            seen.append(len(x))
            return x[:, :2, 0, 0].expand(3 * 2**21, -1, -1)

    network = nn.Sequential(Wide(), nn.Identity())
    network[1].forward = lambda x: x[0]
    everywhere = np.ones((8, 5), bool)
    view = View(np.zeros((8, 5, 2), np.float32), everywhere, everywhere, everywhere)
    method_of(Usual).apply(network, view, Hardware(tuned=False))
    assert max(seen) == 16


T, D = SIDE**2, BANDS  # tokens, and their width
ATTENTION = 2 * T * T * D  # q k^T, and the weights times v


@pytest.mark.parametrize(
    ("layer", "multiply_adds"),
    [
        (lambda: nn.TransformerEncoderLayer(D, 2, 40, batch_first=True), T * (4 * D * D + 2 * D * 40) + ATTENTION),
        (lambda: nn.LSTM(D, 7, batch_first=True, bidirectional=True), 2 * T * 4 * 7 * (D + 7)),
        (lambda: nn.GRU(D, 7, batch_first=True), T * 3 * 7 * (D + 7)),
        (lambda: lambda x: nn.functional.scaled_dot_product_attention(*[x[:, None].contiguous()] * 3)[None], ATTENTION),
    ],
)
def test_fused_layers_are_counted(layer, multiply_adds):
    class Sequence(nn.Module):
        def __init__(self, bands, patch, classes):
            super().__init__()
            self.layer = layer()

        def forward(self, x):
            return self.layer(x.flatten(2).mT)[0].reshape(len(x), -1)[:, :3]

    assert network_size(method_of(Sequence), BANDS, 3).multiply_adds == multiply_adds
