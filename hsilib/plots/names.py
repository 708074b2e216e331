"""What a reader is shown in place of hsilib's ids."""

from typing import Any

import pandas as pd

from hsilib.datasets import list_scenes, scene_info
from hsilib.runs.statistics import METRIC_NAMES, VERDICTS

HEADINGS = METRIC_NAMES | {"label": "", "metric": "", "percent": "Training share (%)", "lr": "Learning rate"}
HEADINGS |= {"ci_low": "Interval from", "ci_high": "Interval to"}


def heading(column: object) -> str:
    words = HEADINGS.get(str(column), str(column).replace("_", " "))
    return words[:1].upper() + words[1:]


def scene_title(name: str) -> str:
    """Of a benchmark scene or its fields. Any other name is a user's, and stays."""
    if name in list_scenes():
        return scene_info(name).title
    whole = name.removesuffix("_fields")
    return f"Fields of {scene_info(whole).title}" if whole in list_scenes() else name


def value(column: object, cell: Any) -> str:
    """A cell of a column such as `scene`, `split` or `verdict`."""
    if not isinstance(cell, str):
        return "" if pd.isna(cell) else f"{cell:.12g}" if isinstance(cell, float) else str(cell)
    if column == "scene":
        return scene_title(cell)
    if column == "verdict":
        return VERDICTS.get(cell, cell)
    return cell.replace("_", " ") if column in ("split", "reading", "status") else cell


def of_rows(rows: pd.DataFrame, columns: list[str]) -> list[str]:
    """A name for each row. The columns after the first are named too, where their values would not explain them."""

    def part(column: str, cell: Any) -> str:
        explains_itself = column in (columns[0], "label", "scene", "split", "method")
        return words if not (words := value(column, cell)) or explains_itself else f"{column} {words}"

    return [", ".join(filter(None, map(part, columns, row))) for row in rows[columns].itertuples(index=False)]
