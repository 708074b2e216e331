"""The benchmark scenes, by name. `catalog.toml` holds their facts."""

import tomllib
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np

from hsilib.datasets.downloads import RemoteFile
from hsilib.datasets.scene import Scene, SceneInfo
from hsilib.errors import unknown

BUNDLED = "indian_pines"  # the one scene that needs no download


@cache
def _catalog() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _entry(name: str) -> dict[str, Any]:
    if name not in list_scenes():
        raise unknown("scene", name, list_scenes())
    entry = _catalog()["scenes"][name]
    return _catalog()["scenes"].get(entry.get("lossy_copy_of"), {}) | entry


def list_scenes() -> list[str]:
    return list(_catalog()["scenes"])


def scene_info(name: str) -> SceneInfo:
    """The size and classes of a benchmark scene. Nothing is downloaded."""
    entry = _entry(name)
    names = {class_id: class_name for class_id, class_name, _ in entry["classes"]}
    sizes = {class_id: size for class_id, _, size in entry["classes"]}
    return SceneInfo(name, entry["title"], tuple(entry["shape"]), names, sizes, entry.get("lossy_copy_of", ""))


def fetch_file(name: str, download: bool = True) -> Path:
    """The local path of one of the catalogue's files."""
    return RemoteFile(name, **_catalog()["files"][name]).fetch(download)


def load_scene(name: str, download: bool = True) -> Scene:
    """A benchmark scene. Files are looked for below $HSILIB_DATA, then in the user's cache, and then downloaded."""
    entry = _entry(name)
    arrays = {role: _read(download, **entry[role]) for role in ("labels", "train", "test", "cube") if role in entry}
    cube, labels, wavelengths = (arrays["cube"], arrays.get("labels"), None) if "cube" in arrays else _indian_pines()
    if "train" in arrays:  # the masks carry the labels, and they differ a little from the usual map
        labels = arrays["train"] + arrays["test"]
    labels = np.asarray(labels, dtype=np.int64)
    return Scene(
        name,
        np.ascontiguousarray(cube, dtype=np.float32),
        np.array([0, *entry["usual_ids"]])[labels] if "usual_ids" in entry else labels,
        scene_info(name).class_names,
        wavelengths,
        official_train=arrays["train"] > 0 if "train" in arrays else None,
    )


def _read(download: bool, file: str, variable: str | None = None, member: str | None = None) -> np.ndarray:
    from hsilib.datasets.readers import read_array

    remote = RemoteFile(file, **_catalog()["files"][file])
    if (array := remote.local_array(variable)) is not None:
        return array
    path = remote.fetch(download)
    if member is None:
        return np.squeeze(read_array(path, variable))
    with ZipFile(path) as archive, TemporaryDirectory() as folder:
        return read_array(archive.extract(member, folder), variable)


def _indian_pines() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from tensorly.datasets import load_indian_pines

    data = load_indian_pines()
    labels, wavelengths = data["ticks"]
    return np.asarray(data["tensor"]), np.asarray(labels), np.asarray(wavelengths)
