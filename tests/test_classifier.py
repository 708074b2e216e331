import json
import warnings
import zipfile

import numpy as np
import pytest
import skops.io
from commands import ROOT
from sample_files import changed, write_envi
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from hsilib import Classifier, InputError, read_scene
from hsilib.datasets import RandomShare
from hsilib.models import get_method, list_methods


@pytest.fixture(scope="module")
def training(small):
    return small.labels * RandomShare(20).draw(small, 0).train


def test_scikit_learn_conventions(small, training):
    model = Classifier("rf", seed=3, trees=7)
    with pytest.raises(NotFittedError):
        model.predict(small.cube)
    copy = clone(model).set_params(depth=4, seed=5)
    assert {name: copy.get_params()[name] for name in ("method", "seed", "trees", "depth")} == {
        "method": "rf",
        "seed": 5,
        "trees": 7,
        "depth": 4,
    }
    assert "depth" not in model.get_params() and model.fit(small.cube, training) is model
    assert model.score(small.cube, small.labels) == pytest.approx(
        (model.predict(small.cube) == small.labels)[small.labels > 0].mean()
    )


@pytest.mark.parametrize(("method", "least"), [("auto", 0.9), ("recipe", 0.95)])
def test_the_map_has_the_users_ids_and_0_where_there_is_no_data(small, training, method, least):
    cube = small.cube.copy()
    cube[:2] = np.nan
    model = Classifier(method).fit(cube, training * 100)
    probabilities, predicted = model.predict_proba(cube), model.predict(cube)
    assert not predicted[:2].any() and not probabilities[:2].any()
    assert probabilities[2:].sum(axis=2) == pytest.approx(1, abs=1e-5) and probabilities.min() >= 0
    assert (model.classes_[probabilities[2:].argmax(axis=2)] == predicted[2:]).all()
    assert (predicted == 100 * small.labels)[2:][small.labels[2:] > 0].mean() > least


def test_the_type_of_the_arrays_does_not_matter(small, training):
    expected = Classifier().fit(small.cube, training).predict(small.cube)
    labels = np.where(training > 0, training, np.nan)[..., None]
    assert (
        Classifier().fit(np.asfortranarray(small.cube.astype(">u2")), labels).predict(small.cube.astype(float))
        == expected
    ).all()


def test_training_labels_are_applied_to_no_other_scene(small, training):
    model, mirrored = Classifier().fit(small.cube, training), small.labels[:, ::-1]
    assert (model.predict(small.cube[:, ::-1]) == mirrored)[mirrored > 0].mean() > 0.9


def test_default_components_yield_to_few_bands_and_explicit_ones_do_not(small, training):
    assert Classifier("recipe").fit(small.cube[..., 10:90:20], training).fitted_.projection.size == 4
    with pytest.raises(InputError, match="4 or fewer"):
        Classifier(components=20).fit(small.cube[..., 10:90:20], training)


def test_at_most_so_many_pixels_per_class(small):
    model = Classifier("svm", max_per_class=3).fit(small)
    assert model.fitted_.model.svm.shape_fit_[0] == sum(min(3, n) for n in small.info.class_sizes.values())


@pytest.mark.parametrize(
    ("method", "settings", "needed"),
    [
        ("auto", {}, 0.995),
        ("recipe", {}, 0.995),
        ("smoothed_svm", {}, 0.9999),
        ("hybridsn", {"epochs": 9, "components": 13, "patch": 9}, 0.999),
    ],
)
def test_tiled_and_untiled_maps_agree(pines, method, settings, needed):
    model = Classifier(method, **settings).fit(pines.cube, pines.labels * RandomShare(2).draw(pines, 0).train)
    assert (model.predict(pines.cube) == model.set_params(tile=50).predict(pines.cube)).mean() >= needed


@pytest.mark.parametrize("name", [*list_methods(), "skdn_ssftt"])
def test_a_saved_classifier_gives_the_same_probabilities(small, training, tmp_path, name):
    method, cube, labels = get_method(name), small.cube[:12, :16], training[:12, :16]
    settings = method.quick | ({"epochs": 1} if method.training else {})
    settings |= {"components": 13, "patch": 9} if name in ("dacinet", "hybridsn") else {}
    model = Classifier(name, **settings).fit(cube, labels)
    model.save(tmp_path / "model")
    assert Classifier.load(tmp_path / "model").predict_proba(cube) == pytest.approx(model.predict_proba(cube), abs=1e-6)


def test_a_saved_classifier_keeps_its_parameters(small, training, tmp_path):
    model = Classifier("daedn", 3, tuned=False, max_per_class=np.int64(20), tile=50, epochs=1).fit(small.cube, training)
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert (loaded.predict_proba(small.cube) == model.predict_proba(small.cube)).all()


@pytest.mark.parametrize("name", ["recipe", "daedn"])
def test_classifiers_of_format_1_open(small, name):
    model = Classifier.load(ROOT / f"tests/data/{name}-format-1.model")
    assert model.origin_.class_names == small.class_names and model.score(small.cube, small.labels) > 0.9


def test_a_classifier_of_format_1_undoes_a_files_scale(small, tmp_path):
    model = Classifier.load(ROOT / "tests/data/recipe-format-1.model")
    scene = read_scene(write_envi(tmp_path, small.cube, "reflectance scale factor = 10000\n"))
    assert (model.predict_proba(scene) == model.predict_proba(small.cube)).all()
    with pytest.raises(InputError, match="as_stored=True"):
        model.predict(scene.cube)


def test_a_classifier_of_format_2_opens(small):
    model = Classifier.load(ROOT / "tests/data/recipe-format-2.model")
    assert model.origin_.class_names == small.class_names and model.score(small.cube, small.labels) > 0.9
    with pytest.raises(InputError, match="lies far"):
        model.predict(small.cube * 2.0)


@pytest.mark.parametrize("change", [lambda c: c * 1.05, lambda c: c / 1e4, lambda c: c + 300.0, lambda c: c[..., ::-1]])
def test_a_scene_that_lies_far_is_refused_and_other_ground_is_not(pines, change):
    model = Classifier("rf", trees=3, max_per_class=20).fit(pines.cube[:, :70], pines.labels[:, :70])
    assert model.predict(pines.cube[:, 70:]).all()
    with pytest.raises(InputError, match="lies far.*standardise=True"):
        model.predict(change(pines.cube[:, 70:]))


@pytest.mark.parametrize("gain", [0.5, 2])
def test_a_gain_is_told_from_another_mix_of_ground(tmp_path, gain):
    rng = np.random.default_rng(0)
    materials = rng.uniform(0.5, 1, (3, 12)) * [[0.1], [0.3], [0.6]]

    def tile(shares):
        kinds = rng.choice(3, (30, 30), p=shares)
        return materials[kinds] * rng.lognormal(0, 0.2, (30, 30, 1)) + rng.normal(0, 0.002, (30, 30, 12)), kinds + 1

    Classifier("rf", trees=3).fit(*tile([0.3, 0.4, 0.3])).save(tmp_path / "x.model")
    model = Classifier.load(tmp_path / "x.model")
    assert model.score(*tile([0.8, 0.1, 0.1])) > 0.9 and model.score(*tile([0.1, 0.1, 0.8])) > 0.9
    with pytest.raises(InputError, match="lies far") as refusal:
        model.predict(tile([0.1, 0.6, 0.3])[0] * gain)
    assert float(str(refusal.value).split("about ")[1].split()[0]) == pytest.approx(gain, rel=0.1)


def test_standardising_undoes_a_gain_and_an_offset(small, training):
    model = Classifier(standardise=True).fit(small.cube, training)
    assert (model.predict(small.cube * np.linspace(0.5, 2, 200) - 900) == model.predict(small.cube)).all()


def test_fit_drops_a_band_with_gaps_and_keeps_the_pixels(small, training):
    cube = changed(small.cube, np.s_[:10, :, 7], np.nan, "f4")
    with pytest.warns(UserWarning, match=r"1 band \(with gaps\): 8"):
        model = Classifier("svm").fit(cube, training)
    without = np.delete(cube, 7, axis=2)
    assert (model.predict(cube) == Classifier("svm").fit(without, training).predict(without)).all()


@pytest.mark.parametrize("where", [np.s_[0, 0], np.s_[0, 0, :150]])
def test_one_pixel_of_undeclared_fill_changes_no_other(small, training, where):
    cube, clean = changed(small.cube, where, -3.4e38, "f4"), changed(small.cube, (0, 0), np.nan, "f4")
    with warnings.catch_warnings(action="ignore"):
        found, expected = (Classifier("svm").fit(values, training).predict(values) for values in (cube, clean))
    assert (found == expected).all() and len(np.unique(found)) > 5


def test_a_setting_that_the_file_does_not_mention_is_off(small, training, tmp_path):
    model = Classifier("recipe", walk=False, trees=5).fit(small.cube, training)
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        about = json.loads(new.read("about.json"))
        del about["settings"]["walk"]
        for name in new.namelist():
            old.writestr(name, json.dumps(about) if name == "about.json" else new.read(name))
    assert get_method("recipe").settings["walk"]
    assert (Classifier.load(tmp_path / "old").predict_proba(small.cube) == model.predict_proba(small.cube)).all()


def test_loading_builds_no_untrusted_object(small, training, tmp_path):
    Classifier("svm").fit(small.cube, training).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as good, zipfile.ZipFile(tmp_path / "other", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, skops.io.dumps({"svm": print}) if name.endswith("skops") else good.read(name))
    with pytest.raises(InputError, match="Untrusted"):
        Classifier.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cube, labels: (cube[0], labels), r"\(rows, columns, bands\)"),
        (lambda cube, labels: (cube, labels.T), "class ids for"),
        (lambda cube, labels: (cube, labels / 4), "whole numbers"),
        (lambda cube, labels: (cube, labels - 1), "hold -1"),
        (lambda cube, labels: (cube, labels > 0), "two classes or more"),
        (lambda cube, labels: (cube, np.arange(labels.size).reshape(labels.shape)), "limit is 255"),
        (lambda cube, labels: (cube * 0, labels), "constant or empty"),
    ],
)
def test_bad_arrays_are_refused(small, training, change, message):
    with pytest.raises(InputError, match=message):
        Classifier().fit(*change(small.cube, training))


def test_the_readings_that_leak_are_refused(small, training):
    with pytest.raises(InputError, match="leak_free"):
        Classifier("skdn_ssftt", reading="released").fit(small.cube, training)


@pytest.mark.parametrize("tile", [-1, 0, 2.5])
def test_a_tile_needs_a_side(small, training, tile):
    with pytest.raises(InputError, match="side of a tile"):
        Classifier("svm", tile=tile).fit(small.cube, training).predict(small.cube)


def test_an_svm_answers_in_parts_what_it_answers_at_once(small, training, monkeypatch):
    model = Classifier("svm").fit(small.cube, training)
    whole = model.predict_proba(small.cube)
    monkeypatch.setattr("hsilib.models.svm.DECISIONS", 1000)
    assert (model.predict_proba(small.cube) == whole).all()
