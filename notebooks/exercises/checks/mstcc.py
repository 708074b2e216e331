"""Checks for mstcc.ipynb."""

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from .feedback import Answer, check, close, compare, require, require_shape


@check
def attention(answer: Answer) -> None:
    generator = torch.Generator().manual_seed(0)
    q, k, v = (torch.randn(6, width, generator=generator) for width in (4, 4, 3))

    def scaled_by(scale: float | None) -> torch.Tensor:
        return scaled_dot_product_attention(q[None], k[None], v[None], scale=scale)[0]

    result, ones = answer(q, k, v), torch.ones(6, 3)
    require_shape(result, (6, 3), "Each token gets a mixture of the values.")
    require(close(answer(q, k, ones), ones), "A query's weights do not add up to 1. Which axis does your softmax use?")
    mistakes = {
        "The scores are not scaled, so a wide token would saturate the softmax.": scaled_by(1),
        "You divide by d. Look at the formula again.": scaled_by(1 / 4),
        "d is the width of a query, not the number of tokens.": scaled_by(6**-0.5),
        "d is the width of a query, not that of a value.": scaled_by(3**-0.5),
    }
    compare(result, scaled_by(None), "Row i of the scores compares query i with every key.", mistakes)


@check
def arms(answer: Answer) -> None:
    def grown(*scores: int) -> tuple[int, int]:
        return answer(np.array(scores, float), 5.0)

    mistakes = {
        "The arms are swapped. Return the one towards index 0 first.": (2, 1),
        "The centre belongs to neither arm.": (2, 3),
        "The first arm starts at the centre and walks backwards.": (0, 2),
    }
    compare(grown(0, 0, 9, 9, 9, 9, 0), (1, 2), "Try [0, 0, 9, 9, 9, 9, 0] with a threshold of 5.", mistakes)
    compare(grown(9, 0, 9, 9, 0, 9, 9), (1, 0), "An arm ends at the first low score, whatever lies beyond it.", {})
    compare(grown(0, 5, 9, 5, 0), (1, 1), "A score that equals the threshold passes.", {})
    compare(grown(9, 9, 9, 9, 9), (2, 2), "When every score passes, the arms reach the ends of the line.", {})


@check
def mask_weights(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    scores, kept = -rng.random((5, 5)), rng.random((5, 5)) < 0.5
    result = answer(scores, kept)
    require_shape(result, (5, 5))
    require(not result[~kept].any(), "A pixel outside the region must have a weight of exactly 0.")
    require(not close(result.sum(), 1), "Your weights add up to 1, which dims a large region. Their mean should be 1.")
    require(close(result[kept].mean(), 1), "The mean weight in the region is not 1. Count and sum kept pixels only.")
    require(np.ptp(np.log(result[kept]) - scores[kept]) < 1e-4, "A score higher by 1 should weigh e times as much.")
    with np.errstate(all="ignore"):
        far = [answer(scores - 2000, kept), answer(np.where(kept, scores - 2000, 0), kept)]
    hint = "Right for mild scores, but exp(-2000) is 0. Shift the kept scores first: that changes no weight."
    require(all(close(weights, result) for weights in far), hint)


@check
def channel_correlation(answer: Answer) -> None:
    tokens = 2 + torch.randn(9, 4, generator=torch.Generator().manual_seed(0)) * torch.tensor([1, 2, 3, 4])
    expected = torch.corrcoef(tokens.T)
    result = answer(tokens)
    require(np.shape(result) != (9, 9), "You relate tokens to tokens, as attention does. Relate the channels.")
    cosines = torch.cosine_similarity(tokens[:, :, None], tokens[:, None], dim=0)
    mistakes = {
        "The channels have unit length, but are not centred.": cosines,
        "The diagonal is T - 1. Scale to unit length, not to unit standard deviation.": 8 * expected,
        "The channels are centred, but not scaled.": 8 * torch.cov(tokens.T),
    }
    compare(result, expected, "Centre and scale each channel over the tokens. The diagonal is then 1.", mistakes)
