"""`hsilib classify`, from files to files."""

import io
import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from commands import ROOT, call
from PIL import Image
from sample_files import changed, write_envi, write_mat5, write_mat73, write_shapes, write_tiff

from hsilib import Classifier
from hsilib.datasets.readers import describe

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
GRID = {"crs": "EPSG:32616", "transform": rasterio.Affine(20, 0, 500000, 0, -20, 4480000)}


@pytest.fixture
def classify(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "field.tif", small.cube, **GRID)
    write_tiff(tmp_path / "labels.tif", (30 * small.labels[..., None]).astype(np.uint16), **GRID)

    def run(*arguments, cube="field.tif", labels="labels.tif", out="map.tif"):
        return call(
            monkeypatch, capsys, "classify", cube, *(["--labels", labels] if labels else []), "--out", out, *arguments
        )

    return run


def read(path="map.tif"):
    with rasterio.open(path) as file:
        return file.read(1)


@pytest.fixture(scope="module")
def expected(small):
    return Classifier().fit(small.cube, 30 * small.labels).predict(small.cube)


def test_a_georeferenced_map_with_its_picture_and_report(classify, small, tmp_path, expected):
    (tmp_path / "names.csv").write_text("60,$\\frac{$ <b> _x\n")
    status, output = classify("--class-names", "names.csv")
    assert status == 0 and (read() == expected).all() and expected.max() > 255
    with rasterio.open("map.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (GRID["crs"], GRID["transform"], 0)
        colours = {file.colormap(1)[class_id][:3] for class_id in np.unique(expected).tolist()}
        assert len(colours) == len(np.unique(expected)) and file.tags(1)["CLASS_60"] == "$\\frac{$ <b> _x"
    assert colours <= {colour for _, colour in Image.open("map.png").convert("RGB").getcolors(2**24)}
    report = (tmp_path / "map.txt").read_text()
    assert "$\\frac{$ <b> _x" in report and report in output
    assert "$\\frac{$ <b> _x" in describe("map.tif")
    assert read("map_confidence.tif") == pytest.approx(Classifier().fit(small).predict_proba(small).max(axis=2))


@pytest.mark.parametrize("kind", ["envi", "mat5", "mat73", "dead bands", "float labels"])
def test_other_files_give_the_same_map(classify, small, tmp_path, expected, kind):
    files, arrays = {}, {"radiance": small.cube, "truth": 30.0 * small.labels}
    if kind == "envi":
        write_envi(tmp_path, small.cube.astype(">u2"), header="Feld é.BIL.HDR", data="Feld é.BIL", offset=13)
        files = {"cube": "Feld é.BIL"}
    elif kind.startswith("mat"):
        (write_mat5 if kind == "mat5" else write_mat73)(tmp_path / "both.mat", arrays)
        files = {"cube": "both.mat", "labels": None}
    elif kind == "dead bands":
        write_tiff(tmp_path / "field.tif", np.insert(small.cube, [0, 50], [-9999, 3], axis=2), nodata=-9999, **GRID)
    else:
        write_tiff(tmp_path / "labels.tif", np.where(small.labels, 30.0 * small.labels, np.nan)[..., None], **GRID)
    assert classify(**files)[0] == 0 and (read() == expected).all()


def test_a_border_without_data_changes_nothing_inside(classify, small, tmp_path, expected):
    border = ((3, 0), (0, 2), (0, 0))
    write_tiff(tmp_path / "field.tif", np.pad(small.cube, border, constant_values=-9999), nodata=-9999)
    write_tiff(
        tmp_path / "labels.tif", np.pad(30 * small.labels[..., None], border, constant_values=60).astype(np.uint16)
    )
    assert classify()[0] == 0 and (read() == np.pad(expected, border[:2])).all()


def test_a_class_of_one_pixel_is_mapped_and_reported_as_untested(classify, small, tmp_path):
    labels = small.labels.copy()
    labels[0, 0] = 70000
    np.save(tmp_path / "one.npy", labels)
    status, output = classify(labels="one.npy")
    assert status == 0 and read()[0, 0] == 70000 and "Class 70000 (not tested)" in output


def test_nothing_is_overwritten_unasked_and_an_input_never(classify, tmp_path):
    (tmp_path / "map.png").write_text("mine")
    status, output = classify()
    assert status == 2 and "--overwrite" in output and (tmp_path / "map.png").read_text() == "mine"
    assert "one of the inputs" in classify("--overwrite", out="labels.tif")[1]
    assert classify("--overwrite", "--method", "svm")[0] == 0 and Image.open("map.png").format == "PNG"


@pytest.mark.parametrize("name", ["field.img", "y.hdr", "y.raw"])
def test_no_file_of_an_input_is_overwritten(classify, small, tmp_path, name):
    write_envi(tmp_path, small.cube, header="field.hdr", data="field.img")
    write_envi(tmp_path, small.labels.astype("u1"), header="y.hdr", data="y.raw")
    before = (tmp_path / name).read_bytes()
    status, output = classify("--save-model", name, "--overwrite", cube="field.hdr", labels="y.raw")
    assert status == 2 and "one of the inputs" in output and (tmp_path / name).read_bytes() == before


def test_a_file_size_limit_leaves_the_old_map(classify, tmp_path):
    resource = pytest.importorskip("resource")
    assert classify("--method", "svm")[0] == 0
    before, limits = {path: path.read_bytes() for path in tmp_path.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        status, output = classify("--overwrite", "-p", "trees", 5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2 and "Wrote" not in output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_class_0_is_mapped_as_0_and_gdal_finds_the_names(classify, small, tmp_path):
    write_tiff(tmp_path / "field.tif", changed(small.cube, 0, 0), **GRID)
    ids = np.select([small.labels == 2, small.labels == 3], [0, 1], -1).astype("i2")
    write_tiff(tmp_path / "labels.tif", ids, nodata=-1, **GRID)
    (tmp_path / "names.csv").write_text("0,Maïs\n1,A & B\n", "utf-8")
    assert classify("--method", "svm", "--class-names", "names.csv", "--save-model", "model")[0] == 0
    assert (read()[0] == 255).all() and (read() == ids)[1:][ids[1:] >= 0].mean() > 0.95
    rasterio.shutil.copy("map.tif", "copy.vrt", driver="VRT")
    assert "<Category>Maïs</Category><Category>A &amp; B</Category>" in "".join(
        map(str.strip, (tmp_path / "copy.vrt").read_text("utf-8").splitlines())
    )
    assert classify("--model", "model", out="b.tif")[0] == 0 and (read("b.tif") == read()).all()


def test_control_points_without_a_crs_reach_the_map(classify, small, tmp_path):
    write_envi(tmp_path, small.cube, "geo points = {1, 1, 40.1, -86.1, 30, 1, 40.1, -86, 1, 24, 40, -86.1}\n")
    assert classify("--method", "svm", cube="x.hdr")[0] == 0
    with rasterio.open("map.tif") as file:
        assert [(point.x, point.y) for point in file.gcps[0]] == [(-86.1, 40.1), (-86, 40.1), (-86.1, 40)]


def test_a_name_that_the_terminal_cannot_show(classify, tmp_path, monkeypatch):
    (tmp_path / "names.csv").write_text("60,Łąka\n", "utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
        assert classify("--method", "svm", "--class-names", "names.csv")[0] == 0
    assert "Łąka" in (tmp_path / "map.txt").read_text("utf-8")


def test_the_command_and_info_give_one_account(classify, small, tmp_path, monkeypatch, capsys):
    cube = changed(changed(small.cube, np.s_[..., 4], 7), small.labels == 4, 0)
    write_envi(tmp_path, cube, edit=lambda text: text.replace("byte order = 0", ""))
    facts = (
        "byte order",
        "no georeference",
        "(constant): 5.",
        f"in {(small.labels == 4).sum()} of 720",
        "of: Class 120",
    )
    info = call(monkeypatch, capsys, "info", "x.hdr", "--labels", "labels.tif")
    for status, output in (classify("--method", "svm", cube="x.hdr"), info):
        assert status == 0 and all(fact in output for fact in facts)


def test_tiles_share_one_classifier_and_one_report(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for left in (0, 20, 10):
        grid = GRID | {"transform": rasterio.Affine(20, 0, 500000 + 20 * left, 0, -20, 4480000)}
        write_tiff(tmp_path / f"{left}.tif", small.cube[:, left : left + 10], **grid)
    pixels = np.argwhere(np.isin(small.labels, (2, 3)) & (np.indices((24, 30)) % 3 == 0).all(axis=0))
    points = shapely.points(500010 + 20 * pixels[:, 1], 4479990 - 20 * pixels[:, 0])
    crops = ["corn" if small.labels[row, column] == 2 else "maize" for row, column in pixels]
    write_shapes(tmp_path / "points.gpkg", points, GRID["crs"], crop=crops)
    labels = ["--labels", "points.gpkg", "--class-field", "crop", "-p", "trees", 20]
    status, output = call(monkeypatch, capsys, "classify", "0.tif", "10.tif", "20.tif", *labels, "--out", "maps")
    whole = np.hstack([read(f"maps/{left}.tif") for left in (0, 10, 20)])
    assert status == 0 and (whole + 1 == small.labels)[np.isin(small.labels, (2, 3))].mean() > 0.95
    assert f"Tested on {len(pixels)} pixels of 2 classes" in (tmp_path / "maps/report.txt").read_text()
    write_tiff(tmp_path / "10.tif", small.cube[:, 10:20] / 1e4, **grid)
    status, output = call(monkeypatch, capsys, "classify", "0.tif", "10.tif", "20.tif", *labels, "--out", "other")
    assert status == 2 and "values of 10 are about" in output


def test_a_failure_leaves_no_file(classify, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    before = set(tmp_path.iterdir())
    monkeypatch.setattr(Classifier, "save", full_disk)
    status, output = classify("--method", "svm", "--save-model", "model")
    assert status == 2 and "No space" in output and set(tmp_path.iterdir()) == before


def test_a_saved_model_maps_another_scene_and_refuses_other_bands(classify, small, pines, tmp_path):
    def envi(name, cube, shift=0):
        wavelengths = ",".join(map(str, small.wavelengths[: cube.shape[2]] + shift))
        write_envi(tmp_path, cube, f"wavelength = {{{wavelengths}}}\n", header=f"{name}.hdr", data=f"{name}.img")
        return f"{name}.hdr"

    assert classify("--method", "daedn", "-p", "epochs", 2, "--save-model", "model", cube=envi("a", small.cube))[0] == 0
    other = pines.cube[:20, :20]
    assert classify("--model", "model", cube=envi("b", other), labels=None, out="b.tif")[0] == 0
    assert (read("b.tif") == Classifier.load("model").predict(other)).all()
    for cube, cause in ((envi("c", other[..., :150]), "150"), (envi("d", other, shift=30), "other bands")):
        status, output = classify("--model", "model", cube=cube, labels=None, out="c.tif")
        assert status == 2 and cause in output and not (tmp_path / "c.tif").exists()


def test_a_second_scene_in_another_scale(classify, small, tmp_path):
    write_tiff(tmp_path / "a.tif", small.cube, lambda file: setattr(file, "scales", [1e-4] * 200), **GRID)
    write_tiff(tmp_path / "b.tif", small.cube.astype("f4") / np.float32(1e4), **GRID)
    assert classify("--save-model", "model", "--folds", 0, cube="a.tif")[0] == 0
    assert classify("--model", "model", cube="b.tif", labels=None, out="1.tif")[0] == 0
    status, output = classify("--model", "model", labels=None, out="2.tif")
    assert status == 2 and "1e+04 times" in output and "--standardise" in output
    assert classify("--model", "model", "--standardise", labels=None, out="2.tif")[0] == 0
    assert (read("1.tif") == read()).all() and (read("2.tif") == read()).all()


def test_what_contradicts_a_saved_model_is_refused_by_name(classify, small, pines, tmp_path):
    write_envi(tmp_path, small.labels.astype("u1"), "class names = {None, Rye, Oak, Ash}\n")
    assert classify("--save-model", "model", "--folds", 0, "-p", "trees", 5, labels="x.hdr")[0] == 0
    other = pines.cube[:24, :30]
    write_envi(tmp_path, small.labels.astype("u1"), "class names = {None, Rye, Ash, Oak}\n")
    write_tiff(tmp_path / "bbl.tif", other, lambda file: file.update_tags(7, bbl=0))
    write_tiff(tmp_path / "gap.tif", changed(other, np.s_[:9, :, 8], np.nan, "f4"))
    write_tiff(tmp_path / "fine.tif", other, **GRID | {"transform": rasterio.Affine(2, 0, 0, 0, -2, 0)})
    for cube, labels, cause in (
        ("bbl.tif", None, "in bbl: 7."),
        ("gap.tif", None, "in gap: 9."),
        ("fine.tif", None, "pixel size of 2 m"),
        ("field.tif", "x.hdr", "class 2 'Ash', and the classifier calls it 'Oak'"),
    ):
        status, output = classify("--model", "model", cube=cube, labels=labels, out="b.tif")
        assert status == 2 and cause in output and "--unchecked" in output
    assert classify("--model", "model", "--unchecked", cube="fine.tif", labels=None, out="b.tif")[0] == 0


def test_a_saved_model_is_scored_on_one_class_and_by_name(classify, small, tmp_path):
    def points(name, **crops):
        pixels = [np.argwhere(small.labels == class_id) for class_id in crops.values()]
        shapes = [shapely.MultiPoint(p[:, ::-1] * (20, -20) + (500010, 4479990)) for p in pixels]
        return write_shapes(tmp_path / name, shapes, GRID["crs"], label=list(crops))

    assert classify("--method", "svm", "--save-model", "model", labels=points("a.geojson", ash=3, oak=2))[0] == 0
    status, output = classify("--model", "model", labels=points("b.geojson", OAK=2), out="b.tif")
    (row,) = (line.split() for line in output.split("Confusion")[0].splitlines() if line.endswith("oak"))
    assert status == 0 and row[4] == f"{100 * (read() == 2)[small.labels == 2].mean():.1f}"
    assert "Overall accuracy" not in output and "trained on" in output


def test_a_classifier_of_format_1_takes_values_as_stored(classify, small, tmp_path):
    cube, path = changed(small.cube, 0, 0), ROOT / "tests/data/recipe-format-1.model"
    write_tiff(tmp_path / "field.tif", cube, lambda file: setattr(file, "scales", [1e-4] * 200))
    assert classify("--model", path, labels=None)[0] == 0
    assert (read() == Classifier.load(path).fitted_.predict(cube)).all()


@pytest.mark.parametrize("axes", [(2, 0, 1), (0, 2, 1)])
def test_a_saved_model_finds_the_bands_axis_without_labels(classify, small, tmp_path, axes):
    np.save(tmp_path / "cube.npy", small.cube.transpose(axes))
    assert classify("--method", "svm", "--save-model", "model", cube="cube.npy")[0] == 0
    assert classify("--model", "model", cube="cube.npy", labels=None, out="b.tif")[0] == 0
    assert read("b.tif").shape == small.labels.shape and (read("b.tif") == read()).all()


@pytest.mark.parametrize(
    ("arguments", "files", "cause"),
    [
        (["--method", "nope"], {}, "Unknown method"),
        (["--method", "dacinet", "-p", "patch", "16"], {}, "odd side"),
        (["--model", "labels.tif"], {}, "not a whole saved classifier"),
        ([], {"labels": None}, "Give --labels"),
        ([], {"out": "map.png"}, "ends in .tif"),
        ([], {"cube": "absent.hdr"}, "absent.hdr"),
    ],
)
def test_refusals(classify, arguments, files, cause):
    status, output = classify(*arguments, **files)
    assert status == 2 and cause in output


def test_a_real_enmap_tile(classify, real_file):
    cube, labels = real_file("enmap_potsdam_tile_128_96.tif"), real_file("enmap_potsdam_tile_128_96_labels.tif")
    assert classify(cube=cube, labels=labels)[0] == 0
    with rasterio.open(cube) as source, rasterio.open("map.tif") as result:
        assert (result.crs, result.transform) == (source.crs, source.transform)
    assert (read() == read(labels))[read(labels) > 0].mean() > 0.9
