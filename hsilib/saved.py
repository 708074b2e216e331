"""The file of a saved classifier. `docs/formats.md` specifies it. Loading one runs no code from it."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.numpy

from hsilib.datasets.origin import Origin
from hsilib.datasets.preprocessing import Projection
from hsilib.datasets.spread import Spread
from hsilib.errors import InputError
from hsilib.files import atomic
from hsilib.models import Method, get_method
from hsilib.training.hardware import Hardware
from hsilib.training.method import Fitted

FORMAT = 2
OPTIONS = ("tuned", "max_per_class", "tile")  # the parameters of a Classifier that bear on its results
ARRAYS = ("labels", "probes", "spread")  # the fields of an Origin that are not in about.json


def save(path: Path, fitted: Fitted, origin: Origin, seed: int, options: dict[str, Any]) -> None:
    method, projection = fitted.method, fitted.projection
    about = {"format": FORMAT, "method": method.name, "revision": method.revision, "settings": method.settings}
    about |= {"seed": int(seed), "options": options}
    about |= {"origin": {name: value for name, value in vars(origin).items() if name not in ARRAYS}}
    arrays = {"classes": fitted.classes, **vars(projection)}
    arrays |= {f"labels.{tile}": labels for tile, labels in enumerate(origin.labels)}
    arrays |= {f"probes.{tile}": probe for tile, probe in enumerate(origin.probes)}
    spread = vars(origin.spread) if origin.spread else {}
    arrays |= {f"spread.{name}": value for name, value in spread.items() if value is not None}
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("about.json", json.dumps(about, default=np.generic.item))
        for name, value in method.store(fitted.model).items():
            if isinstance(value, bytes):
                archive.writestr(name, value)
            else:
                arrays[name] = value
        arrays = {name: np.array(value, order="C") for name, value in arrays.items()}
        archive.writestr("arrays.safetensors", safetensors.numpy.save(arrays))


def load(path: Path, device: str) -> tuple[Fitted, Origin, dict[str, Any]]:
    """The last of the three holds the classifier's seed and options."""
    try:
        with zipfile.ZipFile(path) as archive:
            about = json.loads(archive.read("about.json"))
            if about["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {about['format']}, and this hsilib reads up to {FORMAT}. Upgrade hsilib."
                )
            method = get_method(about["method"], **switched_off(get_method(about["method"])) | about["settings"])
            if method.revision != about["revision"]:
                raise InputError(
                    f"{path} holds revision {about['revision']} of {method.name}, and this is revision "
                    f"{method.revision}. Load it with the method's code of that revision, or fit it again."
                )
            arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
            weights = np.asfortranarray(arrays["weights"])  # as they were fitted, so that sums round the same way
            projection = Projection(arrays["bands"], arrays["offset"], weights)
            options = {name: about["options"][name] for name in OPTIONS}
            blank = Fitted(method, arrays["classes"], projection, Hardware.detect(device, options["tuned"]))
            files = {name: archive.read(name) for name in archive.namelist() if name != "arrays.safetensors"}
            fitted = method.restore(blank, arrays | files, about["seed"])
        return fitted, _origin(about["origin"], arrays), options | {"seed": about["seed"]}
    except InputError:
        raise
    except (
        OSError,
        zipfile.BadZipFile,
        zlib.error,
        safetensors.SafetensorError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{path} is not a whole saved classifier ({error}). Give the file that --save-model wrote."
        ) from None


def _origin(about: dict[str, Any], arrays: dict[str, np.ndarray]) -> Origin:
    def tiles(name: str) -> list[np.ndarray]:
        return [arrays[f"{name}.{tile}"] for tile in range(sum(key.startswith(f"{name}.") for key in arrays))]

    parts = {name.removeprefix("spread."): value for name, value in arrays.items() if name.startswith("spread.")}
    spread = None if about["fingerprint"] else Spread(**parts)
    about["class_names"] = {int(class_id): name for class_id, name in about["class_names"].items()}
    return Origin(tiles("labels") or [arrays["labels"]], tiles("probes"), spread, **about)


def switched_off(method: Method) -> dict[str, Any]:
    """Each setting's off position. A file that lacks a setting is older than it, whatever today's default is."""
    groups = filter(None, (method.inputs, method.training, method.config, method.wrapper))
    hints = {name: hint for group in groups for name, hint in get_type_hints(type(group)).items()}

    def off(hint: Any, default: Any) -> Any:
        if get_origin(hint) is Literal:
            return next((choice for choice in get_args(hint) if not choice), default)
        return None if type(None) in get_args(hint) else type(default)()

    return {name: off(hints[name], default) for name, default in method.settings.items()}
