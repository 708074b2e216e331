"""The one rule for which bands and pixels hold data. The readers and `Classifier` both follow it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

BLOCK = 2**17  # values; small enough to stay in the processor's cache
LARGEST_READING = 9e19  # fill such as 1e20, 9.97e36 and -3.4e38 is rounded in too many ways to be listed
FLAT_BANDS = 5  # with fewer, a real spectrum can be one value throughout, as a grey pixel is
BAND_WORTH = 0.2  # losing a small share of the bands is as bad as losing this times that share of the pixels
WIDE_GAP = 0.05  # of the pixels
FILL = re.compile(r"-?((0\.)?(9{3,}\.?9*|3276[78]|655(35|04))|2\.14748e\+09|4\.29497e\+09|1e\+\d+)|-10{3,}|-28672")


@dataclass(frozen=True)
class Survey:
    """The masks of bands say why each one goes. A valid pixel has a reading in every kept band."""

    kept: np.ndarray
    empty: np.ndarray
    constant: np.ndarray
    gappy: np.ndarray  # where the bands were given, those that are kept in spite of wide gaps
    valid: list[np.ndarray]  # (rows, columns), for each cube
    fills: list[float]  # undeclared values that stand for no data
    flat: int  # pixels that have one value in every band
    partial: int  # pixels that lack a kept band

    def notes(self, numbers: Sequence[int] | np.ndarray) -> list[str]:
        """What is lost, and why. `numbers` holds each band's index in its file."""
        notes = [f"Assumed that {fill:g} means no data: it lies far from all other values." for fill in self.fills]
        for reason, mask in (("empty", self.empty), ("constant", self.constant), ("with gaps", self.gappy)):
            if len(lost := np.asarray(numbers)[mask & ~self.kept]):
                notes.append(f"Dropped {counted(len(lost), 'band')} ({reason}): {ranges_text(lost)}.")
        pixels = sum(mask.size for mask in self.valid)
        if blank := pixels - sum(int(mask.sum()) for mask in self.valid):
            causes = {"without any reading": blank - self.flat - self.partial}
            causes |= {"with one value in every band": self.flat, "with a gap in some bands": self.partial}
            listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
            notes.append(f"No data, and so no class, in {blank:,} of {pixels:,} pixels: {listed}.")
        return notes


def survey(
    cubes: Sequence[np.ndarray],
    labels: Sequence[np.ndarray] | None = None,
    needed: np.ndarray | None = None,
    guess: bool = True,
) -> Survey:
    """Reads the cubes, which share their bands, block by block, and changes nothing.

    `needed` is a mask of bands to keep whatever they hold. Without `guess`, no undeclared fill is looked for.
    """
    fills, low, high = _fills(cubes) if guess else ([], *_extremes(cubes, []))
    empty = np.isnan(low)
    judged = low < high if needed is None else needed
    varying = judged & (low < high) if (judged & (low < high)).any() else judged
    present, places, gaps, flat, start = [], [np.zeros(0, int)], [np.packbits(np.zeros((0, len(low)), bool), 1)], 0, 0
    from_zero, bright = np.flatnonzero((low == 0) & guess), np.median(np.nan_to_num(high)) / 3
    low = high = np.full(len(low), np.nan, np.float32)
    zeros, faintest = np.zeros(len(low), int), np.full(len(low), np.inf)
    for spectra in _spectra(cubes, fills):
        part = spectra if varying.all() or not varying.any() else spectra.compress(varying, axis=1)
        least, most = np.fmin.reduce(part, axis=1), np.fmax.reduce(part, axis=1)
        is_flat = (least == most) & ((part.shape[1] >= FLAT_BANDS) | (most == 0)) & guess
        has_data = ~np.isnan(least) & ~is_flat
        if has_data.any():
            readings = spectra if has_data.all() else spectra[has_data]
            low, high = np.fmin(low, np.fmin.reduce(readings)), np.fmax(high, np.fmax.reduce(readings))
            if (lowest := spectra[:, from_zero][has_data & (most > bright)]).size:
                zeros[from_zero] += (lowest == 0).sum(axis=0)
                faintest[from_zero] = np.fmin(faintest[from_zero], np.where(lowest > 0, lowest, np.inf).min(axis=0))
            missing = np.isnan(readings) & judged
            lacking = missing.any(axis=1)
            places.append(start + np.flatnonzero(has_data)[lacking])
            gaps.append(np.packbits(missing[lacking], axis=1))
        present.append(has_data)
        flat, start = flat + int(is_flat.sum()), start + len(spectra)

    valid, place, gap = np.concatenate(present), np.concatenate(places), np.concatenate(gaps)
    constant = ~empty & ~(low < high)
    # Dark bands and dark pixels, such as water, can read 0. Many zeros where both are bright are a gap.
    zeroed = (zeros > WIDE_GAP * valid.sum()) & (high / 20 < faintest) & (faintest < high)
    zeroed &= zeroed.sum() < judged.sum() / 2
    if needed is None:
        kept = low < high
        gappy = zeroed | _worth_dropping(gap, _worth(valid, place, labels), kept & ~zeroed)
        kept &= ~gappy
    else:
        widths = np.array([_lacks(gap, band).sum() for band in range(len(low))])
        kept, gappy = needed, needed & (zeroed | (widths > WIDE_GAP * valid.sum()))
    lost = place[(gap & np.packbits(kept)).any(axis=1)]
    valid[lost] = False
    masks = np.split(valid, np.cumsum([cube.shape[0] * cube.shape[1] for cube in cubes])[:-1])
    masks = [mask.reshape(cube.shape[:2]) for mask, cube in zip(masks, cubes, strict=True)]
    return Survey(kept, empty, constant, gappy, masks, fills, flat, len(lost))


def _lacks(gaps: np.ndarray, band: int) -> np.ndarray:
    return gaps[:, band // 8] & (128 >> band % 8) > 0


def _worth(has_data: np.ndarray, pixels: np.ndarray, labels: Sequence[np.ndarray] | None) -> np.ndarray:
    """What each of `pixels` is worth: its share of the map, and half that of its class among the classes."""
    worth = np.full(len(pixels), 1 / max(1, has_data.sum()))
    if labels is not None and len(pixels):
        ids = np.concatenate([part.ravel() for part in labels])
        classes, sizes = np.unique(ids[has_data & (ids > 0)], return_counts=True)
        labelled = ids[pixels] > 0
        worth[labelled] += 0.5 / (len(classes) * sizes[np.searchsorted(classes, ids[pixels][labelled])])
    return worth


def _worth_dropping(gaps: np.ndarray, worth: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """The bands with the widest gaps, as many as lose the least in bands and pixels together."""
    widths = np.array([worth[_lacks(gaps, band)].sum() * usable for band, usable in enumerate(bands)])
    order = np.argsort(-widths, kind="stable")[: np.count_nonzero(widths)]
    saved_at = np.zeros(len(gaps), int)  # how many bands must go before a pixel is whole
    for count, band in enumerate(order, start=1):
        saved_at[_lacks(gaps, band)] = count
    counts = np.arange(min(len(order), max(0, bands.sum() - 2)) + 1)
    saved = np.bincount(saved_at, worth, len(counts)).cumsum()[counts]
    best = np.argmax(saved - BAND_WORTH * counts / np.maximum(1, bands.sum() - counts))
    return np.isin(np.arange(len(bands)), order[:best])


def _fills(cubes: Sequence[np.ndarray]) -> tuple[list[float], np.ndarray, np.ndarray]:
    """Values such as -9999 and 65535, if they stand apart from all others, and each band's extremes without them."""
    low, high = _extremes(cubes, [])
    ends = np.unique(np.r_[low, high]).tolist()
    likely = [end for end in ends if FILL.fullmatch(f"{end:g}")]
    if not likely:
        return [], low, high
    low, high = _extremes(cubes, likely)
    least, most = np.fmin.reduce(low), np.fmax.reduce(high)
    fills = [end for end in likely if not max(least - end, end - most) <= (most - least) / 2]
    return (fills, low, high) if fills == likely else (fills, *_extremes(cubes, fills))


def _extremes(cubes: Sequence[np.ndarray], fills: list[float]) -> tuple[np.ndarray, np.ndarray]:
    ends = np.array([(np.fmin.reduce(part), np.fmax.reduce(part)) for part in _spectra(cubes, fills)])
    return np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])


def _spectra(cubes: Sequence[np.ndarray], fills: list[float]) -> Iterator[np.ndarray]:
    """(pixels, bands) blocks of float32, with NaN wherever there is no reading."""
    for part in (part for cube in cubes for part in np.array_split(cube, min(len(cube), 1 + cube.size // BLOCK))):
        with np.errstate(over="ignore"):
            spectra = part.reshape(-1, part.shape[2]).astype(np.float32, copy=False)
        least, most = np.fmin.reduce(spectra, axis=None), np.fmax.reduce(spectra, axis=None)
        if max(-least, most) >= LARGEST_READING or any(least <= fill <= most for fill in fills):
            spectra = np.where((np.abs(spectra) >= LARGEST_READING) | np.isin(spectra, fills), np.nan, spectra)
        yield spectra


def blanked(cube: np.ndarray, valid: np.ndarray, unused: np.ndarray | None = None) -> np.ndarray:
    """The cube with NaN in the pixels that are not valid and the bands that are unused. It is copied only if needed."""
    clean = all(np.isnan(row[~good]).all() for row, good in zip(cube, valid, strict=True))
    if clean and not np.any(unused):
        return cube
    with np.errstate(over="ignore"):
        cube = cube.astype(np.float32)
    cube[~valid] = np.nan
    cube[..., [] if unused is None else unused] = np.nan
    return cube


def lost_labels(labels: Sequence[np.ndarray], valid: Sequence[np.ndarray], names: dict[int, str]) -> list[str]:
    """Notes on the labels, and the whole classes, that lie on pixels without data."""
    lost = np.concatenate([part[(part > 0) & ~mask] for part, mask in zip(labels, valid, strict=True)])
    if not len(lost):
        return []
    gone = np.setdiff1d(lost, np.concatenate([np.unique(part[mask]) for part, mask in zip(labels, valid, strict=True)]))
    listed = ", ".join(names.get(class_id, f"Class {class_id}") for class_id in gone.tolist())
    classes = f" No label is left of: {listed}." if listed else ""
    return [f"Lost {counted(len(lost), 'label')} on pixels without data.{classes}"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def ranges_text(bands: Sequence[int] | np.ndarray) -> str:
    """Band indices as people count them, from 1: [0, 1, 2, 9] gives "1-3, 10"."""
    runs = np.split(np.array(bands) + 1, np.flatnonzero(np.diff(bands) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
