"""Pictures of scenes and label maps. A class has one colour throughout."""

import colorsys
import textwrap
from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hsilib.errors import InputError
from hsilib.plots import text

PALETTE = (
    *("#d7263d", "#f5c518", "#2f6fdb", "#f07f13", "#8fd14f", "#117733", "#e040c8", "#a5e8f2", "#6a1b9a", "#f7a8b8"),
    *("#8a5a2b", "#17b3a3", "#c9b6f0", "#14265e", "#9a9a9a", "#000000", "#7a0019", "#9c9c00", "#ffdcae", "#4d5f6b"),
)
UNLABELLED = "#f4f4f4"


def class_colours(class_ids: Iterable[int]) -> dict[int, str]:
    """By id while the ids fit the palette, so that a part of a scene keeps its colours; by rank beyond that."""
    ids = sorted(class_ids)
    places = [class_id - 1 for class_id in ids] if max(ids, default=0) <= len(PALETTE) else range(len(ids))
    return {class_id: _colour(place) for class_id, place in zip(ids, places, strict=True)}


def _colour(place: int) -> str:
    if place < len(PALETTE):
        return PALETTE[place]
    return to_hex(colorsys.hsv_to_rgb(place * 0.618034 % 1, (0.45, 0.9)[place % 2], (0.95, 0.75, 0.55)[place % 3]))


def false_colour(cube: np.ndarray, bands: tuple[int, int, int] | None = None) -> np.ndarray:
    """Three bands as red, green and blue, each stretched between its 2nd and 98th percentiles."""
    chosen = bands or tuple(int(cube.shape[2] * share) for share in (0.25, 0.13, 0.08))
    image = cube[..., list(chosen)].astype(np.float32)
    low, high = np.nanpercentile(image, [2, 98], axis=(0, 1))
    return np.nan_to_num((image - low) / np.where(high > low, high - low, 1)).clip(0, 1)


def show_labels(axes: Axes, labels: np.ndarray, class_ids: Iterable[int], title: str = "") -> None:
    colours = {0: UNLABELLED} | class_colours(class_ids)
    step = max(1, max(labels.shape) // 1000)  # more pixels than a figure can show would only cost memory
    table = (255 * np.array([to_rgb(colour) for colour in colours.values()])).round().astype(np.uint8)
    axes.imshow(table[np.searchsorted(list(colours), labels[::step, ::step])], interpolation="nearest")
    axes.set_title("\n".join(textwrap.fill(text.plot(line), 40) for line in title.splitlines()), fontsize=10)
    axes.set_axis_off()


def class_legend(figure: Figure, class_names: dict[int, str]) -> None:
    """Put a legend under the figure, and make the figure taller by as much."""
    names = {class_id: f"{class_id} {name[:45]}" + "…" * (len(name) > 45) for class_id, name in class_names.items()}
    handles = [Patch(color=colour, label=text.plot(names[c])) for c, colour in class_colours(class_names).items()]
    width, height = figure.get_size_inches()
    longest = sorted(map(len, names.values()), reverse=True)  # at worst, each of these is in a column of its own
    columns = max([1, *(count for count in range(2, 7) if 0.65 * count + 0.068 * sum(longest[:count]) < width)])
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    figure.set_size_inches(width, height + 0.2 * -(-len(handles) // columns) + 0.1)


def label_maps(
    maps: dict[str, np.ndarray | None], class_names: dict[int, str], columns: int | None = None, size: float = 2.7
) -> Figure:
    """Titled panels with one legend. A map that is None says "not run".

    By default a row has four, or more where that would leave the last map alone in its row.
    """
    columns = columns or next((count for count in (4, 5, 6) if len(maps) % count != 1), 4)
    shape = next((labels.shape for labels in maps.values() if labels is not None), (1, 1))
    aspect = float(np.clip(shape[0] / shape[1], 0.15, 2))
    columns = min(len(maps), 1 if aspect < 0.4 else columns)
    width, rows = (10 if aspect < 0.4 else size), -(-len(maps) // columns)
    figure = Figure((max(7, width * columns), (min(width * aspect, 1.5 * size) + 0.45) * rows), layout="constrained")
    for number, (title, labels) in enumerate(maps.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        show_labels(axes, np.zeros(shape, int) if labels is None else labels, class_names, title)
        if labels is None:
            axes.text(0.5, 0.5, "not run", transform=axes.transAxes, ha="center", va="center", color="0.4")
    class_legend(figure, class_names)
    return figure


def mapped_rows(results: pd.DataFrame) -> pd.DataFrame:
    """The rows that `result_maps` draws, or would if they had records: those of the first seed that has any."""
    recorded = results.loc[results["record"].notna(), "seed"]
    return results[results["seed"] == (recorded if len(recorded) else results["seed"]).min()]


def result_maps(results: pd.DataFrame, columns: int | None = None) -> Figure:
    """The truth, then for each experiment in `results` the map of the first seed, with that run's overall accuracy."""
    from hsilib.plots.names import of_rows
    from hsilib.runs.grouping import separate

    if len(scenes := {run.info.title for run in results["run"]}) != 1:
        raise InputError(f"Maps share one truth, but these rows are on {len(scenes)} scenes. Select the rows of one.")
    rows, by = separate(results, ["label"])
    rows = rows.assign(title=of_rows(rows, by))
    first = mapped_rows(rows)
    seed, first = first["seed"].min(), first[first["record"].notna()]
    maps = {"Ground truth": next((record.labels for record in first["record"]), None)}
    for row in first.itertuples():
        maps[f"{row.title}\nOA {row.oa:.1f}"] = row.record.predictions[row.prediction].labels
    figure = label_maps(maps, rows["run"].iloc[0].info.class_names, columns)
    absent = "; ".join(dict.fromkeys(title for title in rows["title"] if title not in set(first["title"])))
    words = f"{scenes.pop()}, seed {seed:g}." + f" Not run, and left out: {absent}." * bool(absent)
    lines = textwrap.wrap(text.plot(words), int(12 * figure.get_figwidth()))
    figure.suptitle("\n".join(lines), size=10)
    figure.set_figheight(figure.get_figheight() + 0.4 + 0.2 * len(lines))
    return figure
