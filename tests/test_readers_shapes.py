"""Polygons and points as labels. Places are given in pixels of the sample cube."""

import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal
from rasterio import features, warp
from sample_files import CUBE, TRANSFORM, UTM, write_npy, write_shapes, write_tiff
from shapely import Point, box

from hsilib.datasets.readers import describe, read_scene
from hsilib.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def on_map(shapes, crs=UTM["crs"]):
    def place(pixels):
        return np.transpose(warp.transform(UTM["crs"], crs, *(pixels * (2, -2) + (500_000, 4_100_000)).T))

    return shapely.transform(shapes, place)


@pytest.fixture
def read(tmp_path):
    def read(shapes, classes, name="y.gpkg", crs=UTM["crs"], **options):
        path = write_shapes(tmp_path / name, on_map(shapes, crs), crs, kind=classes)
        return read_scene(write_tiff(tmp_path / "x.tif", **UTM), path, class_field="kind", **options)

    return read


@pytest.mark.parametrize("name", ["y.gpkg", "y.shp", "y.geojson"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3857"])
def test_polygons_label_the_pixels_that_gdal_would(read, name, crs):
    shapes = [Point(2.2, 2.9).buffer(2.3) - Point(2.4, 2.6).buffer(0.7), shapely.Polygon([(5, -1), (11, 2), (6, 5.8)])]
    expected = features.rasterize(zip(on_map(shapes), (4, 7), strict=True), (6, 9), transform=TRANSFORM)
    assert_array_equal(read(shapes, [4, 7], name, crs).labels, expected)


def test_text_classes_take_sorted_ids_or_the_given_ones(read):
    points, names = [Point(column + 0.2, 0.9) for column in range(4)], ["Oak", "Blé", " oak ", ""]
    scene = read(points, names)
    assert (scene.labels[0, :4].tolist(), scene.class_names) == ([2, 1, 2, 0], {1: "Blé", 2: "Oak"})
    assert "Skipped 1 shape without a class." in scene.notes
    assert read(points, names, class_names={7: "oak"}).labels[0, :3].tolist() == [7, 8, 7]
    assert read(points, ["10", "9", "10", "9"]).class_names == {9: "Class 9", 10: "Class 10"}
    assert read(points, [0, 1, 0, 1]).class_names == {1: "Class 1", 2: "Class 0"}


def test_overlapping_tiny_and_outlying_shapes(read):
    line = shapely.LineString([(0, 5), (9, 5)])
    scene = read([box(0, 0, 3, 1), box(2, 0, 5, 1), box(7.1, 0.1, 7.3, 0.3), box(20, 0, 25, 5), line], [1, 2, 3, 4, 1])
    assert scene.labels[0].tolist() == [1, 1, 0, 2, 2, 0, 0, 3, 0] and not scene.labels[1:].any()
    for fact in ("1 pixel unlabelled", "1 polygon as a point", "1 shape of 4: outside", "lines", "as: Class 4"):
        assert fact in " ".join(scene.notes)


def test_a_polygon_is_a_region_unless_it_overlaps_one_of_its_class(read):
    pair = shapely.MultiPolygon([box(6, 0, 7, 1), box(8, 0, 9, 1)])
    regions = read([box(0, 0, 1, 1), box(1, 0, 2, 1), box(3, 0, 5, 1), box(4, 0, 6, 1), pair], [1, 1, 1, 1, 2]).regions
    assert regions[0].tolist() == [1, 2, 0, 3, 3, 3, 4, 0, 5]


def test_geojson_in_the_cubes_crs_without_saying_so(tmp_path):
    path = write_shapes(tmp_path / "y.geojson", on_map([Point(0.5, 0.5), Point(1.5, 0.5)]), None, label=[1, 2])
    scene = read_scene(write_tiff(tmp_path / "x.tif", **UTM), path)
    assert scene.labels[0, :3].tolist() == [1, 2, 0] and "in the cube's CRS" in scene.notes[0]


def test_what_is_unclear_is_refused(tmp_path):
    cube, shapes = write_tiff(tmp_path / "x.tif", **UTM), on_map([Point(0.5, 0.5), Point(1.5, 0.5)])
    path = write_shapes(tmp_path / "y.gpkg", shapes, layer="trees", id=[1, 2], species=["Ash", "Oak"])
    assert "species: 2 values, such as Ash, Oak" in describe(path)
    with pytest.raises(InputError, match="fields: id, species.*--class-field"):
        read_scene(cube, path)
    with pytest.raises(InputError, match="Did you mean 'species'"):
        read_scene(cube, path, class_field="specie")
    with pytest.raises(InputError, match="no map grid"):
        read_scene(write_npy(tmp_path / "x.npy", CUBE), path, class_field="species")
    write_shapes(path, shapes, "EPSG:32632", layer="elsewhere", species=["Ash", "Oak"])
    with pytest.raises(InputError, match="layers: trees, elsewhere.*--layer"):
        read_scene(cube, path, class_field="species")
    with pytest.raises(InputError, match="no labelled pixel.*2 shapes of 2: outside"):
        read_scene(cube, path, class_field="species", labels_variable="elsewhere")


def test_codes_with_a_point_are_names(tmp_path):
    boxes = [shapely.box(500_000 + x, 4_099_996, 500_004 + x, 4_100_000) for x in (0, 6)]
    labels = write_shapes(tmp_path / "y.gpkg", boxes, label=["1.10", "1.1"])
    scene = read_scene(write_tiff(tmp_path / "x.tif", **UTM), labels)
    assert scene.class_names == {1: "1.1", 2: "1.10"} and scene.labels[0, :5].tolist() == [2, 2, 0, 1, 1]
