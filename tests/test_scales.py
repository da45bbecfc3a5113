"""The trend, the smooth term, their weighing and the links, against dense formulas and refits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from scores import assert_same

import gdmaps
from gdmaps import GradientLayout, GradientOuterProduct
from gdmaps.compute.state import moved
from gdmaps.gradients import shrinkage, smooth, steadying
from gdmaps.gradients.expansion import Sums
from gdmaps.gradients.softmax import Softmax
from gdmaps.gradients.stacking import stack
from gdmaps.gradients.steps import place_steps
from gdmaps.gradients.trend import Reading, Trend
from gdmaps.inputs.labels import Labels, Observations


@pytest.fixture
def rows():
    """Three numbers and a code, and two outputs that depend on them."""
    r = np.random.default_rng(0)
    z = np.c_[r.normal(size=(400, 3)), r.integers(20, size=400)]
    y = np.c_[np.sin(2 * z[:, 0]) + np.cos(z[:, 3]), z[:, 1] * z[:, 2]]
    y += 0.2 * r.normal(size=y.shape)
    return z, Labels(y, r.uniform(0.5, 2, 400), r.integers(5, size=400))


def trend_of(z, labels):
    return Trend.fit(z, labels, Reading(None, np.arange(4), np.ones((6, 3), bool), 1))


def slopes(term, z, folds, along, columns):
    steps = 1e-5 * np.eye(z.shape[1])[:columns]
    changes = [term.evaluate(z + s, folds) - term.evaluate(z - s, folds) for s in steps]
    return np.einsum("jic,iqc->iqj", changes, along) / 2e-5


def test_no_model_of_the_trend_sees_the_fold_that_it_serves(rows):
    z, labels = rows
    out = labels.folds == 2
    spoilt = replace(labels, values=np.where(out[:, None], 5 * z[:, [2]], labels.values))
    usual, other = (trend_of(z, each).evaluate(z, labels.folds) for each in (labels, spoilt))
    assert_same(usual[out], other[out], 1e-6)
    assert np.abs(usual[~out] - other[~out]).mean() > 0.1
    assert ((usual - labels.values)[:, 0] ** 2).mean() < 0.25 * labels.values[:, 0].var()


def test_a_round_of_the_trend_is_a_ridge_regression(rows, monkeypatch):
    z, labels = rows
    monkeypatch.setattr(shrinkage, "ROUNDS", 1)
    steps, w, y = place_steps(z[:, :3], 40), labels.weights, labels.values

    def features(points):
        return np.tanh((points[:, steps.columns] - steps.centres) / steps.widths)

    monkeypatch.setattr(steadying, "PER_FUNCTION", 0)
    monkeypatch.setattr(steadying, "PER_ROW", 1e-9)
    sums = Sums.of(features, z, y, labels)
    found = shrinkage.block_ridge(sums.centred(1, 2), steps, steps.columns, steps.columns >= 0)[0]
    kept = labels.folds != 1
    A = np.c_[features(z), np.ones(400)]
    precisions = 9 / (2 * np.take([10, 100, 1], steps.fineness) * steps.sizes**2)
    weighted = A[kept].T * w[kept]
    dense = np.linalg.solve(weighted @ A[kept] + np.diag([*precisions, 0]), weighted @ y[kept])
    assert_same(A @ found, A @ dense, 0.01)


def test_steps_from_a_penalised_fit_stop_when_they_no_longer_pay():
    plain, penalised = np.array([[1, 0.99], [0.99, 1]]), np.array([[1, 0.7], [0.7, 1]])
    cross = plain @ [[3.0], [-1.0]]  # of which the difference explains 0.08

    def coefs(noise):
        return steadying.steadied(np.linalg.inv(penalised).__matmul__, plain, cross, noise, 10)

    assert_same(coefs(0.01), [[3], [-1]], 1e-9)
    assert_same(coefs(0.1), [[1], [1]], 0.15)


def test_the_smooth_term_is_kernel_ridge_on_its_anchors(rows, device, monkeypatch):
    z, labels = rows[0][:, :3], rows[1]
    monkeypatch.setattr(smooth, "RIDGES", np.array([0.1]))
    targets = np.repeat(labels.values[:, None, None], 6, axis=1)
    term = moved(smooth.Smooth.fit(*moved((z, labels, targets), device), None), "cpu")
    r = cdist(z, z[:100]) / np.sqrt(z.var(axis=0).sum())
    K = np.exp(-r) * (1 + r + r**2 / 3)
    A, prior = np.c_[K, np.ones(400)], np.pad(0.1 * K[:100], (0, 1))
    for fold in range(5):
        weighted, out = A.T * labels.weights * (labels.folds != fold), labels.folds == fold
        dense = A @ np.linalg.solve(weighted @ A + prior, weighted @ labels.values)
        assert_same(term.evaluate(z, labels.folds)[out], dense[out], 0.005)


def test_the_broad_terms_gradients_are_their_slopes(rows):
    z, labels = rows
    along, folds = np.random.default_rng(1).normal(size=(400, 3, 2)), labels.folds
    term = smooth.Smooth.fit(
        z[:, :3], labels, np.repeat(labels.values[:, None, None], 6, axis=1), None
    )
    for each, at in ((trend_of(z, labels), z), (term, z[:, :3])):
        found = each.evaluate(at, folds, along)[:, :, :3]
        assert_same(found, slopes(each, at, folds, along, 3), 1e-3)


def test_shares_are_non_negative_least_squares_at_any_offset():
    r = np.random.default_rng(0)
    a, b, c = r.normal(size=(3, 20_000, 1))
    y, w = 0.7 * a + 0.2 * b - 0.3 * c + 0.1 * r.normal(size=a.shape), r.uniform(1, 2, 20_000)
    design = np.c_[a, b, c, np.ones(20_000)] * np.sqrt(w)[:, None]
    best = lsq_linear(design, y[:, 0] * np.sqrt(w), ([0, 0, 0, -np.inf], np.inf)).x
    shares, level = stack([a + 1e9, b, c], y + 1e9, w, together=False)
    assert_same(shares[:, 0], best[:3], 1e-3)
    assert_same(level + 1e9 * (shares[0] - 1), best[3], 1e-3)


@pytest.mark.parametrize(("effect", "earned"), [(0, False), (0.2, True)])
def test_the_finest_scale_must_earn_its_share(effect, earned):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 1000, 1))
    shares = stack([a, a + b], a + effect * b + noise, np.ones(1000), False, last_is_extra=True)[0]
    assert (shares[1, 0] > 0) == earned


def test_shares_that_are_true_stay_the_probabilities():
    r = np.random.default_rng(0)
    p = r.beta(0.6, 4, 20_000)
    y, values = 1 * (r.random(20_000) < p), (2 * p[:, None] - 1) / np.sqrt(2)
    seen = Observations.of(np.arange(20_000), y, np.ones(20_000))[0]
    link = Softmax.of(seen, 2, r).calibrated(values, seen)
    assert np.abs(link.response(values)[:, 1] - p).mean() < 0.02


@pytest.fixture
def shop():
    """A frame with gaps, a threshold, one-hot noise and rare labels, and a skewed amount."""
    r, n = np.random.default_rng(0), 1200
    X = pd.DataFrame(r.normal(size=(n, 3)), columns=["a", "b", "c"])
    store = r.integers(80, size=n)
    y = np.exp(0.5 * (X.a + (X.b > 0.3) * X.a + np.sin(store)) + 0.1 * r.normal(size=n))
    X = X.assign(store=[f"s{i}" for i in store], day=r.choice(list("pqr"), n))
    return X.assign(c=X.c.where(X.c < 1)), y.to_numpy()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_gradients_are_the_slopes_of_the_predictions(shop, classes):
    X, y = shop
    y = pd.qcut(y, classes, labels=False) if classes else y
    model, new = GradientOuterProduct(random_state=0).fit(X[:1000], y[:1000]), X[1000:]
    respond = model.predict_proba if classes else model.predict
    slope = (respond(new.assign(a=new.a + 1e-3)) - respond(new.assign(a=new.a - 1e-3))) / 2e-3
    errors = np.abs(model.gradients(new)[..., 0] - slope)
    assert np.quantile(errors, 0.9) < 0.01 * np.abs(slope).mean()


def test_every_part_of_the_field_is_saved(shop, device, tmp_path):
    X, y = shop[0], np.r_[1e7, shop[1][1:]]
    with pytest.warns(UserWarning, match="wild"):
        model = GradientLayout(random_state=0, device=device).fit(X[:1000], y[:1000])
    fitted = model.fitted_
    assert fitted.space.schema.flagged and fitted.space.schema.coded
    assert fitted.view.kernel.rule.lift.projection and len(fitted.predictor.field.link.source) == 2
    gdmaps.save(model, tmp_path / "model")
    loaded = gdmaps.load(tmp_path / "model")
    assert loaded.wild_rows_.tolist() == [0]
    for method in ("predict", "gradients", "outside_score"):
        assert_allclose(getattr(loaded, method)(X), getattr(model, method)(X), 1e-3, 1e-3)
    assert np.median(np.abs(loaded.transform(X[1000:]) - model.transform(X[1000:]))) < 1e-3
