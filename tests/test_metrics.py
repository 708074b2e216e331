import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from hsilib.metrics import Confusion
from hsilib.runs import paired

IDS = st.sampled_from([1, 2, 7, 300])


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(IDS, IDS), min_size=2, max_size=60))
def test_scores_equal_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    confusion = Confusion.of(truth, predicted, classes=[1, 2, 7, 9, 300])
    assert (confusion.counts == metrics.confusion_matrix(truth, predicted, labels=confusion.classes)).all()
    macro = {"labels": np.unique(truth), "average": "macro", "zero_division": 0}
    expected = [
        metrics.accuracy_score(truth, predicted),
        metrics.recall_score(truth, predicted, **macro),
        metrics.precision_score(truth, predicted, **macro),
        metrics.cohen_kappa_score(truth, predicted),
    ]
    ours = [confusion.oa, confusion.aa, confusion.precision, confusion.kappa]
    assert ours == pytest.approx(100 * np.array(expected), nan_ok=True, abs=1e-9)


def test_no_samples_give_no_score():
    confusion = Confusion.of(np.array([], int), np.array([], int), [1, 2])
    assert np.isnan([confusion.oa, confusion.aa, confusion.kappa]).all()


def test_paired_interval_equals_scipys_on_the_shared_seeds():
    first = pd.DataFrame({"seed": [0, 1, 2, 3, 4], "oa": [91, 93.5, 90.2, 95, np.nan]})
    second = pd.DataFrame({"seed": [3, 2, 1, 0, 4, 5], "oa": [93.1, 90.0, 92, 90, 10, 20]})
    difference = paired(first, second)
    expected = stats.ttest_rel([91, 93.5, 90.2, 95], [90, 92, 90.0, 93.1]).confidence_interval()
    assert (difference.low, difference.high, difference.seeds) == pytest.approx((*expected, 4))
