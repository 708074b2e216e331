"""Polygons and points with a class each, from a GeoPackage, Shapefile or GeoJSON file."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.datasets.readers.class_names import tidy
from hsilib.errors import InputError, unknown

CLASS_FIELD = re.compile(r"class_?(id|name)?|label")


def read_shapes(path: Path, layer: str | None) -> tuple[np.ndarray, Any, dict[str, np.ndarray]]:
    """The geometries, their CRS and their fields."""
    import pyogrio
    import shapely
    from rasterio.crs import CRS

    try:
        layers = [name for name, kind in pyogrio.list_layers(path.absolute()) if kind]
        if layer not in layers and (layer is not None or len(layers) != 1):
            raise InputError(f"{path} has the layers: {', '.join(layers) or '(none)'}. Choose one with --layer.")
        with warnings.catch_warnings(action="ignore"):  # about heights and measures, which are not used
            about, _, shapes, columns = pyogrio.raw.read(path.absolute(), layer=layer or layers[0], force_2d=True)
            shapes = shapely.from_wkb(shapes, on_invalid="fix")
    except (RuntimeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not a whole file of shapes in UTF-8 ({error}). Export it again. "
            "A Shapefile needs its .shx, .dbf and .prj beside it."
        ) from error
    return shapes, about["crs"] and CRS.from_user_input(about["crs"]), dict(zip(about["fields"], columns, strict=True))


def class_values(
    path: Path, fields: dict[str, np.ndarray], name: str | None, given: dict[int, str]
) -> tuple[np.ndarray, dict[int, str]]:
    """Each shape's class id, NaN where it has none, and the names if the field holds text.

    Text that differs only in case or spacing is one class. It takes its id from `given`, or else in sorted order.
    """
    pattern = CLASS_FIELD if name is None else re.compile(re.escape(name.lower()))
    found = [name] if name in fields else [field for field in fields if pattern.fullmatch(field.lower())]
    if len(found) != 1:
        listed = f"{path} has the fields: {', '.join(fields) or '(none)'}. Name that of the class with --class-field."
        raise InputError(listed) if name is None else unknown(f"class field of {path}:", name, fields)
    texts = ["" if value is None or value != value else tidy(str(value)) for value in fields[str(found[0])].tolist()]
    if fields[str(found[0])].dtype.kind == "f" or all(re.fullmatch(r"(-?\d+(\.0*)?)?", text) for text in texts):
        return np.array([text or "nan" for text in texts], float), {}
    spellings = {text.casefold(): text for text in reversed(texts) if text}
    ids = {tidy(text).casefold(): class_id for class_id, text in given.items()}
    ids |= {key: id_ for id_, key in enumerate(sorted(spellings.keys() - ids.keys()), max(given, default=0) + 1)}
    values = np.array([ids[text.casefold()] if text else np.nan for text in texts], float)
    return values, {ids[key]: text for key, text in spellings.items()}
