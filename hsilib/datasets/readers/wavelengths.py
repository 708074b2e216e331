"""Band centres in nanometres, from the units that files use."""

from collections.abc import Sequence

import numpy as np

UNITS = {0.1: "a å angs ångs", 1: "nm nano", 1e3: "um µm μm micr", 1e6: "mm mill", 1e7: "cm cent", 1e9: "m mete metr"}
NANOMETRES = {spelling: size for size, spellings in UNITS.items() for spelling in spellings.split()}
OPTICAL = (200, 20_000)  # nanometres, from ultraviolet to thermal infrared


def to_nanometres(values: Sequence[str] | np.ndarray, unit: str, bands: int) -> np.ndarray | None:
    """None unless there is one positive number per band, in a unit that is stated or that their size settles."""
    try:
        centres = np.array(values, dtype=np.float64)
    except ValueError:
        return None
    if centres.shape != (bands,) or not (np.isfinite(centres) & (centres > 0)).all():
        return None
    unit = unit.strip().lower()
    if unit[:4] in NANOMETRES:
        return centres * NANOMETRES[unit[:4]]
    if unit == "wavenumber":
        return 1e7 / centres
    if unit in ("index", "ghz", "mhz") or np.array_equal(centres, np.arange(1, bands + 1)):
        return None
    guesses = (centres, centres * 1e3, centres * 1e9)
    return next((scaled for scaled in guesses if OPTICAL[0] <= scaled.min() and scaled.max() <= OPTICAL[1]), None)
