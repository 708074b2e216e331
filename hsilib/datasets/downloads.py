"""Finding a benchmark file: in $HSILIB_DATA, then in the user's cache, then at its mirrors."""

import os
from dataclasses import dataclass
from pathlib import Path

from hsilib.errors import InputError


class MissingFileError(InputError):
    """A benchmark file is not on this machine and could not be downloaded."""


@dataclass(frozen=True)
class RemoteFile:
    name: str
    sha256: str
    urls: list[str]

    def fetch(self, download: bool = True) -> Path:
        """The path of a copy with the right checksum."""
        import pooch

        cache = pooch.os_cache("hsilib")
        folder = os.environ.get("HSILIB_DATA")
        copies = sorted(Path(folder).expanduser().rglob(self.name)) if folder else []
        problems = []
        for path in filter(Path.is_file, [*copies, cache / self.name]):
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
        raise MissingFileError(
            f"{self.name} is not available."
            + "".join(f"\n  {problem}" for problem in problems)
            + f"\nGet the file whose SHA-256 is {self.sha256} (from {self.urls[0]}) and put it in {cache},"
            " or anywhere below the folder that HSILIB_DATA names."
        )
