"""A paper under two readings: the one that we chose, with our training aids, and the bare text without them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from experiments import budget
from hsilib import Run
from hsilib.models import get_method
from hsilib.runs import Difference, paired, summarise

CHOSEN, BARE = "our chosen reading", "the bare text"
CLOSE = 1  # points of OA by which a method may trail, and still be said to keep up
NOTES = {
    CHOSEN: "Under our chosen reading: every network has our training aids.",
    BARE: "Under the bare text, without our training aids.",
}
AIDS = {
    "flips": "flipped patches",
    "schedule": "a falling learning rate",
    "label_smoothing": "label smoothing",
    "weight_decay": "weight decay",
    "validation": "keeping the best epoch",
}


def without_aids(runs: Iterable[Run], bare: Mapping[str, Any]) -> list[Run]:
    """The same runs, with the settings `bare` for every network."""
    return [
        Run(run.scene, run.split, run.method, run.seed, label=run.label, **bare) if run.method.training else run
        for run in runs
    ]


def best_recorded(chosen: pd.DataFrame, bare: pd.DataFrame) -> pd.DataFrame:
    """On each scene, the chosen reading's rows, unless the bare text has more experiments or more seeds on record.

    Seeds beyond those of a sweep do not count. The column `reading` says which rows these are.
    """
    parts = []
    for scene in dict.fromkeys([*chosen["scene"], *bare["scene"]]):
        ours, plain = (rows[rows["scene"] == scene] for rows in (chosen, bare))
        enough = all(a >= b for a, b in zip(_on_record(ours), _on_record(plain), strict=True))
        parts.append(ours.assign(reading=CHOSEN) if enough else plain.assign(reading=BARE))
    return pd.concat(parts, ignore_index=True) if parts else chosen.assign(reading=CHOSEN)


def _on_record(rows: pd.DataFrame) -> tuple[int, int]:
    runs = rows.loc[rows["record"].notna() & (rows["seed"] < budget.SWEEP_SEEDS), "run"]
    return len({str(run.describe() | {"seed": 0}) for run in runs}), len(runs)


def named(rows: pd.DataFrame) -> str:
    """What a table or figure has to say about the readings of rows from `best_recorded`."""
    networks = rows[rows["record"].notna() & rows["run"].map(lambda run: run.method.training).notna()]
    scenes = {
        reading: " and ".join(dict.fromkeys(run.info.title for run in part["run"]))
        for reading, part in networks.groupby("reading", sort=False)
    }
    if len(scenes) == 1:
        return NOTES[next(iter(scenes))]
    return " ".join(f"{titles}: {NOTES[reading][0].lower()}{NOTES[reading][1:]}" for reading, titles in scenes.items())


def contest(chosen: pd.DataFrame, bare: pd.DataFrame, method: str) -> tuple[pd.DataFrame, str]:
    """One scene's comparison, and its note. Under the bare text, the paper's network with our aids is added apart."""
    rows = best_recorded(chosen, bare)
    title = get_method(method).title
    aided = chosen[chosen["label"] == title].assign(label=f"{title}, with our aids", reading=CHOSEN)
    if (rows["reading"] == CHOSEN).all() or aided["record"].isna().all():
        return rows, named(rows)
    note = f'{named(rows)} Only "{title}, with our aids" has them, so its lead over a rival is no fair test.'
    return pd.concat([rows, aided], ignore_index=True), note


def standing(rows: pd.DataFrame, method: str) -> str:
    """The rivals and controls of one scene and reading that are ahead of the paper's network, or level with it."""
    title = get_method(method).title
    rows = rows[~rows["label"].str.endswith("(ours)")].dropna(subset="oa")
    own = rows[rows["label"] == title]
    others = rows[rows["label"] != title].groupby("label", sort=False)
    leads = {str(label).removeprefix("Control: "): paired(part, own) for label, part in others if len(own)}
    groups: dict[str, list[str]] = {}
    for label, lead in sorted(leads.items(), key=lambda item: -item[1].mean):
        if lead.seeds == 1 and lead.mean >= -CLOSE:
            words = f"{'Ahead' if lead.mean > 0 else 'Close behind'} on the one seed that both have"
        elif lead.low > 0:
            words = "Clearly ahead"
        elif lead.high >= 0 and lead.mean < -CLOSE:
            words = "Behind, though the seeds are too few to be sure"
        elif lead.high >= 0:
            words = "Neither clearly ahead nor clearly behind"
        else:
            continue
        seeds = f", {lead.seeds} seeds" * (lead.seeds > 1)
        groups.setdefault(words, []).append(f"{label} ({lead.mean:+.2f}{seeds})")
    sentences = [f"{words}: {', '.join(names)}." for words, names in groups.items()]
    if not sentences:
        return f"No method on record is level with {title} or ahead of it."
    return " ".join(sentences) + " The others on record are behind." * (sum(map(len, groups.values())) < len(leads))


def gains(
    chosen: pd.DataFrame, bare: pd.DataFrame, contrasts: Mapping[str, tuple[str, str]], printed: Mapping[str, float]
) -> tuple[dict[str, Difference], dict[str, float]]:
    """Our paired differences between two labels on one scene, and the paper's. Those under the bare text say so.

    A contrast that neither reading has on record is left out.
    """
    ours, theirs = {}, {}
    for name, (first, second) in contrasts.items():
        rows = best_recorded(*(_shared_seeds(part[part["label"].isin([first, second])]) for part in (chosen, bare)))
        if len(rows):
            key = name + f", under {BARE}" * (rows["reading"].iloc[0] == BARE)
            ours[key] = paired(rows[rows["label"] == first], rows[rows["label"] == second])
            theirs[key] = round(printed[first] - printed[second], 2)
    return ours, theirs


def _shared_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.groupby("seed")["oa"].transform("count") == 2]


def level(rows: pd.DataFrame, setting: str) -> pd.DataFrame:
    """A sweep without the seeds that only some of a line's recorded values have, so that its points are alike."""
    lines = ["scene", "label"]
    values = rows[setting].where(rows["record"].notna())
    have = values.groupby([rows[name] for name in (*lines, "seed")]).transform("nunique")
    return rows[(have == have.groupby([rows[name] for name in lines]).transform("max")) | rows["record"].isna()]


def aids(method: str) -> str:
    """In words, the training aids that a method has by default."""
    settings = get_method(method).settings
    *first, last = [words for name, words in AIDS.items() if settings[name]] or ["no aids"]
    return f"{', '.join(first)} and {last}" if first else last


def candidate_table(rows: pd.DataFrame, steps: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> pd.DataFrame:
    """The candidates' scores, step by step. The one whose settings became the defaults is marked as chosen."""
    parts = []
    for step, candidates in steps.items():
        part = rows[rows["label"].isin(list(candidates))]
        open_settings = {name for settings in candidates.values() for name in settings}
        labels = [
            run.label + " (chosen)" * open_settings.isdisjoint(run.method.changes) for run in part["run"]
        ]  # `changes` holds the settings that are not at their defaults
        parts.append(part.assign(label=labels, step=step))
    table = summarise(pd.concat(parts), ["step", "label"], ["oa", "aa"])
    return table if len(steps) > 1 else table.drop(columns="step")


def how_chosen(rows: pd.DataFrame) -> str:
    """The splits and the schedule of the candidates' runs."""
    done = rows[rows["record"].notna()]
    if done.empty:
        return ""
    seeds = sorted(set(done["seed"]))
    which = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"
    epochs, full = done["epochs"].max(), get_method(done["method"].iloc[0]).settings["epochs"]
    schedule = f", after {epochs:g} of the paper's {full} epochs" * bool(epochs < full)
    luck = " One seed cannot tell a lead of under a point from luck." * (len(seeds) == 1)
    return f"Validation scores on Indian Pines ({which}){schedule}. They serve to choose, and are not results.{luck}"
