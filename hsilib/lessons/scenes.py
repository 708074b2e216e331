"""A scene's classes, beside the counts that a paper prints."""

import pandas as pd

from hsilib.datasets import Split, scene_info
from hsilib.plots import class_colours
from hsilib.plots.maps import UNLABELLED
from hsilib.runs import published


def class_table(paper: str, scene: str, split: Split | None = None, background: bool = False) -> pd.DataFrame:
    """Pixels per class in the scene's label map. With `split`, its training and test pixels instead."""
    info, printed = scene_info(scene), published("class_counts")
    printed = printed[(printed["paper"] == paper) & (printed["scene"] == scene)].set_index("class_id")
    table = pd.DataFrame({"name": info.class_names, "pixels": info.class_sizes})
    if background:
        table.loc[0] = ["Background", info.shape[0] * info.shape[1] - table["pixels"].sum()]
    if split is None:
        table["paper's pixels"] = printed["total"]
    else:
        table["train"] = split.counts(list(table["pixels"]))
        table["test"] = table.pop("pixels") - table["train"]
        table[["paper's train", "paper's test"]] = printed[["train", "test"]].astype(int)
    table["colour"] = table.index.map({0: UNLABELLED} | class_colours(info.class_names))
    return table.rename_axis("id").reset_index()
