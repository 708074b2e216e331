import json
import os
import shutil
import signal
import subprocess
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from commands import HSILIB, ROOT, call, hsilib, wait_for, write_notebook

from hsilib.reproduce.notebooks import parse_value
from hsilib.runs import Record

pytestmark = pytest.mark.usefixtures("own_experiments")

SVMS = 'runs = [Run("indian_pines", RandomShare(1), "svm", seed) for seed in range(seeds)]'
TABLE = """
from hsilib.plots import save_table
from hsilib.runs import summarise
save_table(summarise(collect(runs)), "dacinet-table-05", collect(runs))
"""


def records(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "results/runs").glob("*.npz")}


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        ("--only 11 -p epoch 3", ["'epoch'", "Did you mean 'epochs'"]),
        ("--only 99", ["'99'", "dacinet"]),
        ("--only 11 --scenes indian_pine", ["'indian_pine'", "indian_pines"]),
        ("--only 11 -p methods rssan,nope", ["'nope'", "hybridsn"]),
        ("--only 11 -p patch 16", ["patch is 16", "such as 17"]),
        ("--only 13 -p patches [11,12]", ["patch is 12"]),
        ("--only 11 -p patch 7", ["patch is 7", "9 or more"]),
        ("--only 11 -p components 300", ["components is 300", "200 or fewer"]),
        ("--only 11 -p epochs many", ["epochs cannot be 'many'", "whole number"]),
        ("--only 11 -p epochs", ["-p epochs VALUE"]),
        ("--only 41 -p data_dir nowhere", ["nowhere", "cube.npy"]),
        ("--only 02 --time-limit 30", ["30m"]),
        ("--only 02 --device tpu", ["'tpu'", "cpu"]),
    ],
)
def test_bad_options_are_refused_before_training(arguments, parts, dry_run, monkeypatch, capsys):
    monkeypatch.setenv("HSILIB_ROOT", str(ROOT))
    monkeypatch.setattr("hsilib.reproduce.job.train_runs", lambda *_: pytest.fail("training began"))
    status, output = call(monkeypatch, capsys, "reproduce", *dry_run, *arguments.split())
    assert status == 2 and all(part in output for part in parts), output


@pytest.mark.parametrize(
    ("text", "default", "value"),
    [
        ("false", True, False),
        ("1e-3", 0.1, 0.001),
        ("5", 1.5, 5),
        ("[1, 2]", [3], [1, 2]),
        ("0.5,2", [1], [0.5, 2]),
        ('["a"]', ["b"], ["a"]),
        ("5", "", "5"),
    ],
)
def test_values_get_the_type_of_the_default(text, default, value):
    assert repr(parse_value("name", text, default)) == repr(value)


def test_records_are_reused_and_a_damaged_one_is_trained_again(tmp_path, monkeypatch, capsys):
    notebook, table = write_notebook(tmp_path, SVMS, TABLE), tmp_path / "figures/dacinet/dacinet-table-05.csv"
    assert call(monkeypatch, capsys, "reproduce", "--jobs", 1)[0] == 0
    before, content = records(tmp_path), table.read_bytes()
    assert (
        len(before) == 2 and nbformat.read(notebook, 4).cells[2].outputs and str(tmp_path) not in notebook.read_text()
    )
    damaged, intact = before
    (tmp_path / "results/runs" / damaged).write_bytes(b"half a file")
    table.unlink()
    status, output = call(monkeypatch, capsys, "reproduce", "--jobs", 1)
    assert status == 0 and f"{damaged} is damaged" in output and "Reused 1 records and trained 1" in output
    assert table.read_bytes() == content and records(tmp_path)[intact] == before[intact]
    assert (
        "dacinet-table-05.csv,notebooks/19_dacinet_appendix.ipynb,complete"
        in (tmp_path / "figures/index.csv").read_text()
    )


def test_a_plain_call_changes_nothing_when_nothing_changed(tmp_path, monkeypatch, capsys):
    def files():
        found = [*tmp_path.glob("figures/**/*.*"), *tmp_path.glob("notebooks/*.ipynb")]
        return {path: path.stat().st_mtime_ns for path in found}

    path = write_notebook(tmp_path, body="import time\nprint('a', flush=True)\nprint('b')")
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("time.time()", metadata={"tags": ["live"]}))
    nbformat.write(notebook, path)
    assert call(monkeypatch, capsys, "reproduce")[0] == 0
    before, notebook = files(), nbformat.read(path, 4)
    assert [output.text for output in notebook.cells[2].outputs] == ["a\nb\n"]
    assert call(monkeypatch, capsys, "reproduce")[0] == 0 and files() == before
    notebook.cells[3].source = "6 * 7"
    nbformat.write(notebook, path)
    assert call(monkeypatch, capsys, "reproduce")[0] == 0
    assert nbformat.read(path, 4).cells[3].outputs[0].data["text/plain"] == "42"


def test_papermill_alone_trains_a_changed_lesson_and_its_records_serve_a_plain_call(tmp_path, monkeypatch, capsys):
    import papermill

    path = write_notebook(tmp_path, SVMS, TABLE, "seeds = 2\nlong_training = False")
    monkeypatch.delenv("HSILIB_ROOT")
    papermill.execute_notebook(path, tmp_path / "out.ipynb", {"seeds": 1, "long_training": "false"}, cwd=tmp_path)
    table = (tmp_path / "build/custom/figures/dacinet/dacinet-table-05.md").read_text()
    assert "One seed. Changed parameters: seeds = 1." in table and "Table 5" in table
    assert not records(tmp_path) and not (tmp_path / "figures").exists()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hsilib.reproduce.job.execute_all", lambda *_: [])
    assert "Reused 1 records" in call(monkeypatch, capsys, "reproduce", "--time-limit", "0")[1]
    assert records(tmp_path).keys() == records(tmp_path / "build/custom").keys() != set()


@pytest.mark.parametrize(
    ("options", "mode", "trained"),
    [("--fresh", "fresh", 2), ("--seeds 3", "custom", 1), ("--profile quick", "quick", 1)],
)
def test_a_call_that_is_not_plain_leaves_the_committed_results_alone(
    tmp_path, monkeypatch, capsys, options, mode, trained
):
    from hsilib.reproduce.notebooks import Notebook
    from hsilib.runs.execute import execute
    from hsilib.runs.store import Store

    notebook = write_notebook(tmp_path, SVMS, TABLE)
    for run in Notebook(notebook).runs():
        Store(tmp_path / "results/runs").save(run, execute(run)[0])
    before = notebook.read_bytes(), records(tmp_path)
    assert call(monkeypatch, capsys, "reproduce", "--jobs", 1, *options.split())[0] == 0
    assert (notebook.read_bytes(), records(tmp_path)) == before and not (tmp_path / "figures").exists()
    assert len(records(tmp_path / "build" / mode)) == trained
    table = (tmp_path / "build" / mode / "figures/dacinet/dacinet-table-05.csv").read_text()
    assert ("Quick profile" in table) == (mode == "quick")
    again = call(monkeypatch, capsys, "reproduce", "--dry-run", *options.split())[1]
    assert ("seeds = 3" in table) == (mode == "custom")
    assert f"train {trained if mode == 'fresh' else 0} runs" in again


def test_fresh_training_outlasts_a_time_limit_and_a_failure(tmp_path, monkeypatch, capsys):
    def fresh(*options):
        return call(monkeypatch, capsys, "reproduce", "--fresh", "--jobs", 1, *options)[1]

    hour_per_record = SimpleNamespace(monotonic=lambda: 3600 * len(records(tmp_path / "build/fresh")))
    monkeypatch.setattr("hsilib.runs.schedule.time", hour_per_record)
    write_notebook(tmp_path, SVMS, "1 / 0")
    assert "trained 1 runs.\nLeft out 1 runs: past the time limit" in fresh("--time-limit", "30m")
    assert "Reused 1 records and trained 1" in fresh("--time-limit", "none")
    monkeypatch.setattr("hsilib.reproduce.job.execute_all", lambda *_: [])
    assert "Reused 2 records and trained 0" in fresh()
    assert "Reused 2 records and trained 0" in fresh("--time-limit", "0")
    assert "train 2 runs" in fresh("--dry-run") and len(records(tmp_path / "build/fresh")) == 2
    assert "Reused 0 records and trained 1" in fresh("--seeds", "1")
    assert len(records(tmp_path / "build/fresh")) == 2 and len([*tmp_path.glob("build/fresh/results/earlier-1/*")]) == 1


def test_a_failing_cell_is_named_and_the_notebook_stays(tmp_path, monkeypatch, capsys):
    broken, sound = write_notebook(tmp_path, body="1 / 0"), write_notebook(tmp_path, body="1 + 1", name="11_toy_other")
    before = broken.read_bytes()
    write_notebook(tmp_path, body="import os; os.kill(os.getpid(), 9)", name="12_toy_killed")
    status, output = call(monkeypatch, capsys, "reproduce", "--jobs", 1)
    assert status == 1 and "10_toy_lesson failed in cell 3 (1 / 0): ZeroDivisionError" in output
    assert "12_toy_killed failed: Its process was ended, most likely because memory ran out" in output
    assert broken.read_bytes() == before and nbformat.read(sound, 4).cells[2].outputs


def test_only_the_quick_profile_does_the_exercises_and_a_wrong_answer_fails_it(tmp_path, monkeypatch, capsys):
    path = write_notebook(tmp_path, body="total = 1 + 1")
    notebook = nbformat.read(path, 4)
    notebook.cells.append(
        nbformat.v4.new_code_cell("assert total == 3", metadata={"tags": ["answer", "skip-execution"]})
    )
    nbformat.write(notebook, path)
    assert call(monkeypatch, capsys, "reproduce")[0] == 0
    status, output = call(monkeypatch, capsys, "reproduce", "--profile", "quick")
    assert status == 1 and "failed in cell 4 (assert total == 3): AssertionError" in output


def test_heavy_runs_and_the_time_limit(tmp_path, monkeypatch, capsys):
    write_notebook(tmp_path, SVMS + '\nruns += [Run("indian_pines", RandomShare(5), "dacinet", epochs=1000)]')
    assert "train 3 runs" in call(monkeypatch, capsys, "reproduce", "--dry-run", "--heavy", "--device", "cpu")[1]
    status, output = call(monkeypatch, capsys, "reproduce", "--time-limit", "0", "--device", "cpu")
    assert (
        status == 0 and "1 runs: heavy" in output and "2 runs: past the time limit" in output and not records(tmp_path)
    )


def test_a_long_run_waits_to_be_asked_for_unless_its_record_is_damaged(tmp_path, monkeypatch, capsys):
    def plan(*options):
        return call(monkeypatch, capsys, "reproduce", "--dry-run", "--device", "cpu", *options)[1]

    write_notebook(tmp_path, SVMS + '\nruns += [Run("indian_pines", RandomShare(5), "dacinet", epochs=300)]')
    assert "train 2 runs" in (output := plan()) and "1 runs: over 5 min each" in output
    assert "train 3 runs" in plan("--time-limit", "none")
    longest = json.loads((tmp_path / "build/plan.json").read_text())[-1]["key"]
    (tmp_path / "results/runs").mkdir(exist_ok=True)
    (tmp_path / f"results/runs/{longest}.npz").write_bytes(b"half a file")
    assert "train 3 runs" in plan()


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_an_interrupted_job_leaves_no_worker_and_is_resumed(tmp_path, monkeypatch, capsys, how):
    write_notebook(tmp_path, SVMS + '\nruns += [Run("indian_pines", RandomShare(5), "daedn", epochs=5000)]')
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    arguments = ["reproduce", "--jobs", "1", "--time-limit", "none"]
    job = subprocess.Popen(
        [*HSILIB, *arguments],
        **options,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(lambda: len(records(tmp_path)) == 2)
        children = psutil.Process(job.pid).children(recursive=True)
        os.killpg(job.pid, signal.SIGINT) if how == "Ctrl-C" else job.kill()
        output = job.communicate(timeout=60)[0]  # returns once no process holds the pipe
    finally:
        job.kill()
    assert job.returncode != 0 and "Traceback" not in output and children
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 20)
    assert "Would reuse 2 records and train 1 runs" in call(monkeypatch, capsys, *arguments, "--dry-run")[1]


def test_two_jobs_share_the_work(tmp_path):
    notebook = write_notebook(tmp_path, SVMS, TABLE, "seeds = 6")
    jobs = [
        subprocess.Popen([*HSILIB, "reproduce", "--jobs", "1"], stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    outputs = "".join(job.communicate(timeout=600)[0] for job in jobs)
    assert [job.returncode for job in jobs] == [0, 0] and outputs.count(": OA ") == 6
    assert len([Record.from_bytes(path.read_bytes()) for path in tmp_path.glob("results/runs/*.npz")]) == 6
    assert ",6," in (tmp_path / "figures/dacinet/dacinet-table-05.csv").read_text()
    nbformat.validate(nbformat.read(notebook, 4))


def test_the_spot_check_notices_a_record_that_this_code_did_not_make(tmp_path, monkeypatch, capsys):
    from dataclasses import replace

    from hsilib.metrics import Confusion

    write_notebook(tmp_path, 'runs = [Run("indian_pines", RandomShare(1), "daedn", epochs=1, patch=1)]')
    assert call(monkeypatch, capsys, "reproduce", "--jobs", 1)[0] == 0
    (path,) = tmp_path.glob("results/runs/*.npz")
    record = Record.from_bytes(path.read_bytes())
    perfect = replace(
        record.predictions["original"],
        labels=record.labels,
        confusion=Confusion.of(*[record.labels[record.labels > 0]] * 2),
    )
    path.write_bytes(replace(record, predictions={"original": perfect}).to_bytes())
    status, output = call(monkeypatch, capsys, "reproduce", "--jobs", 1)
    assert status == 1 and "FAILED the spot check" in output


def test_a_plan_trains_without_jupyter_and_a_failure_is_named(tmp_path, monkeypatch, capsys):
    write_notebook(tmp_path, SVMS + '\nruns += [Run("indian_pines", Compact(5, 200), "rf")]')
    call(monkeypatch, capsys, "reproduce", "--dry-run")
    assert len(json.loads((tmp_path / "build/plan.json").read_text())) == 3
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    for module in ("papermill", "nbformat", "IPython", "jupyter_core", "ipywidgets"):
        (elsewhere / f"{module}.py").write_text("raise ImportError('not installed')")
    done = hsilib("train", tmp_path / "build/plan.json", "--jobs", 1, cwd=elsewhere)
    assert done.returncode == 1 and "FAILED rf on Indian Pines" in done.stdout and "no test pixel" in done.stdout
    (elsewhere / "results/runs").replace(tmp_path / "results/runs")
    assert "Would reuse 2 records" in call(monkeypatch, capsys, "reproduce", "--dry-run")[1]


def test_the_weights_can_be_made_again_and_open_with_their_own_settings(tmp_path, small):
    import runpy

    import torch

    from hsilib import Run
    from hsilib.lessons import trained
    from hsilib.runs.execute import execute
    from hsilib.training.hardware import Hardware

    tool = runpy.run_path(str(ROOT / "tools/make_weights.py"))
    for method in tool["METHODS"]:
        first = tool["first_run"](method)
        assert (first.scene, first.seed) == ("indian_pines", 0)
        run = Run(small, first.split.reduced(), first.method, epochs=1, patch=9, components=20)
        tool["write_weights"](run, tmp_path / "results/weights", "cpu")
        network, patches = trained(method, small)
        expected = execute(run, Hardware.detect("cpu"))[1].model.state_dict()
        assert all(torch.equal(value, expected[name]) for name, value in network.state_dict().items())
        assert network(patches(torch.arange(3))).shape == (3, len(small.class_names))


def run_all(folder, case, **environment):
    """With a Python that only makes a .venv, and treats one other module as the shell's `case` says."""
    python = folder / "python"
    python.write_text(f'#!/bin/sh\ncase "$2" in venv) mkdir -p "$3/bin"; cp "$0" "$3/bin";; {case};; esac\n')
    python.chmod(0o755)
    for name in ("run_all.sh", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / name, folder)
    environment = os.environ | {"PYTHON": str(python)} | environment
    return subprocess.run([folder / "run_all.sh"], env=environment, capture_output=True)


def test_modules_that_the_installation_left_uncompiled_are_compiled_only_once(tmp_path):
    done = run_all(tmp_path, 'hsilib) echo "${PYTHONDONTWRITEBYTECODE-unset}"', PYTHONDONTWRITEBYTECODE="1")
    assert done.stdout == b"unset\n"


def test_a_failed_installation_gives_the_remedy(tmp_path):
    done = run_all(tmp_path, "pip) exit 1")
    assert done.returncode == 2 and b"Intel Mac" in done.stderr and not (tmp_path / ".venv/installed").exists()
