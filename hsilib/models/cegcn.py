"""CEGCN: CNN-Enhanced Graph Convolutional Network (Liu et al., doi:10.1109/TGRS.2020.3037361). One branch convolves the
pixels, the other passes messages between superpixels, and a linear layer reads both.

Layers, superpixels and recipe follow the authors' release, `qichaoliu/CNN_Enhanced_GCN`, as SKDN's paper gives no
settings. Each graph layer there holds a scalar that it never uses, kept under `inert`. On Indian Pines alone the
release sets `floor` to 0.1.
Assumed: SLIC's compactness of 1 is in units of the standardised projection.
Changed: the last step is scored, not the best on a validation set. The graph is a list of edges, not a dense matrix.
    Pixels without data belong to no superpixel, and a scene too small for two superpixels has a node per pixel.

Shapes: n valid pixels, S superpixels, E directed edges.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsilib.errors import InputError
from hsilib.models.layers import ValidPixels
from hsilib.models.registry import View, register
from hsilib.training.settings import Training, at_least

WIDTH = 128


@dataclass(frozen=True)
class Config:
    superpixel: int = 100  # pixels in a superpixel, on average
    floor: float = 0.0  # if positive, every pair of nodes has at least this score, linked or not

    def __post_init__(self) -> None:
        at_least(1, superpixel=self.superpixel)
        if self.floor >= 1:
            raise InputError(f"floor is {self.floor}, which would hide every score. Use less than 1, such as 0.1.")


def discriminant_axes(spectra: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(bands, fewer than the classes): the directions of a linear discriminant analysis."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    spectra = spectra.astype(np.float64)
    classes, first, members = np.unique(labels, return_index=True, return_inverse=True)
    examples = spectra[first]
    if (spectra == examples[members]).all():  # no spread within any class, so only that between them is known
        return np.linalg.svd(examples - examples.mean(axis=0), full_matrices=False)[2][: len(classes) - 1].T
    return LinearDiscriminantAnalysis().fit(spectra, labels).scalings_[:, : len(classes) - 1]


def superpixels(features: np.ndarray, valid: np.ndarray, size: int) -> np.ndarray:
    """(rows, columns): the superpixel of each pixel, counting from 0, or -1 where it has no data."""
    from skimage.segmentation import slic

    nodes = np.full(valid.shape, -1)
    if not valid.any():
        return nodes
    values = features[valid].astype(np.float64)
    std = values.std(axis=0)
    image = np.zeros(features.shape)
    image[valid] = (values - values.mean(axis=0)) / np.where(std > 0, std, 1)
    segments = slic(
        image,
        n_segments=max(1, valid.size // size),
        compactness=1 / (np.ptp(image) or 1),  # slic first squeezes the image into [0, 1]
        sigma=1,
        max_num_iter=20,
        min_size_factor=0.1,
        max_size_factor=2,
        convert2lab=False,
    )
    found, members = np.unique(segments[valid], return_inverse=True)
    nodes[valid] = members if len(found) > 1 else np.arange(len(members))  # batch norm needs two nodes
    return nodes


def links(nodes: np.ndarray) -> np.ndarray:
    """(2, E): in each 2 x 2 window, the lowest superpixel and the highest are linked, in both directions."""
    rows, columns = nodes.shape
    windows = np.lib.stride_tricks.sliding_window_view(nodes, (min(2, rows), min(2, columns)))
    high = windows.max(axis=(2, 3))
    low = np.where(windows >= 0, windows, high[:, :, None, None]).min(axis=(2, 3))
    pairs = np.unique(np.stack([low, high])[:, low < high], axis=1)
    return np.concatenate([pairs, pairs[::-1]], axis=1)


class PixelLayer(nn.Module):
    """A spectral 1 x 1 convolution, then a depthwise 5 x 5 one."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.spectral = nn.Sequential(nn.BatchNorm1d(channels), nn.Linear(channels, width, bias=False), nn.LeakyReLU())
        self.spatial = nn.Sequential(nn.Conv2d(width, width, 5, padding=2, groups=width), nn.LeakyReLU())

    def forward(self, x: Tensor, pixels: ValidPixels) -> Tensor:
        maps = pixels.scatter(self.spectral(x)).unsqueeze(0).permute(0, 3, 1, 2)  # (1, width, rows, columns)
        return pixels.gather(self.spatial(maps).permute(0, 2, 3, 1).squeeze(0))


class GraphLayer(nn.Module):
    """LReLU(A V), where each row of A is a softmax of the scores sigmoid(T T^T) over that node's links."""

    def __init__(self, channels: int, width: int, floor: float) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(channels)
        self.keys = nn.Linear(channels, 256)
        self.values = nn.Linear(channels, width)
        self.floor = floor
        self.inert = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = self.norm(x)
        keys, values = self.keys(x), self.values(x)
        to, source = edges
        scores = (keys.index_select(0, to) * keys.index_select(0, source)).sum(dim=1, keepdim=True).sigmoid()  # (E, 1)
        # A row of exp(scores) is one value that all nodes get, plus an excess on the links. That value is exp(floor),
        # or 0 without a floor, except that a node with no links hears all nodes equally.
        ones = x.new_ones(len(x), 1)
        common = ones * float(np.exp(self.floor)) if self.floor else ones.index_fill(0, to, 0)
        excess = scores.clamp(min=self.floor).exp() - common.index_select(0, to)
        heard = (common * values.sum(dim=0)).index_add(0, to, excess * values.index_select(0, source))
        return F.leaky_relu(heard / (common * len(x)).index_add(0, to, excess))


@register(
    "cegcn", title="CEGCN", kind="graph", training=Training(epochs=600, lr=5e-4), config=Config(), revision=1, halo=None
)
class CEGCN(nn.Module):
    projection: Tensor
    members: Tensor
    sizes: Tensor
    edges: Tensor

    def __init__(self, bands: int, classes: int, config: Config) -> None:
        super().__init__()
        self.superpixel = config.superpixel
        self.pixels = ValidPixels()
        self.shared = nn.Sequential(
            *(nn.BatchNorm1d(bands), nn.Linear(bands, WIDTH), nn.LeakyReLU()),
            *(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, WIDTH), nn.LeakyReLU()),
        )
        self.pixel_branch = nn.ModuleList(PixelLayer(WIDTH, width) for width in (WIDTH, 64))
        self.graph_branch = nn.ModuleList(GraphLayer(WIDTH, width, config.floor) for width in (WIDTH, 64))
        self.head = nn.Linear(2 * 64, classes)
        # The projection is learned from labels, so it is saved. The graph belongs to one scene, so it is not.
        self.register_buffer("projection", torch.zeros(bands, max(1, classes - 1)))
        for name in ("members", "sizes", "edges"):
            self.register_buffer(name, torch.empty(0, dtype=torch.long), persistent=False)

    def connect(self, view: View) -> None:
        if self.training:
            labelled = view.valid & (view.known > 0)
            axes = discriminant_axes(view.image[labelled], view.known[labelled])
            unused = self.projection.shape[1] - axes.shape[1]
            self.projection.copy_(torch.from_numpy(np.pad(axes, ((0, 0), (0, unused))).astype(np.float32)))
        nodes = superpixels(view.image @ self.projection.cpu().numpy(), view.valid, self.superpixel)
        self.pixels.locate(view.valid)
        self.members = self.members.new_tensor(nodes[view.valid])
        self.sizes = self.sizes.new_tensor(np.bincount(nodes[view.valid]))
        self.edges = self.edges.new_tensor(links(nodes))

    def forward(self, image: Tensor) -> Tensor:
        x = self.shared(self.pixels.gather(image))  # (n, 128)
        nodes = x.new_zeros(len(self.sizes), WIDTH).index_add(0, self.members, x) / self.sizes[:, None]  # (S, 128)
        for graph_layer, pixel_layer in zip(self.graph_branch, self.pixel_branch, strict=True):
            nodes, x = graph_layer(nodes, self.edges), pixel_layer(x, self.pixels)
        scores = self.head(torch.cat([nodes.index_select(0, self.members), x], dim=1))
        return self.pixels.scatter(scores).flatten(0, 1)
