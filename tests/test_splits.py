import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from hsilib import InputError, Run, Scene
from hsilib.datasets import Blocks, Compact, Masks, PerClass, RandomShare, Shuffle, Split, Validation, scene_info


@pytest.mark.parametrize(
    ("scene", "split", "total"),
    [
        ("indian_pines", RandomShare(5), 520),
        ("pavia_university", RandomShare(1), 432),
        ("salinas", RandomShare(1), 549),
        ("houston", RandomShare(1), 15029 - 14871),
        ("indian_pines", RandomShare(5, "total"), 512),
        ("salinas", RandomShare(0.5, "total"), 270),
        ("ksc", RandomShare(20, "total"), 1042),
        ("indian_pines", PerClass(50), 695),
    ],
)
def test_training_counts_are_the_papers(scene, split, total):
    assert sum(split.counts(list(scene_info(scene).class_sizes.values()))) == total


def test_rounding_is_exact():
    assert RandomShare(7).counts([100, 101]) == [7, 8]  # 0.07 * 100 is just above 7 in floating point


def test_a_random_split_divides_the_labelled_pixels(pines):
    first, again, other = (RandomShare(5).draw(pines, seed) for seed in (0, 0, 1))
    assert ((first.train ^ first.test) == (pines.labels > 0)).all()
    assert np.bincount(pines.labels[first.train])[1:].tolist() == [-(-n // 20) for n in pines.info.class_sizes.values()]
    assert (first.train == again.train).all() and (first.train != other.train).any()


def test_validation_pixels_come_from_the_training_set(pines):
    inner, outer = Validation(PerClass(50)).draw(pines, 3), PerClass(50).draw(pines, 3)
    assert ((inner.train ^ inner.test) == outer.train).all()
    assert inner.test.sum() == 13 * 10 + 3 * 3


@given(st.integers(0, 1000), st.integers(0, 6), st.sampled_from(["compact", "blocks", "masks"]), st.integers(1, 60))
def test_exactly_the_labels_beyond_the_buffer_are_tested(seed, buffer, kind, percent):
    rng = np.random.default_rng(seed)
    labels = np.kron(rng.integers(0, 4, (5, 7)), np.ones((4, 3), int))
    own = Masks(rng.random(labels.shape) < 0.05, buffer=buffer)
    split = {"compact": Compact(percent, buffer), "blocks": Blocks(percent, buffer, 5), "masks": own}[kind]
    masks = split.draw(Scene("toy", np.zeros((*labels.shape, 2)), labels, {}), seed)
    nearest = cdist(np.argwhere(labels > 0), np.argwhere(masks.train), "chebyshev").min(axis=1)
    assert (masks.test[labels > 0] == (nearest > buffer)).all()
    assert not (masks.train | masks.test)[labels == 0].any()
    assert kind == "masks" or set(labels[masks.train]) == set(labels[labels > 0])


def test_exported_indices_give_the_same_split(pines):
    drawn = Compact(10, 4).draw(pines, 0)
    again = Masks(**json.loads(json.dumps(drawn.indices()))).draw(pines, 99)
    assert (again.train == drawn.train).all() and (again.test == drawn.test).all()


@pytest.mark.parametrize(
    "split", [RandomShare(0.5, "total"), Validation(PerClass(9)), Blocks(5, 2, 8), Masks(np.eye(3))]
)
def test_a_description_gives_the_split_back(split):
    assert Split.from_description(json.loads(json.dumps(split.describe()))) == split


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: RandomShare(100), "below 100"),
        (lambda: PerClass(0), "1 or more"),
        (lambda: Masks([1, 2], [2, 3]), "Remove them"),
        (lambda: Masks(np.ones((3, 3))), "masks of its size"),
        (lambda: Compact(5, -1), "0 or more"),
    ],
)
def test_bad_splits_are_refused(pines, make, remedy):
    with pytest.raises(InputError, match=remedy):
        make().draw(pines, 0)


@pytest.mark.parametrize("percent", [0, 20, 100])
def test_shuffling_moves_spectra_with_their_labels(small, percent):
    shuffle = Shuffle(small.labels.shape, percent, seed=1)
    cube, labels = shuffle(small.cube), shuffle(small.labels)

    def pairs(cube, labels):
        return sorted(zip(map(bytes, cube.reshape(labels.size, -1)), labels.ravel(), strict=True))

    assert pairs(cube, labels) == pairs(small.cube, small.labels)
    assert labels.size * percent // 100 - 5 <= (cube != small.cube).any(axis=2).sum() <= labels.size * percent // 100
    assert (shuffle.undo(cube) == small.cube).all()


def test_a_larger_count_never_takes_fewer_pixels():
    sizes = list(range(2, 300))
    counts = np.array([PerClass(count).counts(sizes) for count in range(1, 320)])
    assert (np.diff(counts, axis=0) >= 0).all() and (counts < sizes).all()
    assert PerClass(50).counts([20, 46, 54, 93]) == [15, 15, 50, 50] and PerClass(10).counts([20, 54]) == [10, 10]
    assert PerClass(25).counts([28, 93]) == [15, 25] and PerClass(200).counts([93, 2455]) == [74, 200]


def test_splits_that_are_no_dataclasses_are_told_apart():
    class First(RandomShare):
        def __init__(self, rows):
            super().__init__(5)
            self.rows = rows

    class Second(Split):
        def __init__(self, rows):
            self.rows = rows

    splits = [First(3), First(4), Second(3), Second(4), Second(np.arange(2000)), Second(np.arange(2000) % 1500)]
    assert len({Run("indian_pines", split, "svm").key for split in splits}) == 6
    assert str(splits[2]) == "Second(rows=3)" and splits[2] != splits[3]
