"""The files of a map, as bytes. GDAL only logs a failed write, so it writes to memory and Python to the disk."""

import warnings
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
from matplotlib.colors import to_rgb

from hsilib.datasets import Scene
from hsilib.mapping.legend import Legend
from hsilib.plots.maps import class_colours

MAX_LISTED = 2**16 - 1  # neither a TIFF's colour table nor a sensible list of categories reaches further


def label_file(labels: np.ndarray, legend: Legend, scene: Scene) -> bytes:
    """One band of the user's class ids, with a colour table. No data is 0, or the type's last value if 0 is a class."""
    has_zero = legend.zero_id in legend.names
    dtype = np.min_scalar_type(max(legend.names))
    nodata = np.iinfo(dtype).max if has_zero else 0
    values = np.where(labels == 0, nodata, np.where(labels == legend.zero_id, 0, labels)).astype(dtype)
    table: dict[int, Any] = {nodata: (0, 0, 0, 0)}
    for class_id, colour in class_colours(legend.names).items():
        table[legend.value(class_id)] = (*(round(255 * part) for part in to_rgb(colour)), 255)
    tags = {f"CLASS_{legend.value(class_id)}": name for class_id, name in legend.names.items()}
    return _geotiff(values, nodata, scene, tags, table if max(table) <= MAX_LISTED else None)


def confidence_file(confidence: np.ndarray, scene: Scene) -> bytes:
    return _geotiff(confidence, np.nan, scene, {}, None)


def category_file(legend: Legend) -> bytes:
    """The names, in the file beside a TIFF where GDAL and QGIS look for them."""
    names = {legend.value(class_id): name for class_id, name in legend.names.items()}
    root = ElementTree.Element("PAMDataset")
    categories = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for value in range(max((value for value in names if value <= MAX_LISTED), default=-1) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(value, "")
    return ElementTree.tostring(root, "utf-8", short_empty_elements=False)


def _geotiff(values: np.ndarray, nodata: float, scene: Scene, tags: dict[str, str], colours: Any) -> bytes:
    place: dict[str, Any] = {"crs": scene.crs, "transform": scene.transform, "rpcs": scene.rpcs}
    if scene.gcps and scene.transform is None:
        place |= {"gcps": scene.gcps[0], "crs": scene.gcps[1] or rasterio.CRS()}
    profile = {"height": values.shape[0], "width": values.shape[1], "count": 1, "dtype": values.dtype, "nodata": nodata}
    with warnings.catch_warnings(), rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as memory:
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with memory.open(driver="GTiff", compress="deflate", **profile, **place) as file:
            if colours:
                file.write_colormap(1, colours)
            file.update_tags(1, **tags)
            file.write(values, 1)
        return bytes(memory.read())
