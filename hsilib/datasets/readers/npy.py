"""NumPy's .npy files. They are mapped rather than loaded, which also rules out pickles."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from hsilib.datasets.readers.raster import Block, Raster
from hsilib.errors import InputError


def open_npy(path: Path) -> Raster:
    def mapped() -> np.ndarray:
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except (ValueError, TokenError) as error:
            raise InputError(
                f"{path} is not a whole .npy array of numbers ({error}). It may be shorter than its header says, "
                "or hold pickled objects, which are never loaded. Save a numeric array with numpy.save."
            ) from error

    def read(block: Block) -> np.ndarray:
        # A map for each block lets go of the pages already read.
        return mapped().reshape(raster.shape3)[block]

    values = mapped()
    raster = Raster(str(path), "NumPy", values.shape, values.dtype, read)
    return raster
