"""Square windows around pixels, cut when a batch asks for them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsilib.errors import InputError


def check_side(side: int) -> None:
    if side % 2 == 0:
        raise InputError(f"patch is {side}, but a patch needs a centre pixel. Use an odd side, such as {side + 1}.")


def pad(image: np.ndarray, side: int, padding: str = "zero") -> np.ndarray:
    """`image` with a margin, so that its border pixels have whole patches too."""
    check_side(side)
    mode: Any = "constant" if padding == "zero" else padding
    return np.pad(image, ((side // 2,) * 2, (side // 2,) * 2, (0, 0)), mode=mode)


class Patches:
    """All the side x side windows of a padded (rows, columns, bands) image, numbered in raster order.

    Only the image is stored. Cutting the patches of Indian Pines beforehand would take side**2 times its memory.
    """

    def __init__(self, padded: Tensor, side: int) -> None:
        self.side, self.width = side, padded.shape[1]
        self.spectra = padded.contiguous().flatten(0, 1)
        # A view of every run of `side` pixels. Copying a patch row by row is several times faster than pixel by pixel.
        self.runs = self.spectra.flatten().unfold(0, side * padded.shape[2], padded.shape[2])
        self.offsets = torch.arange(side, device=padded.device) * self.width

    def __call__(self, pixels: Tensor) -> Tensor:
        """(N, bands, side, side), channels-last in memory."""
        corners = pixels + pixels // (self.width - self.side + 1) * (self.side - 1)
        rows = self.runs.index_select(0, (corners[:, None] + self.offsets).flatten())
        return rows.view(len(pixels), self.side, self.side, -1).permute(0, 3, 1, 2)
