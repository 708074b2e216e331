"""Lessons that list their runs in cells tagged `plan`, and not as experiments."""

from typing import TYPE_CHECKING, Any

from hsilib.errors import InputError
from hsilib.reproduce.notebooks import Notebook, importable, quick_values, select
from hsilib.workspace import Workspace

if TYPE_CHECKING:
    from hsilib.runs import Run


def planned(notebook: Notebook, names: dict[str, Any]) -> list["Run"]:
    importable(notebook.path.parent)
    try:
        for source, tags in notebook.cells:
            if "plan" in tags:
                exec(compile(source, notebook.name, "exec"), names)
    except InputError as error:
        raise InputError(f"{notebook.name}: {error}") from None
    runs = names.get("runs", [])
    return [run for group in (runs.values() if isinstance(runs, dict) else [runs]) for run in group]


def runs_of(number: str, **parameters: Any) -> list["Run"]:
    """The runs that another notebook lists, with those of `parameters` that it has."""
    workspace = Workspace.current()
    (notebook,) = select(workspace, [number])
    values = quick_values(notebook.defaults) if workspace.quick else {}
    return notebook.runs(**values | {name: value for name, value in parameters.items() if name in notebook.defaults})
