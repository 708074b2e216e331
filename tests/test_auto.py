"""The default classifier, and the three parts that it is built from."""

import numpy as np
import pytest
import torch
from commands import ROOT
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from hsilib import Classifier
from hsilib.datasets import PerClass, RandomShare
from hsilib.datasets.readers import read_scenes
from hsilib.datasets.smoothing import links, smooth
from hsilib.datasets.variogram import Variogram, variogram_of
from hsilib.metrics import calibration_error
from hsilib.models import kernel_ridge
from hsilib.models.auto import gap_kept


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(30, 1), (1, 30)])
def test_smoothing_a_line_solves_its_equations(rng, shape):
    values, guide = rng.normal(size=(2, *shape, 3)).astype(np.float32)
    steps = np.diff(np.eye(30), axis=0)
    weights = np.exp(-np.square(steps @ guide.reshape(30, 3)).sum(axis=1) / 4)
    expected = np.linalg.solve(np.eye(30) + 25 * steps.T @ np.diag(weights) @ steps, values.reshape(30, 3))
    result = smooth(values, links(np.ones(shape, bool), guide, 4), 50, rounds=1)  # half goes to each direction
    assert result.reshape(30, 3) == pytest.approx(expected, abs=1e-5)


def test_smoothing_keeps_each_sides_sum_and_crosses_no_gap(rng):
    values, valid = rng.random((20, 31, 2)), np.ones((20, 31), bool)
    valid[:, 15], values[:, 16:] = False, values[:, 16:] + 5
    result = smooth(values, links(valid), 1e4)
    for side in (np.s_[:, :15], np.s_[:, 16:]):
        assert result[side] == pytest.approx(np.broadcast_to(values[side].mean(axis=(0, 1)), (20, 15, 2)), abs=0.01)


def test_kernel_ridge_is_scikit_learns_and_leaves_one_out(rng):
    labels, new = rng.integers(3, size=40), rng.normal(size=(300, 4)).astype(np.float32)
    samples, targets = rng.normal(size=(40, 4)) + labels[:, None], np.eye(3)[labels]
    typical, prior = np.sqrt(cdist(samples, samples, "sqeuclidean").mean()), targets.mean(axis=0)

    def theirs(kept, asked):
        kernels = [np.exp(-cdist(part, samples[kept]) / typical) for part in (samples[kept], asked)]
        model = KernelRidge(kernel_ridge.RIDGE, kernel="precomputed").fit(kernels[0], targets[kept] - prior)
        return model.predict(kernels[1]) + prior

    model, accuracy = kernel_ridge.fit(samples, targets, 100)
    scores, nearest = kernel_ridge.predict(model, new)
    assert scores == pytest.approx(theirs(np.arange(40), new), abs=1e-3)
    assert nearest == pytest.approx(cdist(new, samples).min(axis=1) / typical, abs=1e-3)
    left_out = [theirs(np.arange(40) != n, samples[[n]]).argmax() for n in range(40)]
    assert 0.5 < accuracy == np.mean(left_out == labels) < 1


def test_a_drift_over_the_scene_counts_for_less_than_fields(rng):
    fields = rng.normal(size=(16, 16)).repeat(8, axis=0).repeat(8, axis=1)
    drift = np.broadcast_to(np.linspace(-1, 1, 128) * 3**0.5, (128, 128))
    image = np.dstack([fields, drift, *np.zeros((2, 128, 128))]) + rng.normal(0, 0.3, (128, 128, 4))
    variogram = Variogram(variogram_of([(image, np.ones((128, 128), bool))]))
    assert variogram.total == pytest.approx(np.cov(image.reshape(-1, 4).T), abs=0.05)
    assert variogram.near[2, 2] == pytest.approx(0.3**2, rel=0.1)
    of_fields, of_drift = np.linalg.norm(variogram.axes(2, 10, 0.25), axis=1)[:2]
    assert of_fields > 4 * of_drift


def test_the_gap_that_is_kept_is_that_between_the_nearest_means():
    pixels, smoothed = np.array([[0.0], [4], [100]]), np.array([[1.0], [3], [100]])
    assert gap_kept(pixels, smoothed, np.eye(3), 0) == 0.5
    assert gap_kept(pixels, smoothed, np.eye(3), 3.5) == pytest.approx(2 / 3)  # 4^2 - 2 x 3.5 = 3^2


def test_it_trusts_context_in_fields_and_not_among_shuffled_pixels(pines, rng):
    order, train = rng.permutation(145 * 145), RandomShare(3).draw(pines, 100).train
    plain = pines.cube, pines.labels, train
    shuffled = [part.reshape(len(order), -1)[order].reshape(part.shape) for part in plain]
    for (cube, labels, mask), words, lead in ((plain, "a full vote", 0.15), (shuffled, "no vote", -0.05)):
        ours, svm = (Classifier(*name).fit(cube, labels * mask) for name in ((), ("svm",)))
        assert words in ours.findings_ and not svm.findings_
        assert ours.score(cube, labels * ~mask) > svm.score(cube, labels * ~mask) + lead


def test_it_maps_other_tiles_of_a_town_as_well_as_a_forest(real_file):
    labels = real_file("enmap_landcover_unstyled.tif")
    first, *others = read_scenes(sorted(labels.parent.glob("images/*.tif")), labels)
    ours, forest, recipe = (
        np.mean([model.score(tile, tile.labels) for tile in others])
        for model in (Classifier(name, check=False).fit(first) for name in ("auto", "rf", "recipe"))
    )
    assert ours > forest - 0.02 and ours > recipe + 0.1


def test_its_confidence_is_near_its_accuracy(pines):
    split = PerClass(10).draw(pines, 100)
    labels, confidence = Classifier().fit(pines.cube, pines.labels * split.train).predict_with_confidence(pines.cube)
    assert calibration_error(confidence[split.test], (labels == pines.labels)[split.test]) < 8


def test_the_calibration_error_weighs_each_bin_by_its_samples():
    confidence, right = np.array([0.62, 0.68, 1, 1, 1]), np.array([True, True, True, False, False])
    assert calibration_error(confidence, right) == pytest.approx(100 * (2 / 5 * 0.35 + 3 / 5 * 2 / 3))


def test_the_number_of_threads_changes_nothing(pines):
    cube, labels, before, results = pines.cube[:100, :100, ::4], pines.labels[:100, :100], torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(Classifier(max_per_class=9).fit(cube, labels).predict_proba(cube))
    finally:
        torch.set_num_threads(before)
    assert (results[0] == results[1]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("window", [np.s_[40:41, :], np.s_[:, 40:41], np.s_[10:34, 8:38, 40:41], np.s_[::30, ::30]])
@pytest.mark.parametrize("per_class", [1, 2000])
def test_thin_scenes_one_band_and_single_labels_give_probabilities(pines, window, per_class):
    cube, labels = pines.cube[window], pines.labels[window[:2]]
    model = Classifier(max_per_class=per_class, centres=50).fit(cube, labels)
    assert model.predict_proba(cube).sum(axis=2) == pytest.approx(1, abs=1e-5)
    assert model.score(cube, labels) > 0.99
    assert ("too few to test" in model.findings_) == (per_class == 1)


def test_a_saved_one_gives_the_map_that_it_gave(small):
    model = Classifier.load(ROOT / "tests/data/auto-format-2.model")
    expected = np.load(ROOT / "tests/data/auto-confidence.npy")
    assert model.predict_with_confidence(small.cube[::-1])[1] == pytest.approx(expected, abs=0.005)
    assert "Smoothing within fields keeps" in model.findings_
