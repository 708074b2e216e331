"""Where a job reads and writes, and what its tables and figures have to say about it."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

PACKAGE = Path(__file__).parent
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parent  # or an editable install's checkout
RECORDS = Path("results/runs")


@dataclass(frozen=True)
class Workspace:
    """One folder that is written, and a list of folders whose records are read."""

    root: Path  # holds notebooks/ and results/
    out: Path  # gets figures/ and results/runs. Only a plain call of `hsilib reproduce` sets it to `root`
    reads: tuple[Path, ...] = ()  # besides `out`
    quick: bool = False  # every run is replaced by its tiny version
    driven: bool = False  # `hsilib reproduce` has done the training, and nobody is watching
    lesson: str = ""  # the notebook that is running
    changed: dict[str, Any] = field(default_factory=dict)  # its parameters that are not at their defaults
    allowance: float = 0  # the estimated seconds of training that `collect` may start without being asked
    titles: dict[str, str] = field(default_factory=dict, repr=False)  # of the tables and figures that have a set one

    active: ClassVar["Workspace | None"] = None  # that of the lesson in this process

    @classmethod
    def current(cls) -> "Workspace":
        """The running lesson's, or the one that `hsilib reproduce` handed down, or else that of work done by hand."""
        if cls.active:
            return cls.active
        if job := os.environ.get("HSILIB_JOB"):
            values = json.loads(job)
            paths = {"root": Path(values["root"]), "out": Path(values["out"]), "reads": (*map(Path, values["reads"]),)}
            return cls(**values | paths)
        home = cls.home()
        root = home if is_course(home) or os.environ.get("HSILIB_ROOT") else BUNDLE
        return cls(root, home / "build" / "custom", (root,))

    @staticmethod
    def home() -> Path:
        """The checkout around $HSILIB_ROOT or the current folder; without a checkout, that folder itself."""
        here = Path(os.environ.get("HSILIB_ROOT") or Path.cwd()).resolve()
        return next(filter(is_course, (here, *here.parents)), here)

    def variables(self) -> dict[str, str]:
        """The environment in which `current` gives this workspace."""
        return {"HSILIB_JOB": json.dumps(vars(self), default=str)}

    @property
    def tracked(self) -> bool:
        """Whether it writes the files that are committed."""
        return self.out == self.root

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
        """For what is never committed."""
        return self.root / "build" / "main" if self.tracked else self.out

    @property
    def figures(self) -> Path:
        return self.out / "figures"

    @property
    def records(self) -> Path:
        return self.out / RECORDS


def is_course(folder: Path) -> bool:
    return (folder / "results" / "published").is_dir()
