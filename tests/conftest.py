import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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


@pytest.fixture(scope="session")
def pines():
    from hsilib import load_scene

    return load_scene("indian_pines")


@pytest.fixture(scope="session")
def small(pines):
    """A real 24 x 30 window whose class ids have gaps."""
    from hsilib import Scene

    window = np.s_[10:34, 8:38]
    labels = pines.labels[window]
    names = {class_id: pines.class_names[class_id] for class_id in np.unique(labels[labels > 0]).tolist()}
    return Scene("window", pines.cube[window].copy(), labels.copy(), names, pines.wavelengths)


@pytest.fixture(autouse=True)
def _own_workspace(tmp_path, monkeypatch):
    """No test writes into the checkout."""
    monkeypatch.setenv("HSILIB_ROOT", str(tmp_path))
    monkeypatch.delenv("HSILIB_JOB", raising=False)
    monkeypatch.setattr("hsilib.workspace.Workspace.active", None)


@pytest.fixture
def own_experiments(monkeypatch):
    """For a test with a course of its own, whose package `experiments` is not the checkout's."""

    def forget():
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "experiments"}

    monkeypatch.setattr(sys, "path", list(sys.path))
    before = forget()
    yield
    forget()
    sys.modules.update(before)
