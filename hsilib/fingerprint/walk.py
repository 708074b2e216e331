"""From a live object to the digests of all the code and constants that it uses."""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from inspect import unwrap
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from hsilib.fingerprint.source import digest, read

# The parts of hsilib that decide no result, or only its rounding. Like other libraries, they count by name alone.
UNCOUNTED = (
    *("hsilib.errors", "hsilib.files", "hsilib.fingerprint", "hsilib.metrics"),
    *("hsilib.datasets.catalog", "hsilib.datasets.downloads", "hsilib.datasets.readers", "hsilib.datasets.scene"),
    *("hsilib.training.cost", "hsilib.training.hardware", "hsilib.training.progress", "hsilib.training.replay"),
    "hsilib.training.settings",
)
PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, type(...))
ABSENT = object()


class Walk:
    """A function or class that can be imported gets an entry under its name. Any other is part of what uses it."""

    def __init__(self, package: str = "hsilib") -> None:
        self.package = package  # counted even if it is installed, as hsilib is
        self.entries: dict[str, str] = {}
        self.seen: dict[int, tuple[object, str]] = {}
        self.lasting = True  # it met hsilib's own definitions only, so `unchanged` can tell whether it still holds
        self.bindings: list[tuple[Mapping[str, Any], str, object]] = []
        self.functions: list[tuple[FunctionType, object, object]] = []
        self.containers: list[tuple[object, object]] = []
        self.classes: list[tuple[Mapping[str, Any], int]] = []

    def unchanged(self) -> bool:
        """Whether nothing that it met has been replaced since, by an assignment or a reload."""
        return (
            self.lasting
            and all(space.get(name, ABSENT) is value for space, name, value in self.bindings)
            and all(f.__code__ is code and f.__defaults__ is defaults for f, code, defaults in self.functions)
            and all(container == copy for container, copy in self.containers)
            and all(len(members) == count for members, count in self.classes)
        )

    def describe(self, value: Any) -> Any:
        if type(value) in PLAIN:
            return value
        if type(value) is tuple:
            return tuple(map(self.describe, value))
        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if id(value) not in self.seen:
            name = self.name_of(value)
            self.seen[id(value)] = value, name or "itself"  # for what refers back to it
            content = digest(self.content(value))
            if name:
                self.entries[name] = content
            else:
                self.seen[id(value)] = value, content
        return [self.seen[id(value)][1]]

    def name_of(self, value: Any) -> str | None:
        if not callable(value) or not isinstance(getattr(value, "__qualname__", None), str):
            return None
        module, name = getattr(value, "__module__", None) or "builtins", value.__qualname__
        found = module != "__main__" and vars(sys.modules.get(module, sys)).get(name) is value
        return f"{module}.{name}" if found and self.counts(module) else None

    def counts(self, module: str) -> bool:
        if (package := module.partition(".")[0]) == "hsilib":
            return not module.startswith(UNCOUNTED)
        if package == "__main__" or package not in sys.stdlib_module_names and package == self.package != "torch":
            counted = True
        else:
            counted = not _installed(package)
        self.lasting &= not counted
        return counted

    def content(self, value: Any) -> Any:
        if isinstance(value, type):
            return self.of_class(value) if self.counts(value.__module__) else _outsider(value)
        if isinstance(value, FunctionType) and self.counts(value.__globals__.get("__name__") or "__main__"):
            return self.of_function(value)
        if isinstance(value, MethodType):
            return self.describe((value.__func__, value.__self__))
        if isinstance(value, property):
            return self.describe((value.fget, value.fset))
        if isinstance(value, cached_property):
            return self.describe(value.func)
        if callable(value) or isinstance(value, classmethod):
            if wrapped := getattr(value, "__wrapped__", None):  # by another library's decorator
                return self.describe(wrapped) if self.counts(wrapped.__module__ or "builtins") else _outsider(value)
            if hasattr(value, "__name__") and not self.counts(type(value).__module__):
                owner = getattr(value, "__self__", None)
                return _outsider(value), None if isinstance(owner, ModuleType) else self.describe(owner)
        return self.of_data(value)

    def of_function(self, function: FunctionType) -> Any:
        code = function.__code__
        reading, cells = (
            read(code, code.co_filename),
            dict(zip(code.co_freevars, function.__closure__ or (), strict=True)),
        )
        self.functions.append((function, code, function.__defaults__))
        ours, used = function.__globals__.get("__name__", "").startswith("hsilib."), {}
        for name in reading.reads:
            if name in cells:
                used[name] = _held(cells[name])
            elif (value := self.bound(function.__globals__, name)) is not ABSENT:
                is_state = ours and name.startswith("_") and not (callable(value) or isinstance(value, (*PLAIN, tuple)))
                used[name] = None if is_state else value  # such as a cache
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        modules += [import_module(name) for name in reading.imports if _exists(name) and self.counts(name)]
        for module in modules:  # it grows by the submodules that are named
            for name in reading.attributes if self.counts(module.__name__) else ():
                if not name.startswith("__") and (value := self.bound(vars(module), name)) is not ABSENT:
                    used[f"{module.__name__}.{name}"] = value
                    modules += [value] * (isinstance(value, ModuleType) and value not in modules)
        return reading.digest, self.describe((function.__defaults__, function.__kwdefaults__, *used.items()))

    def of_class(self, cls: type, without: tuple[str, ...] = ()) -> Any:
        self.classes.append((vars(cls), len(vars(cls))))
        names = [name for name, value in vars(cls).items() if name not in without and self.is_written(cls, name, value)]
        members = [(name, self.describe(self.bound(vars(cls), name))) for name in sorted(names)]
        declared = vars(cls).get("__dataclass_fields__", {}).values()
        made = [(f.name, callable(f.default_factory) and f.default_factory) for f in declared if f.name not in without]
        return cls.__name__, self.describe((cls.__bases__, getattr(cls, "_fields", None), *made)), members

    def is_written(self, cls: type, name: str, value: Any) -> bool:
        """Python adds members of its own to a class, and other ones in each version."""
        if name.startswith("_abc_") or name == "__repr__" or name.startswith("__annotat"):
            return False
        if not (name.startswith("_") and name.endswith("_") or issubclass(cls, tuple)):
            return True
        function = unwrap(value.fget if isinstance(value, property) else value)  # type: ignore[arg-type]
        return isinstance(function, FunctionType) and not (
            function.__code__.co_qualname.startswith("__create_fn__")
            or function.__globals__.get("__name__", "").startswith("namedtuple_")
            or not self.counts(function.__globals__.get("__name__") or "__main__")
        )

    def of_data(self, value: Any) -> Any:
        if isinstance(value, dict | list | set):  # changed in place, it would still be the same object
            self.containers.append((value, value.copy()))
        if isinstance(value, dict):
            return [self.describe(item) for item in value.items()], "dict"
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(ascii(self.describe(item)) for item in value), "set"
        if is_dataclass(value):
            return self.describe((type(value), *(getattr(value, part.name, None) for part in fields(value))))
        if isinstance(value, torch.Tensor):
            return str(value.dtype), self.of_data(value.detach().cpu().double().numpy())
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        try:
            state = value.__reduce_ex__(4)  # what pickle would keep of it
        except (TypeError, ValueError, RuntimeError, AttributeError):  # such as a lock or an open file
            return self.describe(type(value))
        return state if isinstance(state, str) else self.describe((*state[:3], *(tuple(p or ()) for p in state[3:5])))

    def bound(self, space: Mapping[str, Any], name: str) -> Any:
        self.bindings.append((space, name, value := space.get(name, ABSENT)))
        return value


def _outsider(value: Any) -> str:
    """Libraries move their definitions between modules, so only the package and the name count."""
    return f"{(getattr(value, '__module__', None) or '').partition('.')[0].lstrip('_')}:{value.__name__}"


def _held(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _exists(module: str) -> bool:
    package = module.partition(".")[0]
    return bool(package) and (package in sys.modules or find_spec(package) is not None)


@cache
def _installed(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    loaded = sys.modules.get(package)
    spec = None if loaded or not package.isidentifier() else find_spec(package)
    path = Path(getattr(loaded, "__file__", None) or getattr(spec, "origin", None) or "")
    return bool({"site-packages", "dist-packages"} & set(path.parts))
