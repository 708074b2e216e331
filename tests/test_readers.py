"""Every way of storing one cube gives that cube, and a file that cannot be trusted is refused."""

import gzip
import os
import socket
import tracemalloc
import unicodedata

import h5py
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from sample_files import (
    CUBE,
    LABELS,
    MAP_INFO,
    TRANSFORM,
    UTM,
    changed,
    write_envi,
    write_mat5,
    write_mat73,
    write_npy,
    write_tiff,
)
from scipy.io import netcdf_file

from hsilib.datasets.readers import describe, raster, read_array, read_scene
from hsilib.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
both_mat_versions = pytest.mark.parametrize("write_mat", [write_mat5, write_mat73])


def assert_cube(scene, bands=(0, 1, 2, 3, 4), blank=None, values=CUBE):
    expected = values[:, :, list(bands)].astype(np.float32)
    if blank is not None:
        expected[blank] = np.nan
    assert_array_equal(scene.cube, expected, strict=True)
    assert scene.cube.flags.c_contiguous
    assert (scene.bands, scene.bands_in_file) == (bands, values.shape[2])


# ENVI


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("dtype", ["<u2", ">i2", ">f4", "<f8", ">u4"])
def test_envi_layouts(tmp_path, interleave, dtype):
    path = write_envi(tmp_path, CUBE.astype(dtype), interleave=interleave, offset=13)
    scene = read_scene(path)
    assert_cube(scene)
    assert_array_equal(read_array(path), CUBE.astype(dtype[1:]), strict=True)
    assert_array_equal(scene.labels, np.zeros((6, 9), np.int64), strict=True)
    assert (scene.crs, scene.transform, scene.wavelengths, scene.class_names) == (None, None, None, {})


@pytest.mark.parametrize(
    ("header", "data"),
    [
        ("x.hdr", "x"),
        ("x.bil.hdr", "x.bil"),
        ("X.HDR", "x.Raw"),
        ("x.hdr", "x.hyspex"),
        ("flight.2024.06.hdr", "flight.2024.06.dat"),
        ("blé d'été [1] #2?.hdr", "blé d'été [1] #2?.img"),
        (unicodedata.normalize("NFD", "blé.hdr"), "BLÉ.img"),
    ],
)
def test_either_path_of_an_envi_pair(tmp_path, header, data):
    path = write_envi(tmp_path, header=header, data=data)
    path.with_suffix(".png").write_bytes(b"a preview")
    assert_cube(read_scene(path))
    assert_cube(read_scene(str(tmp_path / data)))


def test_two_envi_pairs_with_one_stem_stay_apart(tmp_path):
    write_envi(tmp_path, header="x.hdr", data="x.raw")
    write_envi(tmp_path, CUBE + 1, interleave="bip", header="x.bip.hdr", data="x.bip")
    for name, values in {"x.hdr": CUBE, "x.raw": CUBE, "x.bip.hdr": CUBE + 1, "x.bip": CUBE + 1}.items():
        assert_array_equal(read_array(tmp_path / name), values)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        str.upper,
        lambda text: text.replace(" = ", "\t=\t").replace("\n", " \n\n  "),
        lambda text: text.replace("byte order", "; was = {little\n;bands = 2\nbyte order"),
        lambda text: text.replace("bil", "bil ; by line").replace("500,", "500,\n; red, from here on\n"),
        lambda text: text.replace("byte order", "band names = {" + "a long name, " * 1000 + "}\nbyte order"),
        lambda text: text.replace(" {", "\n{").replace(" = ", "\xa0=\xa0"),
        lambda text: text.replace("byte order", "description = {dry {at noon;\n; then wet}\nbyte order"),
    ],
    ids=["crlf", "bom", "capitals", "spacing", "comments", "comments-inside", "long-line", "brace", "text"],
)
def test_header_spellings(tmp_path, edit):
    extra = "wavelength = {400, 500, 600, 700, 800}\nbbl = {1, 0.0, 1, 1, 1.0}\n" + MAP_INFO
    scene = read_scene(write_envi(tmp_path, CUBE.astype(">u2"), extra, edit=edit))
    assert_cube(scene, bands=(0, 2, 3, 4))
    assert scene.wavelengths.tolist() == [400, 600, 700, 800]
    assert (scene.crs.to_epsg(), scene.transform) == (32633, TRANSFORM)


def test_cube_and_labels_both_in_envi(tmp_path):
    labels = write_envi(tmp_path, LABELS, MAP_INFO, header="y.hdr", data="y.img")
    scene = read_scene(write_envi(tmp_path, extra=MAP_INFO), labels)
    assert_cube(scene)
    assert_array_equal(scene.labels, LABELS)


def test_no_byte_order_means_little_endian(tmp_path):
    assert_cube(read_scene(write_envi(tmp_path, edit=lambda text: text.replace("byte order = 0\n", ""))))


@pytest.mark.parametrize(
    ("unit", "listed", "expected"),
    [
        ("Micrometers", "0.4, 0.5, 0.8, 1, 2.5", [400, 500, 800, 1000, 2500]),
        ("Unknown", "0.4, 0.5, 0.8, 1, 2.5", [400, 500, 800, 1000, 2500]),
        ("nm", "400, 500, 800, 1000, 2500,", [400, 500, 800, 1000, 2500]),
        ("Wavenumber", "25000, 20000, 12500, 10000, 4000", [400, 500, 800, 1000, 2500]),
        ("Angstroms", "4000, 5000, 8000, 10000, 25000", [400, 500, 800, 1000, 2500]),
        ("Meters", "4e-7, 5e-7, 8e-7, 1e-6, 2.5e-6", [400, 500, 800, 1000, 2500]),
        ("Index", "2, 3, 4, 5, 6", None),
        ("Unknown", "1, 2, 3, 4, 5", None),
    ],
)
def test_wavelengths_are_in_nanometres(tmp_path, unit, listed, expected):
    found = read_scene(
        write_envi(tmp_path, extra=f"wavelength units = {unit}\nwavelength = {{{listed}}}\n")
    ).wavelengths
    assert found is None if expected is None else found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lines = 6", "lines = 7", "x.img is shorter than its header says: it has 540 bytes.* 630"),
        ("offset = 0", "offset = 1", "shorter than its header says"),
        ("interleave = bil\n", "", 'no "interleave". Set it to bsq, bil or bip'),
        ("bil", "line", '"interleave = line"'),
        ("data type = 12\n", "", 'no "data type"'),
        ("order = 0", "order = big", '"byte order = big". Set it to 0'),
        ("samples = 9", "samples = 9,000", '"samples = 9,000"'),
        ("bands = 5\n", "", "x.hdr is not a usable ENVI header"),
        ("ENVI", "BYTEORDER I", 'starts with the line "ENVI"'),
        ("byte order", "description = {dry\nbyte order", "never closed"),
        ("byte order", "bbl = {1, 0}\nbyte order", '2 items in "bbl" for 5 bands'),
        ("byte order", "data gain values = {0,1, 2}\nbyte order", "data gain values"),
        ("byte order", MAP_INFO.replace("2, 2", "2,5, 2,5") + "byte order", "map info.*decimal points"),
        ("byte order", "data ignore value = -3,4e38\nbyte order", "one number"),
        ("byte order", "bbl = {0, 0, 0, 0, 0}\nbyte order", "every band flagged"),
        ("byte order", "data ignore value = none\nbyte order", "one number"),
        ("lines = 6", "lines = 60000000", "too large: 60000000 x 9 x 5 .* limit is 2,147,483,648. Crop it"),
    ],
)
def test_bad_headers(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_scene(write_envi(tmp_path, edit=lambda text: text.replace(old, new)))


def test_doubtful_headers_give_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="longer than its header says"):
        assert_array_equal(read_array(write_envi(tmp_path, edit=lambda text: text.replace("= 6", "= 4"))), CUBE[:4])
    with pytest.warns(UserWarning, match="2 wavelengths for 5 bands"):
        assert read_scene(write_envi(tmp_path, extra="wavelength = {400, 500}\n")).wavelengths is None


def test_envi_pair_with_a_part_missing_or_doubled(tmp_path):
    header = write_envi(tmp_path)
    (tmp_path / "x.dat").write_bytes(b"")
    with pytest.raises(InputError, match="x.dat, x.img. Give the path of the data file"):
        read_scene(header)
    with pytest.raises(InputError, match="x.dat is empty"):
        read_scene(tmp_path / "x.dat")
    header = header.rename(tmp_path / "y.hdr")
    with pytest.raises(InputError, match="data file is missing.* y.img"):
        read_scene(header)
    with pytest.raises(InputError, match="header is missing: there is no x.hdr"):
        read_scene(tmp_path / "x.img")


# GeoTIFF


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("layout", [{"blockysize": 7}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_geotiff_read_in_many_blocks(tmp_path, monkeypatch, interleave, layout):
    monkeypatch.setattr(raster, "BLOCK_VALUES", 600)
    values = np.random.default_rng(1).normal(size=(37, 41, 5)).astype(np.float32)
    path = write_tiff(tmp_path / "Blé #1?.TIF", values, interleave=interleave, compress="lzw", **layout, **UTM)
    scene = read_scene(path, keep_bands=[1, 4])
    assert_cube(scene, bands=(1, 4), values=values)
    assert (scene.crs.to_epsg(), scene.transform) == (32633, TRANSFORM)
    assert_array_equal(read_array(path), values, strict=True)


@pytest.mark.parametrize(
    "store",
    [
        lambda file, band, nm: file.update_tags(band, wavelength=nm / 1000, wavelength_units="Micrometers"),
        lambda file, band, nm: file.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=nm / 1000),
        lambda file, band, nm: file.set_band_description(band, f"band {band} ({nm} Nanometers)"),
    ],
)
def test_geotiff_wavelengths(tmp_path, store):
    path = write_tiff(tmp_path / "x.tif", finish=lambda file: [store(file, b, 400 + 50 * b) for b in file.indexes])
    assert_allclose(read_scene(path).wavelengths, [450, 500, 550, 600, 650])


def test_geotiff_with_a_latin1_band_description(tmp_path):
    path = write_tiff(tmp_path / "x.tif", finish=lambda file: file.set_band_description(1, "0.4 um"))
    path.write_bytes(path.read_bytes().replace(b"0.4 um", b"0.4 \xb5m"))
    assert_cube(read_scene(path))


def test_ground_control_is_kept(tmp_path):
    points = [GroundControlPoint(row, column, 15 + column, 50 - row) for row, column in [(0, 0), (6, 0), (0, 9)]]
    terms = [1.0] + [0.0] * 19
    rpcs = RPC(0, 1, 50, 1, terms, terms, 3, 3, 15, 1, terms, terms, 4, 4)
    scene = read_scene(write_tiff(tmp_path / "x.tif", gcps=points, crs="EPSG:4326", rpcs=rpcs))
    assert [(point.x, point.y) for point in scene.gcps[0]] == [(15, 50), (15, 44), (24, 50)]
    assert (scene.gcps[1].to_epsg(), scene.rpcs.lat_off, scene.transform) == (4326, 50, None)


@pytest.mark.parametrize("internal", [True, False])
def test_geotiff_mask(tmp_path, internal):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        path = write_tiff(tmp_path / "x.tif", finish=lambda file: file.write_mask(LABELS != 2))
    assert_cube(read_scene(path), blank=LABELS == 2)


def test_alpha_hides_pixels_and_is_not_a_band(tmp_path):
    def mark(file):
        file.colorinterp = [ColorInterp.gray, *[ColorInterp.undefined] * 4, ColorInterp.alpha]

    alpha = np.where(LABELS == 2, 0, 200 + LABELS)
    assert_cube(read_scene(write_tiff(tmp_path / "x.tif", np.dstack([CUBE, alpha]), mark)), blank=LABELS == 2)


def test_tiff_pages_of_one_size_are_bands(tmp_path):
    values = np.random.default_rng(1).integers(300, 4000, (6, 9, 12), np.uint16)  # page 10 sorts before page 2
    for band in range(12):
        path = write_tiff(tmp_path / "x.tif", values[..., band], APPEND_SUBDATASET="YES" if band else "NO")
    assert_cube(read_scene(path), tuple(range(12)), values=values)
    write_tiff(path, LABELS[:3], APPEND_SUBDATASET="YES")
    with pytest.raises(InputError, match="pages or arrays that are no one cube"):
        read_array(path)


@pytest.mark.parametrize("name", ["x.hdr", "x.tif"])
@pytest.mark.parametrize("kind", ["TIFF", "ENVI Standard"])
def test_a_tiff_with_an_envi_header(tmp_path, name, kind):
    extra = f"file type = {kind}\n" + "data ignore value = 17\nbbl = {1,0,1,1,1}\nwavelength = {401,402,403,404,405}\n"
    write_envi(tmp_path, extra=extra + MAP_INFO)
    (tmp_path / "x.img").unlink()
    write_tiff(tmp_path / "x.tif", changed(CUBE, (0, 0, 0), 17), compress="lzw")
    scene = read_scene(tmp_path / name)
    assert_cube(scene, (0, 2, 3, 4), blank=(0, 0))
    assert (scene.wavelengths.tolist(), scene.transform) == ([401, 403, 404, 405], TRANSFORM)


def test_the_header_of_another_file_is_not_applied_to_a_tiff(tmp_path):
    write_envi(tmp_path, extra="bbl = {1,0,1,1,1}\n")
    assert_cube(read_scene(write_tiff(tmp_path / "x.tif")))


def test_compressed_envi_data(tmp_path):
    header = write_envi(tmp_path, extra="file compression = 1\n")
    (tmp_path / "x.img").write_bytes(gzip.compress((tmp_path / "x.img").read_bytes()))
    assert_cube(read_scene(header))


@pytest.mark.parametrize(
    ("driver", "name"), [("HFA", "y.img"), ("EHdr", "y.bil"), ("VRT", "y.vrt"), ("PCIDSK", "y.pix"), ("netCDF", "y.nc")]
)
def test_other_formats_of_gdal(tmp_path, driver, name):
    rasterio.shutil.copy(write_tiff(tmp_path / "x.tif", CUBE.astype("i2"), **UTM), tmp_path / name, driver=driver)
    scene = read_scene(tmp_path / name)
    assert_cube(scene)
    assert scene.transform.almost_equals(TRANSFORM)


@pytest.mark.parametrize("axes", [("y", "x", "band"), ("band", "y", "x")])
def test_classic_netcdf_without_coordinates_is_not_turned_over(tmp_path, axes):
    with netcdf_file(tmp_path / "x.nc", "w") as file:
        for name, size in zip(("y", "x", "band"), CUBE.shape, strict=True):
            file.createDimension(name, size)
        file.createVariable("cube", "f4", axes)[:] = CUBE if axes[0] == "y" else CUBE.transpose(2, 0, 1)
    assert_cube(read_scene(tmp_path / "x.nc"))


def test_netcdf_4_keeps_its_place(tmp_path):
    rasterio.shutil.copy(write_tiff(tmp_path / "x.tif", **UTM), tmp_path / "y.nc", driver="netCDF", FORMAT="NC4")
    scene = read_scene(tmp_path / "y.nc")
    assert_cube(scene)
    assert scene.transform.almost_equals(TRANSFORM)


def test_a_declared_scale_is_applied_after_the_fill_is_found(tmp_path):
    def declare(file):
        file.scales, file.offsets = [0.5, 0.25, 2, 4, 8], [1, 2, 3, 4, 5]

    values, expected = changed(CUBE, 0, 0), CUBE * [0.5, 0.25, 2, 4, 8] + [1, 2, 3, 4, 5]
    path = write_tiff(tmp_path / "x.tif", values, declare)
    assert_cube(read_scene(path), blank=0, values=expected)
    assert_cube(read_scene(path, as_stored=True), values=values)
    assert_array_equal(read_array(path), values)
    lists = "data gain values = {0.5, 0.25, 2, 4, 8}\ndata offset values = {1, 2, 3, 4, 5}\n"
    assert_cube(read_scene(write_envi(tmp_path, extra=lists)), values=expected)
    assert_cube(read_scene(write_envi(tmp_path, extra="reflectance scale factor = 4\n")), values=CUBE / 4)


# MAT and npy


@both_mat_versions
@pytest.mark.parametrize("wrap", [dict, lambda **arrays: {"scan": {"day1": arrays, "site": "north"}}])
def test_mat_with_cube_labels_and_clutter(tmp_path, write_mat, wrap):
    clutter = {"height": LABELS + 0.5, "mask": LABELS.clip(0, 1), "white": CUBE[0], "note": "dry"}
    path = write_mat(tmp_path / "x.MAT", wrap(a=CUBE, b=LABELS, wl=np.linspace(0.4, 0.8, 5), **clutter))
    for scene in (read_scene(path), read_scene(path, path), read_scene(path, variable="a", labels_variable="b")):
        assert_cube(scene)
        assert_array_equal(scene.labels, LABELS)
        assert_allclose(scene.wavelengths, [400, 500, 600, 700, 800])
    assert_array_equal(read_array(path), CUBE, strict=True)


@both_mat_versions
@pytest.mark.parametrize("order", ["F", "C"])
def test_mat_of_bands_by_pixels(tmp_path, write_mat, order):
    values = CUBE // 100 + 500 * np.indices((6, 9)).sum(axis=0)[..., None]
    table = {"Y": values.reshape(54, 5, order=order).T, "gt": LABELS.reshape(1, 54, order=order)}
    scene = read_scene(write_mat(tmp_path / "x.mat", table | {"nRow": np.array(6.0), "nCol": np.array(9.0)}))
    assert_cube(scene, values=values)
    assert_array_equal(scene.labels, LABELS)


@pytest.mark.parametrize(
    ("axes", "attributes"),
    [
        ((0, 1, 2), {"Scale_Factor": 4.0, "Data_Ignore_Value": 17.0}),
        ((0, 2, 1), {"scale_factor": 0.25, "_FillValue": [17]}),
    ],
)
def test_hdf5_products(tmp_path, axes, attributes):
    with h5py.File(tmp_path / "x.he5", "w", userblock_size=512) as file:
        stored = changed(CUBE, (0, 0, 0), 17).transpose(axes)
        file.create_dataset("Site/Data Fields/cube", data=stored, chunks=(2, 2, 2)).attrs.update(attributes)
        file.create_dataset("meta/Wavelength", data=[4000, 5000, 6000, 7000, 8000]).attrs["units"] = "angstrom"
        file["meta/cloud"], file["meta/name"] = LABELS, "a site"
    scene = read_scene(tmp_path / "x.he5")
    assert_cube(scene, blank=(0, 0), values=CUBE / 4)
    assert scene.wavelengths.tolist() == [400, 500, 600, 700, 800] and not scene.labels.any()
    with h5py.File(tmp_path / "x.he5", "a") as file:
        file["swir"] = CUBE
    with pytest.raises(InputError, match="several candidate arrays: Site.Data Fields.cube.*swir.*--variable"):
        read_scene(tmp_path / "x.he5")
    assert_array_equal(read_array(tmp_path / "x.he5", "/Site/Data Fields/cube"), stored)


@both_mat_versions
def test_a_complex_mat_array_is_refused(tmp_path, write_mat):
    with pytest.raises(InputError, match="complex(128| values)"):
        read_scene(write_mat(tmp_path / "x.mat", {"x": CUBE * 1j}))


@both_mat_versions
def test_mat_keeps_axes_of_length_one(tmp_path, write_mat):
    assert_array_equal(read_array(write_mat(tmp_path / "x.mat", {"dark": CUBE[:1]})), CUBE[:1], strict=True)


@both_mat_versions
def test_mat_with_several_candidates(tmp_path, write_mat):
    path = write_mat(tmp_path / "x.mat", {"clean": CUBE, "raw": CUBE + 1, "test": LABELS, "train": LABELS * 2})
    with pytest.raises(InputError, match=r'clean \(6, 9, 5\).*raw \(6, 9, 5\).*variable="clean" or --variable clean'):
        read_scene(path)
    with pytest.raises(InputError, match=r'test \(6, 9\).*train.*labels_variable="test" or --labels-variable test'):
        read_scene(path, variable="raw")
    with pytest.raises(InputError, match="called 'cube'. It holds: clean"):
        read_scene(path, variable="cube")
    scene = read_scene(path, variable="raw", labels_variable="train")
    assert_cube(scene, values=CUBE + 1)
    assert_array_equal(scene.labels, LABELS * 2)
    assert not read_scene(path, variable="raw", keep_bands=[0, 1]).labels.any()


@pytest.mark.parametrize("axes", [(2, 0, 1), (0, 2, 1)])
def test_labels_settle_the_band_axis(tmp_path, monkeypatch, axes):
    monkeypatch.setattr(raster, "BLOCK_VALUES", 100)
    stored = CUBE.transpose(axes)
    assert_cube(read_scene(write_mat5(tmp_path / "x.mat", {"x": stored, "y": LABELS})))
    assert_cube(read_scene(write_npy(tmp_path / "x.npy", stored), write_npy(tmp_path / "y.npy", LABELS)))


def test_npy_in_fortran_order_and_big_endian(tmp_path):
    path = write_npy(tmp_path / "x.npy", np.asfortranarray(CUBE.astype(">i4")))
    assert_cube(read_scene(path))
    assert_array_equal(read_array(path), CUBE.astype(np.int32), strict=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([{"cube": CUBE}]), "pickled objects, which are never loaded"),
        (CUBE * 1j, "complex128 values"),
        (CUBE[None], r"shape \(1, 6, 9, 5\)"),
        (np.array(3), r"shape \(\)"),
        (CUBE[:0], r"shape \(0, 9, 5\)"),
        (LABELS, "single band.*--labels"),
        (np.full((6, 9, 5), np.nan), "holds no data"),
        (np.ones((6, 9, 5)), "same spectrum in every pixel"),
    ],
)
def test_arrays_that_are_no_cube(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        read_scene(write_npy(tmp_path / "x.npy", values))


# Any format


@pytest.mark.parametrize("suffix", [".tif", ".mat", ".npy", ".hdr", ".img", ".csv", ".shp", ""])
@pytest.mark.parametrize("content", [b"", b"id,name\n1,wheat\n" * 20])
@pytest.mark.parametrize("read", [read_scene, describe])
def test_file_that_is_no_raster(tmp_path, suffix, content, read):
    (tmp_path / f"notes{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"notes{suffix} (is not a|holds shapes|is an ENVI header whose data)"):
        read(tmp_path / f"notes{suffix}")


@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
def test_a_virtual_raster_is_not_followed_to_a_server(tmp_path, monkeypatch, prefix):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "x.vrt").write_text(
            '<VRTDataset rasterXSize="9" rasterYSize="6"><VRTRasterBand dataType="UInt16" band="1"><SimpleSource>'
            f"<SourceFilename>{prefix}http://127.0.0.1:{server.getsockname()[1]}/x.tif</SourceFilename>"
            "</SimpleSource></VRTRasterBand></VRTDataset>"
        )
        with pytest.raises(InputError, match="a file that is not here"):
            read_array(tmp_path / "x.vrt")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_wrong_path_or_argument(tmp_path):
    path = write_tiff(tmp_path / "x.tif")
    with pytest.raises(InputError, match="y.tif does not exist"):
        read_scene(path, tmp_path / "y.tif")
    with pytest.raises(InputError, match="is a folder"):
        read_scene(tmp_path)
    with pytest.raises(InputError, match="has no variables.*--labels-variable"):
        read_scene(path, labels_variable="y")


def test_files_cut_short(tmp_path):
    for path in (
        write_tiff(tmp_path / "x.tif"),
        write_npy(tmp_path / "x.npy", CUBE),
        write_mat5(tmp_path / "5.mat", {"x": CUBE}),
        write_mat73(tmp_path / "73.mat", {"x": CUBE}),
    ):
        os.truncate(path, path.stat().st_size - 100)
        with pytest.raises(InputError, match=f"{path.name} .*(cut short|shorter than its header)"):
            read_scene(path)


def test_scenes_over_the_limit_are_described_but_not_read(tmp_path):
    shape = (4000, 3000, 200)
    rasterio.open(tmp_path / "x.tif", "w", "GTiff", 3000, 4000, 200, dtype="uint8", sparse_ok=True, **UTM).close()
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, shape)
    write_mat73(tmp_path / "x.mat", {"scan": {"cube": shape}})
    write_envi(
        tmp_path, edit=lambda text: text.replace("= 6", "= 4000").replace("= 9", "= 3000").replace("= 5", "= 200")
    )
    for name in ("x.tif", "x.npy", "x.mat", "x.hdr"):
        assert "too large: 4000 x 3000 x 200" in describe(tmp_path / name)
        for read in (read_scene, read_array):
            with pytest.raises(InputError, match="2,400,000,000 values, and the limit is 2,147,483,648"):
                read(tmp_path / name)
    (tmp_path / "x.npy").unlink()


# Cleaning


@pytest.mark.parametrize(
    ("value", "nodata", "dtype"),
    [
        (np.nan, None, "f4"),
        (-np.inf, None, "f4"),
        (-9999, "-9999", "i2"),
        (65535, "65535", "u2"),
        (-9999.9, "-9999.9", "f4"),
        (np.finfo("f4").min, "-3.40282e+38", "f4"),
        (np.finfo("f8").min, "-1.7976931348623157e+308", "f8"),
    ],
)
def test_one_missing_value_blanks_its_pixel(tmp_path, value, nodata, dtype):
    values = changed(changed(CUBE, 0, value, dtype), (3, 4, 2), value)
    path = write_envi(tmp_path, values, f"data ignore value = {nodata}\n" if nodata else "")
    scene = read_scene(path, write_npy(tmp_path / "y.npy", LABELS))
    blank = changed(changed(np.zeros((6, 9), bool), 0, True), (3, 4), True)
    assert_cube(scene, blank=blank)
    assert_array_equal(scene.labels, changed(LABELS, blank, 0))
    assert_array_equal(read_array(path), values)


def test_nodata_zero_needs_the_whole_spectrum(tmp_path):
    values = changed(CUBE, np.s_[:, 0], 0)  # the border
    values[:, :, 0] = (LABELS == 1) & (values[:, :, 1] > 0)  # a dark band, mostly 0
    values[2, 3, 1] = 0
    values[:, :, 4] = 7  # a filler, in the border too
    scene = read_scene(write_tiff(tmp_path / "x.tif", values, nodata=0))
    assert_cube(scene, bands=(0, 1, 2, 3), blank=np.s_[:, 0], values=values)


@pytest.mark.parametrize(
    "band",
    [
        np.full((6, 9), -9999),
        np.full((6, 9), np.nan),
        changed(np.full((6, 9), 7.0), (2, 2), np.nan),
        changed(np.full((6, 9), 7.0), 0, 0),
        changed(CUBE[:, :, 1], np.s_[2:], np.nan, "f4"),
    ],
    ids=["nodata", "nan", "constant-with-gap", "constant-where-valid", "mostly-empty"],
)
def test_useless_band_is_dropped_and_blanks_no_pixel(tmp_path, band):
    values = changed(changed(CUBE, 0, -9999, "f4"), np.s_[:, :, 1], band)
    scene = read_scene(write_envi(tmp_path, values, "data ignore value = -9999\nwavelength = {401,402,403,404,405}\n"))
    assert_cube(scene, bands=(0, 2, 3, 4), blank=0)
    assert scene.wavelengths.tolist() == [401, 403, 404, 405]


@pytest.mark.parametrize("fill", [0, 7, -0.9999, -9999, 65535, -3.4e38, 9.96921e36])
def test_undeclared_fill_is_no_data(tmp_path, fill):
    scene = read_scene(write_npy(tmp_path / "x.npy", changed(CUBE, 0, fill, "f4")))
    assert_cube(scene, blank=0)
    assert "9 of 54 pixels" in scene.notes[-1]


@pytest.mark.parametrize(("gap", "options"), [(np.nan, {}), (-9999, {}), (65535, {}), (0, {}), (17, {"nodata": 17})])
def test_bands_with_gaps_go_and_the_pixels_stay(tmp_path, gap, options):
    values = changed(changed(CUBE, np.s_[:2, :, 1], gap, "f4"), np.s_[4:, :, 3], gap)
    scene = read_scene(write_npy(tmp_path / "x.npy", values), **options)
    assert_cube(scene, bands=(0, 2, 4))
    assert "Dropped 2 bands (with gaps): 2, 4." in scene.notes


@pytest.mark.parametrize("fill", [-1e10, 1e9, -99999999, -10000, -28672, -65504, 2**32 - 1])
def test_other_undeclared_fill_in_a_few_values(tmp_path, fill):
    scene = read_scene(write_npy(tmp_path / "x.npy", changed(CUBE, np.s_[0, 0, :4], fill, "f8")))
    assert_cube(scene, blank=(0, 0))


def test_a_small_gap_costs_its_band_only_if_it_would_cost_a_class(tmp_path):
    values = np.tile(CUBE, (5, 5, 1))
    path = write_npy(tmp_path / "x.npy", changed(values, np.s_[0, :2, 1], np.nan, "f4"))
    assert_cube(read_scene(path), blank=np.s_[0, :2], values=values)
    labels = write_npy(tmp_path / "y.npy", changed(np.tile(LABELS, (5, 5)), np.s_[0, :2], 9))
    assert_cube(read_scene(path, labels), bands=(0, 2, 3, 4), values=values)


def test_readings_that_resemble_fill_are_kept(tmp_path):
    water = changed(changed(CUBE, np.s_[:2], 30), np.s_[:2, :, 3:], 0)
    for values in (water, changed(CUBE, (0, 0, 0), 999), changed(CUBE * 16, (0, 0, 0), 65535)):
        assert_cube(read_scene(write_npy(tmp_path / "x.npy", values)), values=values)
    grey = changed(CUBE[..., :3], 0, 500)
    assert_cube(read_scene(write_npy(tmp_path / "x.npy", grey)), bands=(0, 1, 2), values=grey)


def test_flagged_band_blanks_no_pixel(tmp_path):
    values = changed(CUBE, (1, 1, 3), np.nan, "f4")
    path = write_tiff(tmp_path / "x.tif", values, lambda file: file.update_tags(4, bbl=0))
    assert_cube(read_scene(path), bands=(0, 1, 2, 4))


def test_keep_bands_overrides_every_reason_to_drop(tmp_path):
    values = changed(changed(CUBE, np.s_[:, :, 1], 7, "f4"), np.s_[:, :, 4], np.nan)
    values[1:, :, 3] = np.nan
    path = write_envi(tmp_path, values, "bbl = {0, 1, 1, 1, 1}\n")
    assert_cube(read_scene(path, keep_bands=(0, 1, 2)), bands=(0, 1, 2), values=values)
    assert_cube(read_scene(path, keep_bands=np.array([2, 3])), bands=(2, 3), blank=np.s_[1:])
    for bands, message in [([2, 4], "empty, counting from 1: 5"), ([2, 5], "has 5 bands"), ([2, 1], "increasing")]:
        with pytest.raises(InputError, match=message):
            read_scene(path, keep_bands=bands)


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_no_second_copy_of_the_cube(tmp_path, monkeypatch, interleave):
    monkeypatch.setattr(raster, "BLOCK_VALUES", 2**15)
    values = changed(np.random.default_rng(2).random((300, 100, 120), np.float32), np.s_[:, :, 7], 0)
    path = write_envi(tmp_path, values, interleave=interleave)
    describe(path)  # imports are not to be counted
    tracemalloc.start()
    scene = read_scene(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(scene.cube, np.delete(values, 7, axis=2))
    assert peak < 1.2 * values.nbytes


# Descriptions


def test_describe_cube(tmp_path):
    extra = "wavelength = {400,500,600,700,850.5}\nbbl = {0,0,1,1,0}\ndata ignore value = 65535\n" + MAP_INFO
    text = describe(write_envi(tmp_path, extra=extra))
    for fact in ("ENVI", "6 x 9 x 5", "uint16", "BIL", "400 to 850.5 nm", "1-2, 5 (", "65535", "EPSG:32633", "2 x 2"):
        assert fact in text


def test_describe_labels(tmp_path):
    text = " ".join(describe(write_envi(tmp_path, LABELS, "class names = {None, Oak, Ash, Elm}\n")).split())
    assert "3 classes; pixels: 38 labelled, 16 unlabelled 1 15 Oak 2 15 Ash 3 8 Elm" in text


@both_mat_versions
def test_describe_mat(tmp_path, write_mat):
    path = write_mat(tmp_path / "x.mat", {"a": CUBE, "b": CUBE * 0.5, "s": {"gt": LABELS}})
    for fact in ("a (6, 9, 5) uint16", "b (6, 9, 5) float64", "s.gt (6, 9) uint8", "3 classes"):
        assert fact in describe(path)
    assert "3 classes" not in describe(path, "a")
