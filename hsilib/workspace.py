"""Where notebooks, records and figures lie."""

import os
from dataclasses import dataclass
from pathlib import Path

from hsilib.errors import unknown

MODES = ("main", "custom", "fresh", "quick")


@dataclass(frozen=True)
class Workspace:
    """Only `hsilib reproduce` uses the mode `main`, which writes the committed folders. The rest write to `build/`.

    `custom` (changed parameters, or a notebook run by hand) also reads the committed records.
    """

    root: Path
    mode: str = "custom"

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise unknown("HSILIB_MODE", self.mode, MODES)

    @classmethod
    def current(cls) -> "Workspace":
        """The one that `hsilib reproduce` handed down, or else the checkout around the current folder."""
        here = Path(os.environ.get("HSILIB_ROOT") or Path.cwd()).resolve()
        root = next((folder for folder in (here, *here.parents) if cls(folder).published.is_dir()), here)
        return cls(root, os.environ.get("HSILIB_MODE", "custom"))

    @staticmethod
    def handed_down() -> bool:
        """Whether `hsilib reproduce` is running this process, so that nobody is watching it."""
        return "HSILIB_MODE" in os.environ

    def variables(self) -> dict[str, str]:
        """The environment in which `current` gives this workspace."""
        return {"HSILIB_ROOT": str(self.root), "HSILIB_MODE": self.mode}

    @property
    def quick(self) -> bool:
        return self.mode == "quick"

    @property
    def notebooks(self) -> Path:
        return self.root / "notebooks"

    @property
    def published(self) -> Path:
        return self.root / "results" / "published"

    @property
    def weights(self) -> Path:
        return self.root / "results" / "weights"

    @property
    def build(self) -> Path:
        return self.root / "build" / self.mode

    @property
    def figures(self) -> Path:
        return self._output / "figures"

    @property
    def records(self) -> Path:
        return self._output / "results" / "runs"

    @property
    def _output(self) -> Path:
        return self.root if self.mode == "main" else self.build
