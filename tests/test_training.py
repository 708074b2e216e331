from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from hsilib import InputError, Run
from hsilib.datasets import Masks, RandomShare
from hsilib.models import Training, get_method, list_methods
from hsilib.runs.execute import execute
from hsilib.training.hardware import Hardware
from hsilib.training.loop import Batches, batch_sizes, cross_entropy, train


def test_the_loop_equals_a_loop_written_out():
    torch.manual_seed(0)
    x, y, ours = torch.randn(12, 5), torch.arange(12) % 3, nn.Linear(5, 3)
    theirs = deepcopy(ours)
    recipe = Training(epochs=5, batch=12, lr=0.1, weight_decay=0.01, decay_every=2, decay_factor=0.5)
    batches = Batches(lambda samples: x[samples], torch.arange(12), y, recipe, seed=0)
    history = train(ours, lambda: cross_entropy(ours, *next(batches)), 1, recipe, Hardware())
    optimiser, losses = torch.optim.Adam(theirs.parameters(), weight_decay=0.01), []
    for rate in (0.1, 0.1, 0.05, 0.05, 0.025):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        losses.append(-theirs(x).log_softmax(dim=1)[range(12), y].mean())
        losses[-1].backward()
        optimiser.step()
    torch.testing.assert_close(ours.weight, theirs.weight)
    assert history.loss == pytest.approx([loss.item() for loss in losses], rel=1e-5)


def test_batches():
    assert batch_sizes(70, Training()) == [32, 32, 6]
    assert batch_sizes(65, Training()) == batch_sizes(70, Training(drop_last=True)) == [32, 32]
    assert batch_sizes(9, Training(drop_last=True)) == [9]
    batches = Batches(lambda samples: samples, torch.arange(70), torch.arange(70), Training(), seed=0)
    first, second = (torch.cat([next(batches)[0] for _ in range(3)]).tolist() for _ in range(2))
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
