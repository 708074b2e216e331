"""Writing a label map as a GeoTIFF on its scene's grid."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from matplotlib.colors import to_rgb

from hsilib.datasets import Scene
from hsilib.plots.maps import class_colours


def write_map(path: Path, labels: np.ndarray, class_names: dict[int, str], scene: Scene) -> None:
    """One band of class ids with nodata 0, their names as metadata, and a colour table.

    TIFF has no colour table for ids above 65,535, so such a map goes without.
    """
    dtype = np.min_scalar_type(max(class_names))
    place: dict[str, Any] = {"crs": scene.crs, "transform": scene.transform, "rpcs": scene.rpcs}
    if scene.gcps and scene.transform is None:
        place |= {"gcps": scene.gcps[0], "crs": scene.gcps[1]}
    profile = {"height": labels.shape[0], "width": labels.shape[1], "count": 1, "dtype": dtype, "nodata": 0}
    with warnings.catch_warnings(), rasterio.Env(GDAL_PAM_ENABLED="NO"):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path, "w", driver="GTiff", compress="deflate", **profile, **place) as file:
            if dtype.itemsize <= 2:
                colours = class_colours(class_names).items()
                table = {
                    class_id: (*(round(255 * part) for part in to_rgb(colour)), 255) for class_id, colour in colours
                }
                file.write_colormap(1, {0: (0, 0, 0, 0)} | table)
            file.update_tags(1, **{f"CLASS_{class_id}": name for class_id, name in class_names.items()})
            file.write(labels.astype(dtype), 1)
