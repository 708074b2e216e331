"""Measure what the run records cannot hold of the default classifier, into results/measured.

    python tools/measure_default.py tiles "EnMAP tiles" LABELS TILE... [--class-field NAME]
    python tools/measure_default.py confidence SCENE...

`tiles` compares the five methods on a scene that comes in tiles and cannot be handed on. `confidence` gives the
calibration error on the disjoint split of benchmark scenes. `docs/default-classifier.md` names the tiles.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hsilib
from hsilib.datasets import Official
from hsilib.datasets.readers import read_scenes
from hsilib.datasets.tiles import stacked, unstacked
from hsilib.files import write
from hsilib.metrics import calibration_error
from hsilib.reproduce.notebooks import importable

ROOT = Path(__file__).resolve().parents[1]
importable(ROOT / "notebooks")
recipe = import_module("experiments.recipe")

FOLDER = ROOT / "results" / "measured"
SEEDS = range(recipe.budget.CLASSICAL_SEEDS)
SMALLEST = 20  # labelled pixels of a class that can be split
GAP = 24  # rows between tiles, when they are laid below each other to be split

Masks = list[np.ndarray]  # one for each tile


def scored(method: str, seed: int, tiles: list[hsilib.Scene], train: Masks, test: Masks) -> dict[str, Any]:
    given = [replace(tile, labels=tile.labels * mask) for tile, mask in zip(tiles, train, strict=True)]
    model = hsilib.Classifier(method, seed, progress=False, check=False).fit(given)
    right, confidence = [], []
    for tile, mask in zip(tiles, test, strict=True):
        probabilities = model.predict_proba(tile, where=mask)[mask]
        right.append(model.classes_[probabilities.argmax(axis=1)] == tile.labels[mask])
        confidence.append(probabilities.max(axis=1))
    right, confidence = np.concatenate(right), np.concatenate(confidence, dtype=float)
    row = {"method": method, "seed": seed, "oa": 100 * right.mean(), "confidence": 100 * confidence.mean()}
    return row | {"calibration_error": calibration_error(confidence, right)}


def splits_of(labels: Masks, seed: int) -> Iterator[tuple[str, Masks, Masks]]:
    whole = stacked(labels, GAP, 0)
    scene = hsilib.Scene("tiles", whole[..., None], whole, {int(id_): "" for id_ in np.unique(whole[whole > 0])})
    for split in recipe.grid_splits(5):
        drawn = split.draw(scene, seed)
        yield str(split), unstacked(drawn.train, labels, GAP), unstacked(drawn.test, labels, GAP)
    varied = [tile for tile in np.random.default_rng(seed).permutation(len(labels)) if len(np.unique(labels[tile])) > 2]
    for name, chosen in (("one tile", varied[:1]), ("half of the tiles", varied[: len(labels) // 2])):
        train = [(part > 0) & (tile in chosen) for tile, part in enumerate(labels)]
        yield name, train, [(part > 0) & ~mask for part, mask in zip(labels, train, strict=True)]


def on_tiles(tiles: list[hsilib.Scene]) -> Iterator[dict[str, Any]]:
    ids, sizes = np.unique(np.concatenate([tile.labels.ravel() for tile in tiles]), return_counts=True)
    tiles = [replace(tile, labels=tile.labels * np.isin(tile.labels, ids[sizes >= SMALLEST])) for tile in tiles]
    for seed in SEEDS:
        for split, train, test in splits_of([tile.labels for tile in tiles], seed):
            yield from ({"split": split} | scored(method, seed, tiles, train, test) for method in recipe.METHODS)


def on_benchmark(scene: hsilib.Scene) -> Iterator[dict[str, Any]]:
    split = recipe.COMPACT if scene.official_train is None else Official()
    for seed in SEEDS:
        drawn = split.draw(scene, seed)
        yield {"split": str(split)} | scored("auto", seed, [scene], [drawn.train], [drawn.test])


def keep(table: str, scene: str, rows: Iterator[dict[str, Any]]) -> None:
    """Replaces the scene's rows in the table."""
    new, path = pd.DataFrame({"scene": scene} | row for row in rows), FOLDER / f"{table}.csv"
    others = [pd.read_csv(path).query("scene != @scene")] if path.exists() else []
    write(path, pd.concat([*others, new]).to_csv(index=False, float_format="%.3f"))
    print(new.groupby(["scene", "split", "method"], sort=False).mean().drop(columns="seed").round(1).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=("tiles", "confidence"))
    parser.add_argument("names", nargs="+")
    parser.add_argument("--class-field")
    given = parser.parse_args()
    if given.table == "tiles":
        title, labels, *paths = given.names
        keep("tiles", title, on_tiles(read_scenes(sorted(paths), labels, class_field=given.class_field)))
    for name in given.names if given.table == "confidence" else ():
        keep("confidence", hsilib.datasets.scene_info(name).title, on_benchmark(hsilib.load_scene(name)))


if __name__ == "__main__":
    main()
