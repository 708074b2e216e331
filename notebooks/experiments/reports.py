"""What DACINet's and MSTCC's lessons and appendices say and show alike."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from experiments import budget, readings
from hsilib import Run, collect
from hsilib.lessons import mean_of
from hsilib.plots import difference_figure, result_maps, save_figure, save_table
from hsilib.plots.maps import mapped_rows
from hsilib.reproduce.notebooks import runs_of
from hsilib.runs import VERDICTS, Difference, one_experiment, summarise, verdict_on_accuracy

FAR = 5  # points between a baseline and its column in the paper, beyond which it needs explaining


def results_of(experiment: Callable[..., list[Run]], parameters: Mapping[str, Any]) -> pd.DataFrame:
    """Of the runs that `hsilib reproduce` lists for these parameters of a notebook."""
    return collect(runs_of(experiment, parameters), quiet=True)


def on(rows: pd.DataFrame, scene: str) -> pd.DataFrame:
    """The rows of a scene, or of its 8-bit copy."""
    return rows.loc[[scene in (run.info.name, run.info.lossy_copy_of) for run in rows["run"]]]


def reached(rows: pd.DataFrame, value: float, spread: float | None = None) -> str:
    """Our score against a published one, with the verdict on the claim that it is reached."""
    gap = Difference.of(one_experiment(rows) - value)
    if not gap.seeds:
        return "has not been run"
    return (
        f"scores **{mean_of(rows)}**, which is {abs(gap.mean):.1f} points {'above' if gap.mean > 0 else 'below'} "
        f"the paper (verdict on reaching its score: {VERDICTS[verdict_on_accuracy(gap, spread)]})"
    )


def save_comparison(rows: pd.DataFrame, note: str, paper: pd.DataFrame, method: str, table: str, maps: str) -> None:
    """One scene's methods in brief, then class by class as the item `table`, then as the figure `maps` if named."""
    metrics = [name for name in ("oa", "aa", "kappa") if name in set(paper["metric"])]
    if rows["record"].notna().any():
        brief = summarise(rows, "label", [*metrics, "overlap"], paper)
        title = f"{rows['run'].iloc[0].info.title} in brief"
        save_table(brief, f"{table}-brief", rows, across="metric", title=title, note=note)
    theirs = rows[~rows["method"].isin(budget.CONTROLS) & ~rows["label"].str.endswith("(ours)")]
    by_class = summarise(theirs, "label", metrics, paper[paper["method"] == method], classes=True)
    title = "" if "-table-" in table else f"{rows['run'].iloc[0].info.title}, class by class"
    save_table(by_class, table, theirs, across="label", brief=True, title=title, note=note)
    if maps:
        first = mapped_rows(rows)
        save_figure(result_maps(first), maps, first, note=note)


def save_ablation(by_reading: Mapping[str, pd.DataFrame], paper: pd.DataFrame, name: str, note: str = "") -> None:
    """Every variant that has records, under each reading, with a column for each scene."""
    rows = pd.concat([part.assign(reading=reading) for reading, part in by_reading.items()])
    for_paper = [metric for metric in ("oa", "kappa") if metric in set(paper["metric"])]
    table = summarise(rows, ["reading", "label", "scene"], for_paper, paper)
    note = f"Compare rows within one reading. What is empty or absent was not run. {note}"
    save_table(table[table["seeds"] > 0], name, rows, across="scene", note=note.strip())


def spikes(rows: pd.DataFrame, reading: str) -> str:
    """Names each run that ended while its loss was shooting up, and far below the other seeds of its variant."""
    sentences = []
    for label, seeds in rows.dropna(subset="oa").groupby("label", sort=False):
        worst, *others = seeds.sort_values("oa").itertuples()
        loss = worst.record.history["loss"]
        if others and others[0].oa - worst.oa > FAR and loss[-1] > 10 * min(loss[-10:]):
            sentences.append(
                f'Under {reading}, one run of "{label}" ended in a spike of its training loss. '
                f"It scores {worst.oa:.1f}, and the other seeds at least {others[0].oa:.1f}."
            )
    return " ".join(sentences)


def save_gains(gains: Mapping[str, Difference], claimed: Mapping[str, float], name: str, *rows: pd.DataFrame) -> None:
    """The figure of what `readings.gains` found in these rows."""
    if gains:
        title, compared = "What each module adds on Indian Pines", pd.concat(rows).dropna(subset="oa")
        mixed = any(readings.BARE in contrast for contrast in gains)
        note = f"Under {readings.CHOSEN}" + f", unless {readings.BARE} is named" * mixed + "."
        save_figure(difference_figure(gains, claimed), name, compared, title=title, note=note)


def far_baselines(
    by_reading: Mapping[str, pd.DataFrame], paper: pd.DataFrame, method: str, cause: Callable[[pd.DataFrame], str]
) -> str:
    """A sentence for each baseline that is far from its published score. `cause` explains the rows of one."""
    lines, count = [], 0
    for reading, rows in by_reading.items():
        trained = rows["run"].map(lambda run: bool(run.method.training)).astype(bool)
        rivals = rows[(rows["method"] != method) & (trained | (reading == readings.CHOSEN))].dropna(subset="oa")
        for (_, label), group in rivals.groupby(["scene", "label"], sort=False):
            cell, run = summarise(group, "label", ["oa"], paper).iloc[0], group["run"].iloc[0]
            count += bool(pd.notna(cell["paper"]))
            if abs(gap := cell["difference"]) > FAR:
                under = f", under {reading}," if run.method.training else ""
                stand_in = " It is a stand-in, so the gap says nothing about the paper." * run.method.stand_in
                lines.append(
                    f"- **{label}** on {run.info.title}{under} scores {mean_of(group)}, which is {abs(gap):.1f} points "
                    f"{'above' if gap > 0 else 'below'} the published {cell['paper']:g}. {cause(group)}{stand_in}"
                )
    near = f"Of {count} baseline results with a published counterpart, {count - len(lines)} lie within {FAR} points."
    return "\n".join([near, "", *lines])
