"""Files from real instruments and programs, compared with a direct reading of their bytes where that is simple."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat

from hsilib.datasets.readers import read_array, read_scene


def test_rotated_bsq_with_bad_bands(real_file):
    scene = read_scene(real_file("caltech_425_7_7_nm.hdr"))
    good = np.r_[1:194, 211:280, 315:425]
    stored = np.fromfile(real_file("caltech_425_7_7_nm"), "<f4").reshape(425, 7, 7)
    assert_array_equal(scene.cube, stored[good].transpose(1, 2, 0))
    assert scene.wavelengths[0] == pytest.approx(381.87)
    assert scene.crs.to_epsg() == 32611
    assert scene.transform.b == pytest.approx(-2 * np.sin(np.radians(2)))


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [("corn-kernel-hyperspectral.raw", (31, 580, 43), 366.551), ("darkReference", (1, 978, 1600), 379.027)],
)
def test_bil_with_comments(real_file, name, shape, first):
    scene = read_scene(real_file(name))
    assert_array_equal(scene.cube, np.fromfile(real_file(name), "<u2").reshape(shape).transpose(0, 2, 1))
    assert scene.wavelengths[0] == first


def test_bip_whose_zero_padding_is_not_declared_as_nodata(real_file):
    stored = np.fromfile(real_file("wheat_grain0.img"), "<f8").reshape(200, 200, 10)
    expected = np.where(stored.any(axis=2, keepdims=True), stored, np.nan).astype(np.float32)
    assert_array_equal(read_scene(real_file("wheat_grain0.hdr")).cube, expected)


def test_enmap_with_empty_bands_and_float_labels(real_file):
    scene = read_scene(real_file("enmap_potsdam_tile_128_96.tif"), real_file("enmap_potsdam_tile_128_96_labels.tif"))
    assert scene.bands == (*range(129), *range(135, 224))
    assert np.nanmin(scene.cube) >= 0 and np.nanmax(scene.cube) < 1  # the declared scale gives reflectance
    assert scene.info.class_sizes == {1: 40, 2: 68, 3: 89, 4: 77, 6: 20}
    assert (scene.wavelengths[0], scene.crs.to_epsg(), scene.transform.c) == (418.24, 32633, 366015)


def test_lzw_tiff_without_a_crs(real_file):
    scene = read_scene(real_file("CORE_XYZ_cropped.tif"))
    assert (scene.cube.shape, scene.crs, scene.wavelengths[0]) == ((68, 335, 8), None, 560.84)
    dark = read_array(real_file("DARKREF_DARKREF_CORE_XYZ_cropped.tif"))
    assert (dark.shape, dark.dtype) == ((234, 335, 8), np.uint16)


def test_mat_73_is_not_transposed(real_file):
    labels = read_array(real_file("Houston18_7gt.mat"))
    assert (labels.shape, np.unique(labels).tolist()) == ((210, 954), list(range(8)))


def test_salinas_a(real_file):
    scene = read_scene(real_file("SalinasA_corrected.mat"), real_file("SalinasA_gt.mat"))
    assert_array_equal(scene.cube, loadmat(real_file("SalinasA_corrected.mat"))["salinasA_corrected"])
    assert (list(scene.class_names), np.count_nonzero(scene.labels)) == ([1, 10, 11, 12, 13, 14], 5348)
