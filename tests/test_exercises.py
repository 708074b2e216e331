"""The exercise notebooks, executed cell by cell in this process."""

import re
import runpy
import sys
from collections.abc import Callable, Iterator
from typing import Any

import matplotlib.pyplot as plt
import nbformat
import pytest
from commands import ROOT

EXERCISES = ROOT / "notebooks" / "exercises"
NOTEBOOKS = sorted(path.stem for path in EXERCISES.glob("solutions/*.ipynb"))


def code_cells(name: str) -> list[str]:
    return [cell.source for cell in nbformat.read(EXERCISES / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]


SOLUTIONS = {
    re.match(r"def (\w+)", cell)[1]: (notebook, cell)
    for notebook in NOTEBOOKS
    for cell in code_cells(f"solutions/{notebook}")
    if "# Solution" in cell
}

# The exercise, a part of its solution, what a student might write there, and a part of the hint that this earns.
MISTAKES = [
    ("mean_spectra", "labels[labels > 0]", "labels", "not a class"),
    ("mean_spectra", "mean(axis=0)", "mean()", "keep the bands"),
    ("mean_spectra", "return ", "", "`return` missing"),
    ("mean_spectra", "np.array(", "list(", "not a list"),
    ("whiten", ", rowvar=False", "", "arrays of the shapes (600, 6)"),
    ("whiten", "argsort(-values)", "argsort(values)", "vary least"),
    ("whiten", "vectors[:, largest]", "vectors[largest].T", "columns, not rows"),
    ("whiten", "np.sqrt(values[largest])", "values[largest]", "divide by a variance"),
    ("whiten", "spectra - spectra.mean(axis=0)", "spectra", "not centred"),
    ("whiten", "centred = spectra - ", "centred = spectra; centred -= ", "Work on a copy"),
    ("cut_patch", "[(half, half), (half, half), (0, 0)]", "half", "bands were padded"),
    ("cut_patch", "(0, 0)]", "(0, 0)], 'reflect'", "not at the border"),
    ("cut_patch", "    return", "    row, column = row - half, column - half\n    return", "off centre"),
    ("draw_training", "replace=False", "replace=True", "same one twice"),
    ("draw_training", "len(pixels) // 2", "len(pixels)", "half, rounded down"),
    ("draw_training", "rng.choice", "np.random.choice", "randomness from `rng`"),
    ("confusion_matrix", "return counts", "return counts.T", "transposed"),
    (
        "confusion_matrix",
        "np.add.at(counts, (truth - 1, predicted - 1), 1)",
        "counts[truth-1, predicted-1] += 1",
        "once",
    ),
    ("convolve3d", "windows * kernel", "windows * np.flip(kernel)", "flip the kernel"),
    ("conv3d_cost", "weights + filters", "weights", "has a bias"),
    ("conv3d_cost", "np.subtract(shape, kernel) + 1", "shape", "Without padding"),
    ("channel_weights", "mlp(highest) + mlp(mean)", "mlp(highest + mean)", "not linear"),
    ("channel_weights", "sigmoid()", "softmax(1)", "do not compete"),
    ("paired_interval", "ddof=1", "", "divides by n"),
    ("paired_interval", "stats.t.ppf(0.975, len(d) - 1)", "1.96", "Student's t"),
    ("paired_interval", "0.975", "0.95", "90% interval"),
    ("luck", "max(axis=1)", "max(axis=0)", "within each sweep"),
    ("luck", "0, sigma", "0, 1", "depend on `sigma`"),
    ("attention", "dim=1", "dim=0", "Which axis"),
    ("attention", " / q.shape[1] ** 0.5", "", "not scaled"),
    ("arms", ".cumprod()", "", "first low score"),
    ("arms", ">=", ">", "equals the threshold"),
    ("arms", "[::-1]", "", "walks backwards"),
    ("mask_weights", " - scores[kept].max()", "", "Shift the kept scores"),
    ("mask_weights", "kept.sum() * ", "", "add up to 1"),
    ("channel_correlation", " - tokens.mean(dim=0)", "", "not centred"),
    ("channel_correlation", "norm(dim=0)", "std(dim=0)", "unit length"),
    ("shuffle_scene", "labels.ravel()[origin]", "labels", "come apart"),
    ("shuffle_scene", "rng.permutation(chosen)", "rng.choice(labels.size, len(chosen))", "doubled"),
    ("leaked", "origin[second]", "second", "which pixels lie there"),
    ("leaked", "origin[second]", "np.argsort(origin)[second]", "wrong way"),
    ("adam", "0.9**t", "0.9", "later ones"),
    ("adam", ")) + eps)", ") + eps))", "after taking the root"),
    ("adam", "(m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t))", "m / (np.sqrt(v)", "hats correct"),
    ("distillation_loss", ".detach()", "", "Cut its gradient"),
    ("distillation_loss", ".sum(dim=1)", "", "Sum over classes"),
    ("reflectance", "dark.astype(float)", "dark", "Unsigned"),
    ("reflectance", "span > 0", "True", "must be 0"),
    ("overlaps", "<", "<=", "only touch"),
    ("overlaps", "all(axis=2)", "any(axis=2)", "also in columns"),
    ("hold_out_sources", "np.isin(sources, held_out)", "rng.random(len(sources)) < 0.3", "both sides"),
    ("hold_out_sources", "np.isin", "~np.isin", "Mark the test crops"),
    ("dense_block", "torch.cat([x, layer(x)], dim=1)", "x + layer(x)", "residual"),
    ("dense_block", ", dim=1", "", "channel axis"),
    ("copy_nearest", "== 0", "> 0", "still 0"),
    ("copy_nearest", "_edt(training_labels == 0", "_cdt(training_labels == 0, 'taxicab'", "straight line"),
    ("beyond_buffer", "2 * buffer + 1", "2 * buffer - 1", "exactly `buffer`"),
    ("beyond_buffer", "~near", "(ndimage.distance_transform_edt(~train) > buffer)", "round"),
    ("smooth", "- joined", "+ joined", "sum to 0"),
    ("smooth", "strength * ", "", "depend on `strength`"),
    ("seeds_needed", "stats.t.ppf(0.975, n - 1)", "1.96", "too few"),
    ("seeds_needed", "n = 3", "n = 2", "fewer than three"),
]


@pytest.fixture(autouse=True)
def _no_windows(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", plt.close)
    yield
    plt.close("all")


@pytest.fixture
def attempt(monkeypatch: pytest.MonkeyPatch) -> Callable[[str, str], None]:
    """Runs a student's notebook: its first cell, `source` as the answer to an exercise, and that exercise's check."""
    monkeypatch.syspath_prepend(EXERCISES)

    def run(exercise: str, source: str) -> None:
        cells, names = code_cells(SOLUTIONS[exercise][0]), {}
        number = next(n for n, cell in enumerate(cells) if cell.startswith(f"def {exercise}("))
        for cell in (cells[0], source or cells[number], cells[number + 1]):
            exec(cell, names)

    return run


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_solutions_pass_from_their_own_folder(
    notebook: str, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.chdir(EXERCISES / "solutions")
    monkeypatch.setattr(sys, "path", [*sys.path])
    for module in [name for name in sys.modules if name.split(".")[0] == "checks"]:
        monkeypatch.delitem(sys.modules, module)  # so the notebook has to find them itself
    names: dict[str, Any] = {}
    for cell in code_cells(f"solutions/{notebook}"):
        exec(cell, names)
    exercises = [name for name, (home, _) in SOLUTIONS.items() if home == notebook]
    assert capsys.readouterr().out.count("Correct.") == len(exercises) > 0


@pytest.mark.parametrize("exercise", SOLUTIONS)
def test_a_blank_fails(exercise: str, attempt: Callable[[str, str], None]) -> None:
    with pytest.raises(AssertionError, match="Replace the `raise` line"):
        attempt(exercise, "")


@pytest.mark.parametrize(("exercise", "right", "wrong", "hint"), MISTAKES, ids=[f"{m[0]}-{m[3]}" for m in MISTAKES])
def test_a_typical_mistake_gets_its_hint(
    exercise: str, right: str, wrong: str, hint: str, attempt: Callable[[str, str], None]
) -> None:
    head, body = SOLUTIONS[exercise][1].split("# Solution")
    assert right in body
    with pytest.raises(AssertionError, match=re.escape(hint)):
        attempt(exercise, head + body.replace(right, wrong))


def test_every_exercise_is_tried_with_a_mistake() -> None:
    assert {exercise for exercise, *_ in MISTAKES} == set(SOLUTIONS)


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_student_copies_are_up_to_date(notebook: str) -> None:
    student_copy = runpy.run_path(str(ROOT / "tools" / "make_exercises.py"))["student_copy"]
    expected = student_copy(EXERCISES / "solutions" / f"{notebook}.ipynb")
    assert (EXERCISES / f"{notebook}.ipynb").read_text("utf-8") == expected, "Run python tools/make_exercises.py"


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_solutions_are_saved_without_outputs(notebook: str) -> None:
    cells = nbformat.read(EXERCISES / "solutions" / f"{notebook}.ipynb", 4).cells
    assert not any(cell.get("outputs") for cell in cells), "Choose Edit > Clear Outputs of All Cells, and save"
