"""Any raster that GDAL reads from this computer."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsilib.datasets.readers.raster import Block, Raster
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

OPTIONS = {
    "GDAL_CACHEMAX": 32 * 2**20,  # bytes; each block is read once, so a larger cache would only be a second copy
    "GDAL_ONE_BIG_READ": True,  # ENVI data bypasses that cache
    "RAW_CHECK_FILE_SIZE": False,  # the ENVI reader checks this exactly, and gives both sizes
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a JPEG that is cut short ends in grey
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",  # a VRT may name any address. These two keep GDAL off the network
    "GDAL_HTTP_PROXY": "offline://",
}
# "band 1 (418.24 Nanometers)", "0.56 um" or just "560.84"
CENTRE_IN_DESCRIPTION = re.compile(r"(\d+\.?\d*(?:e-\d+)?) ?(nm|nano|[uµμ]m|micr|[aå]ngs|met[er])|^(\d+\.\d+)$", re.I)


@contextmanager
def open_dataset(path: Path | str, refusal: str, **options: Any) -> Iterator[Any]:
    """`refusal` is the message for a file that GDAL cannot open or read."""
    import rasterio

    with rasterio.Env(**OPTIONS), ExitStack() as stack:
        try:
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                dataset = stack.enter_context(rasterio.open(path, **options))
                if dataset.driver == "netCDF" and dataset.transform.is_identity:  # GDAL would turn it upside down
                    with rasterio.Env(GDAL_NETCDF_BOTTOMUP="NO"):
                        dataset = stack.enter_context(rasterio.open(path, **options))
            yield dataset
        except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
            raise InputError(refusal) from error


@contextmanager
def open_raster(path: Path, variable: str | None, refusal: str) -> Iterator[Raster]:
    """Parts of one band each, such as the pages of a TIFF, are stacked if they have one size."""
    with ExitStack() as stack:
        parts = [stack.enter_context(open_dataset(path.absolute(), refusal))]
        names = [name for key, name in parts[0].tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        if names and (variable or parts[0].count < 2):
            chosen = [name for name in names if variable is None or re.split("[:/]", name)[-1] == variable]
            parts = [stack.enter_context(open_dataset(name, refusal)) for name in chosen]
            parts = [part for part in parts if part.count > 1] or parts
            if len({part.shape for part in parts}) != 1 or (len(parts) > 1 and parts[0].count > 1):
                listed = ", ".join(re.split("[:/]", name)[-1] for name in names)
                raise InputError(f"{path} holds pages or arrays that are no one cube: {listed}. Choose a --variable.")
        pages = [from_dataset(part, path) for part in parts]
        raster, reads = pages[0], [page.read for page in pages]
        if len(pages) > 1:
            raster.shape, raster.wavelengths, raster.interleave = (*raster.shape, len(pages)), None, "BSQ"
            raster.scale, raster.offset = np.hstack([(page.scale, page.offset) for page in pages])
            raster.read = lambda block: np.dstack([read((*block[:2], slice(0, 1))) for read in reads[block[2]]])
            raster.notes.append(f"Assumed that the {len(pages)} pages or arrays of the file are its bands, in order.")
        yield raster


def from_dataset(dataset: Any, path: Path) -> Raster:
    from rasterio.enums import ColorInterp, MaskFlags
    from rasterio.windows import Window

    rows, columns, bands = dataset.height, dataset.width, dataset.count
    if not bands:
        raise InputError(f"{path} is not a raster: it has no bands. Give the image file.")
    dtype = np.result_type(*(name.replace("complex_int16", "complex64") for name in dataset.dtypes))
    interleave = {"LINE": "BIL", "PIXEL": "BIP"}.get(dataset.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE"), "BSQ")
    alpha = [band for band, meaning in enumerate(dataset.colorinterp) if band and meaning == ColorInterp.alpha]
    masked = not {MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha} & set(dataset.mask_flag_enums[0])

    def read(block: Block) -> np.ndarray:
        (height, width, depth), window = (part.stop - part.start for part in block), Window.from_slices(*block[:2])
        indexes = list(range(block[2].start + 1, block[2].stop + 1))
        if len(set(dataset.dtypes)) > 1:
            return np.dstack([dataset.read(index, window=window) for index in indexes])
        # GDAL is quickest when the buffer is laid out like the file.
        out = np.empty((height, width, depth), dtype).transpose(2, 0, 1) if interleave == "BIP" else None
        return dataset.read(indexes, window=window, out=out).transpose(1, 2, 0)

    def read_mask(block: Block) -> np.ndarray:
        layers = [(dataset.read, band + 1) for band in alpha] + [(dataset.read_masks, 1)] * masked
        return np.logical_and.reduce([get(band, window=Window.from_slices(*block[:2])) > 0 for get, band in layers])

    raster = Raster(
        source=str(path),
        format={"GTiff": "GeoTIFF"}.get(dataset.driver, dataset.driver),
        shape=(rows, columns, bands) if bands > 1 else (rows, columns),
        dtype=dtype,
        read=read,
        chunk=(*dataset.block_shapes[0], 1 if interleave == "BSQ" else bands),
        read_mask=read_mask if alpha or masked else None,
        interleave=interleave,
        nodata=dataset.nodata,
        scale=np.array(dataset.scales),
        offset=np.array(dataset.offsets),
        alpha_bands=alpha,
        class_names=_category_names(path.with_name(path.name + ".aux.xml")),
        crs=dataset.crs or None,
        transform=None if dataset.transform.is_identity or dataset.transform.is_degenerate else dataset.transform,
        gcps=dataset.gcps if dataset.gcps[0] else None,
        rpcs=dataset.rpcs,
        files=[str(path), *dataset.files],
    )
    tags = [{key.lower(): value for key, value in dataset.tags(band + 1).items()} for band in raster.bands]
    raster.bad_bands = [b for b, t in zip(raster.bands, tags, strict=True) if t.get("bbl") in ("0", "0.0")]
    with suppress(UnicodeDecodeError):  # band descriptions in a legacy encoding leave them unknown
        raster.wavelengths = _wavelengths(dataset, raster.bands, tags)
    return raster


def _wavelengths(dataset: Any, bands: list[int], tags: list[dict[str, str]]) -> np.ndarray | None:
    """Few formats have a field for them, so each program has its own place."""
    if key := next((key for key in tags[0] if re.fullmatch("(netcdf_dim_)?wavelengths?", key)), None):
        values, unit = [tag.get(key, "") for tag in tags], tags[0].get("wavelength_units", "")
    elif "CENTRAL_WAVELENGTH_UM" in dataset.tags(1, ns="IMAGERY"):
        values, unit = [dataset.tags(band + 1, ns="IMAGERY").get("CENTRAL_WAVELENGTH_UM", "") for band in bands], "um"
    else:
        found = [match for text in dataset.descriptions if (match := CENTRE_IN_DESCRIPTION.search(text or ""))]
        values, unit = [match[1] or match[3] for match in found], (found[0][2] or "") if found else ""
    return to_nanometres(values, unit, len(bands))


def _category_names(sidecar: Path) -> dict[int, str]:
    """GDAL keeps them beside the file, and rasterio has no call for them."""
    if not sidecar.is_file():
        return {}
    try:
        categories = ElementTree.parse(sidecar).findall("PAMRasterBand[@band='1']/CategoryNames/Category")
    except ElementTree.ParseError as error:
        raise InputError(f"{sidecar} is not valid XML ({error}). Repair it or delete it.") from error
    return {class_id: category.text for class_id, category in enumerate(categories) if category.text}
