"""Sweeps, training histories, confusion matrices and paired differences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hsilib.metrics import Confusion
from hsilib.plots import text
from hsilib.runs import Difference

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999", "#6a1b9a", "#8a5a2b")
MARKERS = "osD^vPX*<>"
AXIS_NAMES = {
    "oa": "Overall accuracy (%)",
    "aa": "Average accuracy (%)",
    "kappa": "Kappa (%)",
    "seconds": "Training time (s)",
}


def sweep_figure(
    results: pd.DataFrame,
    x: str,
    xlabel: str,
    metrics: Sequence[str] = ("oa", "aa"),
    hue: str = "label",
    log: bool = False,
    mark: float | None = None,
    bars: bool = True,
) -> Figure:
    """A panel per metric and a line per `hue`: the mean over seeds, with bars of one standard deviation.

    `mark` is the paper's choice of `x`. Lines break at points that were not run.
    """
    figure = Figure((max(7, 3.6 * len(metrics)), 3.7), layout="constrained")
    lines = [(name, line) for name, line in results.groupby(hue, sort=False) if line["record"].notna().any()]
    ticks = sorted({value for _, line in lines for value in line[x]})
    for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        for number, (name, line) in enumerate(lines):
            points = line.groupby(x)[metric].agg(["mean", "std"])
            style = {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)], "capsize": 3}
            axes.errorbar(
                points.index, points["mean"], points["std"].fillna(0) if bars else None, label=text.plot(name), **style
            )
        if mark is not None:
            axes.axvline(mark, color="0.5", linestyle=":", label="the paper's choice")
        axes.set(xlabel=xlabel, ylabel=AXIS_NAMES.get(metric, metric), xscale="log" if log and ticks else "linear")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.update_datalim([(tick, 0) for tick in ticks], updatey=False)
        axes.autoscale_view()
        for tick in set(ticks) - set(results.loc[results["record"].notna(), x]):
            place = axes.get_xaxis_transform()
            axes.text(tick, 0.5, "not run", transform=place, rotation=90, ha="center", va="center", color="0.5")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def histories(results: pd.DataFrame, hue: str = "label") -> Figure:
    """Training loss and accuracy against the epoch: for each `hue`, the mean over seeds and their range."""
    figure = Figure((9, 3.7), layout="constrained")
    panels = figure.subplots(1, 2)
    for number, (name, group) in enumerate(results[results["record"].notna()].groupby(hue, sort=False)):
        for axes, kind in zip(panels, ("loss", "accuracy"), strict=True):
            values, colour = (
                np.array([record.history[kind] for record in group["record"]]),
                COLOURS[number % len(COLOURS)],
            )
            epochs = np.arange(1, values.shape[1] + 1)
            axes.plot(epochs, values.mean(axis=0), color=colour, label=text.plot(name), linewidth=1.2)
            axes.fill_between(epochs, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.15, linewidth=0)
            axes.grid(True, alpha=0.3)
    panels[0].set(xlabel="Epoch", ylabel="Training loss", yscale="log")
    panels[1].set(xlabel="Epoch", ylabel="Training accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def confusion_figure(confusions: dict[str, Confusion], class_names: dict[int, str]) -> Figure:
    """A titled panel for each matrix. Cells show counts, and are shaded by their share of the row."""
    side = 2.4 + 0.3 * len(class_names)
    figure = Figure((side * max(1, len(confusions)) + 2, side), layout="constrained")
    for number, (title, confusion) in enumerate(confusions.items(), start=1):
        axes = figure.add_subplot(1, len(confusions), number)
        shares = confusion.counts / confusion.support.clip(1)[:, None]
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*confusion.counts.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, confusion.counts[row, column], ha="center", va="center", fontsize=8, color=colour)
        names = [text.plot(f"{class_names.get(c, '')}  {c}" if number == 1 else c) for c in confusion.classes]
        axes.set_xticks(range(len(names)), [str(class_id) for class_id in confusion.classes], fontsize=9)
        axes.set_yticks(range(len(names)), names, fontsize=9)
        axes.set(xlabel="Predicted class", ylabel="True class", title=text.plot(title))
    return figure


def difference_figure(ours: dict[str, Difference], paper: dict[str, float]) -> Figure:
    """Paired differences in overall accuracy with their intervals, beside the published ones."""
    figure = Figure((8, 1.3 + 0.45 * len(ours)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(ours))
    means, highs = np.array([(difference.mean, difference.high) for difference in ours.values()]).T
    axes.errorbar(
        means, rows, xerr=np.nan_to_num(highs - means), fmt="o", capsize=4, label="ours, with its 95% interval"
    )
    axes.plot([paper[name] for name in ours], rows, "D", color=COLOURS[1], fillstyle="none", label="the paper's")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(rows, [text.plot(name) + " (not run)" * (gain.seeds == 0) for name, gain in ours.items()])
    axes.set(xlabel="Difference in overall accuracy (points)", ylim=(len(ours) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
