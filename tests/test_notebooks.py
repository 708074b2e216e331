"""The committed notebooks and what they wrote. `./run_all.sh --test` also executes them, in the quick profile."""

import ast
import json
import re

import pandas as pd
import pytest
from commands import ROOT

from hsilib import Run, collect
from hsilib.datasets import Compact, PerClass, RandomShare
from hsilib.lessons import mean_of
from hsilib.models import list_methods
from hsilib.reproduce.notebooks import select
from hsilib.runs import published
from hsilib.workspace import Workspace

LESSONS = select(Workspace(ROOT, ROOT))
INDEX = pd.read_csv(ROOT / "figures/index.csv", keep_default_na=False)


@pytest.fixture(autouse=True)
def _in_the_checkout(_own_workspace, monkeypatch):
    monkeypatch.setenv("HSILIB_ROOT", str(ROOT))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_a_lesson_has_its_shape_and_clean_outputs(lesson):
    (parameters,) = (source for source, tags in lesson.cells if "parameters" in tags)
    for statement in ast.parse(parameters).body:
        ast.literal_eval(statement.value)  # a derived value would not follow an override
    prose = "\n".join(source for source, _ in lesson.cells)
    places = [
        prose.index(part)
        for part in ("You will learn", "## The idea", "## The experiment", "## What we found", "## Exercises")
    ]
    assert places == sorted(places)
    code = [cell for cell in json.loads(lesson.path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell["outputs"]):
        assert output["output_type"] != "error" and output.get("name") != "stderr"
        words = json.dumps(
            [output.get("text"), {kind: value for kind, value in output.get("data", {}).items() if kind != "image/png"}]
        )
        assert not re.search(r"/(home|root|tmp|work|Users)/|Quick profile|\bnan\b", words)


def test_every_method_is_run_by_a_lesson():
    used = {
        run.method.name.removeprefix("skdn_")
        for lesson in LESSONS
        for run in lesson.runs()
        if run.benchmark == "indian_pines"
    }
    assert used == set(list_methods())


def test_the_index_accounts_for_all_74_items():
    assert (
        list(INDEX.columns) == ["id", "file", "notebook", "status", "note"] and INDEX.id.nunique() == len(INDEX) == 74
    )
    for item in INDEX.itertuples():
        assert (ROOT / item.notebook).is_file()
        assert (ROOT / item.file).is_file() == (item.status in ("complete", "partial", "stand_in")), item.id
        assert ("./run_all.sh --only" in item.note) == (item.status in ("partial", "not_run")), item.id
        assert item.status != "not_run" or "--scenes" in item.note, item.id
        if item.file.endswith(".csv"):
            assert all((ROOT / item.file).with_suffix(suffix).is_file() for suffix in (".md", ".tex"))


def test_the_scorecard_keeps_its_rules():
    claims = pd.read_csv(ROOT / "figures/claims.csv")
    assert (
        ",".join(claims.columns) == "id,claim,published,measured,ci_low,ci_high,seeds,verdict,note"
        and len(claims) == 46
    )
    assert (claims[claims.verdict.isin(["holds", "contradicted"])].seeds >= 3).all()
    assert (claims[claims.id.str.startswith("daedn")].verdict == "untested").all()
    assert (claims.measured.isna() == (claims.verdict == "untested")).all()


SKDN = {"components": 30, "epochs": 100, "shuffle": 20, "reading": "released"}
HEADLINES = {
    "DACINet, as described": (RandomShare(5), "dacinet", 3, {}),
    "DACINet with our pooled head": (RandomShare(5), "dacinet", 3, {"head": "pooled"}),
    "MSTCC": (PerClass(50), "mstcc", 3, {}),
    "SKDN on SSFTT": (RandomShare(5, "total"), "skdn_ssftt", 3, SKDN),
    "Nearest training label": (RandomShare(5), "nearest_label", 10, {}),
    "Our recipe |": (RandomShare(5), "recipe", 10, {}),
    "Our recipe, on distant pixels": (Compact(10, 4), "recipe", 10, {}),
}


def readme_row(start):
    results = (ROOT / "README.md").read_text("utf-8").split("## Results")[1].split("\n## ")[0]
    (line,) = (line for line in results.splitlines() if line.startswith(f"| {start}"))
    return line


@pytest.mark.parametrize("row", HEADLINES)
def test_the_readme_quotes_the_records(row):
    split, method, seeds, settings = HEADLINES[row]
    results = collect([Run("indian_pines", split, method, seed, **settings) for seed in range(seeds)])
    assert f"| {mean_of(results[results.prediction == results.prediction.iloc[-1]])} |" in readme_row(row)


def test_the_readme_counts_the_items_and_the_claims():
    prose = " ".join((ROOT / "README.md").read_text("utf-8").split())
    items = "{complete} are complete, {partial} are partial, {stand_in} use stand-in data, {not_run} are not run"
    claims = (
        "{holds} hold, {contradicted} are contradicted, {inconclusive} are inconclusive and {untested} are untested"
    )
    assert items.format_map(INDEX.status.value_counts()) in prose
    assert claims.format_map(pd.read_csv(ROOT / "figures/claims.csv").verdict.value_counts()) in prose


def test_what_the_readme_says_of_the_mask():
    masked, square, whole = (
        collect([Run("indian_pines", PerClass(50), "mstcc", seed, **settings) for seed in range(3)]).oa
        for settings in ({}, {"mask": "none", "patch": 15}, {"mask": "none"})
    )
    assert (masked < whole).all()
    assert (whole - square).mean() / (whole - masked).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("row", "paper", "cell"),
    [
        ("DACINet, as described", "dacinet", "table == 'table-05' and method == 'dacinet'"),
        ("MSTCC", "mstcc", "table == 'table-05' and method == 'mstcc'"),
        (
            "SKDN",
            "skdn",
            "table == 'table-02' and scene == 'indian_pines' and method == 'skdn_ssftt' and shuffle == 20",
        ),
        ("DAEDN", "daedn", "table == 'table-02' and method == 'daedn'"),
    ],
)
def test_the_readme_quotes_the_papers(row, paper, cell):
    value = published(paper).query(f"{cell} and metric == 'oa'").value.item()
    assert f"| {value} |" in readme_row(row)
