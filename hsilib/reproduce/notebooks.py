"""A notebook as `hsilib reproduce` sees it: a name, parameters, and a list of runs."""

import ast
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from inspect import signature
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
    def _content(self) -> tuple[list[tuple[str, list[str]]], dict[str, Any]]:
        try:
            content = json.loads(self.path.read_bytes())
            cells = [("".join(cell["source"]), cell["metadata"].get("tags", [])) for cell in content["cells"]]
            return cells, content["metadata"].get("hsilib", {})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is not a notebook ({error}). Restore it from version control.") from None

    @property
    def cells(self) -> list[tuple[str, list[str]]]:
        """The source and the tags of each cell."""
        return self._content[0]

    @property
    def metadata(self) -> dict[str, Any]:
        """Its `experiments`; and from its last plain execution, the `defaults` and a digest of the `code`."""
        return self._content[1]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The literals of the cell tagged `parameters`."""
        try:
            return literals("\n".join(source for source, tags in self.cells if "parameters" in tags))
        except (ValueError, SyntaxError, AttributeError):
            raise InputError(f"{self.name}: its parameters cell may hold only lines such as: epochs = 100") from None

    def runs(self, **parameters: Any) -> list["Run"]:
        """Of all its experiments."""
        values, runs = self.defaults | parameters, []
        importable(self.path.parent)
        for name in self.metadata.get("experiments", []):
            module, _, function = name.rpartition(".")
            try:
                runs += runs_of(getattr(import_module(f"experiments.{module}"), function), values)
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
            except Exception as error:
                raise InputError(f"{self.name}: its experiment {name} failed with {error!r}") from None
        return runs


def runs_of(experiment: Callable[..., list["Run"]], parameters: Mapping[str, Any]) -> list["Run"]:
    """The experiment gets those of the parameters that its signature names."""
    return experiment(**{name: parameters[name] for name in signature(experiment).parameters if name in parameters})


def literals(source: str) -> dict[str, Any]:
    """The values that lines such as `epochs = 100` give. Nothing is executed."""
    lines: list[Any] = ast.parse(source).body
    return {target.id: ast.literal_eval(line.value) for line in lines for target in line.targets}


def importable(notebooks: Path) -> None:
    """Let `experiments` and `diagrams` be imported from any folder."""
    if str(notebooks) not in sys.path:
        sys.path.insert(0, str(notebooks))


def inventory(workspace: Workspace) -> Any:
    """The course's module that names its tables and figures and writes their index, if it has one."""
    importable(workspace.notebooks)
    return (
        import_module("experiments.inventory") if (workspace.notebooks / "experiments/inventory.py").exists() else None
    )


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


def quick_values(defaults: dict[str, Any]) -> dict[str, Any]:
    """One seed, and the two ends of every list of numbers."""
    values: dict[str, Any] = seed_values(defaults, 1)
    for name, value in defaults.items():
        if isinstance(value, list) and len(value) > 2 and not isinstance(value[0], str):
            values[name] = [value[0], value[-1]]
    return values


def changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are not at their defaults, of those that bear on a result."""
    return {name: value for name, value in values.items() if value != defaults.get(name) and name != "long_training"}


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
        kind = {bool: "true or false", int: "a whole number", float: "a number"}.get(type(default))
        if kind is None:
            raise InputError(f"The parameter {name} cannot be set from the command line. Edit the notebook.")
        raise InputError(f"The parameter {name} cannot be {text!r}. Give {kind}.")
    if name.endswith("seeds") and value < 1:
        raise InputError(f"The parameter {name} is the number of seeds. Give 1 or more.")
    return value
