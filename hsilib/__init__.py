"""Hyperspectral image classification. Names are imported on first use, so `import hsilib` is quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsilib.classifier import Classifier
    from hsilib.datasets import Scene, load_scene
    from hsilib.datasets.readers import read_scene
    from hsilib.errors import InputError
    from hsilib.runs import Run, collect

__all__ = ["Classifier", "InputError", "Run", "Scene", "collect", "load_scene", "read_scene"]

_MODULES = {
    "Classifier": "classifier",
    "InputError": "errors",
    "Run": "runs",
    "Scene": "datasets",
    "collect": "runs",
    "load_scene": "datasets",
    "read_scene": "datasets.readers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hsilib' has no attribute {name!r}")
    return getattr(import_module(f"hsilib.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
