"""GeoTIFF and plain TIFF files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsilib.datasets.readers.gdal import from_dataset, open_dataset
from hsilib.datasets.readers.raster import Raster
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

# "band 1 (418.24 Nanometers)", "0.56 um" or just "560.84"
CENTRE_IN_DESCRIPTION = re.compile(r"(\d+\.?\d*) ?(nm|nano|[uµμ]m|micr)|^(\d+\.\d+)$", re.IGNORECASE)


@contextmanager
def open_geotiff(path: Path, refusal: str) -> Iterator[Raster]:
    with open_dataset(path.absolute(), "GTiff", refusal) as dataset:
        if dataset.count == 1 and dataset.subdatasets:
            raise InputError(
                f"{path} is a stack of {len(dataset.subdatasets)} TIFF pages, so its band axis is unknown. "
                "Save it as one image with several bands, or as a .npy array of (rows, columns, bands)."
            )
        raster = from_dataset(dataset, path, "GeoTIFF")
        tags = [{key.lower(): value for key, value in dataset.tags(band + 1).items()} for band in raster.bands]
        raster.bad_bands = [
            band for band, tag in zip(raster.bands, tags, strict=True) if tag.get("bbl") in ("0", "0.0")
        ]
        with suppress(UnicodeDecodeError):  # band descriptions in a legacy encoding leave them unknown
            raster.wavelengths = _wavelengths(dataset, raster.bands, tags)
        if len(raster.bands) == 1:
            raster.class_names = _category_names(path.with_name(path.name + ".aux.xml"))
        yield raster


def _wavelengths(dataset: Any, bands: list[int], tags: list[dict[str, str]]) -> np.ndarray | None:
    """TIFF has no field for them, so each program has its own place."""
    if "wavelength" in tags[0]:
        values, unit = [tag.get("wavelength", "") for tag in tags], tags[0].get("wavelength_units", "")
    elif "CENTRAL_WAVELENGTH_UM" in dataset.tags(1, ns="IMAGERY"):
        values, unit = [dataset.tags(band + 1, ns="IMAGERY").get("CENTRAL_WAVELENGTH_UM", "") for band in bands], "um"
    else:
        found = [match for text in dataset.descriptions if (match := CENTRE_IN_DESCRIPTION.search(text or ""))]
        values, unit = [match[1] or match[3] for match in found], (found[0][2] or "") if found else ""
    return to_nanometres(values, unit, len(bands))


def _category_names(sidecar: Path) -> dict[int, str]:
    """GDAL keeps them beside the TIFF, and rasterio has no call for them."""
    if not sidecar.is_file():
        return {}
    try:
        categories = ElementTree.parse(sidecar).findall("PAMRasterBand[@band='1']/CategoryNames/Category")
    except ElementTree.ParseError as error:
        raise InputError(f"{sidecar} is not valid XML ({error}). Repair it or delete it.") from error
    return {class_id: category.text or "" for class_id, category in enumerate(categories)}
