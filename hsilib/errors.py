"""The one exception that users are meant to read."""

import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from traceback import extract_tb


class InputError(ValueError):
    """Bad input. The message says what was found, what was expected and what to do, so it needs no traceback."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`."""
    names = sorted(choices)
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or '(none)'}.")


@contextmanager
def located(hint: str = "") -> Iterator[None]:
    """Turn an error in a user's own code into one line that names its file and line, and ends with `hint`.

    Without a hint, an error that passed through none of the user's code stays as it is.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        frames = [frame for frame in extract_tb(error.__traceback__) if _is_users(frame.filename)]
        if not frames and not hint:
            raise
        place = "".join(f"{f.filename}, line {f.lineno}{f', at `{f.line}`' * bool(f.line)}: " for f in frames[-1:])
        words = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{place}{type(error).__name__}: {words}. {hint}".strip()) from error


def _is_users(filename: str) -> bool:
    path, libraries = Path(filename), (Path(__file__).parent, Path(sysconfig.get_path("stdlib")))
    installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, libraries))
    return not installed and not filename.startswith("<frozen")
