"""The outside score keeps its rate and sees what is strange. New rows lie as fitted ones do."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

from gdmaps import GradientLayout, GradientOuterProduct
from gdmaps.novelty.envelope import Discarded
from gdmaps.novelty.outside import capped


def fit(X, y, **extras):
    return GradientOuterProduct(1, random_state=0).fit(X, y, **extras)


def with_gaps(r, shape):
    return np.where(r.random(shape) < 0.03, np.nan, r.normal(size=shape))


@pytest.mark.parametrize(
    ("n", "d", "draw"),
    [
        (1200, 2, lambda r, shape: r.random(shape)),
        (1200, 6, lambda r, shape: r.standard_cauchy(shape)),
        (1200, 8, with_gaps),
        (600, 300, lambda r, shape: r.normal(size=shape)),
        (1200, 400, lambda r, shape: r.poisson(3 / np.arange(1, shape[1] + 1), shape)),
    ],
    ids=["a square", "heavy tails", "gaps", "wide", "word counts"],
)
def test_a_twentieth_of_rows_like_the_fitted_ones_are_flagged(case, n, d, draw):
    X = draw(case.r, (n + 3000, d))
    model = fit(X[:n], np.nan_to_num(X[:n, 0]) > np.nanmedian(X[:, 0]))
    assert 0.02 < np.mean(model.outside_score(X[n:]) > 1) < 0.07
    assert 0.04 < np.mean(model.outside_score(X[:n]) > 1) <= 0.05


def test_with_groups_the_rate_is_that_of_new_groups(case):
    donor = np.arange(4000) // 20
    X = 2 * case.r.normal(size=(200, 10))[donor] + case.r.normal(size=(4000, 10))
    rates = [
        np.mean(fit(X[:1200], X[:1200, 0], groups=groups).outside_score(X[1200:]) > 1)
        for groups in (donor[:1200], None)
    ]
    assert 0.01 < rates[0] < 0.1 and rates[1] > 0.4


def test_far_empty_and_missing_rows_are_flagged_and_not_confident(case):
    X, Q = np.split(case.r.normal(size=(1250, 200)), [1200])
    model = fit(X, X[:, 0] > 0)
    assert np.median(model.predict_proba(Q).max(axis=1)) > 0.95
    for strange in (Q + 1000 * np.eye(200)[0], 0 * Q, np.nan * Q):
        p = model.predict_proba(strange)
        assert (model.outside_score(strange) > 1).all() and p.max() < 0.6
        assert (model.predict(strange) == p.argmax(axis=1)).all()


def test_images_on_another_scale_or_with_shuffled_pixels_are_flagged(case):
    X, y = load_digits(return_X_y=True)
    model = fit(X[:1500], y[:1500].astype(str))
    for strange in (X[1500:] / 255, X[1500:, case.r.permutation(64)]):
        assert np.mean(model.outside_score(strange) > 1) > 0.99
        assert model.predict_proba(strange).max(axis=1).mean() < 0.6


def test_a_class_that_was_never_seen_is_flagged_and_not_confident():
    X, y = load_digits(return_X_y=True)
    model = fit(X[y != 4], y[y != 4].astype(str))
    assert np.mean(model.outside_score(X[y == 4]) > 1) > 0.85
    assert np.median(model.predict_proba(X[y == 4]).max(axis=1)) < 0.75


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_columns_that_were_silent_are_seen(case, kind):
    X = case.r.poisson(0.5, (500, 300)) * (np.arange(300) < 260)
    model = fit(kind(X[:400]), X[:400, 0] > 0)
    novel = X[400:] + case.r.poisson(2, (100, 300)) * (np.arange(300) >= 260)
    assert (model.outside_score(kind(novel)) > 1).all()
    assert_allclose(model.outside_score(sp.csr_array(novel[:1])), model.outside_score(novel[:1]))


@pytest.mark.parametrize("labels", [3, 45])
def test_an_unseen_label_or_a_new_gap_is_flagged_but_costs_no_confidence(case, labels):
    frame = pd.DataFrame(case.r.normal(size=(1400, 3)), columns=list("abc"))
    frame["kind"] = [f"k{j}" for j in case.r.integers(labels, size=1400)]
    model, new = fit(frame[:1200], frame.a[:1200] > 0), frame[1200:]
    for idle in (new.assign(kind="never"), new.assign(b=np.nan)):
        assert (model.outside_score(idle) > 1).all()
        assert np.median(model.predict_proba(idle).max(axis=1)) > 0.95
    assert model.predict_proba(new.assign(a=np.nan)).max() < 0.6


def test_what_the_components_discard_equals_the_dense_formula(case):
    h = case.r.poisson(0.4, (80, 30)) * case.r.random(30)
    basis = np.linalg.svd(h - h.mean(axis=0))[2][:4].T
    left = (h - h.mean(axis=0)) @ (np.eye(30) - basis @ basis.T)
    variance = left.var(axis=0)
    floor = 0.01 * variance.mean() + 1e-4 * h.var(axis=0).mean()
    for rows in (h, sp.csr_array(h)):
        found = Discarded.of(rows, basis, np.ones(30, bool)).size(rows, basis)
        assert_allclose(found, np.log1p((left**2 / (variance + floor)).sum(axis=1)))


def test_a_cap_on_confidence_keeps_the_answer(case):
    p, prior = case.r.dirichlet([0.2] * 4, 500), np.array([0.7, 0.2, 0.05, 0.05])
    found = capped(p, prior, case.r.random(500))
    assert_allclose(found.sum(axis=1), 1)
    assert (found.argmax(axis=1) == p.argmax(axis=1)).all() and (found.max(1) <= p.max(1)).all()
    assert_allclose(capped(p, prior, np.ones(500)), p)
    assert_allclose(
        capped(np.array([[1.0, 0], [0.6, 0.4]]), np.full(2, 0.5), np.full(2, 0.5)),
        [[0.75, 0.25], [0.6, 0.4]],
    )
    assert_allclose(
        capped(np.array([[1.0, 0]]), np.full((2, 2), 0.5), np.full(1, 0.5)), [[0.75, 0.25]]
    )


@pytest.mark.parametrize("target", ["classes", "numbers"])
def test_new_rows_scatter_as_fitted_rows_do(case, target):
    y = case.r.integers(4, size=2400)
    X = 2 * case.r.normal(size=(4, 30))[y] + case.r.normal(size=(2400, 30))
    y = y if target == "classes" else X[:, 0] + X[:, 1] + case.r.normal(size=2400)
    model = GradientLayout(random_state=0).fit(X[:1600], y[:1600])
    fitted, new = (
        np.median(NearestNeighbors(n_neighbors=5).fit(Z).kneighbors()[0])
        for Z in (model.embedding_[:800], model.transform(X[1600:]))
    )
    assert 0.7 < new / fitted < 1.25  # a mean of neighbours gives 0.3 to 0.6


def test_a_row_of_gaps_is_flagged_though_the_medians_are_a_fitted_row(case):
    X = 1.0 * (case.r.random((600, 5)) < 0.3)
    model = fit(X, X[:, 0] + case.r.normal(size=600))
    assert model.outside_score(np.zeros((1, 5))) < 1 < model.outside_score(np.full((1, 5), np.nan))
