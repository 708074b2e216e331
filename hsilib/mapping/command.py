"""The steps of `hsilib classify`: check the outputs, read, fit, predict, and write all files or none."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hsilib.classifier import Classifier
from hsilib.datasets import Scene
from hsilib.datasets.readers import read_scene
from hsilib.errors import InputError, unknown
from hsilib.files import atomic
from hsilib.mapping.geotiff import write_map
from hsilib.mapping.report import hold_out_report, scores
from hsilib.models import get_method
from hsilib.plots.maps import label_maps
from hsilib.reproduce.notebooks import parse_value
from hsilib.saved import Origin
from hsilib.training.hardware import Hardware


@dataclass(frozen=True)
class Inputs:
    cube: Path
    labels: Path | None = None
    class_names: Path | None = None
    variable: str | None = None
    labels_variable: str | None = None
    model: Path | None = None

    def read(self, like: Origin | None = None) -> Scene:
        """`like` is a saved classifier's first scene, whose bands are wanted."""
        return read_scene(
            self.cube,
            self.labels,
            variable=self.variable,
            labels_variable=self.labels_variable,
            class_names=self.class_names,
            keep_bands=like.bands if like else None,
            bands_in_file=like.bands_in_file if like else None,
        )


@dataclass(frozen=True)
class Choices:
    method: str | None
    settings: dict[str, str]
    max_per_class: int
    seed: int
    device: str

    def classifier(self) -> Classifier:
        name = self.method or "recipe"
        defaults = get_method(name).settings
        for setting in self.settings.keys() - defaults.keys():
            raise unknown(f"{name} setting", setting, defaults)
        settings = {setting: parse_value(setting, text, defaults[setting]) for setting, text in self.settings.items()}
        get_method(name, **settings).check()
        Hardware.detect(self.device)
        return Classifier(
            name, self.seed, device=self.device, max_per_class=self.max_per_class, progress=True, **settings
        )


def classify(inputs: Inputs, choices: Choices, out: Path, save_model: Path | None, overwrite: bool) -> None:
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"The map is a GeoTIFF, so {out} needs a name that ends in .tif.")
    outputs = [out, out.with_suffix(".png"), out.with_suffix(".txt"), *filter(None, [save_model])]
    _check_outputs(outputs, inputs, overwrite)
    with ExitStack() as stack:
        geotiff, picture, text, *model = (stack.enter_context(atomic(path)) for path in outputs)
        for path in (geotiff, *model):
            path.touch()  # a folder that cannot be written to fails now, not after the training
        classifier, scene, report = _load(inputs, choices) if inputs.model else _train(inputs, choices)
        predicted = classifier.predict(scene)
        if inputs.model and scene.labels.any():
            report = "Accuracy on the given labels. It flatters the classifier if it was trained on or near them.\n\n"
            report += scores(scene, predicted, scene.labels > 0)
        given = scene.class_names if inputs.class_names else {}
        names = {c: (classifier.origin_.class_names | given).get(c, f"Class {c}") for c in classifier.classes_.tolist()}
        report = f"{out.name}: {inputs.cube.name}, classified by the method {classifier.method}.\n{report}\n"
        write_map(geotiff, predicted, names, scene)
        label_maps({inputs.cube.name: predicted}, names, size=7).savefig(picture, format="png", dpi=130)
        text.write_text(report, encoding="utf-8", errors="replace")
        for path in model:
            classifier.save(path)
        _check_outputs(outputs, inputs, overwrite)
    for sidecar in (".aux.xml", ".ovr") if overwrite else ():  # a GIS would show the old map's overviews
        out.with_name(out.name + sidecar).unlink(missing_ok=True)
    print(f"{report}\nWrote {', '.join(map(str, outputs))}.")


def _train(inputs: Inputs, choices: Choices) -> tuple[Classifier, Scene, str]:
    classifier, scene = choices.classifier(), inputs.read()
    if not scene.labels.any():
        raise InputError(
            f"{inputs.cube} comes with no labels. Give --labels to train, or --model to apply a classifier."
        )
    report = hold_out_report(classifier, scene)  # first, so that the two models are never in memory together
    return classifier.fit(scene), scene, report


def _load(inputs: Inputs, choices: Choices) -> tuple[Classifier, Scene, str]:
    assert inputs.model is not None
    if choices.method or choices.settings:
        raise InputError("--model brings its own method and settings. Leave out --method and -p.")
    classifier = Classifier.load(inputs.model, choices.device).set_params(progress=True)
    return classifier, inputs.read(classifier.origin_), "Accuracy was not measured: no labels were given."


def _check_outputs(outputs: list[Path], inputs: Inputs, overwrite: bool) -> None:
    sources = [path for path in vars(inputs).values() if isinstance(path, Path) and path.exists()]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{outputs[-1]} would be written twice. Give --save-model another name.")
    for path in filter(Path.exists, outputs):
        if path.is_dir() or any(path.samefile(source) for source in sources):
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'one of the inputs'}. Choose another name.")
        if not overwrite:
            raise InputError(f"{path} exists already. Choose another name, or add --overwrite.")
