"""Fitting any method to a scene or to crops. `Classifier` and every run come through here."""

import numpy as np

from hsilib.datasets.crops import Crops
from hsilib.datasets.preprocessing import Projection, blocks, fit_projection
from hsilib.errors import InputError
from hsilib.training.hardware import Hardware, within_memory
from hsilib.training.method import Fitted, Method, Task
from hsilib.training.progress import silenced


def check_seed(seed: object) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise InputError(f"The seed is {seed!r}. Use a whole number from 0 to {2**31 - 1}.")


@within_memory()
def fit(
    method: Method,
    cube: np.ndarray,
    labels: np.ndarray,
    seed: int,
    hardware: Hardware,
    second: np.ndarray | None = None,
    progress: bool = True,
    projection: Projection | None = None,
) -> Fitted:
    """Learn from the pixels where `labels` is not 0. Preprocessing also uses the spectra of all the others.

    `second` is for a method that trains on a second draw of labels. `projection` is that of an earlier fit of this
    method to this cube, which saves fitting it again.
    """
    method.check()
    task, inputs = Task(cube, labels, seed, np.zeros_like(labels) if second is None else second), method.inputs
    projection = projection or fit_projection(blocks(cube), inputs.components, inputs.mnf, inputs.scaling)
    has_data = np.concatenate([np.isfinite(part)[..., projection.bands].all(axis=2) for part in blocks(cube)])
    classes = np.setdiff1d(np.union1d(labels[has_data], task.second[has_data]), [0]).astype(np.int64)
    if len(classes) < 2:
        raise InputError(
            f"Training needs two classes or more on pixels with data, and found {len(classes)}. Add labels."
        )
    with silenced(not progress):
        return method.fit(Fitted(method, classes, projection, hardware), task)


@within_memory()
def fit_crops(method: Method, crops: Crops, seed: int, hardware: Hardware) -> Fitted:
    """Learn from all of `crops`. Preprocessing sees nothing else."""
    inputs = method.inputs
    projection = fit_projection(crops, inputs.components, inputs.mnf, inputs.scaling)
    return method.fit_crops(Fitted(method, np.unique(crops.labels), projection, hardware), crops, seed)
