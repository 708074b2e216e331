"""The tuned path computes the same function as the plain layers."""

from copy import deepcopy
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from hsilib.models import View, get_method, list_methods
from hsilib.training.fast.tuning import tune
from hsilib.training.hardware import Hardware

VARIANTS = [
    *((name, {}) for name in list_methods("patch")),
    *(("dacinet", {"kernel": kernel, "components": 13}) for kernel in (1, 13)),
    ("dacinet", {"head": "pooled"}),
    ("dacinet", {"hcl": False}),
    ("mstcc", {"mask": "none"}),
    ("mstcc", {"mask": "cross", "patch": 11}),
    ("mrvit", {"patch": 1}),
    ("ssftt", {"patch": 1}),
]


def build(name, settings):
    method = get_method(name, **get_method(name).quick | settings)
    bands = method.inputs.components or 32
    torch.manual_seed(0)
    return method, bands, method.build(bands, method.inputs.patch, 4)


def outputs_and_gradients(network, x, bfloat16=False):
    x = x.clone().requires_grad_()
    with torch.autocast("cpu", enabled=bfloat16):
        y = network(x)
    weights = torch.arange(y.numel(), dtype=x.dtype).sin().reshape(y.shape)
    (y * weights).sum().backward()
    return [y.to(x.dtype), x.grad, *(p.grad for p in network.parameters() if p.grad is not None), *network.buffers()]


@pytest.mark.parametrize(("name", "settings"), VARIANTS, ids=str)
def test_outputs_gradients_and_running_statistics(name, settings):
    method, bands, plain = build(name, settings)
    for layer in plain.double().modules():
        if isinstance(layer, nn.Dropout):  # its random numbers are laid out by memory order
            layer.p = 0
    tuned = tune(deepcopy(plain))
    x = torch.randn(3, method.inputs.patch, method.inputs.patch, bands, dtype=torch.float64).permute(0, 3, 1, 2)
    expected = outputs_and_gradients(plain, x.contiguous())
    torch.testing.assert_close(outputs_and_gradients(tuned, x), expected, rtol=1e-4, atol=1e-5)
    assert list(tuned.state_dict()) == list(plain.state_dict())


@given(
    channels=st.tuples(st.sampled_from([1, 2, 4, 8, 24]), st.sampled_from([1, 3, 8])),
    taps=st.sampled_from([1, 3, 7, 17]),
    spare=st.integers(0, 20),
    stride=st.tuples(st.integers(1, 4), st.integers(1, 2)),
    padding=st.tuples(st.integers(0, 3), st.integers(0, 1)),
    side=st.integers(1, 5),
)
def test_any_3d_convolution(channels, taps, spare, stride, padding, side):
    torch.manual_seed(0)
    kernel = 3 if side + 2 * padding[1] >= 3 else 1
    plain = nn.Conv3d(*channels, (taps, kernel, kernel), (*stride, stride[1]), (*padding, padding[1]))
    exact, fast = tune(deepcopy(plain)), tune(deepcopy(plain))
    assert type(exact) is not nn.Conv3d
    x = torch.randn(2, channels[0], taps + spare, side, side + (side > 1))
    expected = outputs_and_gradients(plain, x)
    torch.testing.assert_close(outputs_and_gradients(exact, x), expected, rtol=1e-3, atol=1e-4)
    for ours, theirs in zip(outputs_and_gradients(fast, x, bfloat16=True), expected, strict=True):
        assert (ours - theirs).norm() <= 0.03 * theirs.norm() + 0.1


@pytest.mark.parametrize("name", ["dacinet", "hybridsn", "mstcc", "ssftt", "daedn"])
def test_prediction_with_folded_norms_and_shared_features(name):
    method, bands, plain = build(name, {"patch": 11, "components": 14})
    torch.optim.swa_utils.update_bn([torch.randn(8, bands, 11, 11)], plain)  # statistics as after training
    everywhere = np.ones((35, 4), bool)
    image = np.random.default_rng(0).normal(size=(35, 4, bands)).astype(np.float32)
    view = View(image, everywhere, 0 * everywhere, everywhere)
    expected = method.apply(plain.eval(), view, Hardware(tuned=False))
    assert expected.std(axis=0).min() > 1e-4
    assert method.apply(tune(deepcopy(plain)), view, Hardware()) == pytest.approx(expected, abs=1e-5)
    assert method.apply(tune(plain), view, Hardware(bfloat16=True)) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("taps", [3, 7])
def test_a_strided_convolution_of_one_channel_on_a_single_pixel(taps):
    """The processor's bfloat16 kernel gives a gradient of garbage here, if it does the padding itself."""
    torch.manual_seed(0)
    for channels, samples, bands in product((4, 8, 16), (4, 32), (16, 30)):
        plain, x = nn.Conv3d(1, channels, (taps, 3, 3), 2, 1), torch.randn(samples, 1, bands, 1, 1)
        ours, theirs = outputs_and_gradients(tune(deepcopy(plain)), x, True)[2], outputs_and_gradients(plain, x)[2]
        assert (ours - theirs).norm() <= 0.03 * theirs.norm()
