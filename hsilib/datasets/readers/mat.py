"""MATLAB files of every version. Arrays are listed from their headers, and only the chosen one is loaded."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.datasets.readers.raster import MAX_VALUES, Raster, over_limit
from hsilib.datasets.readers.wavelengths import to_nanometres
from hsilib.errors import InputError

TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
WAVELENGTH_NAMES = {"wavelength", "wavelengths", "wl", "wvl", "lambda"}


@dataclass(frozen=True)
class Variable:
    name: str  # "scene.cube" for a field of a struct
    shape: tuple[int, ...]
    type: str  # NumPy's name for numbers, MATLAB's for anything else

    @property
    def numeric(self) -> bool:
        return self.type in (*TYPES.values(), "sparse") and 0 not in self.shape

    @property
    def long_axes(self) -> tuple[int, ...]:
        return tuple(size for size in self.shape if size > 1)

    def __str__(self) -> str:
        return f"{self.name} {self.shape} {self.type}"


class MatFile:
    def __init__(self, path: Path) -> None:
        from scipy.io.matlab import matfile_version, whosmat

        self.path = path
        self._structs: dict[str, Any] = {}  # the fields of structs that had to be loaded to be listed
        with path.open("rb") as file, self._reading():
            self.version = ("4", "5", "7.3")[matfile_version(file)[0]]
            self.variables = self._list_hdf5() if self.version == "7.3" else self._list_classic(whosmat(file))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which are never used
                yield
        except MemoryError:
            raise
        except Exception as error:  # SciPy, zlib and h5py share no type of error for a damaged file
            raise InputError(
                f"{self.path} is not a MAT file, or is damaged or cut short ({error}). Copy or save it again."
            ) from error

    def _list_hdf5(self) -> list[Variable]:
        import h5py

        found = []

        def add(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset) and not name.startswith("#"):
                kind = np.bytes_(item.attrs.get("MATLAB_class", item.dtype.name)).decode()
                shape = (0, 0) if "MATLAB_empty" in item.attrs else item.shape[::-1]
                found.append(Variable(name.replace("/", "."), shape, TYPES.get(kind, kind)))

        with h5py.File(self.path, "r") as file:
            file.visititems(add)
        return found

    def _list_classic(self, listing: list[tuple[str, tuple[int, ...], str]]) -> list[Variable]:
        """A struct hides its fields until it is loaded. MATLAB keeps those under 2 GB before version 7.3."""
        from pymatreader import read_mat

        found = []
        for name, shape, kind in listing:
            if kind == "struct" and math.prod(shape) == 1:
                for field, value in _fields(name, read_mat(self.path, variable_names=[name])[name]):
                    self._structs[field] = value
                    if isinstance(value, np.ndarray):
                        found.append(Variable(field, value.shape, value.dtype.name))
            elif not name.startswith("__"):
                found.append(Variable(name, shape, TYPES.get(kind, kind)))
        return found

    def choose(self, name: str | None, keyword: str = "variable", among: Sequence[Variable] = ()) -> Variable:
        """The array called `name`, or else the only one `among` those given, or else the one with the most axes."""
        arrays = [variable for variable in self.variables if variable.numeric]
        if not arrays:
            raise InputError(
                f"{self.path} holds no array of numbers. Found: {_listed(self.variables)}. "
                "Save the data as a numeric array, outside any cell array or table."
            )
        if name is None:
            most = max(len(array.long_axes) for array in arrays)
            found = list(among) or [array for array in arrays if len(array.long_axes) == most]
        else:
            found = [array for array in arrays if array.name == name] or [
                array for array in arrays if array.name.startswith(f"{name}.") or array.name.endswith(f".{name}")
            ]
            most = max((len(array.long_axes) for array in found), default=0)
            found = [a for a in found if a in among] or [a for a in found if len(a.long_axes) == most]
        if len(found) == 1:
            return found[0]
        problem = "several candidate arrays:" if found else f"no array of numbers called {name!r}. It holds:"
        example = (found or among or arrays)[0].name
        raise InputError(
            f"{self.path} holds {problem} {_listed(found or self.variables)}. "
            f'Choose one with {keyword}="{example}" or --{keyword.replace("_", "-")} {example}.'
        )

    def load(self, variable: Variable) -> np.ndarray:
        from pymatreader import read_mat

        if math.prod(variable.shape) > MAX_VALUES:
            raise InputError(f"{self.path} ({variable.name}) is {over_limit(variable.shape)}")
        if variable.name in self._structs:
            return self._structs[variable.name]
        parts = variable.name.split(".")
        others = {other.name.rpartition(".")[2] for other in self.variables} - set(parts)
        with self._reading():
            loaded = read_mat(self.path, variable_names=parts[:1], ignore_fields=others)
            value = dict(_fields(parts[0], loaded[parts[0]]))[variable.name]
            # pymatreader drops axes of length 1, such as the one row of a dark reference
            return np.asarray(value.toarray() if hasattr(value, "toarray") else value).reshape(variable.shape)

    def open(self, variable: Variable) -> Raster:
        values = self.load(variable)
        cube = values.reshape((*values.shape, 1, 1)[: max(3, values.ndim)])
        source = f"{self.path} ({variable.name})"
        return Raster(source, f"MAT version {self.version}", values.shape, values.dtype, cube.__getitem__)

    def wavelengths(self, bands: int) -> np.ndarray | None:
        for variable in self.variables:
            named = variable.name.rpartition(".")[2].lower() in WAVELENGTH_NAMES
            if named and variable.numeric and variable.long_axes == (bands,):
                return to_nanometres(self.load(variable).ravel(), "", bands)
        return None


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{name}.{key}", inner)
    else:
        yield name, value


def _listed(variables: Sequence[Variable]) -> str:
    return ", ".join(map(str, variables)) or "nothing"
