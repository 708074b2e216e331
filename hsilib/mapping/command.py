"""The steps of `hsilib classify`: check the outputs, read, fit, predict, and write all files or none."""

import io
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hsilib.classifier import DEFAULT, Classifier
from hsilib.datasets import Scene
from hsilib.datasets.origin import Origin
from hsilib.datasets.readers import read_scenes
from hsilib.datasets.readers.class_names import read_class_names
from hsilib.errors import InputError, unknown
from hsilib.files import atomic
from hsilib.mapping.assessment import assess, fit_and_assess
from hsilib.mapping.geotiff import category_file, confidence_file, label_file
from hsilib.mapping.legend import Legend
from hsilib.mapping.outputs import Outputs
from hsilib.mapping.report import report
from hsilib.models import get_method
from hsilib.models.reuse import sharing
from hsilib.plots.maps import label_maps
from hsilib.reproduce.notebooks import parse_value
from hsilib.training.hardware import Hardware


@dataclass(frozen=True)
class Inputs:
    cubes: list[Path]
    labels: Path | None = None
    class_names: Path | None = None
    model: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)  # further keywords of `read_scenes`

    @property
    def paths(self) -> list[Path]:
        return [*self.cubes, *filter(None, (self.labels, self.class_names, self.model))]

    def read(self, like: Classifier | None = None) -> list[Scene]:
        """`like` is a saved classifier, whose bands are wanted."""
        options = dict(self.options)
        if like:
            origin: Origin = like.origin_
            options |= {"keep_bands": origin.bands, "as_stored": origin.spread is None}
            options |= {"bands_in_file": origin.bands_in_file or len(like.fitted_.projection.bands)}
        return read_scenes(self.cubes, self.labels, class_names=self.class_names, **options)


@dataclass(frozen=True)
class Choices:
    method: str | None
    settings: dict[str, str]
    max_per_class: int
    folds: int
    seed: int
    device: str
    check: bool = True
    standardise: bool = False

    def classifier(self, model: Path | None) -> Classifier:
        common = {"check": self.check, "standardise": self.standardise}
        if model:
            if self.method or self.settings:
                raise InputError("--model brings its own method and settings. Leave out --method and -p.")
            return Classifier.load(model, self.device).set_params(**common)
        name = self.method or DEFAULT
        defaults = get_method(name).settings
        for setting in self.settings.keys() - defaults.keys():
            raise unknown(f"{name} setting", setting, defaults)
        settings = {setting: parse_value(setting, text, defaults[setting]) for setting, text in self.settings.items()}
        get_method(name, **settings).check()
        Hardware.detect(self.device)
        return Classifier(name, self.seed, device=self.device, max_per_class=self.max_per_class, **common | settings)


def classify(inputs: Inputs, choices: Choices, out: Path, save_model: Path | None, overwrite: bool) -> None:
    outputs = Outputs.of(inputs.cubes, out, save_model)
    outputs.check(inputs.paths, overwrite)
    classifier = choices.classifier(inputs.model)
    scenes = inputs.read(classifier if inputs.model else None)
    sources = [*inputs.paths, *(file for scene in scenes for file in scene.files)]  # with headers and data files
    outputs.check(sources, overwrite)
    if not inputs.model and not scenes[0].class_names:
        raise InputError(f"{inputs.cubes[0]} comes with no labels. Give --labels to train, or --model to apply one.")

    with ExitStack() as stack:
        temporary = {path: stack.enter_context(atomic(path)) for path in outputs.paths}
        for path in (outputs.report, outputs.paths[-1]):
            temporary[path].touch()  # a folder that cannot be written to fails now, not after the training
        if not inputs.model:
            stack.enter_context(sharing())  # the map reuses the work of the fit
            result = fit_and_assess(classifier, scenes, choices.folds)
        origin, given = classifier.origin_, read_class_names(inputs.class_names or {})
        legend = Legend.of(classifier.classes_.tolist(), origin.class_names, origin.zero_id, given)
        wider, relabelled = legend.adopt(scenes, choices.check)
        maps = []
        for scene, path in zip(scenes, outputs.maps, strict=True):
            labels, confidence = classifier.predict_with_confidence(scene)
            maps.append(labels)
            for target, content in zip(outputs.beside(path), _files(scene, labels, confidence, legend), strict=True):
                temporary[target].write_bytes(content)
        if inputs.model:
            result = assess(classifier, relabelled, maps)
        what = inputs.cubes[0].name if len(scenes) == 1 else f"{len(scenes)} tiles"
        text = f"{out.name}: {what}, classified by the method {classifier.method}.\n\n"
        text += report(classifier, scenes, maps, result, wider)
        temporary[outputs.report].write_text(text, encoding="utf-8", errors="replace")
        if save_model:
            classifier.save(temporary[save_model])
        outputs.check(sources, overwrite)
    if overwrite:
        outputs.remove_stale()
    written = (
        outputs.paths if len(scenes) == 1 else [f"{len(scenes)} maps", outputs.report, *filter(None, [save_model])]
    )
    print(f"{text}\nWrote {', '.join(map(str, written))}.")


def _files(scene: Scene, labels: np.ndarray, confidence: np.ndarray, legend: Legend) -> list[bytes]:
    """In the order of `Outputs.beside`."""
    figure, picture = label_maps({scene.name: labels}, legend.names, size=7), io.BytesIO()
    if legend.zero_id in legend.names:  # it has the last id
        text = figure.legends[0].get_texts()[-1]
        text.set_text(text.get_text().replace(str(legend.zero_id), "0", 1))
    figure.savefig(picture, format="png", dpi=130)
    return [
        label_file(labels, legend, scene),
        category_file(legend),
        confidence_file(confidence, scene),
        picture.getvalue(),
    ]
