"""Checks for daedn.ipynb."""

import numpy as np
import torch
from torch import Tensor

from .feedback import Answer, check, close, compare, require, require_mask, require_shape


@check
def reflectance(answer: Answer) -> None:
    dark, white = np.array([100, 200, 300], np.uint16), np.array([1100, 2200, 4300], np.uint16)

    def of(counts: list[int], panel: np.ndarray = white) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = answer(np.tile(np.array(counts, np.uint16), (2, 4, 1)), panel, dark)
        require_shape(result, (2, 4, 3))
        return result[0, 0]

    compare(
        of([1100, 2200, 4300]), [1, 1, 1], "The panel itself must give 1. It needs the dark frame taken off too.", {}
    )
    compare(of([600, 700, 700]), [0.5, 0.25, 0.1], "A count halfway between the references must give 0.5.", {})
    noisy = of([90, 200, 8300])
    require(noisy[0] < 1, "A count just below the dark frame became huge. Unsigned integers cannot go below 0.")
    compare(noisy, [-0.01, 0, 2], "Clip nothing: noise may fall below 0, and a glint may exceed 1.", {})
    dead = of([600, 700, 700], np.array([1100, 200, 250], np.uint16))
    compare(dead, [0.5, 0, 0], "Where the panel is not above the dark frame, the result must be 0.", {})


@check
def overlaps(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    train, test = rng.integers(0, 40, (6, 2)), rng.integers(0, 40, (300, 2))

    def by_painting(side: int) -> np.ndarray:
        canvas = np.zeros((50, 50), bool)
        for row, column in train:
            canvas[row : row + side, column : column + side] = True
        return np.array([canvas[row : row + side, column : column + side].any() for row, column in test])

    for side in (5, 8):
        result = answer(train, test, side)
        require_mask(result, (300,))
        hint = "Two crops overlap only if they are near in rows and also in columns, whichever comes first."
        mistakes = {"Crops that only touch along an edge share no pixel.": by_painting(side + 1)}
        compare(result, by_painting(side), hint, mistakes)


@check
def hold_out_sources(answer: Answer) -> None:
    sources = np.random.default_rng(0).permutation(np.repeat([3, 4, 8, 10, 11, 15, 16], [5, 9, 4, 6, 7, 3, 8]))
    labels = np.digitize(sources, [0, 9, 12])
    masks = [answer(sources, labels, np.random.default_rng(seed)) for seed in range(12)]
    for test in masks:
        require_mask(test, sources.shape)
        require(not np.isin(sources[test], sources[~test]).any(), "An image has crops on both sides of the split.")
        counts = [len(np.unique(sources[test & (labels == class_id)])) for class_id in (1, 2, 3)]
        require(counts != [2, 1, 1], "You mark the training crops. Mark the test crops.")
        require(counts == [1, 1, 1], f"The classes have {counts} test images. Draw one within each class.")
    require(len(np.unique(masks, axis=0)) > 1, "Every seed holds out the same images. Choose them with `rng`.")
    again = [answer(sources, labels, np.random.default_rng(seed)) for seed in range(12)]
    require(np.array_equal(masks, again), "One seed gives two different splits. Take all randomness from `rng`.")


@check
def dense_block(answer: Answer) -> None:
    read: list[list[float]] = []

    def layer(maps: Tensor) -> Tensor:
        """Notes which maps it is given, and makes one that is filled with its own number."""
        require(len(maps) == 2, "The batch has grown. Join the maps along the channel axis.")
        read.append(maps[0, :, 0, 0].tolist())
        return torch.full((2, 1, 3, 3), float(len(read)))

    result = answer(torch.zeros(2, 1, 3, 3), [layer] * 3)
    require(len(read) == 3, f"Three layers were called {len(read)} times. Call each one once.")
    require(read[2] != [2], "Each layer reads only the one before it. That is a plain chain.")
    require(read[2] != [3], "You add the maps, as a residual block does. A dense block keeps them side by side.")
    require(read[2] != [2, 1, 0], "The maps are in reverse. Put the oldest first.")
    require(read == [[0], [0, 1], [0, 1, 2]], "A layer must read the input and every earlier output, once each.")
    require_shape(result, (2, 4, 3, 3), "Return the input and the outputs of all the layers.")
    require(close(result[0, :, 0, 0], [0, 1, 2, 3]), "The result has its maps in the wrong order.")
