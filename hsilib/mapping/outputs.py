"""Where the files of a classification go, and that none of them replaces what it should not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hsilib.errors import InputError

TIFF_SUFFIXES = (".tif", ".tiff")


@dataclass(frozen=True)
class Outputs:
    maps: list[Path]
    report: Path
    model: Path | None

    @classmethod
    def of(cls, cubes: Sequence[Path], out: Path, model: Path | None) -> "Outputs":
        if out.suffix.lower() in TIFF_SUFFIXES and len(cubes) == 1:
            return cls([out], out.with_suffix(".txt"), model)
        if (
            out.suffix.lower() in TIFF_SUFFIXES
            or out.is_file()
            or (len(cubes) == 1 and out.suffix and not out.is_dir())
        ):
            raise InputError(f"--out is {out}. One map needs a name that ends in .tif, and several need a folder.")
        return cls([out / f"{cube.stem}.tif" for cube in cubes], out / "report.txt", model)

    @staticmethod
    def beside(path: Path) -> list[Path]:
        """A map, its category names, its confidence and its picture."""
        return [path, Path(f"{path}.aux.xml"), path.with_stem(f"{path.stem}_confidence"), path.with_suffix(".png")]

    @property
    def paths(self) -> list[Path]:
        return [*(file for path in self.maps for file in self.beside(path)), self.report, *filter(None, [self.model])]

    def check(self, inputs: Iterable[Path], overwrite: bool) -> None:
        sources, seen = {_identity(path) for path in inputs if path.exists()}, set[Path]()
        for path in self.paths:
            if path.resolve() in seen:
                raise InputError(f"{path} would be written twice. Give the tiles and --save-model different names.")
            seen.add(path.resolve())
            if path.is_dir() or (path.exists() and _identity(path) in sources):
                raise InputError(
                    f"{path} is {'a folder' if path.is_dir() else 'one of the inputs'}. Choose another name."
                )
        for path in () if overwrite else filter(Path.exists, self.paths):
            raise InputError(f"{path} exists already. Choose another name, or add --overwrite.")

    def remove_stale(self) -> None:
        """A GIS would show an old map's overviews, mask and statistics."""
        for labels, _, confidence, _ in map(self.beside, self.maps):
            for path in (f"{labels}.ovr", f"{labels}.msk", f"{confidence}.ovr", f"{confidence}.aux.xml"):
                Path(path).unlink(missing_ok=True)


def _identity(path: Path) -> tuple[int, int]:
    return path.stat().st_dev, path.stat().st_ino
