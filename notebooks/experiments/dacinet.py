"""DACINet's experiments. `percent`, `components` and `patch` change the protocol of Indian Pines alone."""

from collections.abc import Iterable, Sequence
from typing import Any

from experiments import budget, readings
from experiments.budget import PINES, covered, seeds_on
from hsilib import Run
from hsilib.datasets import RandomShare, Validation, scene_info
from hsilib.models import get_method

PROTOCOLS = {  # training percentage, components, patch side
    PINES: (5, 36, 17),
    "pavia_university": (1, 13, 17),
    "salinas": (1, 17, 27),
    "houston": (1, 17, 17),  # the paper gives only the percentage
}
RIVALS = ("contextnet", "rssan", "sstn", "ssatt", "hybridsn", "cvssn", "fgcn")
POOLED = "DACINet, pooled head (ours)"
SIZED = ("contextnet", "ssan", "cnn3d_li", "a2s2k", "dacinet")

PERCENTS = (1, 3, 5, 7, 10)  # the sweeps' values on Indian Pines
COMPONENT_COUNTS = (30, 32, 34, 36, 38, 40)
KERNELS = (1, 3, 5, 7, 9, 11, 13)
PATCHES = (11, 13, 15, 17, 19, 21)

FULL = "CIFM + CSDA + HCL"
VARIANTS: dict[str, dict[str, Any]] = {
    "HCL": {"cifm": False, "attention": "none"},
    "CIFM": {"hcl": False, "attention": "none"},
    "CIFM + HCL": {"attention": "none"},
    "CIFM + CBAM + HCL": {"attention": "cbam"},
    FULL: {},
}
CONTRASTS = {  # each is the first variant minus the second
    "Adding the CIFM": ("CIFM + HCL", "HCL"),
    "Adding the hybrid layer": ("CIFM + HCL", "CIFM"),
    "Adding CSDA": (FULL, "CIFM + HCL"),
    "CSDA in place of CBAM": (FULL, "CIFM + CBAM + HCL"),
}

BARE = {"flips": False, "schedule": None, "label_smoothing": 0}  # the training that the text describes, and no more
_BOTH = {"flips": True, "schedule": "cosine"}
CANDIDATES: dict[str, dict[str, Any]] = {
    "The bare text": {},
    "Cosine rate": {"schedule": "cosine"},
    "Flips": {"flips": True},
    "Flips, cosine rate": _BOTH,
    "Flips, cosine rate, label smoothing": _BOTH | {"label_smoothing": 0.1},
    "Flips, cosine rate, AdamW": _BOTH | {"optimiser": "adamw", "weight_decay": 0.05},
    "Flips, cosine rate, best epoch": _BOTH | {"validation": 10},
}


def candidates(epochs: int = 100) -> list[Run]:
    """The readings that the text allows, on splits that serve only to choose among them."""
    return [
        Run(PINES, RandomShare(5), "dacinet", seed, label=label, epochs=epochs, **BARE | settings)
        for label, settings in CANDIDATES.items()
        for seed in budget.VALIDATION_SEEDS
    ]


def headline(
    scenes: Sequence[str] = (PINES,),
    percent: float = 5,
    components: int = 36,
    patch: int = 17,
    epochs: int = 100,
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """DACINet alone, labelled by its reading."""
    runs = []
    for scene, original in covered(scenes, PROTOCOLS):
        protocol = (percent, components, patch) if scene == PINES else PROTOCOLS[original]
        many = seeds_on(scene, seeds, other_scene_seeds)
        runs += _repeat(scene, protocol, "dacinet", many, epochs, label=readings.CHOSEN)
        runs += _repeat(scene, protocol, "dacinet", range(sweep_seeds), epochs, label=readings.BARE, **BARE)
    return runs


def comparison(
    scenes: Sequence[str] = (PINES,),
    methods: Sequence[str] = RIVALS,
    percent: float = 5,
    components: int = 36,
    patch: int = 17,
    epochs: int = 100,
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Tables 5 to 8, with our pooled head and two controls. Every network gets DACINet's training aids."""
    runs = []
    for scene, original in covered(scenes, PROTOCOLS):
        protocol = (percent, components, patch) if scene == PINES else PROTOCOLS[original]
        many, few = seeds_on(scene, seeds, other_scene_seeds), seeds_on(scene, sweep_seeds, other_sweep_seeds)
        rivals = [name for name in methods if name != "fgcn" or scene == PINES]
        if scene == "houston":
            rivals = [name.replace("hybridsn", "a2s2k") for name in rivals]
        for name in ("rf", "svm"):
            runs += _repeat(scene, protocol, name, range(classical_seeds), epochs)
        for name in (*rivals, "dacinet"):
            runs += _repeat(scene, protocol, name, many if name in ("dacinet", "hybridsn") else few, epochs)
        runs += _repeat(scene, protocol, "dacinet", few, epochs, head="pooled", label=POOLED)
        for name in budget.CONTROLS:
            runs += _repeat(scene, protocol, name, range(classical_seeds), epochs)
    return runs


def ablations(
    scenes: Sequence[str] = (PINES,),
    components: int = 36,
    patch: int = 17,
    epochs: int = 100,
    seeds: int = budget.SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """Tables 9 and 10."""
    runs = []
    for scene, original in covered(scenes, PROTOCOLS.keys() - {"houston"}):
        protocol = (5, components, patch) if scene == PINES else PROTOCOLS[original]
        for label, changes in VARIANTS.items():
            chosen = seeds_on(scene, seeds, other_scene_seeds)
            runs += _repeat(scene, protocol, "dacinet", chosen, epochs, label=label, **changes)
    return runs


def bare_text(scenes: Sequence[str] = (PINES,), epochs: int = 100, sweep_seeds: int = budget.SWEEP_SEEDS) -> list[Run]:
    """DACINet without our training aids. On Indian Pines, also its ablations and its rivals."""
    runs, seeds = [], range(sweep_seeds)
    for scene, original in covered(scenes, PROTOCOLS):
        for label, changes in (VARIANTS if scene == PINES else {FULL: {}}).items():
            runs += _repeat(scene, PROTOCOLS[original], "dacinet", seeds, epochs, label=label, **changes, **BARE)
        for name in RIVALS if scene == PINES else ():
            runs += _repeat(scene, PROTOCOLS[original], name, seeds, epochs, **BARE)
    return runs


def shares(
    percents: Sequence[float] = PERCENTS,
    epochs: int = 100,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
) -> list[Run]:
    """Figure 4: four methods against the share of training pixels, on Indian Pines."""
    counts = {"dacinet": sweep_seeds, "hybridsn": sweep_seeds, "svm": classical_seeds, "rf": classical_seeds}
    return [
        run
        for name, count in counts.items()
        for percent in percents
        for run in _repeat(PINES, (percent, *PROTOCOLS[PINES][1:]), name, range(count), epochs)
    ]


def component_sweep(
    scenes: Sequence[str] = (PINES,),
    component_counts: Sequence[int] = COMPONENT_COUNTS,
    epochs: int = 100,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Figure 6."""
    grids = {PINES: component_counts, "pavia_university": range(13, 20, 2), "salinas": range(13, 22, 2)}
    return _sweep("components", grids, scenes, epochs, sweep_seeds, other_sweep_seeds)


def kernel_sweep(
    scenes: Sequence[str] = (PINES,),
    kernels: Sequence[int] = KERNELS,
    epochs: int = 100,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Figure 7."""
    return _sweep("kernel", dict.fromkeys(PROTOCOLS, kernels), scenes, epochs, sweep_seeds, other_sweep_seeds)


def patch_sweep(
    scenes: Sequence[str] = (PINES,),
    patches: Sequence[int] = PATCHES,
    epochs: int = 100,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Figure 8."""
    grids = {PINES: patches, "pavia_university": range(11, 22, 2), "salinas": range(21, 32, 2)}
    return _sweep("patch", grids, scenes, epochs, sweep_seeds, other_sweep_seeds)


def bare_comparison(
    methods: Sequence[str] = RIVALS,
    percent: float = 5,
    components: int = 36,
    patch: int = 17,
    epochs: int = 100,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
) -> list[Run]:
    """This and the other `bare_` experiments are on Indian Pines, and no network in them has our training aids."""
    runs = comparison((PINES,), methods, percent, components, patch, epochs, sweep_seeds, sweep_seeds, classical_seeds)
    return readings.without_aids(runs, BARE)


def bare_ablations(
    components: int = 36, patch: int = 17, epochs: int = 100, sweep_seeds: int = budget.SWEEP_SEEDS
) -> list[Run]:
    return readings.without_aids(ablations((PINES,), components, patch, epochs, sweep_seeds), BARE)


def bare_shares(
    percents: Sequence[float] = PERCENTS, epochs: int = 100, classical_seeds: int = budget.CLASSICAL_SEEDS
) -> list[Run]:
    """In the bare sweeps, a network has one seed."""
    return readings.without_aids(shares(percents, epochs, 1, classical_seeds), BARE)


def bare_component_sweep(component_counts: Sequence[int] = COMPONENT_COUNTS, epochs: int = 100) -> list[Run]:
    return readings.without_aids(component_sweep((PINES,), component_counts, epochs, 1), BARE)


def bare_kernel_sweep(kernels: Sequence[int] = KERNELS, epochs: int = 100) -> list[Run]:
    return readings.without_aids(kernel_sweep((PINES,), kernels, epochs, 1), BARE)


def bare_patch_sweep(patches: Sequence[int] = PATCHES, epochs: int = 100) -> list[Run]:
    return readings.without_aids(patch_sweep((PINES,), patches, epochs, 1), BARE)


def bare_sized_networks(epochs: int = 100) -> list[Run]:
    """The five networks of Table 11, which the paper sizes but does not all score."""
    return [run for name in SIZED for run in _repeat(PINES, PROTOCOLS[PINES], name, range(1), epochs, **BARE)]


def bare_last_batch(epochs: int = 100) -> list[Run]:
    """Whether to train on an epoch's incomplete batch, judged on pixels held back from the training set."""
    return [
        Run(PINES, Validation(RandomShare(5)), "dacinet", 100, label=label, epochs=epochs, drop_last=drop, **BARE)
        for label, drop in {"Last batch kept": False, "Last batch dropped": True}.items()
    ]


def _sweep(
    setting: str, grids: dict[str, Sequence[int]], scenes: Sequence[str], epochs: int, on_pines: int, elsewhere: int
) -> list[Run]:
    runs = []
    for scene, original in covered(scenes, grids):
        for value in grids[original]:
            settings = {"label": scene_info(scene).title, setting: value}
            seeds = seeds_on(scene, on_pines, elsewhere)
            runs += _repeat(scene, PROTOCOLS[original], "dacinet", seeds, epochs, **settings)
    return runs


def _repeat(
    scene: str, protocol: tuple[float, int, int], method: str, seeds: Iterable[int], epochs: int, **settings: Any
) -> list[Run]:
    percent, components, patch = protocol
    if method in ("dacinet", "hybridsn"):
        settings = {"components": components, "patch": patch} | settings
    if method != "fgcn" and get_method(method).training:  # F-GCN's epoch is one step, and it has a count of its own
        settings["epochs"] = epochs
    return [Run(scene, RandomShare(percent), method, seed, **settings) for seed in seeds]
