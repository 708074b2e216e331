"""A folder of records, one file each. Two stores merge by copying the files of one into the other."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from hsilib.files import write
from hsilib.runs.record import DamagedRecordError, Record
from hsilib.runs.run import Run, key_of
from hsilib.workspace import RECORDS, Workspace


@dataclass(frozen=True)
class Store:
    folder: Path
    others: tuple[Path, ...] = ()  # read from, never written to

    @classmethod
    def of(cls, workspace: Workspace) -> "Store":
        return cls(workspace.records, tuple(folder / RECORDS for folder in workspace.reads))

    def __contains__(self, run: Run) -> bool:
        """Whether the folder has a file for `run`, sound or damaged."""
        return self.path(run).exists()

    def path(self, run: Run) -> Path:
        return _path(self.folder, run)

    def seems_whole(self, run: Run) -> bool:
        """A quick look, which notices a file that was cut short but no damage inside one."""
        paths = (_path(folder, run) for folder in (self.folder, *self.others))
        return any(map(zipfile.is_zipfile, paths))

    def lock(self, run: Run) -> BaseFileLock:
        """Held by the job that is training `run`. The system releases it if that job is killed."""
        return FileLock(self.folder / ".locks" / run.key)

    def load(self, run: Run) -> Record | None:
        """The run's record, if there is one. Raises `DamagedRecordError` if its file cannot be trusted."""
        for folder in (self.folder, *self.others):
            path = _path(folder, run)
            if path.exists():
                record = Record.from_bytes(path.read_bytes(), str(path))
                if key_of(record.run) != run.key:
                    raise DamagedRecordError(f"{path} is damaged (it holds another run)")
                return record
        return None

    def save(self, run: Run, record: Record) -> None:
        write(_path(self.folder, run), record.to_bytes())


def _path(folder: Path, run: Run) -> Path:
    return folder / f"{run.key}.npz"
