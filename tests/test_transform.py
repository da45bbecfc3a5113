"""transform agrees with fit, whatever the batch."""

import pickle

import numpy as np
import pytest
from scores import assert_same, held_out

from gdmaps import GradientDiffusionMap
from gdmaps.gradients import cells
from gdmaps.graph import neighbors
from gdmaps.inputs import rows


@pytest.mark.parametrize("target", ["y", "t"])
def test_fitted_rows_get_their_embedding(make, case, target):
    model = make()
    Z = model.fit_transform(case.X, getattr(case, target))
    assert_same(model.transform(case.X), Z)
    assert_same(model.transform(case.X[::-7]), Z[::-7])
    assert_same(model.transform(case.X + 1e-9), Z)


def test_no_jump_on_leaving_a_fitted_row(case):
    model = GradientDiffusionMap(3, random_state=0).fit(case.X, case.t)
    path = case.X[0] + np.linspace(0, 0.04, 400)[:, None]
    assert np.abs(np.diff(model.transform(path), axis=0)).max() < 0.02


def test_a_row_does_not_depend_on_its_batch(make, case):
    model, Q = make().fit(case.X, case.y), case.Q
    placed = model.transform(Q)
    assert model.transform(Q[:1]).shape == (1, model.n_components_)
    assert_same(np.vstack([model.transform(Q[i : i + 3]) for i in range(0, 40, 3)]), placed)
    assert_same(model.transform(Q[::-1]), placed[::-1])
    assert_same(model.transform(np.tile(Q, (100, 1)))[-40:], placed)
    with pytest.raises(ValueError, match="Reshape your data"):
        model.transform(Q[0])
    with pytest.raises(ValueError, match=r"4 features.*expecting 5"):
        model.transform(Q[:, :4])


def test_nothing_is_shared_with_the_caller(make, case):
    model = make()
    Z, placed = model.fit_transform(case.X, case.y), model.transform(case.Q)
    state, kept = pickle.dumps(model), placed.copy()
    model.transform(case.r.normal(size=case.X.shape))
    case.X[:], case.y[:], Z[:] = 0, 0, 0
    assert pickle.dumps(model) == state
    assert_same(placed, kept, 0)
    assert_same(model.transform(case.Q), kept, 0)


@pytest.mark.parametrize("kernel", ["adaptive", "published"])
def test_a_far_outlier_is_finite_and_flagged(make_embedder, case, kernel):
    model = make_embedder(kernel=kernel).fit(case.X, case.y)
    rows = np.vstack([case.Q, np.full(5, 1e6)])
    placed, score = model.transform(rows), model.outside_score(rows)
    assert np.isfinite(placed).all()
    assert_same(placed[:-1], model.transform(case.Q))
    assert score[-1] > 5 and np.median(score) < 1


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(neighbors, "EXACT_ROWS", 900), (cells, "SINGLE_CELL_ROWS", 1100), (rows, "DOUBLE_ROWS", 512)],
)
def test_both_sides_of_a_size_switch_behave_alike(monkeypatch, make_embedder, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    X = np.random.default_rng(0).normal(size=(value + 500, 5))
    y, Q, results = X[:, 0] > X[:, 1] ** 2 - 1, X[-499:], []
    for n in (value - 1, value, value + 1):
        model = make_embedder()
        Z = model.fit_transform(np.tile(X[:n], (2, 1)), np.tile(y[:n], 2))
        assert_same(Z[:n], Z[n:], 0)
        assert_same(model.transform(X[:n] + 1e-9), Z[:n])
        assert_same(model.transform(Q[7:8]), model.transform(Q)[7:8])
        assert np.mean(model.predict(Q) == y[-499:]) > 0.94
        results.append((Z.dtype, Z.shape[1], sorted(vars(model))))
    assert results[0] == results[1] == results[2]
    assert_same(make_embedder(n_jobs=3).fit_transform(np.tile(X[:n], (2, 1)), np.tile(y[:n], 2)), Z)
    assert held_out(model, X, y) > 0.92


@pytest.mark.parametrize("seed", range(8))
def test_random_problems_keep_the_invariants(make_embedder, seed):
    r = np.random.default_rng(seed)
    n, d = r.integers(25, 150), r.integers(1, 90)
    X = r.standard_t(3, (n, d)).round(r.integers(1, 4)) * 10.0 ** r.integers(-3, 4, d)
    y = r.integers(r.integers(2, 6), size=n) if seed % 2 else r.normal(size=(n, 2)) + X[:, :1]
    model, order = make_embedder(3, n_neighbors=int(r.integers(2, 30))), r.permutation(n)
    Z = model.fit_transform(X, y)
    W = model.affinity_matrix_
    assert abs(W - W.T).max() == 0 and W.min() >= 0 and not W.diagonal().any()
    assert (np.diff(model.eigenvalues_) <= 1e-12).all() and model.eigenvalues_[0] < 1
    assert model.feature_importances_.sum() == pytest.approx(1) and 0 <= model.skill_ <= 1
    assert_same(model.transform(X), Z)
    assert_same(model.fit_transform(X[order], y[order]), Z[order])
