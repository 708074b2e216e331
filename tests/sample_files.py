"""A small scene, and writers for it that share no code with the readers."""

import warnings

import h5py
import numpy as np
import rasterio
from rasterio.transform import Affine

CUBE = np.random.default_rng(0).integers(300, 4000, (6, 9, 5)).astype(np.uint16)
LABELS = (np.arange(54).reshape(6, 9) % 7 % 4).astype(np.uint8)
TRANSFORM = Affine(2, 0, 500_000, 0, -2, 4_100_000)
UTM = {"crs": "EPSG:32633", "transform": TRANSFORM}
MAP_INFO = "map info = {UTM, 1, 1, 500000, 4100000, 2, 2, 33, North, WGS-84, units=Meters}\n"
ENVI_TYPES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "c8": 6, "u2": 12, "u4": 13, "i8": 14}


def write_envi(folder, values=CUBE, extra="", *, interleave="bil", offset=0, header="x.hdr", data="x.img", edit=str):
    """Returns the header's path. `edit` changes its text."""
    values = np.atleast_3d(values)
    axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
    (folder / data).write_bytes(b"\xff" * offset + values.transpose(axes).tobytes())
    rows, columns, bands = values.shape
    text = (
        f"ENVI\nsamples = {columns}\nlines = {rows}\nbands = {bands}\nheader offset = {offset}\n"
        f"data type = {ENVI_TYPES[values.dtype.str[1:]]}\ninterleave = {interleave}\n{extra}"
        f"byte order = {int(values.dtype.byteorder == '>')}\n"
    )
    (folder / header).write_bytes(edit(text).encode())
    return folder / header


def write_tiff(path, values=CUBE, finish=None, **profile):
    """`finish` is called with the open dataset, to add tags or a mask."""
    values = np.atleast_3d(values)
    rows, columns, bands = values.shape
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.open(path, "w", "GTiff", columns, rows, bands, dtype=values.dtype, **profile) as dataset,
    ):
        if finish:
            finish(dataset)
        dataset.write(values.transpose(2, 0, 1))
    return path


def write_npy(path, values):
    np.save(path, values)
    return path


def write_mat5(path, arrays):
    from scipy.io import savemat

    savemat(path, arrays, do_compression=True)
    return path


def write_mat73(path, arrays):
    """HDF5 behind MATLAB's preamble, with reversed axes. A tuple gives the shape of an array that takes no space."""

    def write(group, items):
        for name, value in items.items():
            if isinstance(value, dict):
                item, kind = group.create_group(name), "struct"
                write(item, value)
            elif isinstance(value, tuple):
                item, kind = group.create_dataset(name, value[::-1], "u1", chunks=True), "uint8"
            elif isinstance(value, str):
                item, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
            else:
                item = group.create_dataset(name, data=np.atleast_2d(value).T)
                kind = {"float64": "double", "float32": "single"}.get(value.dtype.name, value.dtype.name)
            item.attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        write(file, arrays)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def write_shapes(path, shapes, crs="EPSG:32633", layer=None, **fields):
    """`shapes` are shapely's, and each field has a value for each."""
    import pyogrio.raw
    import shapely

    columns = [np.array(column, object if isinstance(column[0], str) else None) for column in fields.values()]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), columns, list(fields), layer=layer, geometry_type="Unknown", crs=crs
    )
    return path


def changed(values, where, value, dtype=None):
    result = values.astype(dtype or values.dtype)
    result[where] = value
    return result
