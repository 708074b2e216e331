"""Indian Pines as a user would have it: an image file, and a file of polygons that cover a little of it."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from hsilib.datasets import Scene, load_scene

CRS, WEST, NORTH, PIXEL = "EPSG:32616", 500_000, 4_480_000, 20  # roughly right: the benchmark has no coordinates
SIDE = 3  # of a plot, in pixels
SMALLEST = 400  # pixels; smaller classes have no room for several plots


def write_farm(folder: Path, plots: int = 5, one_field: bool = False, seed: int = 0) -> Scene:
    """Writes farm.tif, and plots.gpkg with so many square plots of each larger class, named in the field `crop`.

    The plots lie anywhere in their class, or all in its largest field. Gives the benchmark with its full labels.
    """
    import pyogrio.raw
    import rasterio
    import shapely

    scene, rng, squares, crops = load_scene("indian_pines"), np.random.default_rng(seed), [], []
    for class_id in (class_id for class_id, size in scene.info.class_sizes.items() if size >= SMALLEST):
        fields = ndimage.label(scene.labels == class_id)[0]
        ground = fields == np.bincount(fields[fields > 0]).argmax() if one_field else fields > 0
        free = ndimage.minimum_filter(ground, SIDE, mode="constant")
        for _ in range(plots):
            if free.any():
                row, column = rng.choice(np.argwhere(free))
                free[max(0, row - SIDE - 1) : row + SIDE + 2, max(0, column - SIDE - 1) : column + SIDE + 2] = False
                centre = shapely.Point(WEST + PIXEL * (column + 0.5), NORTH - PIXEL * (row + 0.5))
                squares.append(centre.buffer(PIXEL * SIDE / 2, cap_style="square"))
                crops.append(scene.class_names[class_id])

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plots.gpkg").unlink(missing_ok=True)
    columns = [np.array(crops, object)]
    pyogrio.raw.write(
        folder / "plots.gpkg", shapely.to_wkb(squares), columns, ["crop"], geometry_type="Polygon", crs=CRS
    )
    rows, width, bands = scene.cube.shape
    grid = {"crs": CRS, "transform": rasterio.Affine(PIXEL, 0, WEST, 0, -PIXEL, NORTH)}
    with rasterio.open(folder / "farm.tif", "w", "GTiff", width, rows, bands, dtype="uint16", **grid) as file:
        file.write(scene.cube.transpose(2, 0, 1).astype(np.uint16))
        for band, centre in enumerate(np.asarray(scene.wavelengths).tolist(), start=1):
            file.update_tags(band, wavelength=centre)
    return scene


def true_accuracy(label_map: np.ndarray, plots: Scene, benchmark: Scene) -> float:
    """The percentage right, of the benchmark's labelled pixels that are of the plots' classes and in no plot."""
    ids = {name: class_id for class_id, name in plots.class_names.items()}
    table = np.array([ids.get(benchmark.class_names.get(c, ""), 0) for c in range(benchmark.labels.max() + 1)])
    truth = table[benchmark.labels] * (plots.labels == 0)
    return float(100 * (label_map == truth)[truth > 0].mean())
