"""Label maps and class names, as users save them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.transform import Affine
from sample_files import CUBE, LABELS, MAP_INFO, UTM, changed, write_envi, write_mat5, write_npy, write_tiff
from scipy.sparse import csc_array

from hsilib.datasets.readers import read_scene, read_scenes
from hsilib.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def cube(tmp_path):
    return write_tiff(tmp_path / "cube.tif", **UTM)


def unlabelled_as(value, dtype):
    return changed(LABELS, LABELS == 0, value, dtype)


def shifted(pixels, size=1):
    return Affine(2 * size, 0, 500_000 + 2 * pixels, 0, -2 * size, 4_100_000 - 2 * pixels)


def write_png(folder, values, palette=None):
    image = Image.fromarray(values)
    if palette:
        image.putpalette(list(palette))
    image.save(folder / "y.png")
    return folder / "y.png"


def with_alpha(file):
    file.colorinterp = [ColorInterp.gray, ColorInterp.alpha]


@pytest.mark.parametrize(
    "write",
    [
        lambda at: write_tiff(at / "y.tif", LABELS),
        lambda at: write_tiff(at / "y.tif", unlabelled_as(np.nan, "f4"), **UTM),
        lambda at: write_tiff(at / "y.tif", unlabelled_as(255, "u1"), nodata=255),
        lambda at: write_tiff(at / "y.tif", unlabelled_as(-9999.9, "f4"), nodata=-9999.9),
        lambda at: write_tiff(at / "y.tif", unlabelled_as(9, "u1"), lambda file: file.write_mask(LABELS > 0)),
        lambda at: write_tiff(at / "y.tif", np.dstack([unlabelled_as(9, "u1"), LABELS.clip(0, 1) * 255]), with_alpha),
        lambda at: write_tiff(
            at / "y.tif", LABELS, crs="EPSG:25833", transform=Affine(2, 0, 500_000.02, 0, -2, 4_100_000)
        ),
        lambda at: write_envi(at, unlabelled_as(-1, "i2"), "data ignore value = -1\n" + MAP_INFO),
        lambda at: write_envi(at, unlabelled_as(np.finfo("f4").min, "f4"), "data ignore value = -3.40282e+38\n"),
        lambda at: write_npy(at / "y.npy", unlabelled_as(-1, "i2")),
        lambda at: write_npy(at / "y.npy", unlabelled_as(255, "u1")),
        lambda at: write_npy(at / "y.npy", unlabelled_as(65535, "u2")),
        lambda at: write_png(at, LABELS),
        lambda at: write_png(at, LABELS, palette=range(12)),
        lambda at: write_png(at, np.dstack([LABELS] * 3)),
        lambda at: write_tiff(at / "y.tif", np.pad(LABELS, 3, "wrap"), **UTM | {"transform": shifted(-3)}),
        lambda at: write_tiff(at / "y.tif", LABELS.repeat(3, 0).repeat(3, 1), **UTM | {"transform": shifted(0, 1 / 3)}),
        lambda at: write_npy(at / "y.npy", LABELS[:, :, None]),
        lambda at: write_npy(at / "y.npy", LABELS[None].astype(">f8")),
        lambda at: write_mat5(at / "y.mat", {"gt": LABELS * 1.0, "colours": np.ones((4, 3)), "rgb": CUBE[:, :, :3]}),
        lambda at: write_mat5(at / "y.mat", {"gt": csc_array(LABELS * 1.0)}),
    ],
)
def test_ways_to_store_labels(tmp_path, cube, write):
    scene = read_scene(cube, write(tmp_path))
    assert_array_equal(scene.labels, LABELS.astype(np.int64), strict=True)
    assert scene.class_names == {1: "Class 1", 2: "Class 2", 3: "Class 3"}


def test_a_raster_that_covers_part_of_the_cube(tmp_path, cube):
    labels = write_tiff(tmp_path / "y.tif", LABELS[2:, 2:], **UTM | {"transform": shifted(2)})
    assert_array_equal(read_scene(cube, labels).labels, np.pad(LABELS[2:, 2:], ((2, 0), (2, 0))))


def test_each_colour_of_a_mask_is_a_class(tmp_path, cube):
    colours = np.array([(255, 255, 255), (0, 0, 200), (0, 128, 0), (255, 0, 0)], np.uint8)
    scene = read_scene(cube, write_png(tmp_path, colours[LABELS]))
    assert_array_equal(scene.labels, LABELS)
    assert scene.class_names == {1: "#0000c8", 2: "#008000", 3: "#ff0000"}


@pytest.mark.parametrize(
    ("marker", "profile", "options"),
    [(-1, {"nodata": -1}, {}), (-1, {}, {}), (255, {}, {}), (17, {}, {"unlabelled": 17})],
)
def test_0_is_a_class_where_another_value_means_unlabelled(tmp_path, cube, marker, profile, options):
    labels = write_tiff(tmp_path / "y.tif", np.array([marker, 0, 1, 2], "i2")[LABELS], **profile)
    scene = read_scene(cube, labels, class_names={0: "Oak"} if marker == 255 else None, **options)
    assert_array_equal(scene.labels, np.array([0, 3, 1, 2])[LABELS])
    assert (scene.zero_id, scene.class_names[3]) == (3, "Oak" if marker == 255 else "Class 0")


def test_a_tiles_mask_without_colours_adds_no_class(tmp_path):
    colours, tiles = np.array([(0, 0, 0), (0, 0, 200), (0, 128, 0), (255, 0, 0)], np.uint8), []
    (tmp_path / "masks").mkdir()
    for name, mask in {"a": colours[LABELS], "b": colours[LABELS * 0], "c": colours[LABELS * 0] + 255}.items():
        Image.fromarray(mask).save(tmp_path / "masks" / f"{name}.png")
        tiles.append(write_npy(tmp_path / f"{name}.npy", CUBE))
    assert_array_equal([s.labels for s in read_scenes(tiles, tmp_path / "masks")], [LABELS, LABELS * 0, LABELS * 0])


def test_tiles_that_number_their_classes_differently_are_refused(tmp_path):
    (tmp_path / "labels").mkdir()
    for name, names in {"a": "Oak, Ash", "b": "oak, Ash", "c": "Ash, Oak"}.items():
        write_envi(tmp_path / "labels", LABELS, f"class names = {{None, {names}}}\n", header=f"{name}.hdr", data=name)
    a, b, c = (write_npy(tmp_path / f"{name}.npy", CUBE) for name in "abc")
    assert read_scenes([a, b], tmp_path / "labels")[1].class_names == {1: "Oak", 2: "Ash", 3: "Class 3"}
    with pytest.raises(InputError, match="calls class 1 'Ash', not 'Oak'"):
        read_scenes([a, c], tmp_path / "labels")


def test_class_names_in_another_encoding_are_refused(tmp_path, cube):
    labels = write_envi(tmp_path, LABELS, "class names = {None, Maïs, Oak, Elm}\n")
    labels.write_bytes(labels.read_text("utf-8").encode("cp1252"))
    with pytest.raises(InputError, match="not in UTF-8"):
        read_scene(cube, labels)
    assert read_scene(cube, labels, class_names={1: "Maïs"}).class_names == {1: "Maïs", 2: "Oak", 3: "Elm"}


def test_a_jpeg_is_no_mask(tmp_path, cube):
    Image.fromarray(LABELS * 60).save(tmp_path / "y.jpg")
    with pytest.raises(InputError, match="as a PNG"):
        read_scene(cube, tmp_path / "y.jpg")


def test_0_is_a_class_if_it_has_a_classs_name(tmp_path, cube):
    labels = write_npy(tmp_path / "y.npy", LABELS)
    assert read_scene(cube, labels, class_names={0: "Corn"}).labels.all()
    assert_array_equal(read_scene(cube, labels, class_names={0: "Background"}).labels, LABELS)


def test_envi_regions_of_interest_must_be_exported(tmp_path, cube):
    (tmp_path / "y.roi").write_bytes(bytes(64))
    with pytest.raises(InputError, match="Export to Shapefile"):
        read_scene(cube, tmp_path / "y.roi")


def test_ids_are_the_users_own(tmp_path, cube):
    ids = changed(np.array([0, 7, 300, 2**24 + 1])[LABELS], (0, 0), 12)
    scene = read_scene(cube, write_npy(tmp_path / "y.npy", ids))
    assert_array_equal(scene.labels, ids)
    assert scene.info.class_sizes == {7: 15, 12: 1, 300: 15, 2**24 + 1: 8}


@pytest.mark.parametrize(
    ("values", "profile", "message"),
    [
        (changed(LABELS, (1, 1), 1.5, "f4"), {}, "fractional labels, such as 1.5.*nearest neighbour"),
        (changed(unlabelled_as(-9, "i2"), (1, 1), -1), {}, "negative labels, such as -1.*--unlabelled"),
        (changed(LABELS, (1, 1), 255), {}, "255 in 1 pixels.*--unlabelled 0 --unlabelled 255"),
        (changed(LABELS, np.s_[:, 0], 1), {"nodata": 3}, "0 may be a class"),
        (changed(LABELS, (1, 1), 2**31, "u4"), {}, "oversized labels"),
        (LABELS.clip(0, 1), {}, "fewer than two classes: only class 1"),
        (LABELS * 0, {}, "fewer than two classes: no labelled pixel"),
        (LABELS[1:], {}, "another size: .*y.tif is 5 x 9, and .*cube.tif is 6 x 9.*Resample"),
        (LABELS.T, {}, "another size.*Transpose"),
        (CUBE, {}, "single band of class ids, not spectra"),
        (LABELS, UTM | {"crs": "EPSG:32632"}, "no labelled pixel.*EPSG:32632.*EPSG:32633"),
        (LABELS, UTM | {"crs": "EPSG:4326"}, "no labelled pixel.*EPSG:4326"),
    ],
)
def test_refused_labels(tmp_path, cube, values, profile, message):
    with pytest.raises(InputError, match=message):
        read_scene(cube, write_tiff(tmp_path / "y.tif", values, **profile))


def test_bad_labels_in_the_cubes_mat_file_are_refused_when_asked_for(tmp_path):
    path = write_mat5(tmp_path / "x.mat", {"x": CUBE, "y": LABELS / 2})
    assert not read_scene(path).labels.any()
    with pytest.raises(InputError, match=r"x.mat \(y\) has fractional"):
        read_scene(path, path)


def test_classes_on_pixels_without_data_do_not_count(tmp_path):
    labels = write_npy(tmp_path / "y.npy", LABELS)
    scene = read_scene(write_npy(tmp_path / "x.npy", changed(CUBE, LABELS == 2, np.nan, "f4")), labels)
    assert list(scene.class_names) == [1, 3]
    with pytest.raises(InputError, match="has data, has fewer than two classes: only class 1"):
        read_scene(write_npy(tmp_path / "x.npy", changed(CUBE, LABELS >= 2, np.nan, "f4")), labels)


def test_names_from_an_envi_header_yield_to_the_users(tmp_path, cube):
    labels = write_envi(tmp_path, LABELS, "file type = ENVI Classification\nclass names = {None,\n Blé dur, Oak}\n")
    assert read_scene(cube, labels).class_names == {1: "Blé dur", 2: "Oak", 3: "Class 3"}
    scene = read_scene(cube, labels, class_names={"2": "Ash", np.uint8(3): "Elm", 9: "Absent"})
    assert scene.class_names == {1: "Blé dur", 2: "Ash", 3: "Elm"}


def test_geotiff_category_names(tmp_path, cube):
    labels = write_tiff(tmp_path / "y.tif", LABELS)
    (tmp_path / "y.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><CategoryNames><Category/><Category>Oak &amp; ash</Category>'
        "<Category/><Category>Elm</Category></CategoryNames></PAMRasterBand></PAMDataset>"
    )
    assert read_scene(cube, labels).class_names == {1: "Oak & ash", 2: "Class 2", 3: "Elm"}


def read_names(folder, cube, content):
    (folder / "names.csv").write_bytes(content)
    return read_scene(cube, write_npy(folder / "y.npy", LABELS), class_names=folder / "names.csv").class_names


@pytest.mark.parametrize(
    "text",
    [
        '1,Blé\x00\n2,"Corn,\ntilled"\n3,NA',
        '\ufeffid,name\r\n1, Blé\r\n\r\n2, "Corn, tilled"\r\n3,NA\r\n,\r\n',
        "Field survey 2024\n\nKlasse;Bezeichnung\n1;Blé\n2;Corn, tilled\n3,0;NA\n",
        "Class name\tPixels\tClass_ID\tColour\nBlé\t15\t1\tred\nCorn, tilled\t15\t2\tblue\nNA\t8\t3\t\n",
        '# legend\nBlé,1.0\n"Corn, tilled",2.0\nNA,3.0\n',
    ],
)
def test_class_name_files(tmp_path, cube, text):
    assert read_names(tmp_path, cube, text.encode()) == {1: "Blé", 2: "Corn, tilled", 3: "NA"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Oak\nAsh\n", "holds no class names"),
        (b"1,Oak\n2.5,Ash\n", "line 2, has no class id"),
        (b"1,Oak\n\n1,Ash\n", "line 3, gives class 1 a second name"),
        (b"1,Oak\n2,Corn, tilled\n", "line 2, has too many columns.*quotes"),
        (b"0,1,Oak\n1,2,Ash\n", 'Head those columns "id" and "name"'),
        ("1,Blé\n".encode("cp1252"), 'Save it as "CSV UTF-8"'),
    ],
)
def test_refused_class_name_files(tmp_path, cube, content, message):
    with pytest.raises(InputError, match=message):
        read_names(tmp_path, cube, content)


@pytest.mark.parametrize("names", [["Oak", "Ash"], {"Oak": 1}])
def test_class_names_must_be_keyed_by_id(cube, names):
    with pytest.raises(InputError, match="{1: 'Wheat'}"):
        read_scene(cube, class_names=names)
