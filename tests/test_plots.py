import csv
import html
import re
import shutil
from dataclasses import replace

import mistune
import numpy as np
import pandas as pd
import pytest
from commands import ROOT
from matplotlib.figure import Figure

from hsilib import Run, collect
from hsilib.datasets import CropSplit, Fields, RandomShare
from hsilib.files import write
from hsilib.metrics import Confusion
from hsilib.plots import (
    class_colours,
    confusion_figure,
    label_maps,
    leave_out,
    save_figure,
    save_table,
    show_saved,
    text,
)
from hsilib.plots.save import png
from hsilib.plots.status import Status
from hsilib.plots.tables import Layout, to_csv
from hsilib.runs import published, summarise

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
    monkeypatch.setenv("HSILIB_MODE", "main")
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
    index = pd.read_csv(tmp_path / "figures/index.csv", index_col="id")
    assert index.loc["dacinet-table-05", "status"] == "partial" and len(index) == 74


def test_status_and_the_command_that_fills_a_gap(results):
    def status(rows):
        return Status.of(rows, "11_x", quick=False)

    def missing(run):
        return pd.DataFrame({"run": [run], "record": [None]})

    assert [status(rows).name for rows in (results[:2], results, results[2:])] == ["complete", "partial", "not_run"]
    assert status(missing(Run("ksc", RandomShare(50), "dacinet"))).gaps.endswith(
        "./run_all.sh --only 11 --scenes ksc --heavy"
    )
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
    index = (tmp_path / "figures/index.csv").read_text()
    leave_out("skdn-figure-05", scene="pavia_university")
    assert (tmp_path / "figures/skdn/skdn-figure-05.png").exists() and (
        tmp_path / "figures/index.csv"
    ).read_text() == index


@pytest.mark.usefixtures("results")
def test_a_kept_figure_is_the_workspaces_own_or_else_the_committed_one(tmp_path, monkeypatch):
    def images():
        shown = []
        monkeypatch.setattr("IPython.display.display", shown.append)
        show_saved("skdn-figure-05")
        return [item.data for item in shown if isinstance(item.data, bytes)]

    monkeypatch.setenv("HSILIB_MODE", "custom")
    assert images() == []
    for folder in (tmp_path, tmp_path / "build/custom"):
        content = png(Figure(), stamp=folder.name)
        write(folder / "figures/skdn/skdn-figure-05.png", content)
        assert images() == [content]
