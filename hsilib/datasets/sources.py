"""Images that each show one class: a folder of a user's own, or the fields of a labelled scene in their place."""

import csv
import hashlib
import unicodedata
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from hsilib.datasets.calibration import calibrate, fit_reference
from hsilib.datasets.catalog import load_scene, scene_info
from hsilib.datasets.preprocessing import blocks
from hsilib.datasets.scene import Scene, SceneInfo, digest
from hsilib.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class SourceImage:
    name: str
    class_id: int
    group: str  # images of one plant or plot share it, and stay on one side of a split
    cube: np.ndarray = field(repr=False)
    mask: np.ndarray | None = field(default=None, repr=False)  # crops lie wholly on its true pixels
    references: tuple[np.ndarray, ...] = field(default=(), repr=False)  # white and dark, in the cube's shape

    def corners(self, side: int) -> np.ndarray:
        """The pixel numbers at which a crop's top left corner may lie."""
        mask = np.ones(self.cube.shape[:2], bool) if self.mask is None else self.mask
        return np.flatnonzero(ndimage.minimum_filter(mask, side, mode="constant", origin=-(side // 2)))

    def crop(self, row: int, column: int, side: int) -> np.ndarray:
        window = np.s_[row : row + side, column : column + side]
        if self.references:
            return calibrate(self.cube[window], *(reference[window] for reference in self.references))[0]
        return self.cube[window].astype(np.float32)


@dataclass(frozen=True)
class Fields:
    """A stand-in for close-range images: each connected field of these classes counts as one image.

    With `plots`, each field is first cut across its length into so many images, so that a class with one field can be
    tested on other ground than it is trained on.
    """

    scene: str
    classes: tuple[int, ...]
    plots: int = 1

    @property
    def key(self) -> str:
        return f"fields:{self.scene}:{','.join(map(str, self.classes))}" + f":{self.plots}" * (self.plots > 1)

    @property
    def info(self) -> SceneInfo:
        whole = scene_info(self.scene)
        for class_id in set(self.classes) - set(whole.class_names):
            raise unknown("class", class_id, map(str, whole.class_names))
        names = {class_id: whole.class_names[class_id] for class_id in self.classes}
        sizes = {class_id: whole.class_sizes[class_id] for class_id in self.classes}
        original = whole.lossy_copy_of and f"{whole.lossy_copy_of}_fields"
        title = f"{'Plots' if self.plots > 1 else 'Fields'} of {whole.title}"
        return SceneInfo(f"{self.scene}_fields", title, whole.shape, names, sizes, original)

    def images(self, side: int, scene: Scene | None = None) -> list[SourceImage]:
        """The fields that have room for a crop. `scene` saves loading it."""
        scene, images = scene or load_scene(self.scene), []
        for class_id in self.classes:
            regions, count = ndimage.label(scene.labels == class_id)
            for region in range(1, count + 1):
                name = f"{scene.class_names[class_id]}, field {region}"
                for number, plot in enumerate(_cut_across(regions == region, self.plots), start=1):
                    title = name + f", plot {number}" * (self.plots > 1)
                    images.append(SourceImage(title, class_id, title, scene.cube, plot))
        return [image for image in images if len(image.corners(side))]


def _cut_across(mask: np.ndarray, count: int) -> list[np.ndarray]:
    """Masks of equal area, one after another along the longest axis of `mask`."""
    places = np.argwhere(mask)
    centred = places - places.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1].round(6)
    order = np.argsort((places @ (axis * np.sign(axis[np.abs(axis).argmax()]))).round(6), kind="stable")
    pixels = np.arange(mask.size).reshape(mask.shape)
    return [np.isin(pixels, part) for part in np.array_split(pixels[mask][order], count)]


@dataclass(frozen=True)
class ImageFolder:
    """A user's own images, as `.npy` arrays of (rows, columns, bands). The cubes are memory-mapped.

    <root>/white.npy, dark.npy                 default references; leave both out if the cubes are reflectance
    <root>/images/<class>/<image>/cube.npy     with, optionally, its own white.npy and dark.npy, and a mask.npy
    <root>/groups.csv                          optional, with the columns class, image and group
    """

    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", Path(self.root).expanduser().resolve())

    @cached_property
    def key(self) -> str:
        """Names the content. Computing it reads every file once, and refuses values that are not finite."""
        result = hashlib.sha256()
        for image in self._images():
            arrays = [image.cube, *image.references]
            if not all(np.isfinite(part).all() for array in arrays for part in blocks(array)):
                raise InputError(f"{image.name} or a reference of it holds NaN or infinity. Replace those values.")
            content = digest(*arrays, *([] if image.mask is None else [image.mask]))
            result.update(f"{image.class_id} {image.group} {content}".encode())
        return "sha256:" + result.hexdigest()[:32]

    @cached_property
    def info(self) -> SceneInfo:
        images = self._images()
        names = dict(enumerate((folder.name for folder in self._class_folders()), start=1))
        sizes = {c: sum(image.cube[..., 0].size for image in images if image.class_id == c) for c in names}
        rows, columns, bands = images[0].cube.shape
        return SceneInfo(self.root.name, self.root.name, (rows, columns, bands), names, sizes)

    def images(self, side: int) -> list[SourceImage]:
        self.check_room(side)
        return self._images()

    @cache  # noqa: B019 (a folder is a small value)
    def check_room(self, side: int) -> None:
        for image in self._images():
            if not len(image.corners(side)):
                raise InputError(
                    f"{image.name} has no room for a {side} x {side} crop. Remove it, or use smaller crops."
                )

    def _class_folders(self) -> list[Path]:
        folders = _subfolders(self.root / "images")
        if len(folders) < 2:
            raise InputError(
                f"{self.root / 'images'} holds {len(folders)} class folders, and two or more are needed. "
                "Arrange the files as images/<class>/<image>/cube.npy."
            )
        return folders

    def _images(self) -> list[SourceImage]:
        groups, images = self._groups(), list[SourceImage]()
        for class_id, class_folder in enumerate(self._class_folders(), start=1):
            if not _subfolders(class_folder):
                raise InputError(f"{class_folder} holds no image folder. Arrange it as <image>/cube.npy.")
            for folder in _subfolders(class_folder):
                path = folder / "cube.npy"
                cube = _load(path)
                if cube.ndim != 3 or (images and cube.shape[2] != images[0].cube.shape[2]):
                    raise InputError(
                        f"{path} has the shape {cube.shape}. Save (rows, columns, bands), all with one band count."
                    )
                mask = _load(folder / "mask.npy") > 0 if (folder / "mask.npy").exists() else None
                if mask is not None and mask.shape != cube.shape[:2]:
                    raise InputError(f"{folder / 'mask.npy'} has the shape {mask.shape}. It needs {cube.shape[:2]}.")
                group = groups.pop((class_folder.name, folder.name), "") or f"{class_folder.name}/{folder.name}"
                images.append(SourceImage(str(path), class_id, group, cube, mask, self._references(folder, cube.shape)))
        for class_name, image_name in groups:
            raise InputError(
                f"{self.root / 'groups.csv'} lists {class_name}/{image_name}, which is no folder. Correct it."
            )
        return images

    def _references(self, folder: Path, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        references = {}
        for name in ("white.npy", "dark.npy"):
            if path := next((place / name for place in (folder, self.root) if (place / name).exists()), None):
                reference = _load(path)
                try:
                    references[path] = fit_reference(reference, shape)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from None
        if len(references) == 1:
            raise InputError(f"{next(iter(references))} has no partner. Give both white.npy and dark.npy, or neither.")
        return tuple(references.values())

    def _groups(self) -> dict[tuple[str, str], str]:
        path = self.root / "groups.csv"
        if not path.exists():
            return {}
        lines = [line for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip(" ,;\t")]
        delimiter = max(",;\t", key=lines[0].count) if lines else ","
        header, *rows = [[cell.strip() for cell in row] for row in csv.reader(lines or [""], delimiter=delimiter)]
        header = [name.lower() for name in header]
        if not {"class", "image", "group"} <= set(header):
            raise InputError(
                f"{path} needs a first line with the columns class, image and group. Save it as UTF-8 CSV."
            )
        groups: dict[tuple[str, str], str] = {}
        for row in rows:
            cells = dict(zip(header, row + [""] * len(header), strict=False))
            # Two spellings of one group would put it on both sides of a split.
            group = " ".join(unicodedata.normalize("NFKC", cells["group"]).casefold().split())
            if groups.setdefault((cells["class"], cells["image"]), group) != group:
                raise InputError(f"{path} gives {cells['class']}/{cells['image']} two groups. Keep one of the lines.")
        return groups


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_dir() and not path.name.startswith((".", "__")))


def _load(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save a numeric array there with numpy.save.") from None
