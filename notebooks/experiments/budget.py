"""Which scenes an experiment covers, and with how many seeds. The counts were fixed before any result was seen."""

from collections.abc import Collection, Iterable

from hsilib.datasets import list_scenes, scene_info

PINES = "indian_pines"

SEEDS = 10  # on Indian Pines, for a run that a verdict rests on
SWEEP_SEEDS = 3  # on Indian Pines, for sweeps and the other comparisons
OTHER_SCENE_SEEDS = 3  # the same two counts on the other scenes
OTHER_SWEEP_SEEDS = 1
CLASSICAL_SEEDS = 10  # on every scene, for the methods that are no networks
VALIDATION_SEEDS = (100,)  # its split serves to choose a reading, and is never reported as a result

CONTROLS = ("nearest_label", "smoothed_svm")


def covered(scenes: Iterable[str], possible: Collection[str]) -> list[tuple[str, str]]:
    """Those of `scenes` that an experiment is defined on, and their 8-bit copies, as (scene, the original's name)."""
    originals = {name: scene_info(name).lossy_copy_of or name for name in list_scenes()}
    return [
        (name, original)
        for scene in (scene_info(scene).name for scene in scenes)
        for name, original in originals.items()
        if scene in (name, original) and original in possible
    ]


def seeds_on(scene: str, on_pines: int, elsewhere: int) -> range:
    return range(on_pines if scene == PINES else elsewhere)
