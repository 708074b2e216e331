"""A stand-in for the F-GCN that DACINet's paper compares with: a graph convolutional network with a node per pixel.

The source is probably Xu et al., "Fuzzy graph convolutional network for hyperspectral image classification"
(doi:10.1016/j.engappai.2023.107280), of which we have only the abstract.
Stated there: the graph comes from fuzzy similarity, and the network has fuzzy layers.
Assumed: everything else, the recipe included. It has DACINet's training aids but flips, which leave its graph as it is.

Shapes: n valid pixels.
"""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.models.layers import ValidPixels
from hsilib.models.registry import View, register
from hsilib.training.settings import Training

WIDTH = 128
REACH = 3  # a pixel chooses within its 7 x 7 window ...
NEIGHBOURS = 10  # ... this many neighbours


def fuzzy_graph(image: np.ndarray, valid: np.ndarray) -> sparse.csr_array:
    """The (n, n) matrix D^-1/2 R D^-1/2, where R holds each pixel's best fuzzy similarities and 1 on its diagonal."""
    spectra = image[valid]
    count = len(spectra)
    if count == 0:
        return sparse.csr_array((0, 0), dtype=np.float32)
    span = np.ptp(spectra, axis=0)
    spectra = (spectra - spectra.min(axis=0)) / np.where(span > 0, span, 1)
    totals = spectra.sum(axis=1)

    nodes = np.full(valid.shape, -1)
    nodes[valid] = np.arange(count)
    side = 2 * REACH + 1
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(nodes, REACH, constant_values=-1), (side, side))
    candidates = windows[valid].reshape(count, side**2)  # -1 where there is no pixel
    similarity = np.zeros(candidates.shape, np.float32)
    for place in range(side**2 // 2):  # the window's other half holds the same pairs, seen from their other end
        here = np.flatnonzero(candidates[:, place] >= 0)
        there = candidates[here, place]
        # r = sum of minima / sum of maxima, over the bands. Two spectra of zeros are alike.
        minima = np.minimum(spectra[here], spectra[there]).sum(axis=1)
        maxima = totals[here] + totals[there] - minima
        r = np.divide(minima, maxima, out=np.ones_like(minima), where=maxima > 0)
        similarity[here, place] = similarity[there, -1 - place] = r

    best = np.argsort(-similarity, axis=1, kind="stable")[:, :NEIGHBOURS]
    weights, targets = (np.take_along_axis(values, best, axis=1) for values in (similarity, candidates))
    kept = weights > 0
    chosen = sparse.csr_array((weights[kept], (np.nonzero(kept)[0], targets[kept])), shape=(count, count))
    relation = chosen.maximum(chosen.T) + sparse.eye_array(count, dtype=np.float32)
    scale = sparse.diags_array(relation.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ relation @ scale)


class SymmetricProduct(torch.autograd.Function):
    """A @ x for a symmetric sparse A, given by rows. Its gradient is the same product, so A is never transposed."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, columns: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(columns, starts, weights)
        return F.embedding_bag(columns, x.detach().contiguous(), starts, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return SymmetricProduct.apply(grads[0], *ctx.saved_tensors), None, None, None


class FuzzyLayer(nn.Module):
    """ReLU(h) * (1 + the largest of three memberships exp(-(h - c)^2 / s^2)), with c and s learned per channel."""

    def __init__(self) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.tensor([-1.0, 0.0, 1.0])[:, None].repeat(1, WIDTH))
        self.spreads = nn.Parameter(torch.ones(3, WIDTH))

    def forward(self, h: Tensor) -> Tensor:
        distances = ((h[:, None] - self.centres) / self.spreads).square()  # (n, 3, 128)
        return h.relu() * (1 + (-distances.amin(dim=1)).exp())


@register(
    "fgcn",
    title="F-GCN",
    kind="graph",
    training=Training(epochs=500, lr=1e-2, weight_decay=5e-4, schedule="cosine", label_smoothing=0.1),
    revision=1,
    stand_in=True,
    halo=None,
)
class FGCN(nn.Module):
    columns: Tensor
    starts: Tensor
    weights: Tensor

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.pixels = ValidPixels()
        self.first = nn.Linear(bands, WIDTH)
        self.fuzzy = nn.Sequential(nn.BatchNorm1d(WIDTH), FuzzyLayer(), nn.Dropout(0.5))
        self.second = nn.Linear(WIDTH, classes)
        for name, dtype in (("columns", torch.long), ("starts", torch.long), ("weights", torch.float32)):
            self.register_buffer(name, torch.empty(0, dtype=dtype), persistent=False)

    def connect(self, view: View) -> None:
        graph = fuzzy_graph(view.image, view.valid)
        self.pixels.locate(view.valid)
        self.columns = self.columns.new_tensor(graph.indices)
        self.starts = self.starts.new_tensor(graph.indptr[:-1])
        self.weights = self.weights.new_tensor(graph.data)

    def propagate(self, x: Tensor) -> Tensor:
        return SymmetricProduct.apply(x, self.columns, self.starts, self.weights)

    def forward(self, image: Tensor) -> Tensor:
        h = self.fuzzy(self.propagate(self.first(self.pixels.gather(image))))  # (n, 128)
        return self.pixels.scatter(self.propagate(self.second(h))).flatten(0, 1)
