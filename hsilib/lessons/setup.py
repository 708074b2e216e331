"""The call that a lesson makes after its parameters."""

import math
from dataclasses import replace
from typing import Any

from hsilib.errors import unknown
from hsilib.reproduce.notebooks import changes, inventory, literals, parse_value, select
from hsilib.workspace import Workspace

# Estimated seconds of training that a lesson starts by itself, in all, as long as `long_training` is not set.
AS_IT_STANDS, WITH_CHANGES = 60, 600


def start(lesson: str, names: dict[str, Any]) -> None:
    """`start("42", globals())` sets a lesson up, wherever it is run from and with or without a checkout.

    It makes `experiments` and `diagrams` importable, gives each parameter the type of its default, has tables and
    figures name the parameters that were changed, and lets `collect` train what has no record, if that is brief.
    """
    workspace = Workspace.current()
    course = inventory(workspace)
    workspace = replace(workspace, titles=course.TITLES if course else {})
    if not workspace.driven:
        (notebook,) = select(workspace, [lesson])
        defaults = notebook.defaults | notebook.metadata.get("defaults", {})  # the cell may be edited and saved
        values = {name: _typed(name, names[name], defaults[name]) for name in notebook.defaults if name in names}
        for source in (source for source in names.get("In", []) if source.startswith("# Parameters\n")):
            for name in literals(source).keys() - defaults.keys():  # papermill only warns of a misspelt one
                raise unknown("parameter", name, defaults)
        names.update(values)
        changed = changes(values, defaults)
        allowance = math.inf if values.get("long_training") else WITH_CHANGES if changed else AS_IT_STANDS
        allowance = allowance if "long_training" in values else 0  # such a lesson only reads records
        workspace = replace(workspace, lesson=notebook.name, changed=changed, allowance=allowance)
    Workspace.active = workspace


def _typed(name: str, value: Any, default: Any) -> Any:
    """papermill's -p hands over `false` and `[1, 2]` as text, and a list of one as a number."""
    if isinstance(value, str) and value != default:
        return parse_value(name, value, default)
    return [value] if isinstance(default, list) and isinstance(value, int | float) else value
