"""Supervision invents no structure: fitted rows look no better placed than new rows are."""

import numpy as np
import pytest
from scores import assert_same, delivered, held_out, shown
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from gdmaps import GradientDiffusionMap


def test_random_labels_stay_mixed(make, case):
    X, y = case.r.normal(size=(400, 50)), case.r.permutation(400) % 2
    model = make()
    assert shown(model.fit_transform(X, y), y) < (0.6 if hasattr(model, "embedding_") else 0.67)
    assert model.skill_ < 0.03
    assert np.mean(model.predict(X) == y) < 0.6
    assert held_out(make(), X, y) < 0.62  # of 200 new rows, so the deviation is 0.035


def test_a_signal_among_noise_columns(make_embedder, case):
    X, y = np.c_[case.X, case.r.normal(size=(300, 45))], case.y
    model, split = make_embedder(), (X[:150], y[:150], X[150:], y[150:])
    accuracy = delivered(model, *split)
    assert abs(shown(model.embedding_, y[:150]) - accuracy) < 0.1
    assert accuracy > delivered(make_embedder(supervision=0), *split) + 0.1
    assert model.feature_importances_.argmax() == 0


def test_far_more_columns_than_rows(make_layout):
    y, scores = np.arange(50) % 2, []
    for seed in range(6):
        X = np.random.default_rng(seed).normal(size=(50, 20_000))
        scores.append(shown(make_layout().fit_transform(X, y), y))
    assert np.mean(scores) < 0.6


def test_a_learned_metric_on_wide_data_does_not_flatter():
    gaps = []
    for seed in range(12):
        X, y = make_classification(1400, 300, n_informative=5, n_redundant=10, random_state=seed)
        model = GradientDiffusionMap(random_state=0)
        accuracy = delivered(model, X[:600], y[:600], X[600:], y[600:])
        gaps.append(shown(model.embedding_, y[:600]) - accuracy)
    assert np.mean(gaps) < 0.025


def test_supervision_zero_owes_nothing_to_y(make_embedder, case):
    plain = make_embedder().fit_transform(case.X)
    for y in (case.y, case.t, case.X[:, 0] > 2):
        assert_same(make_embedder(supervision=0).fit_transform(case.X, y), plain, 0)
    with pytest.raises(ValueError, match="without a target"):
        make_embedder().fit(case.X).predict(case.Q)


def test_more_supervision_leans_further_on_the_target(case):
    scores = [held_out(GradientDiffusionMap(2, supervision=s, random_state=0), case.X, case.t)
              for s in (0, 0.02, 1)]  # fmt: skip
    assert scores[0] < scores[1] < scores[2] and scores[2] > 0.9


def test_sorted_rows_give_the_same_result(make, case):
    order = np.argsort(case.y)
    Z = make().fit_transform(case.X, case.y)
    assert_same(make().fit_transform(case.X[order], case.y[order]), Z[order])


@pytest.mark.parametrize("kernel", ["adaptive", "published"])
def test_ties_are_not_broken_by_row_number(make_embedder, case, kernel):
    X, y = case.r.integers(0, 2, (600, 4)), np.arange(600) // 300
    assert shown(make_embedder(kernel=kernel).fit_transform(X, y), y) < 0.6


@pytest.mark.parametrize("jitter", [0, 0.01, 0.1])
def test_tied_survey_columns_show_what_they_deliver(make_embedder, jitter):
    r = np.random.default_rng(0)
    X = r.integers(0, 5, (10_000, 3))
    y = r.random(10_000) < 1 / (1 + np.exp(-0.4 * (X[:, 0] - 2)))
    X, model = X + jitter * r.normal(size=X.shape), make_embedder()
    judge = KNeighborsClassifier(11).fit(model.fit_transform(X[:4000], y[:4000]), y[:4000])
    claimed = np.mean(judge.predict(None) == y[:4000])
    assert abs(claimed - judge.score(model.transform(X[4000:]), y[4000:])) < 0.03


def test_a_look_up_table_keeps_its_skill(case):
    X = case.r.integers(0, 5, (3000, 3))
    y = case.r.integers(0, 2, (5, 5, 5))[tuple(X.T)]
    model = GradientDiffusionMap(random_state=0)
    Z = model.fit_transform(X[:2000], y[:2000])
    assert model.skill_ > 0.95
    assert np.mean(model.predict(X[2000:]) == y[2000:]) > 0.99
    assert LogisticRegression().fit(Z, y[:2000]).score(model.transform(X[2000:]), y[2000:]) > 0.99


@pytest.mark.parametrize("jitter", [0, 1e-9])
def test_every_copy_of_a_row_is_left_out(make_embedder, case, jitter):
    X, y = np.repeat(case.X, 50, axis=0), np.repeat(case.r.permutation(300) % 2, 50)
    model = make_embedder()
    Z = model.fit_transform(X + jitter * case.r.normal(size=X.shape), y)
    assert model.skill_ < 0.1  # as chance allows 300 rows; a leak would give about 1
    assert shown(Z[::50], y[::50]) < 0.65


def test_labels_that_only_name_donors_have_no_skill(make_layout):
    skills = []
    for seed in range(5):
        r, donor = np.random.default_rng(seed), np.arange(600) // 50
        X, y = r.normal(size=(12, 20))[donor] + r.normal(size=(600, 20)), donor % 2
        skills.append(make_layout().fit(X, y, groups=donor).skill_)
    assert np.mean(skills) < 0.1
    assert make_layout().fit(X, y).skill_ > 0.7
    assert make_layout().fit(X, X[:, 0] > 0, groups=donor).skill_ > 0.6


def test_large_groups_that_lie_apart_keep_a_real_signal():
    r, donor = np.random.default_rng(0), np.arange(9000) // 1500
    X = r.normal(size=(9000, 40)) + np.c_[np.zeros((6, 20)), 8 * r.normal(size=(6, 20))][donor]
    y = X[:, :20].sum(axis=1) > 0
    assert GradientDiffusionMap(2, random_state=0).fit(X, y, groups=donor).skill_ > 0.8


def test_a_rare_class_reaches_the_features():
    X, y = make_classification(
        16_000, 10, n_informative=5, weights=[0.99], flip_y=0, random_state=1
    )
    model = GradientDiffusionMap(random_state=0)
    judge = LogisticRegression().fit(model.fit_transform(X[:5000], y[:5000]), y[:5000])
    field = roc_auc_score(y[5000:], model.predict_proba(X[5000:])[:, 1])
    assert field > 0.85
    assert (
        roc_auc_score(y[5000:], judge.decision_function(model.transform(X[5000:]))) > field - 0.02
    )


@pytest.mark.parametrize("fault", ["wild targets", "wild cell", "log-normal"])
def test_a_few_wild_values_do_little_harm(fault):
    r = np.random.default_rng(0)
    X = r.uniform(-1, 1, (2000, 12))
    y = X[:, 0] * np.cos(3 * X[:, 1]) + 0.1 * r.normal(size=2000)

    def score(X_fit, y_fit):
        from sklearn.neighbors import KNeighborsRegressor

        model = GradientDiffusionMap(random_state=0)
        judge = KNeighborsRegressor(10).fit(model.fit_transform(X_fit, y_fit), y[:1200])
        return judge.score(model.transform(X[1200:]), y[1200:])

    X_bad, y_bad = X[:1200].copy(), y[:1200].copy()
    if fault == "wild targets":
        y_bad[:3] = 100 * y.std()
    elif fault == "wild cell":
        X_bad[0, 0] = 9999
    else:
        y_bad = np.exp(2 * y_bad / y.std())
    assert score(X_bad, y_bad) > score(X[:1200], y[:1200]) - 0.02 > 0.85
