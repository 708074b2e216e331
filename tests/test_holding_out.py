import numpy as np

from hsilib.datasets.holding_out import enough_of, labels_apart_from


def test_labels_within_two_pixels_of_a_held_region_go_unless_their_class_has_no_others():
    labels = np.array([[1, 1, 1, 1, 2, 2, 3, 3, 0, 0, 2]])
    held = np.array([[0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0]], bool)
    assert labels_apart_from(held, labels).tolist() == [[1, 1, 0, 0, 0, 0, 3, 3, 0, 0, 2]]


def test_a_fold_of_few_regions_is_tested_whole_and_folds_of_many_share_out_the_scene():
    few, many = np.zeros((2, 1024, 1024), bool)
    few[::128, ::128] = many[::32, ::32] = True
    assert (enough_of(few, 1, 4) == few).all()
    tested = [enough_of(many, fold, 4) for fold in (1, 2, 3, 4)]
    assert (sum(tested) == many).all() and {part.sum() for part in tested} == {many.sum() // 4}
