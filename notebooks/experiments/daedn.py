"""DAEDN's experiments. Its images are private, so they run on your own (`data_dir`) or on the fields of a scene."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from experiments import budget
from experiments.budget import PINES, covered, seeds_on
from hsilib import Run
from hsilib.datasets import CropSplit, Fields, ImageFolder

STAND_INS = {  # the classes that have room for a crop, the plots that each field is cut into, and the side of a crop
    PINES: ((2, 3, 5, 6, 11, 12), 1, 7),
    "salinas": ((1, 2, 3, 6, 7, 8, 9, 10, 15, 16), 2, 16),
}
SPLITS = {"random": "Random split", "by_source": "Split by source"}
RIVALS = ("cnn3d_daedn", "vgg16", "secnn3d", "cbam_densenet")
ABLATIONS: dict[str, dict[str, Any]] = {
    "DAEDN": {},
    "No attention": {"attention": "none"},
    "Attention in series": {"attention": "serial"},
    "No encoder": {"encoder": False},
    "No PCA": {"components": 0},
}

SCANS = {  # what a scanned setting is called, and the value that the paper finds best
    "percent": ("Training share (%)", 70),
    "lr": ("Learning rate", 0.002),
    "batch": ("Batch size", 32),
}

Images = tuple[Fields | ImageFolder, int]  # and the side of a crop


def comparison(
    scenes: Sequence[str] = (PINES,),
    data_dir: str = "",
    crop_side: int = 0,
    components: int = 16,
    epochs: int = 100,
    vgg_narrow: int = 8,
    seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """Table 2, under the paper's random split and with whole sources held out."""
    return [
        run
        for images in sources(scenes, data_dir, crop_side)
        for method, settings in _networks(vgg_narrow).items()
        for by in SPLITS
        for run in _repeat(images, by, method, range(seeds), components=components, epochs=epochs, **settings)
    ]


def ablation(
    scenes: Sequence[str] = (PINES,),
    data_dir: str = "",
    crop_side: int = 0,
    components: int = 16,
    epochs: int = 100,
    seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """Our ablation. The paper has none."""
    shared = {"components": components, "epochs": epochs}
    return [
        run
        for images in sources(scenes, data_dir, crop_side)
        for label, changes in ABLATIONS.items()
        for by in SPLITS
        for run in _repeat(images, by, "daedn", range(seeds), label=label, **shared | changes)
    ]


def scans(
    scenes: Sequence[str] = (PINES,),
    data_dir: str = "",
    crop_side: int = 0,
    percents: Sequence[float] = (20, 40, 60, 70, 90),
    rates: Sequence[float] = (0.00002, 0.0001, 0.0003, 0.001, 0.002),
    batches: Sequence[int] = (16, 32, 48, 64, 72),
    epochs: int = 100,
    sweep_seeds: int = budget.SWEEP_SEEDS,
    other_sweep_seeds: int = budget.OTHER_SWEEP_SEEDS,
) -> list[Run]:
    """Figures 9 to 11. A run's label is the setting that it scans: percent, lr or batch."""
    runs = []
    for images in sources(scenes, data_dir, crop_side):
        seeds = seeds_on(getattr(images[0], "scene", ""), sweep_seeds, other_sweep_seeds)
        for setting, values in {"percent": percents, "lr": rates, "batch": batches}.items():
            for by, value in ((by, value) for by in SPLITS for value in values):
                runs += _repeat(images, by, "daedn", seeds, label=setting, epochs=epochs, **{setting: value})
    return runs


def timing(
    scenes: Sequence[str] = (PINES,),
    data_dir: str = "",
    crop_side: int = 0,
    batches: Sequence[int] = (16, 32, 48, 64, 72),
    vgg_narrow: int = 8,
    seeds: int = budget.OTHER_SCENE_SEEDS,
) -> list[Run]:
    """Runs of five epochs, recorded on a processor for their times: each network, and DAEDN at each batch size."""
    cases = [*_networks(vgg_narrow).items(), *(("daedn", {"batch": batch}) for batch in batches if batch != 32)]
    return [
        run
        for images in sources(scenes, data_dir, crop_side)
        for method, settings in cases
        for run in _repeat(images, "random", method, range(seeds), components=16, epochs=5, **settings)
    ]


def sources(scenes: Sequence[str] = (PINES,), data_dir: str = "", crop_side: int = 0) -> list[Images]:
    """The images in `data_dir`, or else the stand-ins that these scenes give."""
    if data_dir:
        return [(ImageFolder(data_dir), crop_side or 40)]
    stand_ins = [(scene, *STAND_INS[original]) for scene, original in covered(scenes, STAND_INS)]
    return [(Fields(scene, classes, plots), crop_side or side) for scene, classes, plots, side in stand_ins]


def split_of(data: Fields | ImageFolder, by: Any, percent: float = 70) -> CropSplit:
    if isinstance(data, Fields):  # whole fields differ so much in size that the largest has to be trained on
        return CropSplit(by, percent, 100, keep_largest=data.plots == 1)
    return CropSplit(by, percent, 1000)


def described(data: Fields | ImageFolder, side: int) -> str:
    return f"{data.info.title}, in crops of {side} × {side} pixels."


def data_of(rows: pd.DataFrame) -> str:
    """Names the images of these results."""
    return described(rows["run"].iloc[0].scene, rows["patch"].iloc[0])


def with_splits(results: pd.DataFrame) -> pd.DataFrame:
    """Adds `by`, the kind of split, and puts its name in `split`."""
    kinds = [run.split.by for run in results["run"]]
    return results.assign(by=kinds, split=[SPLITS[by] for by in kinds])


def _networks(vgg_narrow: int) -> dict[str, dict[str, Any]]:
    return {name: {} for name in RIVALS} | {
        "vgg16": {"narrow": vgg_narrow, "label": "VGG-16" + f" (slim: 1/{vgg_narrow} width)" * (vgg_narrow > 1)},
        "daedn": {"essential": True},  # trained even where its size would leave it to a GPU
    }


def _repeat(images: Images, by: str, method: str, seeds: range, percent: float = 70, **settings: Any) -> list[Run]:
    data, side = images
    return [Run(data, split_of(data, by, percent), method, seed, patch=side, **settings) for seed in seeds]
