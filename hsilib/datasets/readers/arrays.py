"""Files of bare arrays: NumPy, MATLAB and HDF5. They are listed from their headers, and only the chosen one is read."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np

from hsilib.datasets.readers.raster import MAX_VALUES, Block, Raster, over_limit
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

TYPES = {"double": "float64", "single": "float32", "logical": "bool"}  # MATLAB's names, where they are not NumPy's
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


@dataclass(frozen=True)
class Variable:
    name: str  # "scene.cube" for a field of a struct, or a dataset in a group
    shape: tuple[int, ...]
    type: str  # NumPy's name for numbers, MATLAB's for anything else
    attributes: dict[str, Any] = field(default_factory=dict, compare=False)  # with names in lower case
    stored: Any = field(default=None, compare=False)  # its path in an HDF5 file, or its values if they are loaded

    @property
    def numeric(self) -> bool:
        return bool(re.fullmatch(r"(u?int|float)\d+|bool|sparse", self.type)) and 0 not in self.shape

    @property
    def long_axes(self) -> tuple[int, ...]:
        return tuple(size for size in self.shape if size > 1)

    def __str__(self) -> str:
        return f"{self.name} {self.shape} {self.type}"


class ArrayFile:
    def __init__(self, path: Path) -> None:
        from scipy.io.matlab import whosmat

        self.path, self.matlab, self.notes = path, path.suffix.lower() == ".mat", list[str]()
        self.format, self.variables = "MAT" if self.matlab else "HDF5", list[Variable]()
        with self._reading():
            if self.matlab and not h5py.is_hdf5(path):
                for name, shape, kind in whosmat(str(path), appendmat=False):
                    self._add_classic(name, shape, kind)
            else:
                with h5py.File(path, "r") as file:
                    file.visititems(lambda name, item: self._add_hdf5(name, item) if hasattr(item, "dtype") else None)
        if not any(len(array.long_axes) > 2 for array in self.variables):
            self._fold_tables()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which are never used
                yield
        except MemoryError:
            raise
        except Exception as error:  # SciPy, zlib and h5py share no type of error for a damaged file
            raise InputError(
                f"{self.path} is not a whole {self.format} file: it is damaged or cut short ({error}). Copy it again."
            ) from error

    def _add_hdf5(self, name: str, item: Any) -> None:
        attributes = {key.lower(): item.attrs[key] for key in item.attrs if not key.endswith("_LIST")}
        kind = np.bytes_(attributes.get("matlab_class", item.dtype.name)).decode()
        shape = (0, 0) if "matlab_empty" in attributes else (item.shape or ())[:: -1 if self.matlab else 1]
        if not name.startswith("#"):
            self.variables.append(Variable(name.replace("/", "."), shape, TYPES.get(kind, kind), attributes, name))

    def _add_classic(self, name: str, shape: tuple[int, ...], kind: str) -> None:
        """A struct hides its fields until it is loaded. MATLAB keeps those under 2 GB before version 7.3."""
        if kind == "struct" and math.prod(shape) == 1:
            for key, value in _fields(name, self._load_classic(name)):
                self.variables.append(Variable(key, value.shape, value.dtype.name, stored=value))
        elif not name.startswith("__"):
            self.variables.append(Variable(name, shape, TYPES.get(kind, kind)))

    def _load_classic(self, name: str) -> Any:
        from pymatreader import read_mat

        value = read_mat(self.path, variable_names=[name])[name]
        return value.toarray() if hasattr(value, "toarray") else value

    def _fold_tables(self) -> None:
        """Bands x pixels, with the image's sides beside it, becomes a cube, and one label per pixel a map."""
        sides = [side for pattern in SIDES if (side := self._find(pattern, ())) and side.type != "bool"]
        size = [int(self.open(side).read_all().item()) for side in sides] if len(sides) == 2 else [0]
        tables = [array for array in self.variables if array.numeric and math.prod(size) in array.long_axes]
        order: Any = None
        for table in sorted(tables, key=lambda table: -math.prod(table.shape)):
            values = self.open(table).read_all()
            values = np.moveaxis(values, values.shape.index(math.prod(size)), 0).reshape(math.prod(size), -1)
            if order is None:  # MATLAB's order, unless neighbours are clearly more alike in NumPy's
                images = [np.nan_to_num(values[:, values.shape[1] // 2] * 1.0).reshape(size, order=o) for o in "FC"]
                rough = [sum(np.abs(np.diff(image, axis=axis)).sum() for axis in (0, 1)) for image in images]
                order, word = ("C", "row") if rough[1] < 0.8 * rough[0] else ("F", "column")
                self.notes.append(f"Assumed that {table.name} lists {size[0]} x {size[1]} pixels {word} by {word}.")
            values = values.reshape((*size, -1) if values.shape[1] > 1 else size, order=order)
            self.variables[self.variables.index(table)] = replace(table, shape=values.shape, stored=values)

    def _find(self, pattern: str, long_axes: tuple[int, ...]) -> Variable | None:
        fitting = (array for array in self.variables if array.numeric and array.long_axes == long_axes)
        return next((array for array in fitting if re.fullmatch(rf"(.*\.)?({pattern})", array.name.lower())), None)

    def choose(self, name: str | None, keyword: str = "variable", among: Sequence[Variable] = ()) -> Variable:
        """The array called `name`, or else the only one `among` those given, or else the one with the most axes."""
        found = arrays = [variable for variable in self.variables if variable.numeric]
        if not arrays:
            raise InputError(
                f"{self.path} holds no array of numbers. Found: {', '.join(map(str, self.variables)) or 'nothing'}. "
                "Save the data as a numeric array, outside any cell array or table."
            )
        if name is not None:
            name = name.strip("/").replace("/", ".")
            found = [a for a in arrays if a.name == name] or [a for a in arrays if f".{name}." in f".{a.name}."]
        most = max((len(array.long_axes) for array in found), default=0)
        found = [a for a in found if a in among] or [a for a in found if len(a.long_axes) == most]
        if len(found) == 1:
            return found[0]
        problem = "several candidate arrays:" if found else f"no array of numbers called {name!r}. It holds:"
        example = (found or among or arrays)[0].name
        raise InputError(
            f"{self.path} holds {problem} {', '.join(map(str, found or self.variables))}. "
            f'Choose one with {keyword}="{example}" or --{keyword.replace("_", "-")} {example}.'
        )

    def open(self, variable: Variable) -> Raster:
        source, stored, shape = f"{self.path} ({variable.name})", variable.stored, variable.shape
        if math.prod(shape) > MAX_VALUES:
            raise InputError(f"{source} is {over_limit(shape)}")
        if not isinstance(stored, str):
            with self._reading():  # pymatreader drops axes of length 1, such as the one row of a dark reference
                values = np.reshape(self._load_classic(variable.name) if stored is None else stored, shape)
            return Raster(source, self.format, shape, values.dtype, _cube(values).__getitem__, notes=[*self.notes])
        step = -1 if self.matlab else 1  # MATLAB stores its axes in reverse

        def read(block: Block) -> np.ndarray:
            with self._reading(), h5py.File(self.path, "r") as file:
                values = np.asarray(file[stored][block[: len(shape)][::step]])
            return _cube(values.T if self.matlab else values)

        with h5py.File(self.path, "r") as file:
            chunk, dtype = file[stored].chunks or (1, *file[stored].shape[1:]), file[stored].dtype
        raster = Raster(source, self.format, shape or (1,), dtype, read, (*chunk[::step], 1, 1)[:3])
        given = {key: np.ravel(value)[0] for key, value in variable.attributes.items() if np.size(value) == 1}
        numbers = {key: float(value) for key, value in given.items() if isinstance(value, np.number)}
        raster.nodata = numbers.get("_fillvalue", numbers.get("data_ignore_value", numbers.get("missing_value")))
        raster.scale, raster.offset = numbers.get("scale_factor") or 1.0, numbers.get("add_offset", 0.0)
        if "data_ignore_value" in numbers and raster.scale > 1:  # NEON's factor is a divisor, as ENVI's is
            raster.scale = 1 / raster.scale
        return raster

    def wavelengths(self, bands: int) -> np.ndarray | None:
        found = self._find("wavelengths?|wl|wvl|lambda", (bands,))
        unit = found.attributes.get("units", "") if found else ""
        unit = unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)
        return to_nanometres(self.open(found).read_all().ravel(), unit, bands) if found else None


def _cube(values: np.ndarray) -> np.ndarray:
    return values.reshape((*values.shape, 1, 1, 1)[: max(3, values.ndim)])


def _fields(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{name}.{key}", inner)
    elif isinstance(value, np.ndarray | int | float):
        yield name, np.asarray(value)
