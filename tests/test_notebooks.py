"""The committed notebooks and what they wrote. `./run_all.sh --test` also executes them, in the quick profile."""

import ast
import json
import re
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from commands import ROOT
from scipy import stats

from hsilib import Run, collect
from hsilib.datasets import Official, PerClass, RandomShare
from hsilib.lessons import mean_of
from hsilib.models import list_methods
from hsilib.reproduce.job import Options, _triage
from hsilib.reproduce.notebooks import importable, select
from hsilib.runs import VERDICTS, published
from hsilib.runs.workers import open_workers
from hsilib.workspace import Workspace

LESSONS = select(Workspace(ROOT, ROOT))
INDEX = pd.read_csv(ROOT / "figures/index.csv", keep_default_na=False)


@pytest.fixture(autouse=True)
def _in_the_checkout(_own_workspace, monkeypatch):
    monkeypatch.setenv("HSILIB_ROOT", str(ROOT))


each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)


def cells_of(lesson, kind):
    return [cell for cell in json.loads(lesson.path.read_bytes())["cells"] if cell["cell_type"] == kind]


def is_answer(cell):
    return "answer" in cell["metadata"].get("tags", [])


@each_lesson
def test_a_lesson_opens_with_its_question_and_its_answer(lesson):
    (title, _), (parameters, tags), (set_up, _) = lesson.cells[:3]
    number = lesson.name[:2]
    assert re.match(rf"# {number} [^\n]+\n\n\*\*[^*]+\?\*\*", title)
    assert "parameters" in tags and sum("parameters" in tags for _, tags in lesson.cells) == 1
    for statement in ast.parse(parameters).body:
        ast.literal_eval(statement.value)  # a derived value would not follow an override
    assert f'start("{number}", globals())' in set_up
    prose = "\n".join("".join(cell["source"]) for cell in cells_of(lesson, "markdown"))
    headings = re.findall(r"^## (.+)", prose, re.MULTILINE)
    assert headings[0] == "In short"
    assert lesson.name.endswith("appendix") or headings[-1] == "Exercises"


@each_lesson
def test_answers_stand_hidden_under_the_exercises(lesson):
    """The quick profile executes them."""
    exercises = [n for n, (source, _) in enumerate(lesson.cells) if re.search("^## Exercises", source, re.MULTILINE)]
    for number, (source, tags) in enumerate(lesson.cells):
        assert ("answer" in tags) == ("skip-execution" in tags), source
        assert "answer" not in tags or number > exercises[0], source
    for cell in filter(is_answer, cells_of(lesson, "code")):
        assert cell["metadata"]["jupyter"]["source_hidden"] and not cell["outputs"]


def test_the_lessons_link_up_in_order_and_the_first_leads_to_all():
    def linked(source):
        return re.findall(r"\]\((\d\d_\w+)\.ipynb\)", source)

    names = [lesson.name for lesson in LESSONS]
    for number, lesson in enumerate(LESSONS):
        expected = [names[number - 1]] * (number > 0) + [names[(number + 1) % len(names)]]
        assert linked(lesson.cells[-1][0])[:2] == expected, lesson.name  # a third may skip an appendix
    assert {name for source, _ in LESSONS[0].cells for name in linked(source)} == set(names[1:])


def test_every_committed_record_is_read_by_a_lesson():
    listed = {run.key for lesson in LESSONS for run in lesson.runs()}
    unread = sorted({path.stem for path in (ROOT / "results/runs").glob("*.npz")} - listed)
    assert not unread, f"List these runs in an experiment, or delete their records: {' '.join(unread)}"


def test_a_plain_call_finds_nothing_to_train():
    """Or it would leave a fresh clone with changed files."""
    runs = [run for lesson in LESSONS for run in lesson.runs()]
    with closing(open_workers(1, "cpu", None)) as workers:
        _, wanted, _ = _triage(runs, ["indian_pines"], Workspace(ROOT, ROOT), workers, Options(dry_run=True))
    assert not list(map(str, wanted)), "Run ./run_all.sh"


def test_the_leakage_study_scores_both_splits_on_the_same_classes():
    importable(ROOT / "notebooks")
    from experiments import leakage

    runs = [run for run in leakage.comparison(classical_seeds=3) if run.method.name == "svm"]
    rows = leakage.side_by_side(collect(runs))
    random, compact = rows[rows.seed == 0].sort_values("disjoint").record
    remaining = np.unique(compact.labels[compact.predictions["original"].test])
    counts = random.confusion().counts
    assert len(remaining) < len(counts)
    expected = 100 * counts.diagonal()[remaining - 1].sum() / counts[remaining - 1].sum()
    assert rows[(rows.seed == 0) & ~rows.disjoint].oa.item() == pytest.approx(expected)


@each_lesson
def test_a_lesson_is_saved_with_clean_outputs(lesson):
    code = [cell for cell in cells_of(lesson, "code") if not is_answer(cell)]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1)), "Run ./run_all.sh"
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


CLAIMS = pd.read_csv(ROOT / "figures/claims.csv", index_col="id")
README = " ".join((ROOT / "README.md").read_text("utf-8").split())


def test_the_scorecard_keeps_its_rules():
    assert list(CLAIMS.index) == list(published("claims").id) and set(CLAIMS.verdict) <= set(VERDICTS)
    judged = CLAIMS[CLAIMS.verdict != "untested"]
    assert judged.measured.notna().all() and (judged[judged.seeds == 1].verdict == "inconclusive").all()
    stand_in = judged[judged.index.str.startswith("daedn")]
    assert stand_in.reading.str.startswith("stand-in").all() and stand_in.claimed.isna().all()


def test_a_claim_is_judged_on_the_paired_runs_and_the_papers_own_gain():
    with_attention, without = (
        collect([Run("indian_pines", RandomShare(5), "dacinet", seed, **BARE, attention=kind) for seed in range(3)]).oa
        for kind in ("csda", "none")
    )
    interval = stats.ttest_rel(with_attention, without).confidence_interval()
    table = pd.read_csv(ROOT / "figures/claims/claims-by-scene.csv")
    row = table.query("id == 'dacinet-06' and scene == 'Indian Pines' and reading == 'the bare text'")
    assert [row.ci_low.item(), row.ci_high.item(), row.claimed.item()] == pytest.approx([*interval, 2.02], abs=1e-3)


def test_an_open_claim_shows_the_test_whose_seeds_it_quotes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "notebooks")
    from experiments.claims import by_scene

    tests = pd.DataFrame(
        [("easy", 4.0, "inconclusive", 5), ("hard", 0.3, "inconclusive", 40), ("settled", 0.1, "holds", np.nan)],
        columns=["test", "measured", "verdict", "seeds_needed"],
    ).assign(id="a-01", scene="", reading="")
    assert by_scene(tests)[["test", "seeds_needed"]].to_numpy().tolist() == [["hard", 40]]


@pytest.mark.parametrize(
    ("seeds", "verdicts", "judged_on"),
    [
        ([3, 10], ["inconclusive", "holds"], "first"),
        ([1, 3], ["inconclusive", "inconclusive"], "second"),
        ([1, 0], ["inconclusive", "untested"], "first"),
    ],
)
def test_a_claim_is_judged_on_the_first_scene_that_gives_an_interval(monkeypatch, seeds, verdicts, judged_on):
    monkeypatch.syspath_prepend(ROOT / "notebooks")
    from experiments.claims import scorecard

    decided = pd.DataFrame({"id": "daedn-09", "scene": ["first", "second"], "seeds": seeds, "verdict": verdicts})
    assert scorecard(decided).set_index("id").loc["daedn-09", "scene"] == judged_on


@pytest.mark.parametrize(
    ("scores", "last_loss", "named"),
    [([90, 78, 89], 0.5, True), ([90, 78, 89], 0.002, False), ([90, 87, 89], 0.5, False), ([78], 0.5, False)],
)
def test_a_run_is_named_if_it_ended_in_a_spike_far_below_the_other_seeds(monkeypatch, scores, last_loss, named):
    monkeypatch.syspath_prepend(ROOT / "notebooks")
    from experiments.reports import spikes

    record = SimpleNamespace(history={"loss": [2, 0.001, last_loss]})
    said = spikes(pd.DataFrame({"label": "Neither", "oa": scores, "record": record}), "the bare text")
    assert said.endswith("It scores 78.0, and the other seeds at least 89.0.") if named else not said


def test_the_gallery_heads_our_own_tables_and_figures_with_their_titles():
    ours = (ROOT / "figures/README.md").read_text("utf-8").partition("## Beyond the papers")[2]
    headings = re.findall(r"^\*\*(.+)\*\* \((.+)\)$", ours, re.MULTILINE)
    assert len(headings) == ours.count(".png)") + ours.count(".csv)") > 0
    assert [name for title, name in headings if title == name] == []


def test_a_best_setting_is_shown_against_its_closest_rival():
    runs = [
        Run("indian_pines", RandomShare(5), "dacinet", n, patch=side) for side in range(11, 22, 2) for n in range(3)
    ]
    means = collect(runs).groupby("patch").oa.mean()
    assert CLAIMS.measured["dacinet-09"] == pytest.approx(means[17] - means.drop(17).max(), abs=1e-3)


BARE = {"flips": False, "schedule": None, "label_smoothing": 0}
SKDN = {"components": 30, "epochs": 100, "shuffle": 20, "reading": "released"}


@pytest.mark.parametrize(
    ("paper", "table", "scene", "split", "method", "settings"),
    [
        ("dacinet", "table-05", "indian_pines", RandomShare(5), "dacinet", {}),
        ("dacinet", "table-06", "pavia_university", RandomShare(1), "dacinet", {"components": 13}),
        ("mstcc", "table-05", "indian_pines", PerClass(50), "mstcc", {}),
        ("mstcc", "table-05", "indian_pines_fixed", Official(), "mstcc", {}),
        ("mstcc", "table-06", "pavia_university", PerClass(50), "mstcc", {}),
        ("skdn", "table-02", "indian_pines", RandomShare(5, "total"), "skdn_ssftt", SKDN),
    ],
)
def test_the_readme_quotes_the_papers_and_the_records(paper, table, scene, split, method, settings):
    def score(**changes):
        rows = collect([Run(scene, split, method, seed, **settings | changes) for seed in range(10)], quiet=True)
        return mean_of(rows[rows.prediction == rows.prediction.iloc[-1]])

    cells = published(paper, table).query("method == @method and metric == 'oa'")
    cells = cells[cells.scene == scene.removesuffix("_fixed")]
    printed = (cells[cells.shuffle == 20] if paper == "skdn" else cells).value.item()
    assert f"| {printed} | {score()} | " + f"{score(**BARE)} |" * (paper != "skdn") in README


def test_the_readme_counts_the_items_and_the_claims():
    items = "{complete} are complete, {partial} are partial, {stand_in} use stand-in data, {not_run} are not run"
    assert items.format_map(Counter(INDEX.status)) in README
    verdicts = Counter(CLAIMS[~CLAIMS.index.str.startswith("daedn")].verdict)
    assert "; ".join(f"{words}: {verdicts[name]}" for name, words in VERDICTS.items() if verdicts[name]) in README


def test_the_readme_gives_each_verdict_in_the_scorecards_words():
    said = re.findall(r'\[([^]]+)\]\(figures/claims.md "([a-z]+-\d\d)"\)', README)
    assert len(said) > 5 and all(words == VERDICTS[CLAIMS.verdict[claim]] for words, claim in said)
