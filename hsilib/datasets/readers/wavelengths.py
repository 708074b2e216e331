"""Band centres in nanometres, from the units that files use."""

from collections.abc import Sequence

import numpy as np

NANOMETRES = {"nm": 1.0, "nano": 1.0, "um": 1e3, "µm": 1e3, "μm": 1e3, "micr": 1e3, "mm": 1e6, "mill": 1e6}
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
    for scaled in (centres, centres * 1e3):
        if OPTICAL[0] <= scaled.min() and scaled.max() <= OPTICAL[1]:
            return scaled
    return None
