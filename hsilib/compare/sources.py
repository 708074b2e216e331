"""The code that a comparison imports: the user's file of methods, and the course's protocols."""

import sys
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hsilib.errors import InputError, located
from hsilib.models import get_method, list_methods
from hsilib.workspace import BUNDLE, Workspace

_REGISTERED: dict[Path, list[str]] = {}  # a file is imported only once


def methods_in(path: Path) -> list[str]:
    """Import the file as a script beside it would, and name the methods that it registers. Workers import it again."""
    path = path.expanduser().absolute()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the Python file that registers your network.")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    invalidate_caches()
    spec = None if "." in path.stem else find_spec(path.stem)
    if Path(getattr(spec, "origin", None) or "").resolve() != path.resolve():
        raise InputError(f"Python cannot import {path.name}, or has another module of that name. Rename it my_net.py.")
    before = {name: get_method(name).factory for name in list_methods()}
    with located(f"Importing {path.name} failed."):
        module = import_module(path.stem)
    names = _REGISTERED.setdefault(path, [])
    for method in (get_method(name) for name in list_methods() if name not in names):
        its_own = method.factory.__module__ == module.__name__ or before.get(method.name) is not method.factory
        if its_own and not method.built_in:
            names.append(method.name)
    if not names:
        raise InputError(
            f"{path.name} registers no method. Add: from hsilib.models import Inputs, register; "
            'register("mine", inputs=Inputs(patch=5))(lambda bands, patch, classes: Net(bands, classes))'
        )
    return names


def protocols(workspace: Workspace) -> ModuleType:
    """`experiments.baselines` of the course. The user's project may have a package of that name too, which stays."""

    def taken_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "experiments"}

    own = (workspace.notebooks / "experiments/baselines.py").exists()
    theirs = taken_out()
    sys.path.insert(0, folder := str(workspace.notebooks if own else BUNDLE / "notebooks"))
    try:
        return import_module("experiments.baselines")
    finally:
        sys.path.remove(folder)
        taken_out()
        sys.modules.update(theirs)
