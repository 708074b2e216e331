"""The report that goes beside a map, in plain text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from hsilib.classifier import Classifier
from hsilib.datasets import Scene
from hsilib.datasets.cleaning import counted
from hsilib.datasets.origin import pixel_size
from hsilib.mapping.assessment import Assessment
from hsilib.mapping.fields import FARTHER
from hsilib.mapping.folds import MIN_PIXELS
from hsilib.mapping.legend import Legend

WIDTH = 110


def report(
    classifier: Classifier, scenes: Sequence[Scene], maps: Sequence[np.ndarray], result: Assessment, legend: Legend
) -> str:
    notes = [*scenes[0].notes] + ["Each band was brought to the training scene's level."] * classifier.standardise
    notes += ["The scene was not checked against the training scene."] * (not classifier.check)
    parts = [
        _paragraphs(_verdict(result, legend, maps)),
        "What the method found:\n" + _paragraphs([classifier.findings_]) if classifier.findings_ else "",
        "Reading the files:\n" + _paragraphs(notes or ["Nothing was assumed, and nothing was lost."], "- "),
        _class_table(classifier, scenes, maps, result, legend),
        _confusion_table(result, legend) if result.tested.any() else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _verdict(result: Assessment, legend: Legend, maps: Sequence[np.ndarray]) -> list[str]:
    labelled, confusion, regions = result.labelled, result.confusion, result.labelled.region_counts()
    if not regions:
        return ["Accuracy was not measured: no labels were given."]
    lines, tested = (
        [],
        f"{counted(int(result.tested.sum()), 'pixel')} of {counted((confusion.support > 0).sum(), 'class')}",
    )
    if result.measured:
        lines.append(
            f"Overall accuracy {confusion.oa:.1f}%" + " (95% interval {:.0f} to {:.0f}), ".format(*result.interval)
        )
        lines[0] += f"average accuracy {confusion.aa:.1f}%, kappa {_number(confusion.kappa)}."
        lines.append(f"Tested on {tested}, in {counted(len(np.unique(labelled.regions[result.tested])), 'region')}.")
    if result.folds is None:
        if result.trained_on:
            lines.append(
                f"Accuracy was not measured: {result.trained_on:,} of the {len(labelled.classes):,} labels lie in "
                "regions that the classifier was trained on, which flatters the recalls below. Label other regions."
            )
        elif not result.measured:
            lines.append(
                f"Accuracy was not measured for the map as a whole: the labels hold only {tested}. Label more."
            )
        unknown = legend.listed(regions.keys() - set(result.classes))
        return lines + [f"Unknown to the classifier, and so counted as wrong: {unknown}."] * bool(unknown)

    single = legend.listed(class_id for class_id, count in regions.items() if count == 1)
    if result.measured:
        lines.append(
            f"Whole regions were held out in {len(np.unique(result.folds[result.tested]))} folds, so no pixel was "
            "tested by a classifier that saw its region. The map itself learned from all regions."
        )
        near, far = result.distances(maps)
        if labelled.ringed:
            lines.append(
                "The figure is likely too low: the labels touch, so each tested region was ringed by other classes. "
                "Label separate patches, or score a saved classifier on another tile."
            )
        elif far > FARTHER * near:
            lines.append(
                f"Expect less away from the labels: tested pixels typically lay {counted(round(near), 'pixel')} "
                "from a training label, and most of the map lies farther from any. Spread the labels more widely."
            )
    elif labelled.enough(labelled.folds(2, 0) > 0, len(regions)):
        return ["Accuracy was not measured: --folds is 0."]
    else:
        lines.append(
            "Accuracy was not measured: a class can only be tested on a region that it was not trained on. That takes "
            f"two separate regions for at least half of the classes (and two classes), with {MIN_PIXELS} pixels in all."
        )
        lines += ["Label more regions of every class, well apart."] * (not single)
    if shared := legend.listed(labelled.one_field):
        lines.append(
            f"Plots that all lie in one field, with more such ground elsewhere, count as one region: {shared}."
        )
    return lines + [f"Not tested, for want of a second region. Label one next, well apart: {single}."] * bool(single)


def _class_table(
    classifier: Classifier, scenes: Sequence[Scene], maps: Sequence[np.ndarray], result: Assessment, legend: Legend
) -> str:
    confusion, regions = result.confusion, result.labelled.region_counts()
    labels, mapped, hectares = sum(map(_counts, classifier.origin_.labels), Counter()), Counter[int](), Counter[int]()
    sizes = [pixel_size(scene) for scene in scenes]
    for counts, size in zip(map(_counts, maps), sizes, strict=True):
        mapped.update(counts)
        hectares.update({class_id: count * (size or np.nan) ** 2 / 1e4 for class_id, count in counts.items()})
    rows = [["id", "regions", "training", "tested", "recall", "precision", "mapped", "hectares", "class"]]
    for index, class_id in legend.ordered(confusion.classes):
        tested = confusion.support[index]
        counted_ = (
            regions.get(class_id, 0),
            min(labels[class_id], classifier.max_per_class or labels[class_id]),
            tested,
        )
        precision = confusion.class_precision[index] if tested and (confusion.support > 0).sum() > 1 else np.nan
        rows.append(
            [str(legend.value(class_id)), *(f"{count:,}" for count in counted_)]
            + [_number(confusion.class_accuracy[index]), _number(precision), f"{mapped[class_id]:,}"]
            + [
                f"{hectares[class_id]:,.2f}" if all(sizes) else "-",
                legend.names[class_id] + " (not tested)" * (not tested),
            ]
        )
    return "Classes (training, tested and mapped count pixels; recall and precision are in percent):\n" + _table(rows)


def _confusion_table(result: Assessment, legend: Legend) -> str:
    confusion = result.confusion
    order = legend.ordered(confusion.classes)
    rows = [["id", *(str(legend.value(class_id)) for _, class_id in order), ""]] + [
        [
            str(legend.value(class_id)),
            *(str(confusion.counts[row, column]) for column, _ in order),
            legend.names[class_id],
        ]
        for row, class_id in order
        if confusion.support[row]
    ]
    return "Confusion matrix (a row is the label, a column the answer):\n" + _table(rows)


def _counts(labels: np.ndarray) -> Counter[int]:
    ids, counts = np.unique(labels, return_counts=True)
    return Counter(dict(zip(ids.tolist(), counts.tolist(), strict=True)))


def _table(rows: list[list[str]]) -> str:
    """Aligned to the right, but for the last column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1] + [0]
    return "\n".join("  ".join(["", *map(str.rjust, row, widths)]).rstrip() for row in rows)


def _paragraphs(texts: Iterable[str], bullet: str = "") -> str:
    wrapper = textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False, break_long_words=False)
    return "\n".join(map(wrapper.fill, texts))


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.1f}"
