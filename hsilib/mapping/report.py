"""The accuracy report that goes beside a map, in plain text."""

import numpy as np
from sklearn.base import clone

from hsilib.classifier import Classifier, check_class_count
from hsilib.datasets import Blocks, Scene
from hsilib.metrics import Confusion
from hsilib.models import get_method

TRAINING_PERCENT = 50
BUFFER = 4


def hold_out_report(classifier: Classifier, scene: Scene) -> str:
    """Fit a copy of `classifier` on some blocks of the scene, and score it on the labels that lie away from them."""
    check_class_count(len(scene.class_names))
    side = int(np.clip(max(scene.labels.shape) // 6, 4, 64))
    buffer = max(min(BUFFER, side // 4), get_method(classifier.method, **classifier.settings).inputs.patch // 2)
    split = Blocks(TRAINING_PERCENT, buffer, max(side, 3 * buffer))
    partition = split.draw(scene, classifier.seed)
    if not partition.test.any():
        return (
            f"Accuracy was not measured: no labelled pixel lies more than {buffer} pixels from the training blocks.\n"
            "Label each class in two or more places that are well apart."
        )
    predicted = clone(classifier).fit(scene, scene.labels * partition.train).predict(scene, where=partition.test)
    return (
        f"Accuracy on a spatially disjoint hold-out. A second classifier learned from the labels in some blocks\n"
        f"of {split.side} x {split.side} pixels, and was scored on those more than {buffer} pixels away from them.\n"
        "Blocks can cut through a field, so expect less on fields that have no labels.\n"
        "The map itself was fitted on the labels of all blocks.\n\n" + scores(scene, predicted, partition.test)
    )


def scores(scene: Scene, predicted: np.ndarray, test: np.ndarray) -> str:
    confusion = Confusion.of(scene.labels[test], predicted[test], list(scene.class_names))
    lines = [
        f"Overall accuracy {_number(confusion.oa)}%, average accuracy {_number(confusion.aa)}%, "
        f"kappa {_number(confusion.kappa)}, on {test.sum():,} pixels.",
        "",
        f"{'id':>6} {'tested':>9} {'recall':>7} {'precision':>9}  class",
    ]
    for class_id, *values in zip(
        confusion.classes, confusion.support, confusion.class_accuracy, confusion.class_precision, strict=True
    ):
        name = " ".join(scene.class_names.get(class_id, "").split()) + " (not tested)" * int(values[0] == 0)
        lines.append(f"{class_id:>6} {values[0]:>9,} {_number(values[1]):>7} {_number(values[2]):>9}  {name}")
    return "\n".join(lines)


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.1f}"
