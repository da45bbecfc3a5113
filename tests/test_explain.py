import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from gdmaps import GradientDiffusionMap, GradientLayout, explain


def test_local_importances_differ_between_two_halves():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (1500, 4)), columns=list("abcd"))
    model = GradientLayout(random_state=0).fit(X[:1000], np.where(X.c > 0, X.a, X.b)[:1000])
    for rows in (X[:1000], X[1000:]):
        for half, driver in ((rows[rows.c > 0.3], "a"), (rows[rows.c < -0.3], "b")):
            local = explain.local_importances(model, half)
            assert (
                np.mean(local[driver] > 0.5) > 0.9
                and explain.importances(model, half)[driver] > 0.8
            )
            assert_allclose(local.to_pandas().sum(axis=1), 1)


def test_importances_are_squared_gradients_per_deviation(make, case):
    X = case.X * [1, 50, 1, 1, 1]
    model = make().fit(X, case.t)
    squares = (model.gradients(X) ** 2).mean(axis=0) * X.var(axis=0)
    assert_allclose(explain.importances(model), squares / squares.sum(), atol=1e-6)
    assert_allclose(explain.importances(model, X), squares / squares.sum(), atol=1e-6)


def test_a_fast_ripple_does_not_outrank_the_trend():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 3))
    y = X[:, 0] + 0.15 * np.sin(
        25 * X[:, 1]
    )  # the ripple's squared gradient is 7 times the trend's
    model = GradientLayout(random_state=0).fit(X, y)
    assert model.skill_ > 0.98 and model.feature_importances_[0] > 0.6


def test_each_class_has_its_own_columns(make, case):
    y = np.where(case.X[:, 0] > 0.5, "right", np.where(case.X[:, 1] > 0, "up", "down"))
    table = explain.class_importances(make().fit(case.X, y), case.X).to_pandas()
    assert table.loc["right", "x0"] > 0.7 > table.loc["up", "x0"] and table.loc["up", "x1"] > 0.4


def test_directions_point_where_columns_grow(case):
    model = GradientLayout(random_state=0).fit(case.X, case.X[:, 2])
    directions = explain.column_directions(model, case.X)
    along = model.embedding_ @ directions["x2"]
    assert np.corrcoef(along, case.X[:, 2])[0, 1] == pytest.approx(
        np.linalg.norm(directions["x2"]), abs=1e-3
    )
    assert np.linalg.norm(directions["x2"]) > 0.9


def test_flipped_labels_rank_first(case):
    X, y = load_digits(return_X_y=True)
    flipped = np.arange(len(y)) % 20 == 0
    given = (y + flipped * case.r.integers(1, 10, len(y))) % 10
    doubts = explain.likely_mislabels(GradientLayout(random_state=0).fit(X, given), flipped.sum())
    assert flipped[doubts.rows].mean() >= 0.95 and np.mean(doubts.predicted == y[doubts.rows]) > 0.9
    case.t[17] += 6
    assert explain.likely_mislabels(GradientLayout().fit(case.X, case.t)).rows[0] == 17


def test_a_class_never_seen_scores_as_outside():
    X, y = load_digits(return_X_y=True)
    fitted = (np.arange(len(y)) % 2 == 0) & (y != 4)
    model = GradientLayout(random_state=0).fit(X[fitted], y[fitted])
    score = model.outside_score(X)
    assert roc_auc_score(y[~fitted] == 4, score[~fitted]) > 0.97
    assert np.median(score[fitted]) == pytest.approx(np.median(score[~fitted & (y != 4)]), rel=0.15)


def test_quality_of_a_real_signal_and_of_none(make, case):
    good = explain.quality(make().fit(case.X, case.y), case.X, permutations=19)
    assert good.p_value == 0.05 and good.overall.loss < 0.05 and "can be predicted" in str(good)
    assert good.overall.baseline == pytest.approx(min(case.y.mean(), 1 - case.y.mean()))
    none = explain.quality(make().fit(case.X, case.r.normal(size=300)), case.X, permutations=19)
    assert none.p_value > 0.25 and none.overall.loss > 0.95 and "cannot be predicted" in str(none)
    with pytest.raises(ValueError, match="pass the fitted rows as X"):
        explain.quality(make().fit(case.X, case.y), permutations=5)


def test_quality_goes_by_group(case):
    donor = np.arange(300) // 25
    X, names = (
        3 * case.r.normal(size=(12, 5))[donor] + case.X,
        np.array(list("abcdefghijkl"))[donor],
    )
    model = GradientDiffusionMap(random_state=0).fit(X, donor % 2, groups=names)
    found = explain.quality(model, X, permutations=19)
    assert list(found.by_group) == list("abcdefghijkl") and found.by_group["a"].rows == 25
    assert np.mean([s.loss for s in found.by_group.values()]) == pytest.approx(found.overall.loss)
    assert found.p_value > 0.05 and found.overall.kept > 0.8
    assert "cannot be predicted" in found.verdict and "one group lie together" in found.verdict
