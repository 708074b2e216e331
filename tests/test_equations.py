"""The papers' own ideas, against values worked out by hand."""

from math import exp, log

import pytest
import torch
from torch import nn

from hsilib.models import View, create_model, get_method
from hsilib.models.dacinet import DoubleAttention
from hsilib.models.mstcc import ChannelCorrelation, InputMask
from hsilib.training.hardware import Hardware

# With theta = eta = 1 a pixel scores -value**2. The worst neighbour scores -1, so only the right arm goes further.
PATCH = torch.tensor(
    [
        [3.0, 3, 3, 3, 3],
        [3, 0, 1, 0, 2],
        [3, 0, 0, 0, 0],
        [3, 0, 0, 0, 2],
        [3, 3, 3, 3, 3],
    ]
)[None, None]
TOTAL = 9 + exp(-1) + 2 * exp(-4)  # over the rectangle's 12 pixels


def unit(mask):
    nn.init.ones_(mask.theta.weight), nn.init.ones_(mask.eta.weight)
    return mask


@pytest.mark.parametrize("outside", [0.0, 0.25, 1.0])
@pytest.mark.parametrize("shape", ["rectangle", "cross"])
def test_the_masks_weights(shape, outside):
    o, a = outside, 12 / TOTAL if shape == "rectangle" else 10 / (9 + exp(-1))
    corner = a * exp(-4) if shape == "rectangle" else o
    expected = [[o] * 5, [o, a, a * exp(-1), a, corner], [o, a, a, a, a], [o, a, a, a, corner], [o] * 5]
    torch.testing.assert_close(unit(InputMask(1, shape, outside))(PATCH)[0], torch.tensor(expected))


def embedded(training=True, **settings):
    """The patch as MSTCC's first layer reads it."""
    settings = {"mask": "rectangle", "outside": 0.5, "pool_centre": False, "training_only": False} | settings
    network, seen = create_model("mstcc", bands=1, classes=2, patch=5, **settings), []
    unit(network.mask)
    network.embedding.depthwise.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0]))
    network.train(training)(PATCH.repeat(2, 1, 1, 1))
    return seen[0]


def test_the_mask_weights_the_patch_and_may_do_so_in_training_only():
    weighted = embedded()
    assert weighted[[0, 1, 1], [0, 2, 4]].tolist() == pytest.approx([1.5, 12 * exp(-1) / TOTAL, 24 * exp(-4) / TOTAL])
    assert torch.equal(embedded(training=False), weighted) and torch.equal(embedded(training_only=True), weighted)
    assert torch.equal(embedded(training=False, training_only=True), PATCH[0, 0])


def test_a_pooled_centre_is_the_weighted_mean_of_the_region():
    expected = PATCH[0, 0].clone()
    expected[2, 2] = (exp(-1) + 2 * 2 * exp(-4)) / TOTAL
    torch.testing.assert_close(embedded(pool_centre=True), expected)


def test_the_correlation_block():
    block, tokens = ChannelCorrelation(3), torch.tensor([[1.0, 2, 3], [60, 40, 20], [1, 3, 2]]).T[None]
    correlation = torch.tensor([[1, -1, 0.5], [-1, 1, -0.5], [0.5, -0.5, 1]])
    torch.testing.assert_close(block.correlation(tokens)[0], correlation)
    values = torch.tensor([[[1.0, 0, 0], [0, 2, 0], [1, 1, 1]]])
    assert not block(tokens, values).any()
    block.weight.data = torch.tensor([[1.0, 2, 4], [3, 5, 6], [8, 10, 7]])  # R * W: 1 -2 2, -3 5 -3, 4 -5 7
    torch.testing.assert_close(block(tokens, values)[0], torch.tensor([[1.0, -2, 2], [-6, 10, -6], [2, -2, 6]]))


@pytest.mark.parametrize(("serial", "expected"), [(True, 3 * 27 / 28), (False, 3 + 4 * 81 / 82)])
def test_dacinets_attention(serial, expected):
    """On a lone value of 4, the channel's weight is 3/4 and the position's is 3**x / (1 + 3**x)."""
    attention = DoubleAttention(1, serial)
    for weight in attention.parameters():
        weight.data.zero_()
    attention.mlp[2].bias.data += log(3) / 2
    attention.conv.weight.data[0, 0, 3, 3] = log(3)
    assert attention(torch.full((1, 1, 1, 1), 4.0)).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reading", "shuffle", "alpha"),
    [("leak_free", 100, 1), ("literal", 100, 1), ("released", 100, 1), ("leak_free", 0, 0.5), ("released", 0, 1)],
)
def test_skdns_loss_is_alpha_times_the_originals_plus_half_the_shuffled_scenes(reading, shuffle, alpha):
    """The network always answers 3/4 and 1/4. T holds three pixels of class 1 and one of class 2; T' the reverse."""

    def build():
        network = nn.Sequential(nn.Flatten(), nn.Linear(1, 2))
        network[1].bias.data = torch.tensor([log(3), 0])
        return network

    known, second = (torch.tensor(labels).numpy() for labels in ([[1, 1, 1, 2], [0] * 4], [[0] * 4, [1, 2, 2, 2]]))
    view = View(torch.zeros(2, 4, 1).numpy(), known >= 0, known, known > 0)
    method = get_method("skdn_ssftt", reading=reading, shuffle=shuffle, patch=1, epochs=1, label_smoothing=0)
    history = method.learn(build, view, second, 0, Hardware())[2]
    on_t, on_second = (3 * log(4 / 3) + log(4)) / 4, (log(4 / 3) + 3 * log(4)) / 4
    assert history.loss == pytest.approx([alpha * on_t + 0.5 * (on_second if reading == "released" else on_t)])
