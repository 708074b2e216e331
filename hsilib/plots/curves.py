"""Sweeps, training histories, confusion matrices and paired differences."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hsilib.errors import InputError, unknown
from hsilib.metrics import Confusion
from hsilib.plots import names, text
from hsilib.runs import Difference
from hsilib.runs.grouping import separate

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999", "#6a1b9a", "#8a5a2b")
MARKERS = "osD^vPX*<>h"
AXIS_NAMES = {"oa": "Overall accuracy (%)", "aa": "Average accuracy (%)", "kappa": "Kappa (%)"}


def sweep_figure(
    results: pd.DataFrame,
    x: str,
    xlabel: str = "",
    metrics: Sequence[str] = ("oa", "aa"),
    hue: str = "label",
    log: bool = False,
    mark: float | str | None = None,
    bars: bool = True,
    *,
    panels: str | None = None,
    against: Any = None,
) -> Figure:
    """A panel per metric and a line per `hue`: the mean over seeds, with bars of one standard deviation.

    `x` holds numbers or text, and `mark` is the paper's choice of it. `panels` is a column, such as `scene`, whose
    values get panels of their own. With `against`, a value of `hue`, the lines are paired differences from that one,
    and the bars are their 95% intervals.
    """
    facets = [panels] if panels else []
    scenes = ["scene"] if "scene" in results and results.groupby(hue)["scene"].nunique().max() > 1 else []
    rows, by = separate(results, list(dict.fromkeys([hue, x, *facets, *scenes])), metrics)
    lines = [name for name in by if name not in (x, *facets)]
    rows = rows.assign(line=[*map(text.plot, names.of_rows(rows, lines))] if lines else "")
    if against is not None:
        rows = _minus(rows, hue, against, [x, *facets, *scenes, "seed"], metrics)
    rows = rows[rows.groupby("line")[metrics[0]].transform("count") > 0]
    groups = [group for _, group in rows.groupby(panels, sort=False)] if panels and len(rows) else [rows]
    groups = [group for group in groups if group[metrics[0]].count()] or [rows]
    shape = (len(metrics), len(groups)) if len(groups) > 1 else (1, len(metrics))
    figure = Figure((max(7, 3.6 * shape[1]), 0.7 + 3 * shape[0]), layout="constrained")
    styles = {name: (COLOURS[n % len(COLOURS)], MARKERS[n % len(MARKERS)]) for n, name in enumerate(rows.line.unique())}
    spread = None if not bars else "sd" if against is None else _interval
    cells = [(metric, group) for metric in metrics for group in groups]
    for axes, (metric, group) in zip(figure.subplots(*shape, squeeze=False).flat, cells, strict=True):
        ticks = _sweep(axes, group, x, metric, styles, spread, log)
        if mark is not None and (mark in ticks or not isinstance(mark, str)):
            axes.axvline(ticks.get(mark, mark), color="0.5", linestyle=":")
        ylabel = AXIS_NAMES.get(metric, names.heading(metric))
        if against is not None:
            axes.axhline(0, color="black", linewidth=0.8)
            ylabel = f"{names.heading(metric)} minus that of\n{names.value(hue, against)}"
        title = names.of_rows(group, facets)[0] if panels and len(group) else ""
        axes.set(xlabel=xlabel or names.heading(x), title=text.plot(title))
        axes.set_ylabel("\n".join(map(text.plot, ylabel.splitlines())))
    keys = {name: Line2D([], [], color=colour, marker=marker) for name, (colour, marker) in styles.items() if name}
    keys |= {} if mark is None else {"the paper's choice": Line2D([], [], color="0.5", linestyle=":")}
    counts = rows.groupby(["line", x, *facets])[metrics[0]].count()
    what = "" if not bars else " ± standard deviation" if against is None else " and 95% interval"
    title = f"Mean{what} over {_seeds(counts[counts > 1])}" if counts.max() > 1 else ""
    _legend(figure, keys, title + ". A point without a bar has one seed" * bool(title and bars and (counts == 1).any()))
    return figure


def _sweep(
    axes: Axes, rows: pd.DataFrame, x: str, metric: str, styles: dict[str, tuple[str, str]], spread: Any, log: bool
) -> dict[Any, float]:
    """Draws one panel, and returns where each value of `x` lies."""
    import seaborn as sns

    values, numeric = rows[x].dropna().unique(), rows[x].infer_objects().dtype.kind in "iuf"
    ticks = (
        {value: float(value) for value in sorted(values)} if numeric else {v: float(n) for n, v in enumerate(values)}
    )
    for number, (name, line) in enumerate(rows.groupby("line", sort=False)):
        beside = 0 if numeric else 0.5 * ((number + 0.5) / rows["line"].nunique() - 0.5)
        style = {"color": styles[str(name)][0], "marker": styles[str(name)][1], "linestyle": "-" if numeric else ""}
        places, scores = line[x].map(ticks).to_numpy(float) + beside, line[metric].to_numpy(float)
        if not np.isnan(scores).all():
            sns.lineplot(
                x=places, y=scores, errorbar=spread, err_style="bars", err_kws={"capsize": 3}, ax=axes, **style
            )
    axes.set_xscale("log" if log and numeric and ticks else "linear")
    labels = [f"{value:g}" if numeric else text.plot(names.value(x, value)) for value in ticks]
    if len(labels) <= 4 or numeric:
        axes.set_xticks([*ticks.values()], [textwrap.fill(label, 12, break_long_words=False) for label in labels])
    else:
        axes.set_xticks([*ticks.values()], labels, rotation=30, ha="right", rotation_mode="anchor")
    axes.minorticks_off()
    axes.update_datalim(
        [(tick + side * 0.3 * (not numeric), 0) for tick in ticks.values() for side in (-1, 1)], updatey=False
    )
    axes.autoscale_view()
    for value in ticks.keys() - set(rows.loc[rows[metric].notna(), x]):
        place = axes.get_xaxis_transform()
        axes.text(ticks[value], 0.5, "not run", transform=place, rotation=90, ha="center", va="center", color="0.5")
    axes.grid(alpha=0.3)
    return ticks


def _minus(rows: pd.DataFrame, hue: str, against: Any, on: list[str], metrics: Sequence[str]) -> pd.DataFrame:
    on, base = list(dict.fromkeys(on)), rows[rows[hue] == against]
    if base.empty:
        raise unknown(hue, against, map(str, rows[hue].unique()))
    if base.duplicated(on).any():
        raise InputError(f"{against} stands for several experiments: {'; '.join(base.line.unique())}. Select one.")
    rows = rows[rows[hue] != against].reset_index(drop=True)
    matched = rows[on].merge(base[[*on, *metrics]], how="left", on=on)
    return rows.assign(**{metric: rows[metric] - matched[metric] for metric in metrics})


def _interval(values: Any) -> tuple[float, float]:
    difference = Difference.of(pd.Series(values))
    return difference.low, difference.high


def _seeds(counts: pd.Series) -> str:
    low, high = counts[counts > 0].min(), counts.max()
    return f"{high} seeds" if low == high else f"{low} to {high} seeds"


def _legend(figure: Figure, keys: dict[str, Line2D], title: str) -> None:
    """Above the panels, in as many columns as fit. The figure grows by its height."""
    width, height = figure.get_size_inches()
    columns = max(1, int(width / (0.7 + 0.08 * max(map(len, keys), default=0))))
    if keys:
        place: dict[str, Any] = {"loc": "outside upper center", "ncols": columns, "frameon": False}
        figure.legend([*keys.values()], [*keys], title=title or None, title_fontsize=9, **place)
        figure.set_size_inches(width, height + 0.2 * ((len(keys) - 1) // columns))
    elif title:
        figure.suptitle(title, size=9)


def histories(results: pd.DataFrame, hue: str = "label") -> Figure:
    """Training loss and accuracy against the epoch: for each `hue`, the mean over seeds and their range.

    A method without epochs is left out. A curve ends where its first seed stopped.
    """
    rows = (
        results[[bool(record and record.history.get("loss")) for record in results["record"]]]
        if len(results)
        else results
    )
    rows, by = separate(rows.drop(columns="prediction", errors="ignore"), [hue])
    rows = rows.assign(line=[*map(text.plot, names.of_rows(rows, by))])
    figure, keys = Figure((9, 3.7), layout="constrained"), {}
    panels = figure.subplots(1, 2)
    for number, (name, group) in enumerate(rows.groupby("line", sort=False)):
        colour = COLOURS[number % len(COLOURS)]
        for axes, kind in zip(panels, ("loss", "accuracy"), strict=True):
            values = np.array(list(zip(*(record.history[kind] for record in group["record"]), strict=False)))
            epochs = np.arange(1, len(values) + 1)
            style = {"color": colour, "linewidth": 1.2, "marker": "." * (len(epochs) < 10)}
            (keys[str(name)],) = axes.plot(epochs, values.mean(axis=1), **style)
            axes.fill_between(epochs, values.min(axis=1), values.max(axis=1), color=colour, alpha=0.15, linewidth=0)
            axes.grid(True, alpha=0.3)
    panels[0].set(xlabel="Epoch", ylabel="Training loss", yscale="log")
    panels[1].set(xlabel="Epoch", ylabel="Training accuracy (%)")
    counts = rows["line"].value_counts()
    _legend(figure, keys, f"Mean and range over {_seeds(counts)}" if counts.max() > 1 else "")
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
        names = [text.plot(f"{class_names.get(c, '')} ({c})" if number == 1 else c) for c in confusion.classes]
        axes.set_xticks(range(len(names)), [str(class_id) for class_id in confusion.classes], fontsize=9)
        axes.set_yticks(range(len(names)), names, fontsize=9)
        axes.set(xlabel="Predicted class", ylabel="True class", title=text.plot(title))
    return figure


def difference_figure(
    ours: Mapping[str, Difference],
    paper: Mapping[str, float] | None = None,
    xlabel: str = "Difference in overall accuracy (points)",
) -> Figure:
    """Paired differences with their intervals, beside those that the paper gives."""
    figure = Figure((8, 1.3 + 0.45 * len(ours)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(ours))
    means, highs, seeds = np.array([(gain.mean, gain.high, gain.seeds) for gain in ours.values()]).T
    if seeds.max() > 1:
        label = f"ours, with its 95% interval over {_seeds(pd.Series(seeds, dtype=int))}"
        axes.errorbar(means, rows, xerr=highs - means, fmt="o", color=COLOURS[0], capsize=4, label=label)
    else:
        axes.plot(means, rows, "o", color=COLOURS[0], label="ours")
    if paper:
        claimed = [paper.get(name, np.nan) for name in ours]
        axes.plot(claimed, rows, "D", color=COLOURS[1], fillstyle="none", label="the paper's")
    axes.axvline(0, color="black", linewidth=0.8)
    remarks = {0: " (not run)", 1: " (one seed)"}
    axes.set_yticks(rows, [text.plot(name) + remarks.get(gain.seeds, "") for name, gain in ours.items()])
    axes.set(xlabel=xlabel, ylim=(len(ours) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
