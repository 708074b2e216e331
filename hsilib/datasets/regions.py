"""Regions: the fields, crowns or spots that labels come in. Pixels of one region are too alike to test one another."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

REACH = 2  # pixels of a class this close are in one region, so that a track of one pixel does not cut a field in two


def find_regions(
    labels: Sequence[np.ndarray], grids: Sequence[Any], polygons: Sequence[np.ndarray] | None = None
) -> list[np.ndarray]:
    """For each tile, a region number from 1 for every labelled pixel. A region that spans tiles has one number.

    `grids` have a `crs` and a `transform`. `polygons` numbers the pixels that already have their region.
    """
    regions = [np.zeros(part.shape, np.int32) for part in labels] if polygons is None else [*map(np.copy, polygons)]
    count, pixels = max(int(part.max()) for part in regions), []
    for ids, numbers in zip(labels, regions, strict=True):
        loose = np.where(numbers == 0, ids, 0)
        ranks = np.searchsorted(np.union1d(loose, [0]), loose)
        for rank, window in enumerate(ndimage.find_objects(ranks), start=1):
            own = ranks[window] == rank
            found, more = ndimage.label(ndimage.maximum_filter(own, REACH), np.ones((3, 3)))
            numbers[window][own], count = found[own] + count, count + more
        pixels.append(np.nonzero(loose))

    links = [np.zeros((2, 0), int)]
    placed = [tile for tile, grid in enumerate(grids) if grid.transform is not None and len(pixels[tile][0])]
    if len(placed) > 1:
        points = {tile: _points(pixels[tile], labels[tile], grids[tile], grids[placed[0]]) for tile in placed}
        boxes = {tile: (part.min(axis=0) - REACH, part.max(axis=0) + REACH) for tile, part in points.items()}
        for a, b in combinations(placed, 2):
            if (boxes[a][0] <= boxes[b][1]).all() and (boxes[b][0] <= boxes[a][1]).all():
                distances, nearest = KDTree(points[b]).query(points[a], p=np.inf, distance_upper_bound=REACH + 0.1)
                near = np.isfinite(distances)
                links.append(np.array([regions[a][pixels[a]][near], regions[b][pixels[b]][nearest[near]]]))
    numbering = merged(count, np.hstack(links))
    return [numbering[numbers] * (ids > 0) for numbers, ids in zip(regions, labels, strict=True)]


def merged(count: int, links: np.ndarray) -> np.ndarray:
    """A new number for each of 0..count, the same for both of each (2, n) pair of `links`. 0 stays 0."""
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(count + 1, count + 1))
    return connected_components(graph, directed=False)[1]


def _points(pixels: tuple[np.ndarray, ...], labels: np.ndarray, grid: Any, first: Any) -> np.ndarray:
    """The pixels' places on the first tile's grid. A third axis keeps classes apart."""
    x, y = apply(grid.transform, pixels[1] + 0.5, pixels[0] + 0.5)
    return np.column_stack([*apply(~first.transform, *reprojected(x, y, grid.crs, first.crs)), labels[pixels] * 10.0])


def apply(transform: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a, b, c, d, e, f = tuple(transform)[:6]
    with np.errstate(invalid="ignore"):
        return a * x + b * y + c, d * x + e * y + f


def reprojected(x: np.ndarray, y: np.ndarray, source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Unchanged unless both systems are on the Earth. NaN for a place that the target does not cover."""
    from rasterio import warp
    from rasterio._err import CPLE_BaseError

    if not (on_earth(source) and on_earth(target)) or source == target:
        return x, y
    try:
        x, y = np.array(warp.transform(source, target, x, y))
    except CPLE_BaseError:  # one bad point fails them all
        if len(x) == 1:
            return x * np.nan, y * np.nan
        halves = zip(np.array_split(x, 2), np.array_split(y, 2), strict=True)
        x, y = np.hstack([reprojected(*half, source, target) for half in halves])
    return x, y


def on_earth(crs: Any) -> bool:
    return crs is not None and (crs.is_projected or crs.is_geographic)
