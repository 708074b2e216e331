"""A notebook as `hsilib reproduce` sees it: a name, parameters, and a list of runs."""

import ast
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsilib.errors import InputError, unknown
from hsilib.workspace import Workspace

if TYPE_CHECKING:
    from hsilib.runs import Run


@dataclass(frozen=True)
class Notebook:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def cells(self) -> list[tuple[str, list[str]]]:
        """The source and the tags of each cell."""
        try:
            cells = json.loads(self.path.read_bytes())["cells"]
            return [("".join(cell["source"]), cell["metadata"].get("tags", [])) for cell in cells]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is not a notebook ({error}). Restore it from version control.") from None

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The literals of the cell tagged `parameters`."""
        return self._execute("parameters", {})

    def runs(self, **parameters: Any) -> list["Run"]:
        """Execute the cells tagged `plan`, which need no kernel and train nothing, and read their variable `runs`."""
        runs = self._execute("plan", self.defaults | parameters).get("runs", [])
        return [run for group in (runs.values() if isinstance(runs, dict) else [runs]) for run in group]

    def _execute(self, tag: str, names: dict[str, Any]) -> dict[str, Any]:
        sys.path.insert(0, str(self.path.parent))
        try:
            for number, (source, tags) in enumerate(self.cells, start=1):
                if tag in tags:
                    try:
                        exec(compile(source, self.name, "exec"), names)
                    except InputError as error:
                        raise InputError(f"{self.name}: {error}") from None
                    except Exception as error:
                        raise InputError(failure(self.name, number, source, repr(error))) from None
        finally:
            sys.path.remove(str(self.path.parent))
        return {name: value for name, value in names.items() if not name.startswith("__")}


def failure(notebook: str, number: int, source: str, error: str) -> str:
    return f"{notebook} failed in cell {number} ({source.strip().splitlines()[0][:60]}): {error}"


def select(workspace: Workspace, only: Iterable[str] = ()) -> list[Notebook]:
    """The notebooks that `only` names by number, by paper or in full; all of them if it is empty."""
    notebooks = [Notebook(path) for path in sorted(workspace.notebooks.glob("[0-9][0-9]_*.ipynb"))]
    names = {notebook: {notebook.name, *notebook.name.split("_")[:2]} for notebook in notebooks}
    wanted = {Path(name).stem.lower().zfill(2) for name in only}
    for name in wanted - set().union(*names.values()):
        raise unknown("notebook", name, {part for notebook in notebooks for part in notebook.name.split("_")[:2]})
    return [notebook for notebook in notebooks if not wanted or wanted & names[notebook]]


def runs_of(number: str, **parameters: Any) -> list["Run"]:
    """The runs that another notebook lists, with those of `parameters` that it has."""
    workspace = Workspace.current()
    (notebook,) = select(workspace, [number])
    values = quick_values(notebook.defaults) if workspace.quick else {}
    return notebook.runs(**values | {name: value for name, value in parameters.items() if name in notebook.defaults})


def quick_values(defaults: dict[str, Any]) -> dict[str, Any]:
    """One seed, and the two ends of every list of numbers."""
    values: dict[str, Any] = seed_values(defaults, 1)
    for name, value in defaults.items():
        if isinstance(value, list) and len(value) > 2 and not isinstance(value[0], str):
            values[name] = [value[0], value[-1]]
    return values


def seed_values(defaults: dict[str, Any], seeds: int) -> dict[str, int]:
    return {name: seeds for name in defaults if name.endswith("seeds")}


def parse_value(name: str, text: str, default: Any) -> Any:
    """Command-line `text` as a value of the same type as the parameter's `default`."""
    if isinstance(default, list):
        items = [item.strip("\"' ") for item in re.split(r"[,\s]+", text.strip("[] ")) if item]
        if not items:
            raise InputError(f"The parameter {name} cannot be empty. Give a list such as {default}.")
        example = "" if not default or isinstance(default[0], str) else 0.5  # a list of numbers may mix both kinds
        return [parse_value(name, item, example) for item in items]
    if isinstance(default, str | None):  # notebooks run in their own folder, so a path has to be made absolute
        return str(Path(text).expanduser().resolve()) if text and name.endswith(("_dir", "_file")) else text
    try:
        value = ast.literal_eval(text.strip().capitalize())
    except (ValueError, SyntaxError):
        value = None
    if type(value) is not type(default) and (type(value), type(default)) != (int, float):
        kind = {bool: "true or false", int: "a whole number", float: "a number"}[type(default)]
        raise InputError(f"The parameter {name} cannot be {text!r}. Give {kind}.")
    if name.endswith("seeds") and value < 1:
        raise InputError(f"The parameter {name} is the number of seeds. Give 1 or more.")
    return value
