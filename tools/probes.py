"""Probes of behaviour: a few training steps and a prediction on fixed input, reduced to a dozen numbers.

A probe is a case and its numbers. A case holds every setting, so no default matters. Every weight is randomised, so no
branch hides behind a weight of 0. Training would magnify another processor's rounding, so networks run in float64, and
the preprocessing and the initial weights are noted and then replaced by values that are the same everywhere.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch

import numpy as np
import torch

from hsilib import InputError, Scene, fingerprint, load_scene
from hsilib.datasets import Blocks, Compact, CropSplit, Fields, Masks, Official, PerClass, RandomShare, Split
from hsilib.datasets.preprocessing import Projection, fit_projection
from hsilib.models import Method, get_method, list_methods
from hsilib.runs.protocol import on_crops, on_scene, window
from hsilib.runs.run import key_of
from hsilib.saved import switched_off
from hsilib.training.hardware import Hardware
from hsilib.training.progress import silenced

ROOT = Path(__file__).parents[1]
FILE = ROOT / "tests/data/probes.jsonl"
TOLERANCE = 2e-4
BANDS = 34  # every sixth of Indian Pines

Case = dict[str, Any]

AIDS = [
    {"flips": True, "schedule": "cosine", "label_smoothing": 0.1, "optimiser": "adamw", "weight_decay": 0.1},
    {"validation": 30, "patience": 1, "optimiser": "nesterov", "momentum": 0.9, "scaling": "minmax", "components": 0},
]
SPLITS = [Blocks(10, 4), Compact(10, 4), Masks(range(0, 9000, 7), buffer=1), Official(), PerClass(10), PerClass(100)]


# ---- Which cases there are


def cases_of_records() -> dict[str, Case]:
    cases, seen = [], set()
    for path in sorted((ROOT / "results/runs").glob("*.npz")):
        with np.load(path) as file:
            run = json.loads(file["about"].tobytes())["run"]
        if (settings := json.dumps([run["method"], run["settings"], run["split"]])) in seen or "code" in run:
            continue
        seen.add(settings)
        method = _method(run)
        if method.revision == run["revision"]:
            plots = int(run["scene"].count(":") > 2) + 1
            cases += [case_of(method, crops=run["split"]["kind"] == "CropSplit"), _split_case(run["split"], plots)]
    return _named(cases)


def cases_of_methods() -> dict[str, Case]:
    """Each built-in method with each choice of each of its own settings, whether or not a record uses it yet."""
    methods = [get_method(name) for name in [*list_methods(), "skdn_ssftt"] if get_method(name).built_in]
    cases = [case_of(method) for method in methods]
    for method in methods:
        for name, hint in get_type_hints(type(method.wrapper or method.config)).items():
            choices = get_args(hint) if get_origin(hint) is Literal else (False, True) if hint is bool else ()
            switched_on = (1 if hint is int else 0.5,) if hint in (int, float) and not method.settings[name] else ()
            cases += [case_of(method.configured(**{name: choice})) for choice in choices or switched_on]
    cases += [case_of(get_method(name, **aids)) for name in ("ssftt", "skdn_ssftt", "cegcn") for aids in AIDS]
    cases.append(case_of(get_method("daedn", patch=40), crops=True))
    return _named([*cases, *(_split_case(split.describe()) for split in SPLITS)])


def case_of(method: Method, crops: bool = False) -> Case:
    """Every switch keeps its position. Sizes and rates are cut down, so runs that differ in those share a case."""
    settings = method.settings | method.quick
    settings["components"] = method.inputs.components and min(settings["components"], 14)
    sides = (32 if crops else 15, 15, 11)  # large enough that no layer is left with a single position
    settings["patch"] = next((side for side in sides if settings["patch"] >= side), settings["patch"])
    if method.training:
        settings |= {"epochs": 2, "batch": 5, "lr": 0.001, "decay_every": min(1, settings["decay_every"])}
        settings["validation"] = settings["validation"] and 30
    if 0 < settings.get("shuffle", 0) < 100:
        settings["shuffle"] = 50
    for side in (settings["patch"], method.inputs.patch, 32):  # the least at which the network can be built
        with suppress(InputError):
            method.configured(**settings | {"patch": side}).size(BANDS, 3)
            settings["patch"], crops = side, crops or side % 2 == 0
            break
    on = {name: value for name, value in settings.items() if value}
    return {"method": method.name, "revision": method.revision, "settings": on} | ({"crops": True} if crops else {})


def _split_case(split: dict[str, Any], plots: int = 1) -> Case:
    return {"method": "split", "split": split} | ({"plots": plots} if plots > 1 else {})


def _named(cases: list[Case]) -> dict[str, Case]:
    return {key_of(case): case for case in cases}


def _method(case: Case) -> Method:
    return get_method(case["method"], **switched_off(get_method(case["method"])) | case["settings"])


def is_current(case: Case) -> bool:
    """A probe ends with its method or revision."""
    if "split" in case:
        return True
    exists = case["method"].removeprefix("skdn_") in list_methods()
    return exists and get_method(case["method"]).revision == case["revision"]


# ---- What a case gives


def numbers(case: Case) -> list[float]:
    values = _of_split(case) if "split" in case else _of_method(_method(case), "crops" in case)
    return [float(f"{value:.7g}") for value in values]


def agree(now: list[float], before: list[float]) -> bool:
    return len(now) == len(before) and np.allclose(now, before, rtol=TOLERANCE, atol=TOLERANCE)


def stored() -> dict[str, tuple[Case, list[float]]]:
    lines = [json.loads(line) for line in FILE.read_text().splitlines()]
    return {key_of(case): (case, values) for case, values in lines}


def _of_split(case: Case) -> list[float]:
    split, pines = Split.from_description(case["split"]), _pines()
    if isinstance(split, CropSplit):
        crops = split.cut(Fields("indian_pines", (2, 11), case.get("plots", 1)).images(5, pines), 5, 1)
        arrays = [crops.places, crops.train, crops[1][..., 0]]
    else:
        arrays = [*vars(split.draw(replace(pines, official_train=pines.labels % 2 == 1), 1)).values()]
    return [value for array in [*arrays, window(pines).labels] for value in _summary(array)]


def _of_method(method: Method, crops: bool) -> list[float]:
    scene, hardware = _scene(), _Float64()
    with _probing() as noted:
        if crops:
            image = Fields("indian_pines", (2, 11)).images(5, _pines())[0]
            cubes = [_pines().cube[top : top + 36, :36, ::6] for top in (0, 40, 80)]
            images = [replace(image, class_id=n + 1, cube=cube, mask=None) for n, cube in enumerate(cubes)]
            trial = on_crops(method, images, CropSplit("random", 50, positions=4), 1, hardware)
            scene = replace(scene, cube=cubes[1][:18, :20])
        else:
            trial = on_scene(method, scene, RandomShare(50), 1, hardware)
        arrays = [*noted, trial.trained_on, *trial.maps.values(), *trial.tests.values()]
        if method.inputs.patch % 2:
            known, wanted = scene.labels * (not crops and trial.trained_on), scene.labels == 2
            parts = [part for *_, part in trial.fitted.probabilities(scene.cube, known, wanted, tile=10)]
            arrays.append(np.log(np.concatenate(parts) + 1e-3))
    history = asdict(trial.fitted.history) if trial.fitted.history else {}
    return [*(value for values in history.values() for value in values), *(v for a in arrays for v in _summary(a))]


def _summary(array: np.ndarray) -> list[float]:
    """Two sums with fixed, uneven weights: a change of any one value shows in them."""
    values = np.asarray(array, float).ravel()
    return (np.random.default_rng(0).uniform(-1, 1, (2, len(values))) @ values).tolist()


@cache
def _pines() -> Scene:
    return load_scene("indian_pines")


@cache
def _scene() -> Scene:
    """A real window with eight labels in each of three classes, and a pixel without data."""
    cube, truth = _pines().cube[10:28, 8:28, ::6].astype(np.float32), _pines().labels[10:28, 8:28]
    cube[3, 4], labels = np.nan, np.zeros(truth.shape, np.uint8)
    for number, class_id in enumerate(np.argsort(-np.bincount(truth.ravel())[1:], kind="stable")[:3] + 1, 1):
        pixels = np.flatnonzero((truth == class_id) & np.isfinite(cube[..., 0]))
        labels.flat[pixels[np.linspace(0, len(pixels) - 1, 8).astype(int)]] = number
    return Scene("probe", cube, labels, {1: "a", 2: "b", 3: "c"})


class _Float64(Hardware):
    dtype = torch.float64


@contextmanager
def _probing() -> Iterator[list[np.ndarray]]:
    """The code runs as it will once it is known: with its faster layers, which are then not tried first."""
    build, noted = Method.build, []

    def exact(parts: Any, *settings: Any) -> Projection:
        real = fit_projection(parts, *settings)
        noted.append(real(next(iter(parts)))[0] / 100)
        chosen = np.eye(real.bands.sum(), dtype=np.float32)[:, : real.size]
        return Projection(real.bands, real.offset.round(), chosen / 256)

    def randomised(method: Method, *arguments: int) -> Any:
        model, rng = build(method, *arguments), np.random.default_rng(0)
        if isinstance(model, torch.nn.Module):
            model.double().register_forward_pre_hook(lambda _, inputs: inputs[0].double())
            noted.append(torch.cat([weight.detach().flatten() for weight in model.parameters()]).numpy() / 10)
            for weight in model.parameters():
                spread, centre = 2 / weight[0].numel() ** 0.5 if weight.dim() > 1 else 0.5, float((weight == 1).all())
                weight.data = torch.tensor(centre + rng.uniform(-spread, spread, weight.shape))
        return model

    def dropout(x: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> torch.Tensor:
        """torch's own draws other numbers on another kind of processor."""
        return x * (torch.rand(x.shape) >= p) / (1 - p) if training else x

    with ExitStack() as stack:
        stack.enter_context(silenced())
        stack.enter_context(patch.object(fingerprint, "unknown", lambda code: frozenset()))
        stack.enter_context(patch.object(Method, "build", randomised))
        stack.enter_context(patch.object(torch.Tensor, "float", torch.Tensor.double))
        stack.enter_context(patch.object(Method, "tested", True))
        stack.enter_context(patch.object(torch.nn.functional, "dropout", dropout))
        stack.enter_context(patch("hsilib.training.fitting.fit_projection", exact))
        yield noted
