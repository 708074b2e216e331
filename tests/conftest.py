import os
from collections.abc import Callable
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_file() -> Callable[[str], Path]:
    """Finds a file by name under $HSILIB_DATA, or skips the test. Such files may not be redistributed."""

    def find(name: str) -> Path:
        folder = os.environ.get("HSILIB_DATA")
        found = sorted(Path(folder).rglob(name)) if folder else []
        if not found:
            pytest.skip(f"{name} is not under $HSILIB_DATA")
        return found[0]

    return find
