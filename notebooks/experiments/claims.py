"""Each paper's claims as tests that can fail. `results/published/claims.csv` words them.

A claim has one or more tests. Each is a paired difference, with the size that the paper prints for it on that scene.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import stdtrit

from experiments import budget, dacinet, daedn, mstcc, skdn
from experiments.budget import PINES
from experiments.readings import BARE, CHOSEN
from hsilib import Run, collect
from hsilib.datasets import scene_info
from hsilib.models import get_method
from hsilib.reproduce.notebooks import runs_of
from hsilib.runs import (
    Difference,
    Record,
    one_experiment,
    paired,
    published,
    verdict,
    verdict_on_accuracy,
    verdict_on_best,
)
from hsilib.runs.statistics import NEGLIGIBLE
from hsilib.training.cost import network_size

SCENES = (PINES, mstcc.FIXED, "pavia_university", "salinas", "ksc")
RELEASED = "the released code"
SPLITS = {"by_source": "stand-in, new ground", "random": "stand-in, random split"}
SETTLED = ("holds", "smaller", "negligible", "contradicted")
WEAKEST_FIRST = ("contradicted", "smaller", "negligible", "inconclusive", "untested", "holds")
EXPERIMENTS: dict[str, Callable[..., list[Run]]] = {
    f"{function.__module__.rpartition('.')[2]}.{function.__name__}": function
    for function in (
        *(dacinet.comparison, dacinet.ablations, dacinet.bare_text, dacinet.shares),
        *(dacinet.component_sweep, dacinet.kernel_sweep, dacinet.patch_sweep),
        *(dacinet.bare_component_sweep, dacinet.bare_kernel_sweep, dacinet.bare_patch_sweep, dacinet.bare_shares),
        *(mstcc.comparison, mstcc.ablation, mstcc.bare_text, skdn.readings, skdn.single_pixels),
        *(daedn.comparison, daedn.ablation, daedn.scans, daedn.timing),
    )
}


@dataclass(frozen=True)
class Test:
    what: str
    difference: Difference
    rule: Callable[[Difference], str]
    claimed: float | None = None
    planned: int = 0  # seeds

    @property
    def verdict(self) -> str:
        return self.rule(self.difference)

    @property
    def seeds_needed(self) -> float:
        """How many seeds would settle it, if they had the mean and the spread that these have."""
        mean, seeds = self.difference.mean, self.difference.seeds
        if self.verdict != "inconclusive" or seeds < 2:
            return np.nan
        spread = (self.difference.high - mean) * seeds**0.5 / stdtrit(seeds - 1, 0.975)
        halves = ((count, stdtrit(count - 1, 0.975) * spread / count**0.5) for count in range(seeds, 1000))
        return next((n for n, h in halves if self.rule(Difference(mean, mean - h, mean + h, n)) in SETTLED), np.nan)


Tests = Iterator[tuple[int, Test]]  # each with the number of its claim


def evidence(
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Every run that a verdict may rest on."""
    counts = dict(locals())
    return [run for name in EXPERIMENTS for run in _runs(name, counts)]


def every_test(**counts: int) -> pd.DataFrame:
    """A row for each test, on each scene and under each reading. `counts` are those of `evidence`."""
    results = {name: collect(_runs(name, counts), quiet=True) for name in EXPERIMENTS}
    rows = []
    for paper, judge in {"dacinet": _dacinet, "mstcc": _mstcc, "skdn": _skdn, "daedn": _daedn}.items():
        own = {name.partition(".")[2]: found for name, found in results.items() if name.startswith(paper)}
        scenes = list(pd.concat(own.values())["scene"].unique())
        for reading in {"skdn": (CHOSEN, RELEASED), "daedn": SPLITS.values()}.get(paper, (CHOSEN, BARE)):
            for scene in reversed(scenes) if paper == "daedn" else scenes:  # Salinas is the better stand-in
                here = {name: found[found["scene"] == scene] for name, found in own.items()}
                info = next(found["run"].iloc[0].info for found in here.values() if len(found))
                for number, test in judge(here, (info.lossy_copy_of or scene).removesuffix("_fixed"), reading):
                    mean, low, high, seeds = vars(test.difference).values()
                    rows.append(
                        {"id": f"{paper}-{number:02}", "scene": info.title, "reading": reading, "test": test.what}
                        | {"claimed": test.claimed, "measured": mean, "ci_low": low, "ci_high": high, "seeds": seeds}
                        | {"seeds_planned": test.planned, "verdict": test.verdict, "seeds_needed": test.seeds_needed}
                    )
    return pd.DataFrame(rows).astype({"claimed": float})


def by_scene(tests: pd.DataFrame) -> pd.DataFrame:
    """For each claim, scene and reading, the test that decides it. A claim holds only if all its tests do.

    Of several open tests, it is the one that needs the most seeds.
    """
    ordered = tests.assign(weakness=tests["verdict"].map(WEAKEST_FIRST.index)).sort_values(
        ["weakness", "seeds_needed", "measured"], ascending=[True, False, True], kind="stable"
    )
    return ordered.drop_duplicates(["id", "scene", "reading"]).sort_index().drop(columns="weakness")


def scorecard(decided: pd.DataFrame) -> pd.DataFrame:
    """One row per claim: Indian Pines and the chosen reading, or else the first scene and reading that were run.

    One seed gives no interval, so such a scene comes last.
    """
    tested = decided[decided["verdict"] != "untested"]
    first = tested.sort_values("seeds", key=lambda seeds: seeds == 1, kind="stable").drop_duplicates("id")
    table = published("claims").merge(first, on="id", how="left")
    return table.fillna({"verdict": "untested", "scene": "", "reading": "", "test": ""})


def rise_with_depth(kernels: pd.DataFrame) -> list[Test]:
    """DACINet is said to gain from deeper kernels, up to a depth of 7."""
    return [
        _gain(f"Depth 7 minus depth {depth:g}", _pick(kernels, kernel=7), _pick(kernels, kernel=depth))
        for depth in sorted(set(kernels["kernel"][kernels["kernel"] < 7]))
    ]


def _runs(name: str, counts: dict[str, int]) -> list[Run]:
    values = {"scenes": SCENES, **counts}
    if name.startswith("daedn"):  # a stand-in counts as another scene
        values["seeds"] = counts.get("other_scene_seeds", budget.OTHER_SCENE_SEEDS)
    return runs_of(EXPERIMENTS[name], values)


def _dacinet(found: dict[str, pd.DataFrame], scene: str, reading: str) -> Tests:
    paper, comparison = published("dacinet").query("scene == @scene and metric == 'oa'"), found["comparison"]
    columns = paper[paper["table"].between("table-05", "table-08")].set_index("method")
    parts = found["ablations" if reading == CHOSEN else "bare_text"]
    if columns.empty or parts.empty:
        return
    full = _pick(parts, label=dacinet.FULL)
    yield 1, _reaches(full, columns["value"]["dacinet"], columns["std"]["dacinet"])
    for number, rival in ((2, "svm"), (2, "rf"), (3, "hybridsn")):
        rows = _pick(parts if (reading, rival) == (BARE, "hybridsn") else comparison, method=rival)
        size = columns["value"]["dacinet"] - columns["value"][rival]
        yield number, _gain(f"DACINet minus {get_method(rival).title}", full, rows, size)

    ablated = paper[paper["table"].isin(["table-09", "table-10"])]
    printed = {
        label: _printed(ablated, {"cifm": True, "attention": "csda", "hcl": True} | changes)
        for label, changes in dacinet.VARIANTS.items()
    }
    pairs = [
        ("CIFM + HCL", "HCL"),
        ("CIFM + HCL", "CIFM"),
        (dacinet.FULL, "CIFM + HCL"),
        (dacinet.FULL, "CIFM + CBAM + HCL"),
    ]
    for number, (a, b) in enumerate(pairs, start=4):
        yield number, _gain(f"{a} minus {b}", _pick(parts, label=a), _pick(parts, label=b), printed[a] - printed[b])

    bare = "bare_" * (reading == BARE)
    _, components, patch = dacinet.PROTOCOLS[scene]
    yield from _best(8, found[f"{bare}component_sweep"], "components", components, "{:g} components")
    yield from _best(9, found[f"{bare}patch_sweep"], "patch", patch, "side {:g}")
    kernels = found[f"{bare}kernel_sweep"]
    yield from _best(10, kernels[kernels["kernel"] >= 7], "kernel", 7, "depth {:g}")
    yield from ((10, test) for test in rise_with_depth(kernels))
    shares = found[f"{bare}shares"]
    ours = {percent: _pick(shares, method="dacinet", percent=percent) for percent in sorted(set(shares["percent"]))}
    for percent, rows in ours.items():
        for rival in ("hybridsn", "svm", "rf"):
            what = f"DACINet minus {get_method(rival).title}, with {percent:g}% of the labels"
            yield 11, _gain(what, rows, _pick(shares, method=rival, percent=percent))
    for less, more in pairwise(ours):
        yield 11, _gain(f"{more:g}% of the labels minus {less:g}%", ours[more], ours[less])

    # We fitted the widths to the size on Indian Pines, so that one is no evidence.
    if (scene, reading) == ("pavia_university", CHOSEN):
        info, size = (
            scene_info(scene),
            _printed(published("dacinet", "table-11"), {"scene": scene, "method": "dacinet", "metric": "params"}),
        )
        ours = network_size(get_method("dacinet", components=components), info.shape[2], len(info.class_names))
        excess = 100 * (ours.parameters / 1e6 / size - 1)
        what = f"Parameters above the {size:g} M printed for this scene (%), of which 10 are allowed either way"
        yield 12, _counted(what, excess, abs(excess) <= 10)


def _mstcc(found: dict[str, pd.DataFrame], scene: str, reading: str) -> Tests:
    paper = published("mstcc").query("scene == @scene and metric == 'oa'")
    columns = paper[paper["table"] != "table-04"].set_index("method")["value"]
    parts, rivals = (found["ablation"], found["comparison"]) if reading == CHOSEN else [found["bare_text"]] * 2
    parts = parts.assign(border=parts["record"].map(_border_oa, na_action="ignore").astype(float))
    variant = {label: _pick(parts, label=label) for label in mstcc.variants()}
    printed = {
        label: _printed(paper[paper["table"] == "table-04"], {name: changes[name] for name in ("mask", "ccb")})
        for label, changes in mstcc.variants().items()
    }
    both = mstcc.FULL
    yield 1, _reaches(variant[both], columns["mstcc"])
    pairs = [(both, "Neither"), ("CCB", "Neither"), ("Mask", "Neither"), (both, "CCB"), (both, "Mask"), ("CCB", "Mask")]
    for number, (a, b) in enumerate(pairs, start=2):
        yield number, _gain(f"{a} minus {b}", variant[a], variant[b], printed[a] - printed[b])
    for number, rival in ((8, "cnn2d"), (8, "cnn3d_mstcc"), (9, "spectralformer")):
        what = f"MSTCC minus {get_method(rival).title}" + " (stand-in)" * get_method(rival).stand_in
        yield number, _gain(what, variant[both], _pick(rivals, method=rival), columns["mstcc"] - columns[rival])
    yield 10, _gain(f"{both} minus Neither, at class borders", variant[both], variant["Neither"], metric="border")
    if reading == CHOSEN:
        info = scene_info(scene)
        with_both, without = (
            network_size(get_method("mstcc", **mstcc.variants()[label]), info.shape[2], len(info.class_names))
            for label in (both, "Neither")
        )
        saved = 100 * (1 - with_both.multiply_adds / without.multiply_adds)
        yield 11, _counted("Multiply-adds that the two modules save (%)", saved, saved > 0)


def _skdn(found: dict[str, pd.DataFrame], scene: str, reading: str) -> Tests:
    """The chosen reading is the one without the leak, on SSFTT."""
    ours, paper = "leak_free" if reading == CHOSEN else "released", published("skdn").query("scene == @scene")
    rows, plain = skdn.with_unseen(found["readings"]), "plain_shuffled"

    def compare(what: str, tested_on: str, *sides: tuple[str, int], metric: str = "oa", sized: bool = True) -> Test:
        """A side is a reading and a ratio."""
        chosen, values = [], []
        for name, ratio in sides:
            name = "plain_original" if (name, ratio) == (plain, 0) else name
            chosen.append(_pick(rows, reading=name, shuffle=ratio, prediction=tested_on))
            method = "ssftt" if name.startswith("plain") else "skdn_ssftt"
            cell = {"method": method, "shuffle": ratio, "prediction": tested_on, "metric": metric, "patch": 13}
            values.append(_printed(paper, cell) if sized else 0)
        return _gain(f"{what}, on the {tested_on} scene", *chosen, values[0] - values[1] if sized else None, metric)

    yield 4, compare("SKDN minus plain, with nothing shuffled", "original", (ours, 0), (plain, 0))
    for less, ratio in ((0, 20), (20, 50)):
        at, sides = f"at {ratio}% shuffled", [(ours, ratio), (plain, ratio)]
        yield 2, compare(f"SKDN minus plain, {at}", "shuffled", *sides)
        yield 3, compare(f"AA of SKDN minus plain, {at}", "shuffled", *sides, metric="aa")
        yield 5, compare(f"SKDN minus plain, {at}", "original", *sides)
        yield 6, compare(f"SKDN {at} minus ordinary training", "original", sides[0], (plain, 0), sized=False)
        fair = (plain if ours == "leak_free" else "equal_budget", ratio)
        what = f"SKDN minus a plain network with the same labels, {at}"
        yield (
            7,
            compare(what, "shuffled", sides[0], fair, metric="oa" if ours == "leak_free" else "unseen", sized=False),
        )
        if reading == CHOSEN:
            yield 1, compare(f"Plain at {less}% shuffled minus at {ratio}%", "shuffled", (plain, less), sides[1])
            yield 8, compare(f"Ordinary training minus training {at}", "original", (plain, 0), sides[1])

    single = _pick(found["single_pixels"], prediction="shuffled")
    cells = _pick(paper, patch=1, percent=skdn.PROTOCOLS[scene][1], metric="oa")
    size = _printed(cells, {"method": "skdn_mrvit", "shuffle": 20}) - _printed(
        cells, {"method": "mrvit", "shuffle": 20}
    )
    sides = [_pick(single, method="skdn_mrvit", reading=name) for name in (ours, plain)]
    yield 10, _gain("SKDN minus plain MRViT, at 20% shuffled", _pick(sides[0], shuffle=20), sides[1], size)
    for less, ratio in ((0, 20), (20, 50), (50, 100)) if reading == CHOSEN else ():
        what = f"at {less}% shuffled minus at {ratio}%"
        sides = [_pick(single, method="skdn_ssftt", shuffle=value) for value in (less, ratio)]
        yield 9, replace(_gain(f"SSFTT {what}", *sides), rule=_no_effect)
        sides = [_pick(single, method="skdn_cegcn", shuffle=value) for value in (less, ratio)]
        before, after = (_printed(cells, {"method": "cegcn", "shuffle": value}) for value in (less, ratio))
        yield 11, _gain(f"CEGCN {what}", *sides, before - after)


def _daedn(found: dict[str, pd.DataFrame], scene: str, reading: str) -> Tests:
    """No size is claimed for a stand-in, and the published accuracy cannot be tested on one."""
    by = {name: rows[[SPLITS[run.split.by] == reading for run in rows["run"]]] for name, rows in found.items()}
    main, parts, scans = by["comparison"], by["ablation"], by["scans"]
    ours = _pick(main, method="daedn")
    names = ours["run"].iloc[0].info.class_names
    for rival in daedn.RIVALS:
        theirs = _pick(main, method=rival)
        label = theirs["label"].iloc[0]
        what = f"DAEDN minus {label}"
        yield 2, _gain(what, ours, theirs)
        for place, name in enumerate(names.values()):
            one = partial(_class_accuracy, place=place)
            sides = [
                side.assign(one=side["record"].map(one, na_action="ignore").astype(float)) for side in (ours, theirs)
            ]
            if not all((side["one"] == 100).all() for side in sides):  # nothing can beat a perfect score
                yield 3, _gain(f"{what}, on {name}", *sides, metric="one")
        if len(timed := _pick(by["timing"], batch=32)):
            sides = [_pick(timed, method=name) for name in (rival, "daedn")]
            yield 8, _gain(f"Seconds for five epochs, {label} minus DAEDN", *sides, metric="seconds")
    yield 4, _gain("3DSECNN minus 3DCNN", _pick(main, method="secnn3d"), _pick(main, method="cnn3d_daedn"))
    for number, label in ((5, "Attention in series"), (6, "No encoder")):
        yield number, _gain(f"DAEDN minus '{label}'", ours, _pick(parts, label=label))
    yield 7, replace(_gain("'No PCA' minus DAEDN", _pick(parts, label="No PCA"), ours), rule=verdict_on_accuracy)
    yield from _best(9, _pick(scans, label="percent"), "percent", 70, "a share of {:g}%")
    yield from _best(10, _pick(scans, label="lr"), "lr", 0.002, "a rate of {:g}")
    yield from _best(11, _pick(scans, label="batch"), "batch", 32, "a batch of {:g}")
    if reading == SPLITS["by_source"]:
        random = _pick(found["comparison"], method="daedn").drop(ours.index)
        yield 12, replace(_gain("New ground minus the random split", ours, random), rule=verdict_on_accuracy)


def _pick(rows: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    return rows[np.all([rows[name] == value for name, value in wanted.items()], axis=0)] if len(rows) else rows


def _printed(cells: pd.DataFrame, wanted: dict[str, Any]) -> float:
    (value,) = set(_pick(cells, **wanted)["value"])
    return value


def _gain(
    what: str, first: pd.DataFrame, second: pd.DataFrame, claimed: float | None = None, metric: str = "oa"
) -> Test:
    claimed = None if claimed is None else round(claimed, 2)
    return Test(what, paired(first, second, metric), partial(verdict, claimed=claimed), claimed, _shared(first, second))


def _reaches(rows: pd.DataFrame, value: float, spread: float | None = None) -> Test:
    what = f"OA minus the published {value:g}, which may be missed by {spread or 1:g}"
    rule = partial(verdict_on_accuracy, spread=spread)
    return Test(what, Difference.of(one_experiment(rows) - value), rule, planned=_shared(rows, rows))


def _best(number: int, rows: pd.DataFrame, setting: str, chosen: float, wording: str) -> Tests:
    """The paper's value minus each other one, so that the lowest difference is that from its closest rival."""
    for value in sorted(set(rows[setting]) - {chosen}):
        what = f"{wording.format(chosen)} minus {wording.format(value)}".capitalize()
        test = _gain(what, _pick(rows, **{setting: chosen}), _pick(rows, **{setting: value}))
        yield number, replace(test, rule=lambda lead: verdict_on_best([-lead]))


def _shared(first: pd.DataFrame, second: pd.DataFrame) -> int:
    """How many seeds both sides list, with a record or not."""
    return len(set(first["seed"]) & set(second["seed"]))


def _counted(what: str, value: float, holds: bool) -> Test:
    """A count has no seeds and no interval."""
    return Test(what, Difference(value, np.nan, np.nan, 0), lambda _: "holds" if holds else "contradicted")


def _no_effect(difference: Difference) -> str:
    if difference.low > NEGLIGIBLE or difference.high < -NEGLIGIBLE:
        return "contradicted"
    if difference.low >= -NEGLIGIBLE and difference.high <= NEGLIGIBLE:
        return "holds"
    return "inconclusive" if difference.seeds else "untested"


def _border_oa(record: Record) -> float:
    """On the test pixels that touch another label, or unlabelled ground."""
    return record.confusion(
        where=ndimage.maximum_filter(record.labels, 3) != ndimage.minimum_filter(record.labels, 3)
    ).oa


def _class_accuracy(record: Record, place: int) -> float:
    return record.confusion().class_accuracy[place]
