import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

from hsilib import InputError
from hsilib.datasets.patches import Patches, pad
from hsilib.datasets.preprocessing import fit_projection
from hsilib.datasets.tiles import tiles


def project(cube, **settings):
    return fit_projection(np.array_split(cube, 3), **settings)(cube)[0].reshape(cube[..., 0].size, -1)


def test_pca_equals_scikit_learns(small):
    expected = PCA(10, whiten=True, svd_solver="full").fit_transform(small.cube.reshape(-1, 200).astype(float))
    assert project(small.cube, components=10) == pytest.approx(expected, abs=1e-3)


def test_scaling(small):
    spectra = small.cube.reshape(-1, 200).astype(float)
    assert project(small.cube) == pytest.approx((spectra - spectra.mean(0)) / spectra.std(0, ddof=1), abs=1e-3)
    assert project(small.cube, scaling="minmax") == pytest.approx(minmax_scale(spectra), abs=1e-5)


def test_mnf_finds_a_faint_smooth_signal_that_pca_misses():
    rng = np.random.default_rng(0)
    ramp = np.tile(np.linspace(0, 1, 40), (40, 1))
    cube = np.dstack([100 * rng.normal(size=ramp.shape), ramp + 0.01 * rng.normal(size=ramp.shape)])
    found = {
        mnf: abs(np.corrcoef(project(cube, components=1, mnf=mnf)[:, 0], ramp.ravel())[0, 1]) for mnf in (True, False)
    }
    assert found[True] > 0.99 and found[False] < 0.1


@pytest.mark.parametrize("settings", [{}, {"scaling": "minmax"}, {"components": 5}, {"components": 5, "mnf": True}])
def test_empty_pixels_and_dead_bands_stay_out_of_the_statistics(small, settings):
    dirty = np.pad(small.cube, ((0, 6), (0, 0), (0, 2)), constant_values=np.nan)
    dirty[..., -1] = 7
    image, valid = fit_projection([dirty], **settings)(dirty)
    assert image[valid] == pytest.approx(project(small.cube, **settings), abs=1e-3)
    assert valid.sum() == small.labels.size and not image[~valid].any()


def test_components_beyond_the_rank_are_zero_and_not_amplified_noise():
    base = np.random.default_rng(0).integers(0, 100, (9, 9, 2))
    image = project(np.dstack([base, base.sum(axis=2)]), components=3)
    assert image.std(axis=0, ddof=1) == pytest.approx([1, 1, 0], abs=1e-4)


def test_too_many_components_are_refused(small):
    with pytest.raises(InputError, match="Use 200 or fewer"):
        project(small.cube, components=201)


@given(
    st.integers(3, 9), st.integers(3, 9), st.sampled_from([1, 3, 5]), st.sampled_from(["zero", "reflect", "symmetric"])
)
def test_every_pixel_gets_the_window_around_it(rows, columns, side, padding):
    image = np.arange(1, rows * columns * 2 + 1, dtype=np.float32).reshape(rows, columns, 2)

    def value(row, column):
        if padding == "zero" and not (0 <= row < rows and 0 <= column < columns):
            return np.zeros(2)
        edge = padding == "symmetric"
        row, column = (
            -i - edge if i < 0 else min(i, 2 * n - 2 + edge - i) for i, n in ((row, rows), (column, columns))
        )
        return image[row, column]

    patches = Patches(torch.from_numpy(pad(image, side, padding)), side)(torch.arange(rows * columns))
    steps = range(-(side // 2), side // 2 + 1)
    expected = [[[value(r + i, c + j) for j in steps] for i in steps] for r in range(rows) for c in range(columns)]
    assert (patches.permute(0, 2, 3, 1).numpy() == np.array(expected)).all()


@given(st.integers(1, 50), st.integers(1, 50), st.integers(0, 9), st.integers(3, 20))
def test_tiles_cover_a_scene_once(rows, columns, halo, side):
    covered = np.zeros((rows, columns), int)
    for tile in tiles(covered.shape, halo, side):
        covered[tile.outer][tile.core] += 1
        assert max(covered[tile.outer].shape) <= side + 2 * halo
    assert (covered == 1).all()
