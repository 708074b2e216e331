"""Checks for dacinet.ipynb."""

import numpy as np
import torch
from scipy import signal, stats
from torch import nn

from hsilib.models.dacinet import DoubleAttention

from .feedback import Answer, check, compare, require, require_shape


@check
def convolve3d(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for size in ((7, 3, 3), (3, 1, 5)):
        volume, kernel = rng.normal(size=(10, 6, 8)), rng.normal(size=size)
        expected = signal.correlate(volume, kernel, "valid")
        mistakes = {
            "You flip the kernel, as a mathematician would. A network does not.": signal.convolve(
                volume, kernel, "valid"
            ),
            "The last position on each axis is missing. How often does 3 fit into 3?": expected[:-1, :-1, :-1],
            "You average the products. A convolution adds them up.": expected / kernel.size,
        }
        compare(answer(volume, kernel), expected, "The kernel visits every place where it fits whole.", mistakes)


@check
def conv3d_cost(answer: Answer) -> None:
    for channels, filters, kernel, shape in ((3, 8, (7, 3, 3), (20, 9, 9)), (2, 5, (3, 1, 5), (6, 7, 8))):
        layer = nn.Conv3d(channels, filters, kernel)
        weights, biases = layer.weight.numel(), layer.bias.numel()
        places = layer(torch.zeros(channels, *shape))[0].numel()
        result = answer(channels, filters, kernel, shape)
        require_shape(result, (2,), "Return the parameters and the multiply-adds.")
        mistakes = {
            "The weights are right, but each filter also has a bias.": weights,
            "A filter reads all the input channels, with separate weights for each.": weights // channels + biases,
        }
        compare(result[0], weights + biases, "Count the parameters of one filter first.", mistakes, tolerance=0)
        mistakes = {
            "Without padding, the kernel has fewer places than the input has values.": weights * np.prod(shape),
            "A bias is added, but multiplies nothing. Leave it out of the multiply-adds.": (weights + biases) * places,
        }
        compare(result[1], weights * places, "The parameters are right. How often is a weight used?", mistakes, 0)


@check
@torch.no_grad()
def channel_weights(answer: Answer) -> None:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        module, x = DoubleAttention(12), torch.randn(4, 12, 5, 5)
    expected, highest, mean = module.channel_weights(x).flatten(1), x.amax((2, 3)), x.mean((2, 3))
    mistakes = {
        "These are scores, not yet weights between 0 and 1.": expected.logit(),
        "Your weights add up to 1. Here the bands do not compete: σ is the sigmoid.": expected.logit().softmax(1),
        "The MLP is not linear, so each summary has to pass through it alone.": module.mlp(highest + mean).sigmoid(),
        "You use only the mean. The maximum counts too.": module.mlp(mean).sigmoid(),
    }
    compare(answer(x, module.mlp), expected, "Pool over both pixel axes, and apply the sigmoid last.", mistakes)


@check
def paired_interval(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for seeds in (3, 8):
        second = rng.normal(90, 3, seeds)
        first = second + rng.normal(1, 0.5, seeds)
        test = stats.ttest_rel(first, second)
        expected = np.array(test.confidence_interval())
        middle, half = expected.mean(), expected - expected.mean()
        narrow = middle + half * np.sqrt(1 - 1 / seeds)
        normal = middle + half * 1.96 / stats.t.isf(0.025, seeds - 1)
        mistakes = {
            "The sign is reversed. Take first minus second.": -expected[::-1],
            "Slightly too narrow. By default, NumPy's `std` divides by n, not by n - 1.": narrow,
            "1.96 is for a known spread. With few seeds you need Student's t.": normal,
            "This is a 90% interval. The 5% is shared between two tails.": test.confidence_interval(0.9),
            "This is the spread of one difference. Their mean is more certain.": middle + half * np.sqrt(seeds),
        }
        compare(answer(first, second), expected, "Subtract seed by seed before anything else.", mistakes, 1e-4)


@check
def luck(answer: Answer) -> None:
    for values, sigma, tabulated in ((6, 2.0, 1.2672), (20, 0.5, 1.8675)):  # the expected largest of standard normals
        result = answer(values, sigma, np.random.default_rng(0))
        require_shape(result, (), "Return one number: the mean over all the simulated sweeps.")
        require(result < sigma * (tabulated + 1.5), "Far too high. Take the best within each sweep, then average.")
        mistakes = {
            "That is the lesson's upper bound. Simulate the sweeps instead.": sigma * np.sqrt(2 * np.log(values)),
            "The scores average to zero. It is the best of each sweep that gets reported.": 0,
            "Your result does not depend on `sigma`.": tabulated,
        }
        compare(result, sigma * tabulated, "Use normal noise, and 10,000 sweeps or more.", mistakes, tolerance=0.03)
