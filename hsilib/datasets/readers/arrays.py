"""Files of bare arrays: NumPy, MATLAB and HDF5. They are listed from their headers, and only the chosen one is read."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np

from hsilib.datasets.readers.raster import Block, Raster
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

TYPES = {"double": "float64", "single": "float32", "logical": "bool", "sparse": "float64"}  # from MATLAB's names
SIDES = ("n?_?rows?|h|height|lines", "n?_?col(umn)?s?|w|width|samples")


def open_npy(path: Path) -> Raster:
    """Mapped rather than loaded, which rules out pickles. A map for each block lets go of the pages already read."""
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, TokenError) as error:
        raise InputError(
            f"{path} is not a whole .npy array of numbers ({error}). It may be shorter than its header says, "
            "or hold pickled objects, which are never loaded. Save a numeric array with numpy.save."
        ) from error
    return Raster(str(path), "NumPy", values.shape, values.dtype, lambda block: _cube(np.load(path, "r"))[block])


class ArrayFile:
    """A field of a struct, or a dataset in a group, has a name such as "scene.cube"."""

    def __init__(self, path: Path) -> None:
        from pymatreader import read_mat
        from scipy.io.matlab import whosmat

        self._load = cache(lambda name: read_mat(path, variable_names=[name])[name])  # without axes of length 1
        self.path, self.format = path, "MAT" if path.suffix.lower() == ".mat" else "HDF5"
        self.arrays, self.listed = dict[str, Raster](), dict[str, str]()  # those of numbers, and a line on every one
        with self._reading():
            if h5py.is_hdf5(path):
                with h5py.File(path, "r") as file:
                    file.visititems(self._add_hdf5)
            else:
                for name, shape, kind in whosmat(str(path), appendmat=False):
                    if kind == "struct" and math.prod(shape) == 1:  # it hides its fields until it is loaded
                        self._add_values(name, self._load(name))
                    elif not name.startswith("__"):
                        self._add(name, shape, kind, partial(self._read_classic, name, shape))
        if not any(len(array.long_axes) > 2 for array in self.arrays.values()):
            self._fold_tables()
        for cube in (array for array in self.arrays.values() if len(array.shape) == 3):
            for vector in filter(None, (self._find("wavelengths?|wl|wvl|lambda", (size,)) for size in cube.shape)):
                centres = vector.read_all().ravel()
                cube.wavelengths = to_nanometres(centres, str(vector.attributes.get("units", "")), len(centres))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which are never used
                yield
        except (MemoryError, InputError):
            raise
        except Exception as error:  # SciPy, zlib and h5py share no type of error for a damaged file
            raise InputError(
                f"{self.path} is not a whole {self.format} file: it is damaged or cut short ({error}). Copy it again."
            ) from error

    def _add(self, name: str, shape: tuple[int, ...], kind: str, read: Callable[[Block], Any], **more: Any) -> None:
        kind, source = TYPES.get(kind, kind), f"{self.path} ({name})"
        self.listed[name] = f"{name} {shape} {kind}"
        if re.fullmatch(r"(u?int|float)\d+|bool", kind) and 0 not in shape:
            self.arrays[name] = Raster(
                source, self.format, shape or (1,), np.dtype(kind), self._reading()(read), **more
            )

    def _add_values(self, name: str, value: Any, **more: Any) -> None:
        for key, inner in value.items() if isinstance(value, dict) else ():
            self._add_values(f"{name}.{key}", inner)
        if isinstance(value, np.ndarray | int | float):
            self._add(name, np.shape(value), np.result_type(value).name, _cube(np.asarray(value)).__getitem__, **more)

    def _read_classic(self, name: str, shape: tuple[int, ...], block: Block) -> np.ndarray:
        value = self._load(name)
        if np.iscomplexobj(value):  # which the header does not show
            raise InputError(f"{self.path} ({name}) holds complex values, not real numbers. Save it as real numbers.")
        return _cube(np.reshape(value.toarray() if hasattr(value, "toarray") else value, shape))[block]

    def _add_hdf5(self, name: str, item: Any) -> None:
        if name.startswith("#") or not isinstance(item, h5py.Dataset):
            return
        step = -1 if self.format == "MAT" else 1  # MATLAB stores its axes in reverse
        values = {key.lower(): np.ravel(item.attrs[key]).tolist() for key in item.attrs if not key.endswith("_LIST")}
        given = {
            key: v[0].decode(errors="replace") if isinstance(v[0], bytes) else v[0] for key, v in values.items() if v
        }
        shape = (0, 0) if "matlab_empty" in given else (item.shape or ())[::step]

        def read(block: Block) -> np.ndarray:
            with h5py.File(self.path, "r") as file:
                return _cube(np.transpose(file[name][block[: len(shape)][::step]], range(len(shape))[::step]))

        numbers = {key: value for key, value in given.items() if isinstance(value, int | float)}
        scale = numbers.get("scale_factor") or 1.0  # NEON's is a divisor, as ENVI's is
        more: dict[str, Any] = {"scale": 1 / scale if "data_ignore_value" in numbers and scale > 1 else scale}
        more["nodata"] = numbers.get("_fillvalue", numbers.get("data_ignore_value", numbers.get("missing_value")))
        more["chunk"] = (*(item.chunks or (1, *(item.shape or ())[1:]))[::step], 1, 1)[:3]
        kind = given.get("matlab_class", item.dtype.name) if item.dtype.kind in "buif" else item.dtype.name
        self._add(
            name.replace("/", "."), shape, kind, read, attributes=given, offset=numbers.get("add_offset", 0.0), **more
        )

    def _fold_tables(self) -> None:
        """Bands x pixels, with the image's sides beside it, becomes a cube, and one label per pixel a map."""
        sides = [side for pattern in SIDES if (side := self._find(pattern, ())) and side.dtype != bool]
        size = [int(side.read_all().item()) for side in sides] if len(sides) == 2 else [0]
        tables = [name for name, array in self.arrays.items() if math.prod(size) in array.long_axes]
        order: Any = None
        for name in sorted(tables, key=lambda name: -math.prod(self.arrays[name].shape)):
            values = self.arrays[name].read_all()
            values = np.moveaxis(values, values.shape.index(math.prod(size)), 0).reshape(math.prod(size), -1)
            if order is None:  # MATLAB's order, unless neighbours are clearly more alike in NumPy's
                images = [np.nan_to_num(values[:, values.shape[1] // 2] * 1.0).reshape(size, order=o) for o in "FC"]
                rough = [sum(np.abs(np.diff(image, axis=axis)).sum() for axis in (0, 1)) for image in images]
                order, word = ("C", "row") if rough[1] < 0.8 * rough[0] else ("F", "column")
                note = f"Assumed that {name} lists {size[0]} x {size[1]} pixels {word} by {word}."
            self._add_values(
                name, values.reshape((*size, -1) if values.shape[1] > 1 else size, order=order), notes=[note]
            )

    def _find(self, pattern: str, long_axes: tuple[int, ...]) -> Raster | None:
        named = (array for name, array in self.arrays.items() if re.fullmatch(rf"(.*\.)?({pattern})", name.lower()))
        return next((array for array in named if array.long_axes == long_axes), None)

    def choose(self, name: str | None, keyword: str = "variable", among: Sequence[str] = ()) -> Raster:
        """The array called `name`, or else the only one `among` those given, or else the one with the most axes."""
        found = list(self.arrays)
        if not found:
            raise InputError(
                f"{self.path} holds no array of numbers. Found: {', '.join(self.listed.values()) or 'nothing'}. "
                "Save the data as a numeric array, outside any cell array or table."
            )
        if name is not None:
            name = name.strip("/").replace("/", ".")
            found = [name] if name in found else [key for key in found if f".{name}." in f".{key}."]
        axes = {key: len(self.arrays[key].long_axes) for key in found}
        found = [key for key in found if key in among] or [key for key in found if axes[key] == max(axes.values())]
        if len(found) == 1:
            return self.arrays[found[0]]
        problem = "several candidate arrays:" if found else f"no array of numbers called {name!r}. It holds:"
        example = next(iter(found or among or self.arrays))
        raise InputError(
            f"{self.path} holds {problem} {', '.join(self.listed[key] for key in found or self.listed)}. "
            f'Choose one with {keyword}="{example}" or --{keyword.replace("_", "-")} {example}.'
        )


def _cube(values: np.ndarray) -> np.ndarray:
    return values.reshape((*values.shape, 1, 1, 1)[: max(3, values.ndim)])
