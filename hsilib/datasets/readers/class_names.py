"""Class names given by the user, as a dict or a CSV file of id and name."""

import csv
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from hsilib.datasets.readers.files import PathLike, local_file
from hsilib.errors import InputError

WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0*)?")
BLANKS = re.compile(r"[\s\x00-\x1f]+")  # with line breaks and other control characters
ID_HEADINGS = ("id", "classid", "value", "code")
NAME_HEADINGS = ("name", "classname")
EXPECTED = 'Each line needs a class id and a name, as in "3,Winter wheat".'

Rows = dict[int, list[str]]  # by line number


def read_class_names(names: Mapping[int, str] | PathLike) -> dict[int, str]:
    if not isinstance(names, Mapping):
        if not isinstance(names, str | os.PathLike):
            raise InputError(
                f"class_names is a {type(names).__name__}. Give a dict such as {{1: 'Wheat'}}, or a CSV path."
            )
        return _read_csv(local_file(names))
    for key in names:
        if _class_id(str(key)) is None:
            raise InputError(f"class_names has the key {key!r}. Its keys must be class ids, as in {{1: 'Wheat'}}.")
    return {int(float(key)): str(name) for key, name in names.items()}


def _class_id(cell: str) -> int | None:
    match = WHOLE_NUMBER.fullmatch(cell)
    return int(match[1]) if match else None


def _has_id(row: list[str]) -> bool:
    return any(row[1:]) and any(_class_id(cell) is not None for cell in row)


def _rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [BLANKS.sub(" ", cell).strip() for cell in row]) for row in reader]
    return {line: row for line, row in rows if any(row) and not row[0].startswith("#")}


def _read_csv(path: Path) -> dict[int, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [_rows(text, delimiter) for delimiter in "\t;,"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path} is not a CSV file in UTF-8. Save it as "CSV UTF-8".') from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
    rows = max(tables, key=lambda table: sum(map(_has_id, table.values())))
    start = next((line for line, row in rows.items() if _has_id(row)), None)
    if start is None:
        raise InputError(f"{path} holds no class names. {EXPECTED}")
    above = [row for line, row in rows.items() if line < start and sum(map(bool, row)) > 1]
    heading = above[-1] if above else []
    id_column, name_column = _columns(path, heading, rows[start])

    names: dict[int, str] = {}
    for line, row in rows.items():
        if line < start or row == heading:
            continue
        if any(row[len(heading or rows[start]) :]):
            raise InputError(f"{path}, line {line}, has too many columns: {row}. Put quotes around the name.")
        cells = dict(enumerate(row))
        class_id = _class_id(cells.get(id_column, ""))
        if class_id is None:
            raise InputError(f"{path}, line {line}, has no class id: {row}. {EXPECTED}")
        name = cells.get(name_column, "")
        if names.setdefault(class_id, name) != name:
            raise InputError(f"{path}, line {line}, gives class {class_id} a second name, {name!r}. Keep one of them.")
    return names


def _columns(path: Path, heading: list[str], first: list[str]) -> tuple[int, int]:
    """The columns of the id and the name: by their headings, or else the only number and the only text."""
    titles = [re.sub(r"[\W_]", "", title.lower()) for title in heading]
    numbers = [column for column, cell in enumerate(first) if _class_id(cell) is not None]
    ids = [titles.index(title) for title in ID_HEADINGS if title in titles][:1] or numbers
    texts = [column for column, cell in enumerate(first) if cell and column not in numbers]
    names = [titles.index(title) for title in NAME_HEADINGS if title in titles][:1] or texts
    if len(ids) != 1 or len(names) != 1:
        raise InputError(
            f'{path} does not say which of {first} is the id and which the name. Head those columns "id" and "name", '
            "and put quotes around any name that holds a comma."
        )
    return ids[0], names[0]
