"""Burning shapes onto the grids of a scene's tiles."""

from typing import Any

import numpy as np

from hsilib.datasets.class_ids import OUTSIDE
from hsilib.datasets.cleaning import counted
from hsilib.datasets.regions import apply, merged, reprojected

POINT, POLYGON = 0, 3  # shapely's ids of these types


class Burner:
    """A polygon labels the pixels whose centres it covers, and a point the pixel that it lies in.

    A polygon that covers no centre counts as a point. A pixel that two classes claim stays unlabelled.
    """

    def __init__(self, shapes: np.ndarray, values: np.ndarray, crs: Any) -> None:
        import shapely

        self.notes, self.crs = list[str](), crs
        parts, owners = shapely.get_parts(shapes, return_index=True)
        parts, inner = shapely.get_parts(parts, return_index=True)  # a collection may hold a multipolygon
        usable = np.isin(shapely.get_type_id(parts), (POINT, POLYGON)) & ~shapely.is_empty(parts)
        owners = owners[inner]
        self._note(len(shapes) - len(set(owners[usable])), "Skipped {}: lines, or without a geometry.")
        self._note(int(np.isnan(values).sum()), "Skipped {} without a class.")
        usable &= ~np.isnan(values[owners])
        self.parts, self.values = parts[usable], values[owners[usable]]
        beyond_degrees = (np.abs(shapely.get_coordinates(self.parts)) > 360).sum() > shapely.count_coordinates(
            self.parts
        ) / 2
        if crs is None or (crs.is_geographic and beyond_degrees):  # GeoJSON claims degrees when it names no CRS
            self.crs = None
            self.notes.append("Assumed that the shapes are in the cube's CRS, since they give none that fits them.")
        self.landed, self.tiny = np.zeros((2, len(self.parts)), bool)
        self.links, self.disputed = [np.zeros((2, 0), int)], 0
        self._polygons: list[np.ndarray] = []

    def _note(self, count: int, text: str, noun: str = "shape") -> None:
        self.notes += [text.format(counted(count, noun))] * (count > 0)

    def burn(self, size: tuple[int, ...], transform: Any, crs: Any) -> np.ndarray:
        """The class values on one grid."""
        import shapely

        def to_pixels(points: np.ndarray) -> np.ndarray:
            pixels = np.column_stack(apply(~transform, *reprojected(points[:, 0], points[:, 1], self.crs, crs)))
            return np.nan_to_num(pixels, nan=-1e9, posinf=-1e9, neginf=-1e9)

        parts = shapely.transform(self.parts, to_pixels)
        boxes = np.floor(shapely.bounds(parts)).astype(np.int64)
        near = (boxes[:, 2:] >= 0).all(axis=1) & (boxes[:, :2] < size[::-1]).all(axis=1) & (boxes > -1e9).all(axis=1)
        values, polygons, disputed = np.full(size, OUTSIDE), np.zeros(size, np.int32), np.zeros(size, bool)
        for index in np.flatnonzero(near):
            part, (left, top, right, bottom) = parts[index], boxes[index]
            rows, columns = np.mgrid[max(top, 0) : min(bottom + 1, size[0]), max(left, 0) : min(right + 1, size[1])]
            shapely.prepare(part)
            inside = shapely.contains_xy(part, columns + 0.5 + 1e-6, rows + 0.5 + 1e-6)  # an edge goes to one side
            is_polygon = part.geom_type == "Polygon"
            if not inside.any():
                spot = part.point_on_surface() if part.area else part.centroid
                inside = (columns == np.floor(spot.x)) & (rows == np.floor(spot.y))
                self.tiny[index] |= is_polygon and inside.any()
            pixels = rows[inside], columns[inside]
            self.landed[index] |= inside.any()
            same = values[pixels] == self.values[index]
            disputed[pixels] |= ~same & (values[pixels] != OUTSIDE)
            if is_polygon:
                earlier = np.setdiff1d(polygons[pixels][same], [0])
                self.links.append(np.array([earlier, np.full(len(earlier), index + 1)]))
                polygons[pixels] = index + 1
            values[pixels] = self.values[index]
        self.disputed += int(disputed.sum())
        self._polygons.append(polygons)
        return np.where(disputed, OUTSIDE, values)

    def finish(self) -> list[np.ndarray]:
        """Completes the notes, and numbers each grid's pixels by polygon. Overlapping ones of a class are one."""
        self._note(int((~self.landed).sum()), f"Skipped {{}} of {len(self.parts):,}: outside the image.")
        self._note(int(self.tiny.sum()), "Took {} as a point each: too small to cover a pixel's centre.", "polygon")
        self._note(self.disputed, "Left {} unlabelled, where shapes of different classes overlap.", "pixel")
        numbering = merged(len(self.parts), np.hstack(self.links))
        return [numbering[polygons] for polygons in self._polygons]
