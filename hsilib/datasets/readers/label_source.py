"""The labels of a scene's tiles, from shapes, one raster, a folder of rasters, or the cube's own file."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.datasets.burning import Burner
from hsilib.datasets.class_ids import OUTSIDE, Classes, to_classes
from hsilib.datasets.readers.arrays import ArrayFile
from hsilib.datasets.readers.class_names import read_class_names, tidy
from hsilib.datasets.readers.files import SHAPE_SUFFIXES, PathLike, local_file, open_file
from hsilib.datasets.readers.labels import COLOUR, grid_text, label_variables, lay_on
from hsilib.datasets.readers.raster import Raster
from hsilib.datasets.readers.shapes import class_values, read_shapes
from hsilib.errors import InputError

MAX_COLOURS = 64


class LabelSource:
    def __init__(self, path: PathLike | None, variable: str | None, field: str | None, names: Any, unlabelled: Any):
        self.path, self.variable, self.given = path, variable, read_class_names({} if names is None else names)
        self.unlabelled = None if unlabelled is None else np.ravel(unlabelled).tolist()
        self.maps, self.names, self.notes, self.files = list[Any](), dict[int, str](), list[str](), list[Any]()
        self.burner, self.by_name, self.found, self.place = None, False, "", ""
        if path is not None and Path(path).suffix.lower() in SHAPE_SUFFIXES:
            file = local_file(path)
            shapes, crs, fields = read_shapes(file, variable)
            values, self.names = class_values(file, fields, field, self.given)
            self.burner, self.by_name, self.found = Burner(shapes, values, crs), bool(self.names), str(path)
            self.files = [file.with_suffix(end) for end in (file.suffix, ".shx", ".dbf", ".prj", ".cpg")]
            self.unlabelled = self.unlabelled or np.unique(values[values < 0]).tolist()
        elif field is not None:
            raise InputError("--class-field is for labels that are shapes. Leave it out, or give such a file.")

    def add(self, path: PathLike, file: Raster | ArrayFile, cube: Raster, needed: bool) -> tuple[int, ...] | None:
        """Lays the labels on one more cube, and gives their size. With a saved classifier they are not `needed`."""
        values = None
        if self.burner:
            if cube.transform is None:
                raise InputError(f"{path} has no map grid to lay shapes on. Georeference it, or give a label raster.")
            values = self.burner.burn(cube.shape[:2], cube.transform, cube.crs)
        elif self.path is None and self.variable is None:
            maps = label_variables(file, cube)[1] if isinstance(file, ArrayFile) and file.format == "MAT" else []
            values = self._read(file, cube) if len(maps) == 1 or (maps and needed) else None
        elif source := self._file_for(local_file(path)):
            own = isinstance(file, ArrayFile) and source.samefile(file.path)
            with nullcontext(file) if own else open_file(source, self.variable, "labels_variable") as labels:
                values = self._read(labels, cube)
            self.files.append(source)
        self.maps.append(values)
        return None if values is None else values.shape

    def _file_for(self, cube: Path) -> Path | None:
        if self.path is None or not Path(self.path).is_dir():
            return local_file(self.path or cube)
        self.found = str(self.path)
        named = sorted(file for file in Path(self.path).iterdir() if file.stem == cube.stem)
        self.notes += [f"{self.path} has no labels for {cube.name}."] * (not named)
        return min(named, key=lambda file: file.suffix.lower() in (".prj", ".tfw", ".pgw", ".wld"), default=None)

    def _read(self, file: Raster | ArrayFile, cube: Raster) -> np.ndarray:
        if isinstance(file, ArrayFile):
            fitting, maps = label_variables(file, cube)
            flat = [name for name, array in file.arrays.items() if len(array.long_axes) == 2]
            file = file.choose(self.variable, "labels_variable", maps or fitting or flat)
        if file.transform is None or cube.transform is None:
            file.check_readable()
            if self.found == file.source:
                raise InputError(f"{file.source} cannot label several tiles without a georeference. Give a folder.")
        values, self.found, self.place = lay_on(cube, file), file.source, f" The labels have {grid_text(file)}."
        if any("\ufffd" in name for id_, name in file.class_names.items() if id_ and id_ not in self.given):
            raise InputError(f"The class names of {file.source} are not in UTF-8. Save its header in that encoding.")
        for id_, name in file.class_names.items():
            if tidy(self.names.setdefault(id_, name)).casefold() != tidy(name).casefold() and id_ in values and id_:
                raise InputError(
                    f"{file.source} calls class {id_} {name!r}, not {self.names[id_]!r}. Number all alike."
                )
        self.notes, self.files = self.notes + file.notes, self.files + file.files
        self.by_name |= file.dtype == np.uint8 and bool((values[np.isfinite(values)] > COLOUR).any())
        return values

    def classes(self, cubes: list[Raster]) -> tuple[Classes, list[np.ndarray] | None]:
        """Once every cube is added. Also gives the pixels' polygons, if the labels are shapes."""
        maps = [np.full(c.shape[:2], OUTSIDE) if m is None else m for m, c in zip(self.maps, cubes, strict=True)]
        polygons = self.burner.finish() if self.burner else None
        if self.by_name and not self.burner:
            maps = [np.where(m < COLOUR, COLOUR + m * 0x010101, m) for m in maps]  # a tile that has only greys
            maps = [np.where(np.isin(m, (COLOUR, 2 * COLOUR - 1)), np.nan, m) for m in maps]
            colours = np.unique(np.concatenate([part[np.isfinite(part)] for part in maps]))
            if len(colours) > MAX_COLOURS:
                raise InputError(f"{self.found} has {len(colours):,} colours. Paint a mask with hard edges, as a PNG.")
            maps = [np.where(np.isfinite(part), np.searchsorted(colours, part) + 1, part) for part in maps]
            self.names = {id_: f"#{int(colour) % COLOUR:06x}" for id_, colour in enumerate(colours, start=1)}
            self.notes.append("Assumed that each colour of the mask is a class, and black and white are unlabelled.")
        classes = to_classes(maps, self.names | {k: v for k, v in self.given.items() if v}, self.unlabelled, self.found)
        if self.burner:
            absent = np.setdiff1d(self.burner.values, np.concatenate([np.unique(part) for part in maps])).tolist()
            listed = ", ".join(classes.names.get(value, f"Class {value:.10g}") for value in absent)
            self.notes = self.burner.notes + [f"No pixel is labelled as: {listed}."] * bool(absent)
        return replace(classes, notes=self.notes + classes.notes), polygons

    def too_few(self, names: dict[int, str], cube: Raster, notes: list[str]) -> str:
        found = f"only class {min(names)}" if names else "no labelled pixel"
        places = "" if names else f"{self.place} The cube has {grid_text(cube)}."
        return (
            f"{self.found}, on the pixels where {cube.source} has data, has fewer than two classes: {found}. Label at "
            f"least two, numbered from 1, since 0 means unlabelled.{places} {' '.join(notes)}"
        )
