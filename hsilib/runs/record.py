"""What a run leaves behind. `docs/formats.md` specifies the file. Scores are derived on reading, never stored."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hsilib.datasets.crops import overlapping
from hsilib.datasets.disjoint import distance_to
from hsilib.errors import InputError
from hsilib.metrics import Confusion

FORMAT = 2


class DamagedRecordError(InputError):
    """The file is not a whole record."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays have the shape of the record's `labels`, and name every pixel by its original position."""

    labels: np.ndarray = field(repr=False)  # predicted for every labelled sample
    test: np.ndarray = field(repr=False)  # mask of the samples that are scored
    confusion: Confusion = field(repr=False)


@dataclass(frozen=True, eq=False)
class Record:
    run: dict[str, Any]
    class_names: dict[int, str] = field(repr=False)
    labels: np.ndarray = field(repr=False)  # the truth: (rows, columns), or (crops,)
    trained_on: np.ndarray = field(repr=False)  # mask of every label that training saw
    predictions: dict[str, Prediction] = field(repr=False)
    history: dict[str, list[float]] = field(repr=False)  # loss and accuracy per epoch; empty unless it is a network
    seconds: dict[str, float] = field(repr=False)  # train and predict by the clock; train_cpu and predict_cpu
    environment: dict[str, Any] = field(repr=False)
    places: np.ndarray | None = field(default=None, repr=False)  # of crops: image, row, column, quarter turns

    def confusion(self, prediction: str = "original", where: np.ndarray | None = None) -> Confusion:
        """On the test samples, or on those of them that the mask `where` holds."""
        result = self.predictions[prediction]
        if where is None:
            return result.confusion
        chosen = result.test & where
        return Confusion.of(self.labels[chosen], result.labels[chosen], list(self.class_names))

    def leaked(self, prediction: str = "original") -> int:
        """How many test labels were trained on."""
        return int((self.predictions[prediction].test & self.trained_on).sum())

    def overlap(self, patch: int | None = None) -> float:
        """The percentage of test pixels inside a training patch, or of test crops that overlap a training crop."""
        side, test = patch or self.run["settings"]["patch"], self.predictions["original"].test
        if self.places is not None:
            return 100 * float(overlapping(self.places, self.trained_on, side).mean())
        return 100 * float((distance_to(self.trained_on)[test] <= side // 2).mean())

    def to_bytes(self) -> bytes:
        about = {name: getattr(self, name) for name in ("run", "class_names", "history", "seconds", "environment")}
        about |= {"format": FORMAT, "predictions": list(self.predictions)}
        small = np.min_scalar_type(max(self.class_names))
        arrays: dict[str, Any] = {
            "about": np.frombuffer(json.dumps(about, default=np.generic.item).encode(), np.uint8),
            "labels": self.labels.astype(small),
            "trained_on": self.trained_on,
        }
        if self.places is not None:
            arrays["places"] = self.places.astype(np.int32)
        for name, prediction in self.predictions.items():  # as differences, which are mostly 0
            arrays[f"{name}.labels"] = prediction.labels.astype(small) ^ arrays["labels"]
            arrays[f"{name}.test"] = prediction.test ^ _untrained(arrays)
            arrays[f"{name}.confusion"] = prediction.confusion.counts
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The record") -> "Record":
        try:
            arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(data)))
            about = json.loads(arrays["about"].tobytes())
            if about["format"] <= FORMAT:
                return cls._from_arrays(about, arrays)
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError, OSError, RuntimeError) as error:
            raise DamagedRecordError(f"{name} is damaged ({error})") from None
        raise InputError(f"{name} has format {about['format']}, and this hsilib reads up to {FORMAT}. Upgrade hsilib.")

    @classmethod
    def _from_arrays(cls, about: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Record":
        names = {int(class_id): name for class_id, name in about["class_names"].items()}
        for name in about["predictions"] if about["format"] >= 2 else ():
            arrays[f"{name}.labels"] = arrays[f"{name}.labels"] ^ arrays["labels"]
            arrays[f"{name}.test"] = arrays[f"{name}.test"] ^ _untrained(arrays)
        predictions = {
            name: Prediction(
                arrays[f"{name}.labels"],
                arrays[f"{name}.test"],
                Confusion(arrays[f"{name}.confusion"], (*sorted(names),)),
            )
            for name in about["predictions"]
        }
        return cls(
            about["run"],
            names,
            arrays["labels"],
            arrays["trained_on"],
            predictions,
            about["history"],
            about["seconds"],
            about["environment"],
            arrays.get("places"),
        )


def _untrained(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return (arrays["labels"] > 0) & ~arrays["trained_on"]
