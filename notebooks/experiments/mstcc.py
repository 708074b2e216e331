"""MSTCC's experiments."""

from collections.abc import Iterable, Sequence
from typing import Any

from experiments import budget, readings
from experiments.budget import PINES, covered, seeds_on
from hsilib import Run
from hsilib.datasets import Official, PerClass

FIXED = "indian_pines_fixed"  # the public masks whose pixel counts are those of the paper's Table 1
PROTOCOLS = {PINES: PerClass(50), FIXED: Official(), "pavia_university": PerClass(50), "pavia_centre": PerClass(50)}
RIVALS = ("cnn2d", "cnn3d_mstcc", "fcn_elm", "spectralformer")
FULL = "Mask + CCB"
CONTRASTS = {  # each is the first variant minus the second
    "Both modules": (FULL, "Neither"),
    "The mask alone": ("Mask", "Neither"),
    "The mask, given the CCB": (FULL, "CCB"),
    "The CCB alone": ("CCB", "Neither"),
    "The CCB, given the mask": (FULL, "Mask"),
}
REJECTED = "other pixels blanked (rejected)"

BARE = {"flips": False, "label_smoothing": 0, "optimiser": "adam", "weight_decay": 0}  # none of our training aids
_MASKING_OFF = {"outside": 0, "training_only": False, "pool_centre": False}
BLANKING = BARE | _MASKING_OFF | {"widening": 0}

# The reading is chosen in three steps. Each starts from the winner of the step before.
MASKINGS: dict[str, dict[str, Any]] = {
    "Other pixels blanked": {},
    "Other pixels blanked in training only": {"training_only": True},
    "Other pixels left as they are": {"outside": 1},
    "Other pixels left as they are, cross": {"outside": 1, "mask": "cross"},
    "Kept pixels pooled into the centre": {"pool_centre": True},
}
AIDS: dict[str, dict[str, Any]] = {
    "No aids": {},
    "Flips": {"flips": True},
    "Flips, label smoothing": {"flips": True, "label_smoothing": 0.1},
    "Flips, AdamW": {"flips": True, "optimiser": "adamw", "weight_decay": 0.05},
    "Flips, best epoch": {"flips": True, "validation": 10},
}
SIZES: dict[str, dict[str, Any]] = {
    "Widths 32 to 64": {},
    "Widths 64 to 128": {"widening": 1},
}
WINNERS = ("Other pixels left as they are", "Flips")  # of the first two steps
CHOICE_EPOCHS = 150
STEPS = {"1. The mask": MASKINGS, "2. Training aids": AIDS, "3. The backbone": SIZES}

# SpectralFormer as its own authors train it on Indian Pines.
AUTHORS = BARE | {"patch": 7, "batch": 64, "lr": 5e-4, "weight_decay": 5e-3, "decay_every": 30, "epochs": 300}


def candidates() -> list[Run]:
    """The readings that the text allows, trained briefly on a split that serves only to choose among them."""
    masking, aids = MASKINGS[WINNERS[0]], AIDS[WINNERS[1]]
    return [
        run
        for so_far, step in (({}, MASKINGS), (masking, AIDS), (masking | aids, SIZES))
        for label, changes in step.items()
        for run in _repeat(
            PINES, "mstcc", budget.VALIDATION_SEEDS, label=label, epochs=CHOICE_EPOCHS, **BLANKING | so_far | changes
        )
    ]


def variants(mask: str = "rectangle") -> dict[str, dict[str, Any]]:
    return {
        "Neither": {"mask": "none", "ccb": False} | _MASKING_OFF,
        "Mask": {"mask": mask, "ccb": False},
        "CCB": {"mask": "none", "ccb": True} | _MASKING_OFF,
        FULL: {"mask": mask, "ccb": True},
    }


def headline(
    scenes: Sequence[str] = (PINES,),
    mask: str = "rectangle",
    patch: int = 27,
    epochs: int = 500,
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """MSTCC alone, labelled by its reading. Indian Pines also has the reading that we rejected."""
    runs, few, settings = [], range(sweep_seeds), {"mask": mask, "patch": patch, "epochs": epochs}
    for scene, _ in covered(scenes, PROTOCOLS):
        runs += _repeat(scene, "mstcc", seeds_on(scene, seeds, other_scene_seeds), label=readings.CHOSEN, **settings)
        runs += _repeat(scene, "mstcc", few, label=readings.BARE, **settings, **BARE)
        if scene in (PINES, FIXED):
            runs += _repeat(scene, "mstcc", few, label=REJECTED, **settings, **BLANKING)
    return runs


def ablation(
    scenes: Sequence[str] = (PINES,),
    mask: str = "rectangle",
    patch: int = 27,
    epochs: int = 500,
    seeds: int = budget.SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """Table 4."""
    runs = []
    for scene, _ in covered(scenes, PROTOCOLS):
        for label, changes in variants(mask).items():
            chosen = seeds_on(scene, seeds, other_scene_seeds)
            runs += _repeat(scene, "mstcc", chosen, label=label, patch=patch, epochs=epochs, **changes)
    return runs


def comparison(
    scenes: Sequence[str] = (PINES,),
    methods: Sequence[str] = RIVALS,
    mask: str = "rectangle",
    patch: int = 27,
    epochs: int = 500,
    seeds: int = budget.SEEDS,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
    other_scene_seeds: int = budget.OTHER_SCENE_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Tables 5 to 7, with two controls. Every network gets MSTCC's training aids."""
    runs = []
    for scene, _ in covered(scenes, PROTOCOLS):
        many, few = seeds_on(scene, seeds, other_scene_seeds), seeds_on(scene, sweep_seeds, other_sweep_seeds)
        for name in methods:  # no claim is about FCN-ELM
            runs += _repeat(scene, name, few if name == "fcn_elm" else many, patch=patch, epochs=epochs)
        runs += _repeat(scene, "mstcc", many, mask=mask, patch=patch, epochs=epochs)
        for name in budget.CONTROLS:  # on fixed masks, nothing in them is random
            runs += _repeat(scene, name, range(1 if scene == FIXED else classical_seeds))
    return runs


def bare_text(scenes: Sequence[str] = (PINES,), epochs: int = 500, sweep_seeds: int = budget.SWEEP_SEEDS) -> list[Run]:
    """MSTCC without our training aids. On Indian Pines, also its ablation and its rivals."""
    runs = []
    for scene, _ in covered(scenes, PROTOCOLS):
        for label, changes in (variants() if scene == PINES else {FULL: {}}).items():
            runs += _repeat(scene, "mstcc", range(sweep_seeds), label=label, epochs=epochs, **changes, **BARE)
        for name in RIVALS if scene == PINES else ():
            runs += _repeat(scene, name, range(sweep_seeds), epochs=epochs, **BARE)
    return runs


def bare_ablation(
    mask: str = "rectangle", patch: int = 27, epochs: int = 500, sweep_seeds: int = budget.SWEEP_SEEDS
) -> list[Run]:
    """On Indian Pines, without our training aids."""
    return readings.without_aids(ablation((PINES,), mask, patch, epochs, sweep_seeds), BARE)


def bare_comparison(
    methods: Sequence[str] = RIVALS,
    mask: str = "rectangle",
    patch: int = 27,
    epochs: int = 500,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    classical_seeds: int = budget.CLASSICAL_SEEDS,
) -> list[Run]:
    """On Indian Pines, where no network has our training aids."""
    runs = comparison((PINES,), methods, mask, patch, epochs, sweep_seeds, sweep_seeds, classical_seeds)
    return readings.without_aids(runs, BARE)


def fixed_masks(
    mask: str = "rectangle", patch: int = 27, epochs: int = 500, other_scene_seeds: int = budget.OTHER_SCENE_SEEDS
) -> list[Run]:
    """MSTCC and the two controls, on the split that the paper probably used."""
    return comparison((FIXED,), (), mask, patch, epochs, other_scene_seeds=other_scene_seeds)


def blanking(epochs: int = 500, sweep_seeds: int = budget.SWEEP_SEEDS) -> list[Run]:
    """The ablation under the rejected reading in which the mask blanks the other pixels, on the smallest backbone."""
    return [
        run
        for label, changes in variants().items()
        for run in _repeat(PINES, "mstcc", range(sweep_seeds), label=label, epochs=epochs, **changes | BLANKING)
    ]


def fixed_squares(
    squares: Sequence[int] = (15, 3), epochs: int = 500, sweep_seeds: int = budget.SWEEP_SEEDS
) -> list[Run]:
    """The control for `blanking`: no mask, and a patch that is cut down to the same square everywhere."""
    settings = variants()["CCB"] | BLANKING | {"epochs": epochs}
    return [
        run
        for side in squares
        for run in _repeat(PINES, "mstcc", range(sweep_seeds), label=f"Square of side {side}", patch=side, **settings)
    ]


def spectralformer_check(sweep_seeds: int = budget.SWEEP_SEEDS) -> list[Run]:
    """Our SpectralFormer with its authors' settings and split, for which they report 81.76."""
    return _repeat(
        FIXED, "spectralformer", range(sweep_seeds), label="SpectralFormer, its authors' settings", **AUTHORS
    )


def _repeat(scene: str, method: str, seeds: Iterable[int], **settings: Any) -> list[Run]:
    return [Run(scene, PROTOCOLS[scene], method, seed, **settings) for seed in seeds]
