"""Moving a share of a scene's pixels to one another's places, as the SKDN paper does."""

import numpy as np

from hsilib.errors import InputError


class Shuffle:
    """A seeded permutation of `percent` of all positions, background included."""

    def __init__(self, shape: tuple[int, ...], percent: float, seed: int) -> None:
        if not 0 <= percent <= 100:
            raise InputError(f"The shuffle ratio is {percent}. Give a percentage from 0 to 100.")
        pixels = shape[0] * shape[1]
        rng = np.random.default_rng([seed, 1])  # not the stream that draws the split
        moved = rng.choice(pixels, int(pixels * percent // 100), replace=False)
        self.origin = np.arange(pixels)  # where the pixel now at each position came from
        self.origin[moved] = rng.permutation(moved)

    def __call__(self, array: np.ndarray) -> np.ndarray:
        """Shuffle a cube or a map. A spectrum and its label travel together."""
        return _take(array, self.origin)

    def undo(self, array: np.ndarray) -> np.ndarray:
        """Put every pixel back at its original position."""
        return _take(array, np.argsort(self.origin))


def _take(array: np.ndarray, order: np.ndarray) -> np.ndarray:
    return array.reshape(len(order), -1)[order].reshape(array.shape)
