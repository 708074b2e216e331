import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from hsilib import Classifier, InputError, Run
from hsilib.datasets import Masks, RandomShare
from hsilib.models import Training, get_method, list_methods
from hsilib.runs.execute import execute
from hsilib.runs.workers import LocalWorkers
from hsilib.training.batches import Batches, batch_sizes, hold_back, turn_each
from hsilib.training.hardware import Hardware
from hsilib.training.loop import History, Objective, cross_entropy, train
from hsilib.training.progress import watching
from hsilib.training.seeding import seeded, turn_given_up


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"decay_every": 2, "decay_factor": 0.5}, (0.1, 0.1, 0.05, 0.05, 0.025)),
        ({"schedule": "cosine", "optimiser": "adamw", "label_smoothing": 0.3}, (0.1, 0.075, 0.025)),
    ],
)
def test_the_loop_equals_a_loop_written_out(settings, rates):
    torch.manual_seed(0)
    x, y, ours = torch.randn(12, 5), torch.arange(12) % 3, nn.Linear(5, 3)
    theirs = deepcopy(ours)
    recipe = Training(epochs=len(rates), batch=12, lr=0.1, weight_decay=0.2, **settings)
    objective = Objective(1, tuple, lambda: cross_entropy(ours(x), y, recipe.label_smoothing))
    history = train(ours, objective, recipe, Hardware())
    decoupled, losses = recipe.optimiser == "adamw", []
    optimiser = torch.optim.Adam(theirs.parameters(), weight_decay=0 if decoupled else 0.2)
    targets = torch.eye(3)[y] * (1 - recipe.label_smoothing) + recipe.label_smoothing / 3
    for rate in rates:
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        losses.append(-(theirs(x).log_softmax(dim=1) * targets).sum(dim=1).mean())
        losses[-1].backward()
        for weight in theirs.parameters():
            weight.data *= 1 - rate * 0.2 * decoupled
        optimiser.step()
    torch.testing.assert_close(ours.weight, theirs.weight)
    assert history.loss == pytest.approx([loss.item() for loss in losses], rel=1e-5)


@pytest.mark.parametrize(("patience", "epochs"), [(0, 6), (2, 4), (3, 6)])
def test_the_best_epoch_is_kept_and_patience_runs_out(patience, epochs):
    network, y, seen = nn.Linear(1, 2), torch.tensor([0, 0, 0, 0]), []
    right = iter([1, 3, 2, 1, 4, 2])

    def validate():
        seen.append(network.bias.clone())
        return cross_entropy(torch.eye(2)[(torch.arange(4) >= next(right)).long()], y)

    objective = Objective(1, tuple, lambda: cross_entropy(network(torch.ones(4, 1)), y), validate)
    history = train(network, objective, Training(epochs=6, validation=10, patience=patience), Hardware())
    assert history.validation_accuracy == [25, 75, 50, 25, 100, 50][:epochs]
    assert torch.equal(network.bias, seen[1 if epochs == 4 else 4]) and not torch.equal(network.bias, seen[-1])
    assert History(validation_loss=[0.3, 0.2, 0.1], validation_accuracy=[90, 90, 80]).epochs_since_best == 1


def test_flips_give_each_patch_one_of_the_eight_symmetries():
    patch = torch.arange(18.0).view(1, 2, 3, 3)
    expected = [torch.rot90(side, turns, (2, 3)) for side in (patch, patch.flip(2)) for turns in range(4)]
    assert torch.equal(turn_each(patch.expand(8, -1, -1, -1), torch.arange(8)), torch.cat(expected))
    batches = Batches(lambda n: patch.expand(len(n), -1, -1, -1), *[torch.arange(64)] * 2, Training(flips=True), 0)
    assert len(torch.cat([batches(next(batches))[0] for _ in range(2)]).unique(dim=0)) == 8


def test_validation_pixels_come_from_the_training_pixels():
    known = np.repeat([0, 1, 2, 3], [5, 40, 20, 1])
    kept, held = hold_back(known, 10, seed=0)
    assert (kept + held == known).all() and np.bincount(held, minlength=4)[1:].tolist() == [4, 2, 0]
    with pytest.raises(InputError, match="larger percentage"):
        hold_back(known, 1, seed=0)


@pytest.mark.parametrize("name", ["ssftt", "skdn_ssftt", "cegcn", "fgcn"])
def test_every_kind_of_network_takes_the_training_aids(small, name):
    size = {"epochs": 3, "components": 8} | ({"patch": 5, "batch": 16} if "ssftt" in name else {})
    aids = {"optimiser": "adamw", "schedule": "cosine", "label_smoothing": 0.1, "validation": 20, "patience": 5}
    still, turned = (
        execute(Run(small, RandomShare(30), name, flips=flips, **size, **aids))[0].history for flips in (False, True)
    )
    assert len(turned["validation_accuracy"]) == len(turned["validation_loss"]) == 3 and still != turned


def test_runs_that_take_turns_in_one_process_keep_their_own_random_streams():
    barrier = threading.Barrier(2, timeout=20)

    def numbers(seed, wait=barrier.wait):
        with seeded(seed):
            first = torch.rand(1).item()
            with turn_given_up():
                wait()
            return first, torch.rand(1).item()

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(numbers, (1, 2))) == [numbers(seed, int) for seed in (1, 2)]
    assert list(numbers(1, int)) == torch.rand(2, generator=torch.Generator().manual_seed(1)).tolist()


def test_a_gpu_that_does_not_work_is_named_and_left_alone(small, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this GPU works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(UserWarning, match="cuda:0 does not work with this torch"):
        assert execute(Run(small, RandomShare(30), "svm"))[0].environment["device"] == "cpu"
    with pytest.raises(InputError, match="Update its driver"):
        Hardware.detect("cuda")


def test_skipping_idle_passes_keeps_the_released_readings_result(small, monkeypatch):
    monkeypatch.setattr(nn.Dropout, "forward", lambda self, x: x)  # the skipped passes draw from its stream
    settings = {"components": 4, "patch": 5, "batch": 16, "epochs": 6, "reading": "released"}
    whole, brief = (
        execute(Run(small, RandomShare(30), "skdn_ssftt", skip_idle=skip, **settings))[1].model.state_dict()
        for skip in (False, True)
    )
    counters = [name for name in whole if name.endswith("num_batches_tracked")]
    assert all(brief.pop(name) < whole.pop(name) for name in counters) and counters
    torch.testing.assert_close(brief, whole)


def test_batches():
    assert batch_sizes(70, Training()) == [32, 32, 6]
    assert batch_sizes(65, Training()) == batch_sizes(70, Training(drop_last=True)) == [32, 32]
    assert batch_sizes(9, Training(drop_last=True)) == [9]
    batches = Batches(lambda samples: samples, torch.arange(70), torch.arange(70), Training(), seed=0)
    first, second = (torch.cat([batches(next(batches))[0] for _ in range(3)]).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(70)) and first != second


def maps(scene, method, seed=0, split=None, **settings):
    run = Run(scene, split or RandomShare(30), method, seed, **settings)
    return {name: prediction.labels for name, prediction in execute(run)[0].predictions.items()}


def test_the_same_seed_gives_the_same_map_and_leaves_the_callers_random_state(small):
    state, settings = torch.get_rng_state(), {"epochs": 2, "components": 13, "patch": 9}
    first, again, other = (maps(small, "dacinet", seed, **settings)["original"] for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in list_methods()),
        *(("skdn_ssftt", {"reading": r}) for r in ("literal", "leak_free", "plain_original", "plain_shuffled")),
        ("skdn_cegcn", {"reading": "plain_shuffled"}),
    ],
    ids=str,
)
def test_no_test_label_reaches_a_method(small, name, settings):
    """Every method is fitted twice, with other test labels, and must learn exactly the same."""
    method, scene = get_method(name), replace(small, cube=small.cube[:12, :16], labels=small.labels[:12, :16])
    settings = method.quick | settings | ({"epochs": 1} if method.training else {})
    settings |= {"components": 13, "patch": 9} if name in ("dacinet", "hybridsn") else {}
    train = RandomShare(20).draw(scene, 0).train
    scrambled = np.where(
        train | (scene.labels == 0), scene.labels, np.random.default_rng(0).choice([*scene.class_names], train.shape)
    )
    assert (scrambled != scene.labels).sum() > 30
    (first, a), (second, b) = (
        execute(Run(replace(scene, labels=labels), Masks(train), name, **settings))
        for labels in (scene.labels, scrambled)
    )
    assert first.history == second.history and first.leaked() == 0
    for prediction in first.predictions:
        assert (first.predictions[prediction].labels == second.predictions[prediction].labels).all()
    if method.training:
        torch.testing.assert_close(a.model.state_dict(), b.model.state_dict(), rtol=0, atol=0)


SKDN = {"components": 8, "epochs": 3, "batch": 16, "patch": 5, "shuffle": 50}


def test_the_literal_reading_is_the_plain_network(small):
    def weights(method, **settings):
        return execute(Run(small, RandomShare(30), method, **settings))[1].model.state_dict()

    plain = weights("ssftt", **{name: value for name, value in SKDN.items() if name != "shuffle"})
    torch.testing.assert_close(weights("skdn_ssftt", reading="literal", **SKDN), plain, rtol=0, atol=0)
    assert not torch.equal(weights("skdn_ssftt", reading="leak_free", **SKDN)["head.weight"], plain["head.weight"])


@pytest.mark.parametrize("backbone", ["ssftt", "dprn", "mrvit"])
def test_shuffling_changes_nothing_at_patch_size_one(small, backbone):
    settings = get_method(backbone).quick | SKDN | {"reading": "plain_shuffled", "patch": 1, "epochs": 12}
    still, moved = (maps(small, f"skdn_{backbone}", **settings | {"shuffle": r}) for r in (0, 100))
    assert (still["shuffled"] == moved["shuffled"]).all() and len(np.unique(still["shuffled"])) > 2


def test_the_released_reading_leaks_as_many_labels_as_expected(pines):
    def record(reading, shuffle):
        settings = {"components": 3, "patch": 1, "epochs": 1, "reading": reading, "shuffle": shuffle}
        return execute(Run(pines, RandomShare(5, "total"), "skdn_ssftt", **settings))[0]

    released, equal = record("released", 50), record("equal_budget", 50)
    assert released.leaked() == released.leaked("shuffled") == pytest.approx(512 * (10249 - 512) / 10249, abs=25)
    assert (equal.trained_on == released.trained_on).all() and equal.leaked("shuffled") == 0
    assert record("released", 0).leaked() == 0


def test_divergence_is_an_error_and_not_a_map(small):
    with pytest.raises(InputError, match="Use an lr below"):
        maps(small, "cnn3d_li", components=8, lr=1e12, epochs=5)


def test_a_watcher_sees_every_epoch(small):
    seen = []
    with watching(lambda epoch: seen.append((epoch.number, epoch.loss, str(epoch)))):
        record = execute(Run(small, RandomShare(30), "cnn3d_li", components=8, epochs=3))[0]
    numbers, losses, lines = zip(*seen, strict=True)
    assert numbers == (1, 2, 3) and losses == pytest.approx(record.history["loss"], rel=1e-4)
    assert lines[2] == f"epoch 3/3, loss {losses[2]:.4f}, 00:00 left"


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_a_terminal_shows_the_epoch_unless_silenced(small, monkeypatch, capsys, terminal, progress):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("tqdm.std._screen_shape_wrapper", lambda: lambda file: (80, 20))
    Classifier("cnn3d_li", components=8, epochs=1, max_per_class=4, progress=progress).fit(small)
    assert ("epoch 1/1, loss" in capsys.readouterr().err) == (terminal and progress)


def test_a_worker_tells_its_parent_the_epoch(small):
    with closing(LocalWorkers(1, "cpu")) as workers:
        future = workers.submit(Run(small, RandomShare(30), "cnn3d_li", 4, components=8, epochs=10**6, label="Mine"))
        while "left" not in "".join(lines := workers.status()):
            assert not wait([future], timeout=0.1).done
    assert re.fullmatch(r"Mine, seed 4: epoch \d+/1000000, loss [\d.]+, [\d:]+ left", lines[0])
