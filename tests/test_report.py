"""The report tests whole regions, and says nothing that it has not measured."""

from dataclasses import replace

import numpy as np
import pytest
from rasterio import CRS, Affine
from scipy.stats import binomtest

from hsilib import Classifier, Scene, read_scene
from hsilib.datasets.regions import find_regions
from hsilib.lessons.farm import write_farm
from hsilib.mapping.assessment import fit_and_assess
from hsilib.mapping.folds import Labelled, interval
from hsilib.mapping.legend import Legend
from hsilib.mapping.report import report


def fields(classes, signal):
    """Fields of 4 x 4 pixels, each with a spectrum of its own, to which its class adds `signal`."""
    rng, classes = np.random.default_rng(0), np.array(classes)
    spectra = rng.normal(size=(*classes.shape, 6)) + signal * rng.normal(size=(20, 6))[classes]
    cube = spectra.repeat(7, 0).repeat(7, 1)
    labels = np.kron(classes, np.pad(np.ones((4, 4), int), (0, 3)))
    return Scene("fields", cube + rng.normal(0, 0.01, cube.shape), labels, {})


def reported(scene):
    classifier = Classifier("svm")
    result = fit_and_assess(classifier, [scene])
    legend = Legend.of(classifier.classes_.tolist(), {}, None, {})
    return result, " ".join(report(classifier, [scene], [classifier.predict(scene)], result, legend).split())


@pytest.mark.parametrize(("signal", "truth"), [(0, 25), (10, 100)])
def test_knowing_a_field_earns_nothing(signal, truth):
    result, text = reported(fields(np.arange(36).reshape(6, 6) % 4 + 1, signal))
    assert result.tested.all() and result.interval[0] <= truth <= result.interval[1] + 1e-9 < truth + 25
    assert f"Overall accuracy {result.confusion.oa:.1f}%" in text and "576 pixels of 4 classes, in 36 regions" in text


def test_one_field_per_class_gives_no_score_even_with_a_track_through_it():
    scene = fields([[1, 2], [3, 4]], 10)
    scene.labels[:, 1::7] = 0
    result, text = reported(scene)
    assert not result.tested.any() and "Overall accuracy" not in text
    assert "Accuracy was not measured" in text and "well apart: Class 1, Class 2, Class 3, Class 4." in text


@pytest.mark.parametrize(("side", "joined"), [(2, []), (6, [1, 2, 3, 4])])
def test_plots_of_one_field_are_one_region_unless_that_field_is_all_there_is(side, joined):
    classes = np.tile([[1, 2], [3, 4]], (side // 2, side // 2))
    rng, plots = np.random.default_rng(0), np.zeros((side * 12, side * 12), int)
    cube = rng.normal(size=(5, 6))[classes.repeat(12, 0).repeat(12, 1)] + rng.normal(0, 0.05, (*plots.shape, 6))
    plots[:24, :24] = np.kron(classes[:2, :2], np.tile(np.pad(np.ones((2, 2), int), 2), (2, 2)))
    result, text = reported(Scene("plots", cube, plots, {}))
    assert result.labelled.one_field == joined and ("Overall accuracy" in text) == (not joined)
    assert ("count as one region: Class 1, Class 2, Class 3, Class 4." in text) == bool(joined)


def test_plots_in_the_largest_fields_of_indian_pines_give_no_score(tmp_path):
    for one_field in (False, True):
        write_farm(tmp_path, one_field=one_field)
        scene = read_scene(tmp_path / "farm.tif", tmp_path / "plots.gpkg", class_field="crop")
        assert fit_and_assess(Classifier("svm"), [scene], 2).measured != one_field


def test_labels_in_one_corner_say_little_of_the_rest():
    everywhere = np.arange(64).reshape(8, 8) % 2 + 1
    assert "Expect less" not in reported(fields(everywhere, 10))[1]
    assert "Expect less" in reported(fields(np.pad([[1, 2, 3], [3, 4, 1], [2, 0, 4]], (0, 9)), 10))[1]


def test_a_class_of_one_region_is_trained_on_and_named():
    scene = fields([[1, 2, 3], [2, 1, 1]], 10)
    result, text = reported(replace(scene, crs=CRS.from_epsg(32633), transform=Affine.scale(100, -100)))
    assert (result.tested == (result.labelled.classes != 3)).all()
    assert "well apart: Class 3." in text and "3 1 16 0 - - 49 49.00 Class 3 (not tested)" in text


@pytest.mark.parametrize("count", [2, 5])
def test_a_region_lies_in_one_fold_and_no_fold_takes_a_whole_class(pines, count):
    labelled = Labelled.of([pines])
    folds = labelled.folds(count, 0)
    assert all(np.ptp(folds[labelled.regions == region]) == 0 for region in np.unique(labelled.regions))
    for class_id, regions in labelled.region_counts().items():
        used = set(folds[labelled.classes == class_id].tolist())
        assert used == {0} if regions == 1 else len(used - {0}) == min(regions, count)


def test_labels_that_touch_are_held_out_patch_by_patch():
    patches = Scene("patches", np.zeros((4, 50, 2)), np.tile([1, 1, 2, 2, 3, 3, 0, 0, 0, 0], (4, 5)), {})
    labelled = Labelled.of([patches])
    assert labelled.spread(labelled.folds(5, 0))[0][0].tolist() == np.kron(range(1, 6), [1] * 6 + [0] * 4).tolist()
    assert Labelled.of([replace(patches, labels=patches.labels.clip(1))]).ringed and not labelled.ringed


def test_a_region_that_spans_tiles_is_one():
    labels = np.array([[1, 0, 0, 0, 1]])
    tiles = [Scene("", labels, labels, {}, transform=Affine.translation(x, 0)) for x in (0, 5, 50)]
    assert np.hstack(find_regions([labels] * 3, tiles))[np.tile(labels, 3) > 0].tolist() == [1, 2, 2, 3, 4, 5]


@pytest.mark.parametrize("right", [0, 30, 40])
def test_the_interval_is_the_exact_one_over_regions(right):
    exact = binomtest(right, 40).proportion_ci(method="exact")
    assert interval(right / 40, np.arange(40).repeat(9)) == pytest.approx(100 * np.array(exact), abs=0.01)


def test_folds_that_share_their_work_give_what_separate_fits_give(small):
    labels = small.labels * (np.indices(small.labels.shape) % 3 == 0).all(axis=0)
    scene, model = replace(small, labels=labels), Classifier(trees=5)
    result = fit_and_assess(model, [scene])
    (held_out,) = result.labelled.spread(result.folds == 2)
    alone = Classifier(trees=5).fit(small.cube, labels * ~held_out).predict(small.cube)
    assert held_out.any() and (model.held_out_[0] == alone)[held_out].all()
    assert (model.predict(scene) == Classifier(trees=5).fit(scene).predict(scene)).all()
