"""Contributions, reasons and effects."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from gdmaps import (
    GradientLayout,
    GradientOuterProduct,
    InputError,
    KnownFunction,
    LocalLinear,
    explain,
)


def fit(X, y, **options):
    return GradientOuterProduct(1, random_state=0, **options).fit(X, y)


@pytest.fixture(scope="module", params=[900, 3000])
def additive(request):
    r, n = np.random.default_rng(0), request.param
    X = pd.DataFrame({"plan": r.choice(list("abc"), n), "age": r.normal(size=n)}, np.arange(n) + 7)
    X = X.assign(spend=r.lognormal(size=n), idle=r.normal(size=n), fixed=1.0)
    terms = pd.DataFrame(0.0, X.index, X.columns).assign(
        plan=X.plan.map({"a": -1, "b": 0, "c": 1}), age=np.sin(2 * X.age), spend=-np.log(X.spend)
    )
    return fit(X, terms.sum(axis=1) + 0.2 * r.normal(size=n)), X, terms - terms.mean()


def test_contributions_are_the_known_terms_and_add_up(additive):
    model, X, terms = additive
    parts = explain.contributions(model, X)
    assert parts.index.equals(X.index) and list(parts) == list(X) and not parts["fixed"].any()
    assert ((parts - terms) ** 2).sum(axis=1).mean() ** 0.5 < 0.08 * terms.sum(axis=1).std()
    assert_allclose(parts.sum(axis=1) + parts.baseline, model.predict(X), atol=1e-9)
    assert parts.baseline == pytest.approx(model.predict(X).mean(), abs=1e-6)


def test_a_row_does_not_depend_on_its_batch(additive):
    model, X, _ = additive
    rows = pd.concat([X[:20], X[20:40].assign(age=0.3, plan="never seen", spend=np.nan)])
    whole = explain.contributions(model, rows)
    assert_allclose(whole.sum(axis=1) + whole.baseline, model.predict(rows), atol=1e-9)
    for i in (3, 25):
        assert_allclose(explain.contributions(model, rows[i : i + 1]), whole[i : i + 1], atol=1e-8)


def test_effects_follow_the_known_terms(additive):
    model, X, _ = additive
    age, plan = explain.effects(model, X, "age"), explain.effects(model, X, 0)
    assert_allclose(age.effect, np.sin(2 * age.index), atol=0.15)
    assert_allclose(plan.effect[["a", "b", "c"]], [-1, 0, 1], atol=0.08)
    assert (plan.high - plan.low).max() < 0.2 and age.share.sum() == pytest.approx(1)
    for column, message in (("size", "no column 'size'"), ("fixed", "left out")):
        with pytest.raises(InputError, match=message):
            explain.effects(model, X, column)


def test_reasons_are_the_largest_contributions_in_words(additive):
    model, X, _ = additive
    row = X[:1].assign(plan="c", age=0.0, spend=20.0)
    parts, (first, second) = (
        explain.contributions(model, row),
        explain.reasons(model, row, 2).iloc[0],
    )
    assert first == f"spend = 20 ({parts['spend'].item():+.2g})" and second.startswith(
        "plan = c (+"
    )


def test_an_interaction_is_halved_and_spreads_the_effect(case):
    X = case.r.uniform(-1, 1, (2000, 3))
    model = fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    halves = np.c_[X[:, 0] * X[:, 1] / 2, X[:, 0] * X[:, 1] / 2, X[:, 2]]
    assert np.abs(explain.contributions(model, X) - halves).mean(axis=None) < 0.02
    end = explain.effects(model, X, "x0").iloc[-1]
    assert_allclose([end.low, end.effect, end.high], [-0.78, 0, 0.78], atol=0.1)


def test_a_known_linear_function_is_shared_exactly(case):
    slope = np.array([3.0, -4, 0, 0, 0])
    known = KnownFunction(lambda X: X @ slope, lambda X: np.tile(slope, (len(X), 1)))
    model = fit(case.X, None, gradient_estimator=known)
    assert_allclose(
        explain.contributions(model, case.Q), (case.Q - case.X.mean(0)) * slope, atol=1e-6
    )


@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"gradient_estimator": LocalLinear()}]
)
def test_any_class_adds_up_to_its_probability(case, options):
    y = np.where(case.X[:, 0] > 0.5, "right", np.where(case.X[:, 1] > 0, "up", "down"))
    model, X = (
        GradientLayout(random_state=0, **options).fit(case.X, y),
        np.r_[case.X, case.Q, 9 * case.Q],
    )
    p = model.predict_proba(X)
    for k, name in enumerate(model.classes_):
        parts = explain.contributions(model, X, name)
        assert_allclose(parts.sum(axis=1) + parts.baseline, p[:, k], atol=1e-9)
    assert (np.sign(parts["x1"]) == np.sign(X[:, 1]))[:340][X[:340, 0] < 0].mean() > 0.9
    own = explain.contributions(model, X)
    assert_allclose(own.sum(axis=1) + own.baseline, p.max(axis=1), atol=1e-9)
    assert (own.output == model.classes_[p.argmax(axis=1)]).all()
    curves = explain.effects(model, case.X, "x0").prediction
    assert_allclose(curves.groupby("x0").sum(), 1)
    assert curves["right"].iloc[-1] > 0.8 > 0.1 > curves["right"].iloc[0]
    with pytest.raises(InputError, match="not one of 'down'"):
        explain.contributions(model, X, "left")


def test_each_output_is_in_its_own_units(case):
    model = fit(case.X, np.c_[case.X[:, 0], 1000 * np.exp(case.X[:, 1])])
    parts = explain.contributions(model, case.X, 1)
    assert_allclose(parts.sum(axis=1) + parts.baseline, model.predict(case.X)[:, 1], atol=1e-6)
    assert parts["x1"].std() > 10 * parts["x0"].std()
    assert_allclose(explain.class_importances(model, case.X).values[:, :2], np.eye(2), atol=0.05)


def test_gaps_and_dates_are_values_too(case):
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(case.r.integers(0, 300, 600), "D")
    X = pd.DataFrame(
        {"day": day, "dose": np.where(case.r.random(600) < 0.3, np.nan, case.r.random(600))}
    )
    model = fit(X, 3.0 * X.dose.isna() + day.day_of_year / 300 + 0.05 * case.r.normal(size=600))
    assert explain.effects(model, X, "dose").effect.iloc[-1] == pytest.approx(
        3 * X.dose.notna().mean(), abs=0.1
    )
    assert explain.effects(model, X, "day").index.isin(day).all()
    first, second = explain.reasons(model, X[:1].assign(dose=np.nan, day=day.min()), 2).iloc[0]
    assert first.startswith("dose = (missing) (+2") and second.startswith(
        f"day = {day.min().date()} (-0."
    )


def test_wide_sparse_rows_need_little_beyond_the_result(case):
    X = sp.random_array((1200, 20_000), density=0.002, rng=0, format="lil")
    X[:, 7] = case.r.integers(0, 2, (1200, 1))
    y, X = X[:, [7]].toarray()[:, 0] + 0.1 * case.r.normal(size=1200), X.tocsr()
    model = fit(X, y, n_jobs=1)
    tracemalloc.start()
    parts = explain.contributions(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 4 * X.shape[0] * X.shape[1]
    assert (parts["x7"] ** 2).sum() > 0.95 * (parts.to_numpy() ** 2).sum()
    assert_allclose(explain.contributions(model, X[:5].toarray()), parts[:5], atol=1e-6)
    assert explain.contrast(model, X, y > 0.5).index[0] == "x7"
