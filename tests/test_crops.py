import numpy as np
import pytest

from hsilib import InputError, Run
from hsilib.datasets import CropSplit, Fields, ImageFolder
from hsilib.datasets.calibration import calibrate
from hsilib.datasets.crops import overlapping
from hsilib.datasets.readers import read_array
from hsilib.runs.execute import execute

FIELDS = Fields("indian_pines", (2, 3, 5, 6, 11, 12))


@pytest.mark.parametrize("shape", [(3,), (4, 3), (4, 5, 3), (9, 5, 3), (4, 1, 3)])
def test_equation_1_with_each_kind_of_reference(shape):
    white, dark = np.full(shape, 1100, np.uint16), np.full(shape, 100, np.uint16)
    for counts, expected in ((1100, 1), (100, 0), (50, -0.05), (2100, 2)):
        reflectance, unusable = calibrate(np.full((4, 5, 3), counts, np.uint16), white, dark)
        assert reflectance == pytest.approx(np.full((4, 5, 3), expected)) and unusable == 0


def test_a_reference_without_range_gives_zero_and_is_counted():
    reflectance, unusable = calibrate(np.full((2, 2, 2), 5), np.array([10, 3]), np.array([0, 3]))
    assert (reflectance == [0.5, 0]).all() and unusable == 4


def test_a_real_white_scan_calibrates_to_one(real_file):
    names = ["CORE_XYZ", "WHITEREFF_WHITEREF_CORE_XYZ", "DARKREF_DARKREF_CORE_XYZ"]
    raw, white, dark = (read_array(real_file(f"{name}_cropped.tif")) for name in names)
    assert calibrate(raw, white, dark)[0] == pytest.approx(
        (raw - dark.mean(0)) / (white.mean(0) - dark.mean(0)), abs=1e-5
    )
    assert calibrate(white, white.mean(axis=0, keepdims=True), dark)[0].mean() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("by", ["random", "by_source"])
def test_stand_in_crops(pines, by):
    images = FIELDS.images(7, pines)
    assert [sum(len(i.corners(7)) for i in images if i.class_id == c) for c in FIELDS.classes] == [
        404,
        164,
        142,
        183,
        1101,
        108,
    ]
    crops = CropSplit(by, keep_largest=True).cut(images, 7, seed=0)
    assert (len(crops), crops.train.sum()) == (1200, 840)
    for (_, row, column, _), label in zip(crops.places, crops.labels, strict=True):
        assert (pines.labels[row : row + 7, column : column + 7] == label).sum() == 49
    assert any((crops[1] == np.rot90(crops[0], turns)).all() for turns in (1, 2))
    shared = set(crops.places[crops.train, 0]) & set(crops.places[~crops.train, 0])
    overlap = overlapping(crops.places, crops.train, 7).mean()
    assert overlap > 0.99 if by == "random" else (overlap == 0 and not shared)


@pytest.mark.parametrize("percent", [20, 70, 90])
def test_plots_keep_test_crops_off_the_training_ground(pines, percent):
    classes, side = (8, 11, 13), 4  # the hay and the wheat have one field each
    images = Fields("indian_pines", classes, plots=2).images(side, pines)

    def shared_pixels(crops):
        ground = np.zeros((2, *pines.labels.shape), bool)
        for (_, row, column, _), train in zip(crops.places, crops.train, strict=True):
            ground[int(train), row : row + side, column : column + side] = True
        assert all(set(pines.labels[part]) == set(classes) for part in ground)
        return ground.all(axis=0).sum()

    for seed in range(3):
        assert shared_pixels(CropSplit("by_source", percent).cut(images, side, seed)) == 0
    assert shared_pixels(CropSplit("random", percent).cut(images, side, 0)) > 0


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    for number, name in enumerate(["fescue", "oats é"]):
        for image in "abcd":
            (tmp_path / "images" / name / image).mkdir(parents=True)
            counts = 300 + 200 * np.roll([1, 0, 0, 2], number) + rng.integers(0, 30, (44, 47, 4))
            np.save(tmp_path / "images" / name / image / "cube.npy", counts.astype(np.uint16))
    np.save(tmp_path / "white.npy", np.full(4, 1100))
    np.save(tmp_path / "dark.npy", np.full(4, 100))
    return tmp_path


def test_own_images_train_at_the_papers_size(folder):
    run = Run(
        ImageFolder(folder), CropSplit("by_source", positions=10), "daedn", patch=40, components=3, epochs=8, batch=7
    )
    record, _ = execute(run)
    assert record.class_names == {1: "fescue", 2: "oats é"} and record.confusion().oa == 100


def test_references_masks_and_the_content_key(folder):
    image, before = folder / "images/fescue/a", ImageFolder(folder).key
    np.save(image / "white.npy", np.full(4, 2100))
    np.save(image / "mask.npy", np.pad(np.ones((40, 41), bool), ((1, 3), (2, 4))))
    first, second = ImageFolder(folder).images(40)[:2]
    assert first.corners(40).tolist() == [47 + 2, 47 + 3]
    assert first.crop(1, 2, 40) == pytest.approx((first.cube[1:41, 2:42] - 100.0) / 2000)
    assert second.crop(0, 0, 40) == pytest.approx((second.cube[:40, :40] - 100.0) / 1000)
    assert ImageFolder(folder).key != before


@pytest.mark.parametrize("header", ["class,image,group", "\ufeffClass; Image; Group"])
def test_a_group_stays_on_one_side(folder, header):
    plots = {"a": "Plot A", "b": "plot\u00a0a", "c": "plot b", "d": "PLOT  B"}
    rows = [header, *(f"{name},{image},{plots[image]}" for name in ("fescue", "oats é") for image in "abcd"), ""]
    (folder / "groups.csv").write_text("\r\n".join(rows).replace(",", ";" if ";" in header else ","), encoding="utf-8")
    images = ImageFolder(folder).images(5)
    for seed in range(5):
        crops = CropSplit("by_source").cut(images, 5, seed)
        sides = [{images[number].group for number in crops.places[side, 0]} for side in (crops.train, ~crops.train)]
        assert sorted(map(sorted, sides)) == [["plot a"], ["plot b"]]


def test_an_image_in_two_groups_is_refused(folder):
    (folder / "groups.csv").write_text("class,image,group\nfescue,a,north\nfescue,a,south\n")
    with pytest.raises(InputError, match="gives fescue/a two groups"):
        ImageFolder(folder).images(5)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("dark.npy", None, "white.npy has no partner"),
        ("white.npy", np.ones(5), "white.npy: The reference has the shape"),
        ("images/fescue/b/cube.npy", np.ones((44, 47, 5)), "b/cube.npy has the shape"),
        ("images/fescue/b/cube.npy", np.full((44, 47, 4), np.nan), "b/cube.npy or a reference of it holds NaN"),
        ("images/fescue/b/cube.npy", np.ones((30, 47, 4)), "b/cube.npy has no room"),
        ("images/fescue/b/cube.npy", None, "b/cube.npy cannot be read"),
        ("images/fescue/b/mask.npy", np.ones((3, 3)), "mask.npy has the shape"),
    ],
)
def test_a_bad_folder_is_refused_with_the_files_name(folder, file, content, message):
    (folder / file).unlink() if content is None else np.save(folder / file, content)
    with pytest.raises(InputError, match=message):
        Run(ImageFolder(folder), CropSplit("random"), "daedn", patch=40, components=3).describe()
