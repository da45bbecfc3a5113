"""Importances are finite changes in the left-out prediction."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from gdmaps import GradientLayout, GradientOuterProduct, explain
from gdmaps.model.changes import responses_when_changed


def fit(X, y, seed=0, **more):
    return GradientOuterProduct(1, random_state=seed).fit(X, y, **more)


def overlap(a, b):
    return np.minimum(np.asarray(a), np.asarray(b)).sum()


def census(seed, n=3000):
    """A label, a yes/no column, an amount that is mostly 0, and a step; and their terms."""
    r = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "job": r.choice(list("abcd"), n),
            "treated": r.integers(0, 2, n),
            "gain": (r.random(n) < 0.08) * r.lognormal(8, 1, n),
            "age": r.uniform(20, 80, n),
            "idle": r.normal(size=n),
        }
    )
    terms = np.c_[X.job == "c", 1.5 * X.treated, 3 * (X.gain > 3000), X.age > 50, 0 * X.idle]
    return X, terms.sum(axis=1) + 0.3 * r.normal(size=n), terms.var(axis=0) / terms.var(0).sum()


def test_labels_counts_and_steps_get_their_shares_whatever_the_seed():
    X, y, truth = census(0)
    found = [fit(X, y, seed).feature_importances_ for seed in range(3)]
    assert min(overlap(each, truth) for each in found) > 0.93
    assert min(overlap(found[0], each) for each in found) > 0.96


@pytest.mark.parametrize("n", [700, 3000])
def test_they_are_what_shuffling_shows_in_the_same_model(n):
    (X, y, _), new = census(1, n), census(2)[0]
    model, r = fit(X, y > np.median(y)), np.random.default_rng(0)
    before = model.predict_proba(new)
    changes = [
        ((model.predict_proba(new.assign(**{c: r.permutation(new[c])})) - before) ** 2).sum()
        for c in new
    ]
    for found in (model.feature_importances_, explain.importances(model, new)):
        assert overlap(found, changes / np.sum(changes)) > 0.93


def test_a_treatment_outranks_a_steep_but_slight_effect(case):
    X = pd.DataFrame({"age": case.r.uniform(20, 80, 1500), "treated": case.r.integers(0, 2, 1500)})
    y = 4 * X.treated - 2 + (X.age - 50) / 30 + case.r.logistic(size=1500) > 0
    model = fit(X, y)
    assert explain.importances(model)["treated"] > 0.9
    assert explain.local_importances(model, X)["treated"].mean() > 0.8


def test_a_count_that_only_follows_other_columns_is_near_0(case):
    X = case.r.normal(size=(3000, 3))
    count = (X > 0).sum(axis=1)
    assert (
        fit(np.c_[X, count], X.sum(axis=1) + 0.3 * case.r.normal(size=3000)).feature_importances_[3]
        < 0.02
    )


@pytest.mark.parametrize("d", [8, 64, 128, 700])
def test_a_constant_column_changes_nothing(d):
    X = np.random.default_rng(0).uniform(-1, 1, (1500, d))
    y = 3**0.5 * X[:, 0] + (2 / 3) ** 0.5 * np.sin(2 * np.pi * X[:, 1])
    narrow, wide = (fit(each, y).feature_importances_ for each in (X, np.insert(X, 3, 1, axis=1)))
    assert_allclose(narrow, np.delete(wide, 3), atol=0.01)
    assert wide[3] == 0 and (d > 8 or narrow[0] == pytest.approx(0.75, abs=0.03))


def test_rare_labels_and_gaps_count_for_their_column(case):
    town, x = case.r.integers(0, 150, 4000), case.r.normal(size=(4000, 2))
    gaps = case.r.random(4000) < 0.5
    X = pd.DataFrame(
        {"town": [f"t{k}" for k in town], "a": np.where(gaps, np.nan, x[:, 0]), "b": x[:, 1]}
    )
    assert_allclose(fit(X, 2 * (town % 2) + 2 * gaps + X.b).feature_importances_, 1 / 3, atol=0.05)


@pytest.mark.parametrize("n", [600, 2400])
def test_no_change_of_a_fitted_row_is_judged_with_its_own_label(case, n):
    X = case.r.normal(size=(n, 3))
    fitted = fit(X, np.sin(3 * X[:, 0]) * X[:, 1] + 0.3 * case.r.normal(size=n)).fitted_
    rows, field = np.arange(50), fitted.predictor.field
    folds = field.folds_at(X[rows], fitted.record.distinct[rows])
    own = X[rows], folds, rows
    unchanged = responses_when_changed(fitted.space, field, own, (X, rows), 0 * rows)
    assert_allclose(unchanged, fitted.left_out(rows), atol=2e-3)
    assert np.abs(unchanged - field.respond(X[rows])).max() > 0.05


def test_sparse_rows_change_as_dense_ones_do(case):
    X = case.X * (case.r.random(case.X.shape) < 0.5)
    X[:9, 1] = np.nan
    fitted, rows = fit(X, X[:, 0] + np.nan_to_num(X[:, 1])).fitted_, np.arange(300)
    found = [
        responses_when_changed(
            fitted.space,
            fitted.predictor.field,
            (M, np.full(300, 5), rows),
            (M, rows[::-1]),
            rows % 5,
        )
        for M in (fitted.space.read(X), fitted.space.read(sp.csr_array(X)))
    ]
    assert_allclose(*found, atol=1e-9)


def test_intervals_cover_and_narrow_with_rows():
    truth, covered, widths = np.array([4, 1, 0, 0]) / 5, [], {}
    for seed, n in enumerate([150] * 12 + [2400] * 6):
        r = np.random.default_rng(seed)
        X = r.normal(size=(n, 4))
        low, high = explain.importances(
            fit(X, X @ [2, 1, 0, 0] + 1.5 * r.normal(size=n))
        ).interval.T.values
        covered.append((low - 1e-3 <= truth) & (truth <= high))
        widths[n] = high[0] - low[0]
    assert np.mean(covered) > 0.92 and widths[2400] < min(0.12, widths[150] / 2)


def test_a_derived_column_brings_no_effects_that_cancel(case):
    months, fee = case.r.integers(1, 72, 4000), case.r.uniform(20, 120, 4000)
    X = pd.DataFrame({"months": months, "fee": fee, "total": months * fee})
    y = case.r.random(4000) < 1 / (1 + months**0.7 / 3 * (120 / fee) ** 0.5)
    for seed in range(3):
        model = fit(X, y, seed)
        parts, curve = explain.contributions(model, X), explain.effects(model, X, "months").effect
        assert parts.var().sum() < 0.8 * parts.prediction.var()
        assert curve.iloc[0] > curve.iloc[-1] + 0.15


@pytest.mark.parametrize("n", [500, 4000])
def test_a_real_difference_between_near_copies_is_still_learned(case, n):
    X = case.r.normal(size=(n, 8))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    model = fit(X, 10 * (X[:, 1] - X[:, 0]) + X[:, 2] + case.r.normal(size=n))
    assert model.skill_ > 0.62
    assert_allclose(model.gradients(X)[:, :2].mean(axis=0), [-10, 10], rtol=0.2)


def test_a_near_copy_widens_the_interval(case):
    X = case.r.normal(size=(2000, 3))
    X[:, 2] = X[:, 1] + 0.05 * X[:, 2]
    interval = explain.importances(fit(X, X[:, 0] + X[:, 1] + case.r.normal(size=2000))).interval
    assert interval.high["x2"] > 0.1 and "x0" in str(interval)


def test_sensitivities_are_the_diagonal_of_g(make, case):
    X = case.X * [1, 50, 1, 1, 1]
    model = make().fit(X, case.t)
    squares = (model.gradients(X) ** 2).mean(axis=0) * X.var(axis=0)
    for rows in (None, X):
        assert_allclose(explain.sensitivities(model, rows), squares / squares.sum(), atol=1e-6)


def test_each_class_of_cells_has_its_own_signed_markers(case):
    kind = case.r.choice(3, 900, p=[0.6, 0.3, 0.1])
    rates = 0.3 + 3 * (np.arange(300) // 5 == kind[:, None])
    X = sp.csr_array(np.log1p(case.r.poisson(rates)))
    shares = explain.class_importances(fit(X, np.array(list("TMB"))[kind]), X)
    for at, k in enumerate((2, 1, 0)):
        leading = np.argsort(-shares.values[at])[:5]
        assert leading[0] // 5 == k and (leading < 15).all()
        assert (shares.signs[at, leading] == np.where(leading // 5 == k, 1, -1)).all()
    assert str(shares).startswith("B: high x1")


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
