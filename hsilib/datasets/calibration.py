"""From sensor counts to reflectance, with a white panel and a dark frame."""

import numpy as np

from hsilib.errors import InputError


def fit_reference(reference: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A view of `reference` with the (rows, columns, bands) `shape` of the image.

    It may be a full cube, one spectrum, or one scan line (rows, bands). A short scan, which differs from the image in
    the length of one axis, is averaged along that axis.
    """
    fitted = reference[:, None] if reference.ndim == 2 else reference
    if fitted.ndim == 3:
        differing = tuple(axis for axis in (0, 1) if fitted.shape[axis] not in (1, shape[axis]))
        if reference.ndim == 3 and len(differing) == 1 and fitted.shape[1 - differing[0]] == shape[1 - differing[0]]:
            fitted = fitted.mean(axis=differing, keepdims=True, dtype=np.float64)
    sizes = zip(fitted.shape[:-1], shape, strict=False)
    if fitted.ndim not in (1, 3) or fitted.shape[-1] != shape[2] or any(size not in (1, full) for size, full in sizes):
        raise InputError(
            f"The reference has the shape {reference.shape} and the image {shape}. Give one spectrum ({shape[2]},), "
            f"one scan line ({shape[0]}, {shape[2]}), or a scan with the image's rows or columns."
        )
    return np.broadcast_to(fitted, shape)


def calibrate(image: np.ndarray, white: np.ndarray, dark: np.ndarray) -> tuple[np.ndarray, int]:
    """X = (I - b) / (W - b) in float32, and the number of values set to 0 because white is not above dark there.

    Nothing is clipped: a glint can exceed 1, and noise can fall below 0.
    """
    white, dark = (fit_reference(reference, image.shape).astype(np.float32) for reference in (white, dark))
    span = white - dark
    usable = span > 0
    reflectance = np.divide(image.astype(np.float32) - dark, span, out=np.zeros(image.shape, np.float32), where=usable)
    return reflectance, int(usable.size - usable.sum())
