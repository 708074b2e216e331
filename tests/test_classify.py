"""`hsilib classify`, from files to files."""

import numpy as np
import pytest
import rasterio
from commands import call
from PIL import Image
from sample_files import write_envi, write_mat5, write_mat73, write_tiff

from hsilib import Classifier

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


def test_a_georeferenced_map_with_its_picture_and_report(classify, tmp_path, expected):
    (tmp_path / "names.csv").write_text("60,$\\frac{$ <b> _x\n")
    status, output = classify("--class-names", "names.csv")
    assert status == 0 and (read() == expected).all() and expected.max() > 255
    with rasterio.open("map.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (GRID["crs"], GRID["transform"], 0)
        colours = {file.colormap(1)[class_id][:3] for class_id in np.unique(expected).tolist()}
        assert len(colours) == len(np.unique(expected)) and file.tags(1)["CLASS_60"] == "$\\frac{$ <b> _x"
    assert colours <= {colour for _, colour in Image.open("map.png").convert("RGB").getcolors(2**24)}
    report = (tmp_path / "map.txt").read_text()
    assert (
        "spatially disjoint" in report
        and "Overall accuracy" in report
        and "$\\frac{$ <b> _x" in report
        and report in output
    )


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
