"""Class names given by the user, as a dict or a CSV file of id and name."""

import csv
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from hsilib.datasets.readers.files import PathLike, local_file
from hsilib.errors import InputError

WHOLE_NUMBER = re.compile(r"\d+([.,]0*)?")
HEADINGS = ("id", "classid", "value", "code"), ("name", "classname")
EXPECTED = 'Each line needs a class id and a name, as in "3,Winter wheat".'


def read_class_names(names: Mapping[int, str] | PathLike) -> dict[int, str]:
    if isinstance(names, str | os.PathLike):
        return _read_csv(local_file(names))
    if not isinstance(names, Mapping) or not all(WHOLE_NUMBER.fullmatch(str(key)) for key in names):
        raise InputError(f"class_names is {names!r:.60}. Give a dict by class id, as {{1: 'Wheat'}}, or a CSV path.")
    return {int(float(key)): str(name) for key, name in names.items()}


def _has_id(row: list[str]) -> bool:
    return any(row[1:]) and any(map(WHOLE_NUMBER.fullmatch, row))


def _rows(path: Path, delimiter: str) -> dict[int, list[str]]:
    """By line number."""
    with path.open(encoding="utf-8-sig") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [tidy(cell) for cell in row]) for row in reader]
    return {line: row for line, row in rows if any(row) and not row[0].startswith("#")}


def _read_csv(path: Path) -> dict[int, str]:
    try:
        rows = max((_rows(path, mark) for mark in "\t;,"), key=lambda table: sum(map(_has_id, table.values())))
        start = min(line for line, row in rows.items() if _has_id(row))
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path} cannot be read ({error}). Save it as "CSV UTF-8".') from error
    except ValueError:
        raise InputError(f"{path} holds no class names. {EXPECTED}") from None
    heading = [[], *(row for line, row in rows.items() if line < start and sum(map(bool, row)) > 1)][-1]
    # The columns go by their headings, or else are the only number and the only text.
    titles = [re.sub(r"[\W_]", "", title.lower()) for title in heading]
    ids, texts = ([titles.index(title) for title in known if title in titles][:1] for known in HEADINGS)
    ids = ids or [column for column, cell in enumerate(rows[start]) if WHOLE_NUMBER.fullmatch(cell)]
    texts = texts or [column for column, cell in enumerate(rows[start]) if cell and not WHOLE_NUMBER.fullmatch(cell)]
    if len(ids) != 1 or len(texts) != 1:
        raise InputError(
            f'{path} is unclear in {rows[start]}. Head those columns "id" and "name", and quote any comma.'
        )

    names: dict[int, str] = {}
    for line, row in ((line, row) for line, row in rows.items() if line >= start and row != heading):
        if any(row[len(heading or rows[start]) :]):
            raise InputError(f"{path}, line {line}, has too many columns: {row}. Put quotes around the name.")
        number, name = (dict(enumerate(row)).get(column, "") for column in ids + texts)
        if not WHOLE_NUMBER.fullmatch(number):
            raise InputError(f"{path}, line {line}, has no class id: {row}. {EXPECTED}")
        if names.setdefault(int(re.split("[.,]", number)[0]), name) != name:
            raise InputError(f"{path}, line {line}, gives class {number} a second name, {name!r}. Keep one of them.")
    return names


def tidy(name: str) -> str:
    """One space stands for any run of blanks, line breaks and control characters."""
    return re.sub(r"[\s\x00-\x1f]+", " ", unicodedata.normalize("NFC", name)).strip()
