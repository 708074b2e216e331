"""Finding a benchmark file: in $HSILIB_DATA, then in the user's cache, then at its mirrors."""

import hashlib
import math
import os
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.errors import InputError

CUBE_SUFFIXES = (".mat", ".npy", ".tif", ".tiff", ".h5", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip")


class MissingFileError(InputError):
    """A benchmark file is not on this machine and could not be downloaded."""


@dataclass(frozen=True)
class RemoteFile:
    name: str
    sha256: str = ""
    urls: list[str] = field(default_factory=list)
    array: dict[str, Any] | None = None  # a cube's shape and dtype, and the SHA-256 of its bytes in C order
    source: str = ""  # what to build it from, if it has no mirror

    def local_array(self, variable: str | None = None) -> np.ndarray | None:
        """The cube, from any file on this machine that holds its values. Files with the likeliest names come first."""
        from hsilib.datasets.readers import read_array

        if self.array is None:
            return None
        shape, dtype = tuple(self.array["shape"]), self.array["dtype"]
        files = [path for path in _local_files("*") if path.suffix.lower() in CUBE_SUFFIXES]
        files = [path for path in files if 0.2 < path.stat().st_size / math.prod(shape) < 9]  # bytes per value
        for path in sorted(files, key=lambda path: -SequenceMatcher(None, path.name, self.name).ratio()):
            for name in dict.fromkeys([None, variable]):
                with suppress(InputError), np.errstate(invalid="ignore"):
                    if (stored := read_array(path, name)).shape != shape:
                        break
                    values = np.ascontiguousarray(stored, dtype)
                    if hashlib.sha256(values.data).hexdigest() == self.array["sha256"] and (values == stored).all():
                        return values
        return None

    def fetch(self, download: bool = True) -> Path:
        """The path of a copy with the right checksum."""
        import pooch

        cache = pooch.os_cache("hsilib")
        problems = []
        for path in _local_files(self.name):
            if pooch.file_hash(str(path)) == self.sha256:
                return path
            problems.append(f"{path}: it has another checksum")
        for url in self.urls if download else []:
            try:
                return Path(pooch.retrieve(url, self.sha256, fname=self.name, path=cache))
            except ValueError:
                problems.append(f"{url}: it sent something else, with another checksum")
            except OSError as error:
                problems.append(f"{url}: {str(error).split(' for url')[0][:120]}")
        remedy = (
            f"Get the file whose SHA-256 is {self.sha256} (from {self.urls[0]})"
            if self.urls
            else f"It has no download. Stack {self.source}, save them as a (rows, columns, bands) MAT or .npy file,"
        )
        raise MissingFileError(
            f"{self.name} is not available."
            + "".join(f"\n  {problem}" for problem in problems)
            + f"\n{remedy} and put it in {cache}, or anywhere below the folder that HSILIB_DATA names."
        )


def _local_files(pattern: str) -> list[Path]:
    import pooch

    folder = os.environ.get("HSILIB_DATA")
    copies = sorted(Path(folder).expanduser().rglob(pattern)) if folder else []
    return [path for path in (*copies, *sorted(pooch.os_cache("hsilib").glob(pattern))) if path.is_file()]
