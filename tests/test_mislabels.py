"""Doubtful labels, and how many are wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from gdmaps import GradientLayout, GradientOuterProduct, explain


def doubts_of(X, y, count=None):
    return explain.likely_mislabels(GradientOuterProduct(1, random_state=0).fit(X, y), count)


def test_flipped_labels_rank_first_and_are_counted(case):
    X, y = load_digits(return_X_y=True)
    flipped = np.arange(len(y)) % 20 == 0
    given = (y + flipped * case.r.integers(1, 10, len(y))) % 10
    doubts = explain.likely_mislabels(GradientLayout(random_state=0).fit(X, given), flipped.sum())
    assert isinstance(doubts, pd.DataFrame) and list(doubts) == ["given", "predicted", "score"]
    assert flipped[doubts.rows].mean() >= 0.95 and np.mean(doubts.predicted == y[doubts.rows]) > 0.9
    assert doubts.wrong == pytest.approx(flipped.sum(), rel=0.4) and "of the 1,797" in str(doubts)


@pytest.mark.parametrize("share", [0, 0.05, 0.15])
def test_hard_rows_are_not_counted_as_wrong(case, share):
    estimates, covered = [], 0
    for _ in range(3):
        X, flipped = case.r.normal(size=(4000, 4)), case.r.random(4000) < share
        doubts = doubts_of(X, (4 * X[:, 0] + case.r.logistic(size=4000) > 0) ^ flipped)
        low, high = doubts.wrong_interval
        covered += low <= flipped.sum() <= high
        assert (doubts.score > 0).sum() > doubts.wrong + 200
        estimates.append(doubts.wrong / 4000)
    assert covered >= 2
    assert np.mean(estimates) == pytest.approx(share, abs=0.005 + 0.3 * share)


def test_numbers_that_are_far_off_are_found_in_any_output(case):
    X = case.r.normal(size=(1500, 4))
    y = X[:, :2] + 0.2 * case.r.normal(size=(1500, 2))
    assert doubts_of(X, y[:, 0]).wrong < 5
    y[::50, 1] += 3
    doubts = doubts_of(X, y, 30)
    assert (doubts.rows % 50 == 0).all() and (doubts.given == y[doubts.rows]).all()
    assert doubts.wrong == pytest.approx(30, abs=10) and "predicted_2" in doubts
