"""What a classifier remembers of the scene that it was fitted on, and how another scene is held against that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hsilib.datasets.cleaning import ranges_text
from hsilib.datasets.preprocessing import blocks
from hsilib.datasets.scene import Scene, digest
from hsilib.datasets.spread import Spread, sample
from hsilib.errors import InputError

PIXEL_RATIO = 1.5  # beyond it, a neighbourhood of pixels covers other things than it did in training
UNCHECKED = "To map it as it is, add --unchecked (check=False in Python)."


@dataclass(frozen=True, eq=False)
class Origin:
    labels: list[np.ndarray]  # of each tile
    probes: list[np.ndarray]  # of each tile, the mean of the bands under its labels: it shows the same ground again
    spread: Spread | None  # None in a classifier of format 1, which takes values as they are stored
    fingerprint: str | None = None  # what such a classifier has in place of `probes`
    class_names: dict[int, str] = field(default_factory=dict)
    zero_id: int | None = None
    bands: list[int] | None = None  # the indices in its file of the bands that were read
    bands_in_file: int | None = None
    wavelengths: list[float] | None = None
    pixel_size: float | None = None

    @classmethod
    def of(cls, scenes: Sequence[Scene], cubes: list[np.ndarray], labels: list[np.ndarray], spread: Spread) -> "Origin":
        probes = [_probe(cube, part, spread.bands) for cube, part in zip(cubes, labels, strict=True)]
        if not scenes:
            return cls(labels, probes, spread)
        first, names = scenes[0], {id_: name for scene in scenes for id_, name in scene.class_names.items()}
        bands = None if first.bands is None else [int(band) for band in first.bands]
        wavelengths = None if first.wavelengths is None else first.wavelengths.tolist()
        about = (bands, first.bands_in_file, wavelengths, pixel_size(first))
        return cls(labels, probes, spread, None, names, first.zero_id, *about)

    def known(self, cube: np.ndarray) -> np.ndarray | None:
        """The training labels, if this is the ground that they lie on. They are applied to no other."""
        if self.spread is None:
            return self.labels[0] if _fingerprint(cube) == self.fingerprint else None
        for labels, probe in zip(self.labels, self.probes, strict=True):
            same_size = labels.shape == cube.shape[:2]
            if same_size and np.allclose(_probe(cube, labels, self.spread.bands), probe, 1e-6, 1e-3 * probe.std()):
                return labels
        return None

    def check_bands(self, scene: Scene) -> None:
        """Refuse a scene whose bands are known to be other ones."""
        remedy = "Resample it to the same bands, or train a classifier on this scene."
        if self.bands is not None and scene.bands is not None:
            if scene.bands_in_file != self.bands_in_file:
                raise InputError(
                    f"{scene.name} has {scene.bands_in_file} bands, and the classifier was trained on a file with "
                    f"{self.bands_in_file}. {remedy}"
                )
            if list(scene.bands) != self.bands:
                raise InputError(
                    f"Other bands were dropped from {scene.name}. Read it with keep_bands=classifier.origin_.bands."
                )
        if self.wavelengths and scene.wavelengths is not None and len(self.wavelengths) == len(scene.wavelengths):
            shifts = np.abs(scene.wavelengths - self.wavelengths)
            if shifts.max() > np.median(np.abs(np.diff(self.wavelengths))) / 2:
                band = int(shifts.argmax())
                raise InputError(
                    f"{scene.name} has other bands: one lies at {scene.wavelengths[band]:g} nm, where the classifier "
                    f"was trained on {self.wavelengths[band]:g} nm. {remedy}"
                )

    def check_pixels(self, scene: Scene) -> None:
        """For a method that looks at a pixel's neighbours."""
        size = pixel_size(scene)
        if size and self.pixel_size and not 1 / PIXEL_RATIO <= size / self.pixel_size <= PIXEL_RATIO:
            raise InputError(
                f"{scene.name} has a pixel size of {size:g} m, and the classifier learned what neighbours look like "
                f"at {self.pixel_size:g} m. Resample it, or use a method for single pixels, such as rf. {UNCHECKED}"
            )

    def check_gaps(self, name: str, unfit: Sequence[int]) -> None:
        if len(unfit):
            raise InputError(
                f"The classifier needs bands that are flagged as bad or have wide gaps in {name}: "
                f"{ranges_text(unfit)}. Train again, with both scenes given together. {UNCHECKED}"
            )

    def check_values(self, name: str, cube: np.ndarray, valid: np.ndarray) -> None:
        if self.spread and (cause := self.spread.difference(cube, valid)):
            raise InputError(
                f"{name} lies far from the scene that the classifier was trained on: {cause}. Declare its scale in "
                "the file, or label some of it and train on that. If the two hold similar ground, standardise each "
                f"scene by itself with --standardise (standardise=True in Python). {UNCHECKED}"
            )


def check_level(name: str, cube: np.ndarray, mean: np.ndarray, bands: np.ndarray) -> None:
    """Refuse values of another order of magnitude than the spectrum `mean`, unless those are centred on 0."""
    spectra = sample(cube, np.isfinite(cube[..., bands.argmax()]) & (cube[..., bands.argmax()] != 0), bands)
    if len(spectra) and (mean > 0).mean() > 0.9 and (spectra > 0).mean() > 0.75:
        ratio = np.nanmedian(np.abs(spectra)) / np.median(np.abs(mean))
        if not 1 / 50 < ratio < 50:
            raise InputError(
                f"The values of {name} are about {ratio:.3g} times those that the classifier learns from. Bring them "
                f"to one scale. One of format 1 needs the Scene itself, or as_stored=True in read_scene. {UNCHECKED}"
            )


def pixel_size(scene: Scene) -> float | None:
    """The side, in metres, of a square with a pixel's area on the map."""
    if scene.transform is None or scene.crs is None or not getattr(scene.crs, "is_projected", False):
        return None
    return float(abs(scene.transform.determinant) ** 0.5 * scene.crs.linear_units_factor[1])


def stored_values(scene: Scene) -> np.ndarray:
    """The cube before its file's scale was applied. Whole numbers come back exactly."""
    if scene.scaling is None:
        return scene.cube
    values = np.empty_like(scene.cube)
    for row, scaled in zip(values, scene.cube, strict=True):
        near = (scaled - scene.scaling[1]) / scene.scaling[0]
        row[:] = np.where(np.isclose(near, near.round(), 1e-6, 1e-3), near.round(), near)
    return values


def _probe(cube: np.ndarray, labels: np.ndarray, bands: np.ndarray) -> np.ndarray:
    rows = (row[part > 0][:, bands].mean(axis=1, dtype=np.float64) for row, part in zip(cube, labels, strict=True))
    return np.concatenate(list(rows))


def _fingerprint(cube: np.ndarray) -> str:
    rows = [digest(np.nan_to_num(part.astype(np.float32), copy=False).ravel()) for part in blocks(cube)]
    return digest(np.array(cube.shape, np.int64), np.frombuffer("".join(rows).encode(), np.uint8))
