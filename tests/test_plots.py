import csv
import html
import io
import json
import re
import shutil
from dataclasses import replace

import mistune
import numpy as np
import pandas as pd
import pytest
from commands import ROOT
from matplotlib.figure import Figure
from PIL import Image

from hsilib import Run, collect
from hsilib.datasets import CropSplit, Fields, RandomShare
from hsilib.files import write
from hsilib.metrics import Confusion
from hsilib.plots import (
    class_colours,
    confusion_figure,
    histories,
    label_maps,
    leave_out,
    result_maps,
    save_figure,
    save_table,
    show_saved,
    sweep_figure,
    text,
)
from hsilib.plots.maps import mapped_rows
from hsilib.plots.palette import with_palette
from hsilib.plots.save import png
from hsilib.plots.status import Status
from hsilib.plots.tables import Layout, to_csv
from hsilib.runs import published, summarise
from hsilib.workspace import Workspace

NAMES = [
    "<script>x</script> &amp;",
    "a|b *c* `d` [e](f) _g_ ~~h~~",
    "$\\frac{$ 100% #1 ^",
    "=SUM(A1)",
    "@x",
    "back\\|slash",
]


def test_names_stay_text_in_markdown_and_html():
    layout = Layout.of(pd.DataFrame({"name": NAMES}))
    for page in (
        mistune.create_markdown(escape=False, plugins=["table", "strikethrough", "math"])(layout.markdown("", "")),
        layout.html("", ""),
    ):
        cells = [re.sub("</?span>", "", cell) for cell in re.findall(r"<td[^>]*>(.*?)</td>", page)]
        assert not any("<" in cell for cell in cells) and list(map(html.unescape, cells)) == NAMES


def test_names_stay_text_in_csv_and_latex():
    rows = list(csv.reader(to_csv(pd.DataFrame({"name": NAMES, "value": -1.5})).splitlines()))[1:]
    assert rows == [["'" * (name[0] in "=@") + name, "-1.5"] for name in NAMES]
    assert text.latex("$\\x{a}$ 5% & b_c #1") == r"\$\textbackslash{}x\{a\}\$ 5\% \& b\_c \#1"


def test_names_stay_text_in_plots():
    names = dict(enumerate(NAMES, start=1))
    figure = label_maps({"$\\bad{$.hdr": np.arange(7).reshape(1, 7)}, names)
    assert png(figure) and png(confusion_figure({"$\\bad{$": Confusion(np.eye(6, dtype=int), (*names,))}, names))
    assert [label.get_text().replace("\\$", "$") for label in figure.legends[0].texts] == [
        f"{c} {n}" for c, n in names.items()
    ]


def test_a_class_keeps_its_colour_and_colours_differ():
    assert class_colours([2, 11]).items() <= class_colours(range(1, 17)).items()
    assert len(set(class_colours(range(1000, 1255)).values())) == 255


@pytest.fixture
def results(tmp_path, monkeypatch):
    """Two recorded runs of the SVM, and a random forest that has no record."""
    monkeypatch.setattr(Workspace, "active", Workspace(tmp_path, tmp_path, driven=True, lesson="19_appendix"))
    shutil.copytree(ROOT / "results/published", tmp_path / "results/published")
    runs = [Run("indian_pines", RandomShare(5), method, seed) for method in ("svm", "rf") for seed in range(2)]
    (tmp_path / "results/runs").mkdir()
    for run in runs[:2]:
        shutil.copy(ROOT / f"results/runs/{run.key}.npz", tmp_path / "results/runs")
    return collect(runs)


def test_a_published_value_stands_beside_ours_and_never_in_its_place(results, tmp_path):
    save_table(
        summarise(results, paper=published("dacinet", "table-05"), classes=True),
        "dacinet-table-05",
        results,
        across="label",
    )
    table = pd.read_csv(tmp_path / "figures/dacinet/dacinet-table-05.csv").set_index(["label", "metric"])
    svm, forest = table.loc["SVM", "OA"], table.loc["Random forest", "OA"]
    mean = np.mean([record.confusion().oa for record in results.record[:2]])
    assert (svm.ours, svm.seeds, svm.paper, svm.difference) == pytest.approx((mean, 2, 75.28, mean - 75.28), abs=1e-4)
    assert np.isnan(forest.ours) and (forest.paper, forest.status) == (70.42, "not run")
    assert table.loc[("SVM", "1 Alfalfa"), "paper"] == 42.86
    assert json.loads((tmp_path / "build/main/items/dacinet-table-05.json").read_text())["status"] == "partial"
    page, latex = ((tmp_path / f"figures/dacinet/dacinet-table-05.{kind}").read_text() for kind in ("md", "tex"))
    assert f"| OA | {mean:.2f} ± {svm['std']:.2f} | 75.28 |" in page and "SVM, Ours | SVM, Published" in page
    assert "over 2 seeds. Not run, and left out: Random forest." in page
    assert "\\toprule" in latex and "table-05" not in latex and "To fill" not in latex


def test_a_row_that_was_not_run_is_left_out_and_named_once():
    seeds = {("A", "x"): 3, ("A", "y"): 3, ("A", "z"): 3, ("B", "x"): 3, ("B", "y"): 0, ("B", "z"): 0, ("C", "x"): 0}
    table = pd.DataFrame(
        [(*line, ratio, "OA", 90 if n else np.nan, 1, n) for line, n in seeds.items() for ratio in ("low", "high")],
        columns=["label", "scene", "ratio", "metric", "ours", "std", "seeds"],
    )
    layout = Layout.of(table, "ratio")
    assert [tuple(row[:2]) for row in layout.rows] == [line for line, n in seeds.items() if n]
    assert layout.legend.endswith("over 3 seeds. Not run, and left out: C. Not run for y, z, and left out: B.")


def test_seeds_are_counted_once_and_the_best_is_bold():
    table = pd.DataFrame(
        [
            ("A", "salinas_8bit", "OA", 90, 1, 10),
            ("B", "salinas_8bit", "OA", 95, np.nan, 1),
            ("A", "salinas_8bit", "Training time (s)", 2, 0.5, 10),
            ("B", "salinas_8bit", "Training time (s)", 30, 2, 10),
        ],
        columns=["label", "scene", "metric", "ours", "std", "seeds"],
    )
    page = Layout.of(table, "metric", bold=True).markdown("Title", "")
    assert "| A | Salinas (8-bit copy) | 90.00 ± 1.00 | **2.00 ± 0.50** |" in page
    assert "| B | Salinas (8-bit copy) | **95.00†** | 30.00 ± 2.00 |" in page
    assert "over 10 seeds. † One seed." in page


def test_a_wide_and_long_table_is_cut_into_pages_that_hold_every_cell():
    table = pd.DataFrame({f"column {c}": [f"r{r}c{c}x" for r in range(60)] for c in range(14)}).assign(colour="#123456")
    latex = Layout.of(table).latex("Title", "")
    assert latex.count("\\begin{table}") == 4 and "123456" not in latex
    assert all(latex.count(f"r{r}c{c}x") == (1 if c else 2) for r in range(60) for c in range(14))


@pytest.mark.parametrize(
    ("panels", "columns", "grid"),
    [(1, None, (1, 1)), (8, None, (2, 4)), (9, None, (2, 5)), (21, None, (4, 6)), (9, 4, (3, 4))],
)
def test_no_map_is_alone_in_its_row_unless_the_columns_are_given(panels, columns, grid):
    figure = label_maps({str(n): np.ones((3, 3), int) for n in range(panels)}, {1: "Wheat"}, columns)
    assert figure.axes[0].get_subplotspec().get_geometry()[:2] == grid


def test_maps_show_the_first_seed_that_has_a_record(results):
    later = results[(results.seed == 1) | (results.method == "rf")]  # seed 0 is left with the forest, which has none
    assert mapped_rows(later)[["method", "seed"]].to_numpy().tolist() == [["svm", 1], ["rf", 1]]
    assert "seed 1. Not run, and left out: Random forest." in result_maps(later).get_suptitle().replace("\n", " ")
    assert mapped_rows(results[results.method == "rf"]).seed.tolist() == [0]


def test_a_figure_names_changed_parameters_and_a_single_seed_in_both_files(results, tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "active", replace(Workspace.current(), changed={"epochs": 2}))
    figure, written = result_maps(results[:1]), []
    figure.canvas.mpl_connect("draw_event", lambda _: written.append(" ".join(t.get_text() for t in figure.texts)))
    save_figure(figure, "toy-maps", results[:1])
    assert all("Changed parameters: epochs = 2. One seed." in words for words in written[-2:])
    pdf = (tmp_path / "figures/toy/toy-maps.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert set(re.findall(rb"/(?:Width|Height) (\d+)", pdf)) == {b"145"}


@pytest.mark.parametrize("place", ["outside upper center", "outside lower center"])
def test_a_stamp_moves_nothing_in_the_figure(place):
    def picture(stamp):
        figure = Figure((6, 3), layout="constrained")
        figure.subplots().plot([1, 2], label="A line")
        figure.legend(loc=place)
        return np.array(Image.open(io.BytesIO(png(figure, stamp))).convert("L"), float)

    plain, stamped = picture(""), picture("A stamp of two lines. " * 5)
    assert len(stamped) > len(plain)
    rows = [np.flatnonzero((image[: len(plain) - 5] < 200).any(axis=1)) for image in (plain, stamped)]
    assert rows[0][[0, -1]] == pytest.approx(rows[1][[0, -1]], abs=1)


def test_a_sweep_takes_text_keeps_experiments_apart_and_pairs_differences(results):
    def lines(figure):
        return [line.get_ydata().tolist() for line in figure.axes[0].lines if line.get_marker() in ("o", "s")]

    svm = results[:2]
    other = svm.assign(run=[Run("indian_pines", RandomShare(5), "svm", seed, c=1.0) for seed in (0, 1)], oa=[50, 60])
    figure = sweep_figure(pd.concat([svm, other, svm]), "split", metrics=["oa"])
    assert lines(figure) == [[pytest.approx(svm.oa.mean())], [55]] and png(figure)
    assert [label.get_text() for label in figure.legends[0].texts] == ["SVM, c 20", "SVM, c 1"]
    figure = sweep_figure(pd.concat([svm, other.assign(label="Soft")]), "percent", metrics=["oa"], against="SVM")
    assert lines(figure) == [[pytest.approx(55 - svm.oa.mean())]]


def test_histories_take_unequal_epochs_and_methods_without_any(results):
    records = [replace(results.record[0], history={"loss": loss, "accuracy": loss}) for loss in ([4, 2, 1], [2, 1])]
    rows = pd.concat([results, results[:2].assign(label="Network", record=records)])
    assert [line.get_ydata().tolist() for line in histories(rows).axes[0].lines] == [[3, 1.5]]


def test_status_and_the_command_that_fills_a_gap(results):
    def status(rows):
        return Status.of(rows, replace(Workspace.current(), changed={"rates": [1, 2], "data_dir": "my; data"}))

    def missing(run):
        return pd.DataFrame({"run": [run], "record": [None]})

    assert [status(rows).name for rows in (results[:2], results, results[2:])] == ["complete", "partial", "not_run"]
    assert status(missing(Run("ksc", RandomShare(50), "dacinet"))).fill.endswith(
        "--only 19 --heavy --scenes ksc -p rates 1,2 -p data_dir 'my; data'"
    )
    copy = missing(Run("ksc_8bit", RandomShare(5), "svm")).assign(record=[results.record[0]])
    assert "8-bit copy of Kennedy Space Center" in status(copy).marks
    crops = missing(Run(Fields("indian_pines", (2, 3)), CropSplit("random"), "daedn")).assign(
        record=[replace(results.record[0])]
    )
    assert status(crops).name == "stand_in" and "Stand-in" in status(crops).marks
    assert Run("indian_pines", RandomShare(5), "fgcn").label == "F-GCN (stand-in)"


@pytest.mark.usefixtures("results")
def test_a_figure_outlasts_the_absence_of_its_scene(tmp_path):
    figure = Figure()
    figure.subplots().plot([1, 2])
    save_figure(figure, "skdn-figure-05")
    leave_out("skdn-figure-05", scene="pavia_university")
    assert (tmp_path / "figures/skdn/skdn-figure-05.png").exists()
    assert "complete" in (tmp_path / "build/main/items/skdn-figure-05.json").read_text()


def test_a_lesson_run_by_hand_deletes_no_earlier_figure(results, tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "active", None)
    for rows in (results[:2], results[2:]):
        save_figure(sweep_figure(rows, "percent"), "toy-sweep", rows)
    assert (tmp_path / "build/custom/figures/toy/toy-sweep.png").exists()


@pytest.mark.usefixtures("results")
def test_a_kept_figure_is_the_workspaces_own_or_else_the_committed_one(tmp_path, monkeypatch):
    def images():
        shown = []
        monkeypatch.setattr("IPython.display.display", shown.append)
        show_saved("skdn-figure-05")
        return [item.data for item in shown if isinstance(item.data, bytes)]

    monkeypatch.setattr(Workspace, "active", None)
    assert images() == []
    for folder in (tmp_path, tmp_path / "build/custom"):
        content = png(Figure(), stamp=folder.name)
        write(folder / "figures/skdn/skdn-figure-05.png", content)
        assert images() == [content]


def test_a_png_keeps_each_class_colour_and_moves_no_other_far():
    labels = np.random.default_rng(0).integers(0, 21, (40, 40))
    labels[labels == 20], labels[0, 0] = 0, 20  # a class of one pixel
    figure = label_maps({"A map": labels}, {number: f"Class {number}" for number in range(1, 21)})
    saved = Image.open(io.BytesIO(png(figure, "A stamp, in another colour")))
    shown = {"#{:02x}{:02x}{:02x}".format(*colour) for _, colour in saved.convert("RGB").getcolors()}
    assert saved.mode == "P" and shown >= {"#ffffff", "#f4f4f4", *class_colours(range(1, 21)).values()}

    drawn = np.asarray(figure.canvas.buffer_rgba())[..., :3]
    assert len(np.unique(drawn.reshape(-1, 3), axis=0)) > 256
    assert np.abs(np.asarray(with_palette(Image.fromarray(drawn)).convert("RGB"), int) - drawn).max() <= 20


def test_a_picture_of_many_colours_keeps_them_all():
    picture = np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8)
    assert (np.asarray(with_palette(Image.fromarray(picture)).convert("RGB")) == picture).all()
