"""The tables and figures of a comparison, and the folder that holds them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from hsilib.compare.significance import differences, mcnemar_tests
from hsilib.files import update
from hsilib.plots import histories, result_maps, sweep_figure, text
from hsilib.plots.save import render
from hsilib.plots.status import Status, one_seed
from hsilib.plots.tables import Layout, to_csv
from hsilib.runs import summarise
from hsilib.runs.results import COLUMNS, SIZES, TIMES
from hsilib.workspace import Workspace

INDEX = "comparison"
PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{adjustbox,booktabs,graphicx}
\renewcommand{\topfraction}{1}\renewcommand{\textfraction}{0}\setcounter{topnumber}{4}\setcounter{totalnumber}{4}
\begin{document}"""
OVERLAP = "The overlap share is the percentage of test pixels that lie inside a training patch."
UNTESTED = "A class with no test pixel has no accuracy, and does not count in AA."
NEIGHBOURS = "The test takes pixels to be independent. Neighbours are not, so its p is too small: trust the intervals."


@dataclass(frozen=True)
class Item:
    """One table or figure."""

    title: str
    note: str
    files: Mapping[str, str | bytes]  # by suffix
    layout: Layout | None = None  # of a table


def make_items(results: pd.DataFrame, own: Sequence[str]) -> dict[str, Item]:
    """By the stem of their files, such as `indian_pines-random-classes`."""
    items: dict[str, Item] = {}
    for (scene, part), rows in results.groupby(["asked", "part"], sort=False):
        run = rows["run"].iloc[0]
        made = _sweep(rows) if part == "labels" else _split(rows, own, f"{run.info.title}, {run.split}")
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", str(scene))
        items |= {f"{stem}-{part}-{name}": item for name, item in made}
    return items


def write_folder(folder: Path, items: Mapping[str, Item], results: pd.DataFrame) -> None:
    """Each item's files, every run's scores, and a page of it all in Markdown and in LaTeX."""
    markdown, latex = [], [PREAMBLE]
    for name, item in items.items():
        for suffix, content in item.files.items():
            update(folder / f"{name}{suffix}", content)
        if item.layout:
            markdown.append(str(item.files[".md"]))
            latex.append(rf"\input{{{name}.tex}}")
        else:
            markdown.append(f"**{text.markdown(item.title)}**\n\n![{text.markdown(item.title)}]({name}.png)\n")
            picture = rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{name}.pdf}}"
            latex.append(rf"\begin{{figure}}\centering{picture}\caption{{{text.latex(item.title)}.}}\end{{figure}}")
        latex += [r"\clearpage"] * name.endswith(("-maps", "-accuracy"))  # LaTeX holds only so many floats
    update(folder / f"{INDEX}.md", "\n".join(markdown))
    update(folder / f"{INDEX}.tex", "\n".join([*latex, r"\end{document}", ""]))
    runs = results[["part", *COLUMNS]].assign(key=[run.key for run in results["run"]])
    update(folder / f"{INDEX}.csv", to_csv(runs, Status.of(results, Workspace.current()).marks))


def _split(rows: pd.DataFrame, own: Sequence[str], where: str) -> Iterator[tuple[str, Item]]:
    scores = summarise(rows, metrics=("oa", "aa", "kappa", "overlap"), classes=True)
    gaps = (scores["ours"].isna() | (scores["seeds"] < rows["seed"].nunique()))[scores["metric"].str[0].str.isdigit()]
    note = f"{OVERLAP} {UNTESTED * bool(gaps.any())}"
    yield "classes", _table(scores, rows, f"Accuracy (%) on {where}", note, across="label", bold=True)
    if len(gains := differences(rows, own)):
        note = f"In points: the mean, and its 95% Student interval, over {rows['seed'].nunique()} seeds."
        note = note if rows["seed"].nunique() > 1 else "In points. One seed, so there is no interval."
        yield "differences", _table(gains, rows, f"Paired differences on {where}", note)
        yield "mcnemar", _table(mcnemar_tests(rows, own), rows, f"McNemar's exact test on {where}", NEIGHBOURS)
    if rows["part"].iloc[0] == "random":
        yield "costs", _costs(rows, where)
        if any(record.history for record in rows["record"]):
            yield "training", _figure(histories(rows), rows, f"Training on {where}")
    yield "maps", _figure(result_maps(rows), rows, f"Maps of {where}")


def _sweep(rows: pd.DataFrame) -> Iterator[tuple[str, Item]]:
    title = f"Accuracy against the number of training labels on {rows['run'].iloc[0].info.title}"
    yield "table", _table(summarise(rows, ["label", "percent"], ["oa"]), rows, title, "", across="label", bold=True)
    figure = sweep_figure(rows, "labels_per_class", "Labels per class (mean over the classes)", log=True)
    yield "accuracy", _figure(figure, rows, title)


def _costs(rows: pd.DataFrame, where: str) -> Item:
    """A baseline's record may come from another machine, so each method is summarised alone and names its own."""
    on_gpu = rows["gpu_seconds"].notna().any()
    metrics, parts, machines = [*SIZES, *TIMES, *["gpu_seconds"] * int(on_gpu)], [], dict[str, list[str]]()
    for label, group in rows.groupby("label", sort=False):
        parts.append(summarise(group, metrics=metrics).replace({"metric": {"gpu_seconds": "Training on a GPU (s)"}}))
        timed = group[group["seconds"].notna()] if group["seconds"].notna().any() else group
        machines.setdefault(timed["processor"].mode().iloc[0], []).append(str(label))
    note = "Multiply-adds are for one pixel. Times are those of one core; prediction is of every labelled pixel. "
    note += "A GPU's time is by the clock, and other runs may have shared it. " * int(on_gpu)
    note += " ".join(
        f"{'; '.join(labels) if len(machines) > 1 else 'Timed on'}: {machine}." for machine, labels in machines.items()
    )
    note += " Times from different machines cannot be compared." * (len(machines) > 1)
    return _table(pd.concat(parts), rows, f"Size and time on {where}", note, across="metric")


def _table(
    table: pd.DataFrame, rows: pd.DataFrame, title: str, note: str, across: str | None = None, bold: bool = False
) -> Item:
    layout, marks = Layout.of(table, across, bold), Status.of(rows, Workspace.current()).marks
    note = f"{marks} {note}".strip()
    files = {".csv": to_csv(table, marks), ".md": layout.markdown(title, note), ".tex": layout.latex(title, note)}
    return Item(title, note, files, layout)


def _figure(figure: Figure, rows: pd.DataFrame, title: str) -> Item:
    note = f"{Status.of(rows, Workspace.current()).marks} {one_seed(rows)}".strip()
    return Item(title, note, render(figure, note))
