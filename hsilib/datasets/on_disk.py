"""A large cube lives in a temporary file, and only the window that is being worked on is in memory."""

import math
import mmap
import shutil
import tempfile
import threading
import time
import weakref

import numpy as np

LARGE = 2**28  # bytes
PAUSE = 0.02  # seconds


class _Pages(mmap.mmap):
    """Of a file of ours. A map of the user's may hold changes that its file does not."""


def empty_cube(shape: tuple[int, ...]) -> np.ndarray:
    """An ordinary float32 array. Its file has no name, and goes when the array does."""
    size = 4 * math.prod(shape)
    if not LARGE < size < shutil.disk_usage(tempfile.gettempdir()).free / 2 or not hasattr(mmap, "MADV_DONTNEED"):
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        pages = _Pages(file.fileno(), size)
    threading.Thread(target=_hand_back, args=(weakref.ref(pages),), daemon=True).start()
    return np.ndarray(shape, np.float32, pages)


def spectra_at(cube: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Of pixels, by number, from all over a cube. At one stroke they would bring its whole file into memory."""
    pages: object = cube
    parts = []
    while isinstance(pages, np.ndarray):
        pages = pages.base
    for part in np.array_split(pixels, 1 + len(pixels) // 64):
        parts.append(cube[np.unravel_index(part, cube.shape[:2])])
        if isinstance(pages, _Pages):
            pages.madvise(mmap.MADV_DONTNEED)
    return np.concatenate(parts)


def _hand_back(reference: "weakref.ref[_Pages]") -> None:
    """Pages that were used would count against the process for good. The file keeps their values."""
    while (pages := reference()) is not None:
        pages.madvise(mmap.MADV_DONTNEED)
        del pages
        time.sleep(PAUSE)
