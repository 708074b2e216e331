"""What ENVI and GeoTIFF files share: both are opened by rasterio, each with its own driver and no other."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.datasets.readers.raster import Block, Raster
from hsilib.errors import InputError

OPTIONS = {
    "GDAL_CACHEMAX": 32 * 2**20,  # bytes; each block is read once, so a larger cache would only be a second copy
    "GDAL_ONE_BIG_READ": True,  # ENVI data bypasses that cache
    "RAW_CHECK_FILE_SIZE": False,  # the ENVI reader checks this exactly, and gives both sizes
}


@contextmanager
def open_dataset(path: Path | str, driver: str, refusal: str, opener: Any = None) -> Iterator[Any]:
    """`refusal` is the message for a file that the driver cannot open."""
    import rasterio

    with rasterio.Env(**OPTIONS), ExitStack() as stack:
        try:
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                dataset = stack.enter_context(rasterio.open(path, driver=driver, opener=opener))
        except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
            raise InputError(refusal) from error
        yield dataset


def from_dataset(dataset: Any, path: Path, format: str) -> Raster:
    from rasterio.enums import ColorInterp, MaskFlags
    from rasterio.errors import RasterioError

    rows, columns, bands = dataset.height, dataset.width, dataset.count
    dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
    interleave = {"BAND": "BSQ", "LINE": "BIL", "PIXEL": "BIP"}[dataset.interleaving.value]
    alpha = [band for band, meaning in enumerate(dataset.colorinterp) if band and meaning == ColorInterp.alpha]
    masked = not {MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha} & set(dataset.mask_flag_enums[0])

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except RasterioError as error:
            raise InputError(f"{path} is damaged or cut short: its pixels cannot be read. Copy it again.") from error

    def read(block: Block) -> np.ndarray:
        height, width, depth = (part.stop - part.start for part in block)
        # GDAL is quickest when the buffer is laid out like the file.
        if interleave == "BIP":
            out = np.empty((height, width, depth), dtype).transpose(2, 0, 1)
        else:
            out = np.empty((depth, height, width), dtype)
        window = tuple((part.start, part.stop) for part in block[:2])
        with reading():
            dataset.read(list(range(block[2].start + 1, block[2].stop + 1)), window=window, out=out)
        return out.transpose(1, 2, 0)

    def read_mask() -> np.ndarray:
        with reading():
            layers = [dataset.read(band + 1) for band in alpha] + ([dataset.read_masks(1)] if masked else [])
        return np.logical_and.reduce([layer > 0 for layer in layers])

    chunk_rows, chunk_columns = dataset.block_shapes[0]
    return Raster(
        source=str(path),
        format=format,
        shape=(rows, columns, bands) if bands > 1 else (rows, columns),
        dtype=dtype,
        read=read,
        chunk=(chunk_rows, chunk_columns, 1 if interleave == "BSQ" else bands),
        read_mask=read_mask if alpha or masked else None,
        interleave=interleave,
        nodata=dataset.nodata,
        alpha_bands=alpha,
        crs=dataset.crs or None,
        transform=None if dataset.transform.is_identity or dataset.transform.is_degenerate else dataset.transform,
        gcps=dataset.gcps if dataset.gcps[0] else None,
        rpcs=dataset.rpcs,
    )
