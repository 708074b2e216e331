"""Where a scene's spectra lie, so that a second scene can be checked against it or brought to its level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsilib.datasets.on_disk import spectra_at

SAMPLE = 10_000  # pixels
KEPT = 500  # spectra, to find pixels of the same shape in another scene
AXES = 20
GROSS = 1.5  # times as bright or dark. Other tiles of one flight or satellite pass reach 1.4
FAR = 4.0  # times the first scene's own distance. Other tiles of one flight or satellite pass reach 3.7
DISPLACED = 1.7  # counts as far too, if a small gain takes nearly all of it away


@dataclass(frozen=True, eq=False)
class Spread:
    bands: np.ndarray  # mask of the bands that count
    mean: np.ndarray
    deviation: np.ndarray
    axes: np.ndarray  # principal axes of the standardised bands, scaled so that the median pixel is 1 from the mean
    spectra: np.ndarray | None = None  # of random pixels. Not every saved classifier has them

    @classmethod
    def of(cls, cubes: Sequence[np.ndarray], valid: Sequence[np.ndarray], bands: np.ndarray) -> "Spread":
        spectra = np.concatenate(
            [sample(*tile, bands, SAMPLE // len(cubes) + 1) for tile in zip(cubes, valid, strict=True)]
        )
        mean, deviation = spectra.mean(axis=0), spectra.std(axis=0)
        scaled = (spectra - mean) / np.where(deviation > 0, deviation, np.inf)
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        count = np.clip(len(spectra) // 20, 1, AXES)
        axes = axes[:, -count:] / np.sqrt(variances[-count:].clip(0) + 1e-6)
        axes /= np.median(np.linalg.norm(scaled @ axes, axis=1)) or 1
        return cls(bands, mean, deviation, axes, spectra[:: -(-len(spectra) // KEPT)].astype(np.float32))

    def components(self, spectra: np.ndarray) -> np.ndarray:
        return ((spectra - self.mean) / np.where(self.deviation > 0, self.deviation, np.inf)) @ self.axes

    def distance(self, spectra: np.ndarray) -> float:
        """The median Mahalanobis distance from the mean, as a multiple of the first scene's own."""
        return float(np.median(np.linalg.norm(self.components(spectra), axis=1)))

    def gain(self, spectra: np.ndarray) -> float | None:
        """How many times as bright `spectra` are, if a gain explains that and other ground does not.

        A gain keeps a spectrum's shape, so spectra of the two scenes that are each other's closest in shape are
        compared. Their ratios must agree closely, or else be gross and agree with that of the scenes as a whole.
        """
        own = self.mean + np.outer((-1, 1), self.deviation) if self.spectra is None else self.spectra
        lengths, known = (np.linalg.norm(part, axis=1).clip(1e-30) for part in (spectra, own.astype(np.float64)))
        cosines = (spectra / lengths[:, None]) @ (own / known[:, None]).T
        closest = cosines.argmax(axis=1)
        ratios = np.log(lengths / known[closest])[cosines.argmax(axis=0)[closest] == np.arange(len(spectra))]
        (low, ratio, high), overall = np.percentile(ratios, (25, 50, 75)), np.log(np.median(lengths) / np.median(known))
        agreed = len(ratios) >= KEPT / 10 and abs(ratio) > max(0.03, 2.5 * (high - low))
        if agreed or (ratio * overall > 0 and min(abs(ratio), abs(overall)) > np.log(GROSS)):
            return float(np.exp(ratio))
        return float(np.exp(overall)) if abs(overall) > np.log(20) else None

    def difference(self, cube: np.ndarray, valid: np.ndarray) -> str | None:
        """In what way the cube's values lie far from these, if they do. Other land cover alone seldom does."""
        spectra = sample(cube, valid, self.bands)
        if not len(spectra):
            return None
        if factor := self.gain(spectra[:KEPT]):
            return f"its values are about {factor:.3g} times as large, as with another gain, scale or unit"
        distance, gains = self.distance(spectra), np.exp(np.linspace(-0.2, 0.2, 81))
        if distance > DISPLACED:
            nearest, gain = min((self.distance(spectra[:1000] / gain), gain) for gain in gains)
            if nearest < min(1.3, distance / 1.6):
                return f"its values are about {gain:.2f} times as large, as with another gain or illumination"
        if distance > FAR:
            return (
                f"its spectra lie {distance:.1f} times as far from the training scene's mean as that scene's own do, "
                "as with another calibration, offset, band order or kind of ground"
            )
        return None

    def matched(self, cube: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """A copy of the cube in which each band has the first scene's mean and standard deviation."""
        spectra, (gain, offset) = sample(cube, valid, self.bands), np.zeros((2, cube.shape[2]), np.float32)
        if len(spectra):
            gain[self.bands] = self.deviation / np.where((own := spectra.std(axis=0)) > 0, own, np.inf)
            offset[self.bands] = self.mean - spectra.mean(axis=0) * gain[self.bands]
        with np.errstate(over="ignore", invalid="ignore"):
            result = np.multiply(cube, gain, dtype=np.float32)
        result += offset
        return result


def sample(cube: np.ndarray, valid: np.ndarray, bands: np.ndarray, count: int = SAMPLE + 1) -> np.ndarray:
    """The spectra of the same random pixels on every call."""
    pixels = np.flatnonzero(valid)
    chosen = np.random.default_rng(0).choice(pixels, min(count, len(pixels)), replace=False)
    return spectra_at(cube, chosen)[:, bands].astype(np.float64)
