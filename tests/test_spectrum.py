"""Known shapes, pieces, harmonics and the eigensolver."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence
from scipy.stats import spearmanr
from scores import assert_same, delivered, shown
from sklearn.datasets import make_swiss_roll

from gdmaps import GradientDiffusionMap
from gdmaps.compute import cpu


def follows(coordinate, truth):
    return abs(spearmanr(coordinate, truth).statistic)


def test_eight_islands(case):
    island = np.arange(300) % 8
    X = case.X + 100 * island[:, None]
    for y in (island, None):
        model = GradientDiffusionMap(7, random_state=0).fit(X, y)
        assert shown(model.embedding_, island) == 1
        assert connected_components(model.affinity_matrix_)[0] == 1
        assert model.eigenvalues_[0] < 1
    published = GradientDiffusionMap(9, kernel="published", random_state=0).fit(X, island)
    assert_same(published.eigenvalues_[:7], 1)
    assert published.eigenvalues_[7] < 0.999 and shown(published.embedding_[:, :7], island) == 1


@pytest.mark.parametrize("options", [{}, {"kernel": "published", "n_neighbors": 10}])
def test_a_ring_is_a_circle_with_a_double_eigenvalue(options):
    X = np.exp(2j * np.pi * np.arange(2000) / 2000).view(float).reshape(-1, 2)
    model = GradientDiffusionMap(2, random_state=0, **options).fit(X)
    rates, radii = 1 - model.eigenvalues_, np.linalg.norm(model.embedding_, axis=1)
    assert rates[0] == pytest.approx(rates[1], rel=0.01)
    assert radii.std() < 0.01 * radii.mean()


def test_a_swiss_roll_unrolls():
    X, along = make_swiss_roll(3000, random_state=0)
    Z = GradientDiffusionMap(2, random_state=0).fit_transform(X)
    assert follows(Z[:, 0], along) > 0.99 and follows(Z[:, 1], X[:, 1]) > 0.85


def test_a_long_strip_gets_two_independent_coordinates():
    X = np.random.default_rng(0).random((4000, 2)) * [10.5, 1]
    Z = GradientDiffusionMap(2, random_state=0).fit_transform(X)
    assert follows(Z[:, 0], X[:, 0]) > 0.99 and follows(Z[:, 1], X[:, 1]) > 0.9


def test_a_regression_gets_no_parabola():
    X = np.random.default_rng(0).normal(size=(2000, 6))
    Z = GradientDiffusionMap(2, random_state=0).fit_transform(X, X[:, 0] + np.sin(X[:, 1]))
    residual = Z[:, 1] - np.polyval(np.polyfit(*Z.T, 4), Z[:, 0])
    assert residual.var() > 0.8 * Z[:, 1].var()


@pytest.mark.parametrize("supervised", [True, False])
def test_a_line_with_a_tiny_gap_is_monotone(supervised):
    x = np.linspace(0, 1, 20_000)
    Z = GradientDiffusionMap(4, random_state=0).fit_transform(x[:, None], x if supervised else None)
    assert follows(Z[:, 0], x) > 0.9999


def test_two_blobs_joined_by_one_point(case):
    X = np.vstack([case.X, case.X[::-1, ::-1] + 6, np.full(5, 3)])
    side = GradientDiffusionMap(2, random_state=0).fit_transform(X)[:600, 0] > 0
    assert np.mean(side == (np.arange(600) < 300)) in (0, 1)


def test_a_tiny_island_takes_no_coordinate_and_classes_are_not_dots():
    r, y = np.random.default_rng(0), np.arange(1500) % 3
    X = r.normal(size=(1500, 8)) + 6 * np.eye(8)[y]
    X[:60:3] = 0.01 * X[:60:3] + 3
    Z = GradientDiffusionMap(2, random_state=0).fit_transform(X, y)
    assert (np.abs(Z - Z.mean(axis=0)).max(axis=0) < 4 * Z.std(axis=0)).all()
    assert min(Z[y == c].std(axis=0).max() for c in range(3)) > 0.02 * Z.std()
    assert shown(Z, y) > 0.97


def test_many_classes_stay_apart_in_few_coordinates():
    r, y = np.random.default_rng(0), np.arange(4500) % 150
    X = r.normal(size=(150, 30))[y] + 0.8 * r.normal(size=(4500, 30))
    model = GradientDiffusionMap(10, random_state=0)
    assert delivered(model, X[:3000], y[:3000], X[3000:], y[3000:]) > 0.9
    assert model.target_type_ == "classification"


def test_more_components_extend_fewer(case):
    for y in (case.y, case.t, None):
        two, five = (GradientDiffusionMap(k, random_state=0).fit(case.X, y) for k in (2, 5))
        assert_same(five.embedding_[:, :2], two.embedding_)
        assert (np.diff(five.eigenvalues_) <= 0).all() and five.embedding_.std(axis=0).min() > 0
        assert (five.embedding_.max(axis=0) >= -five.embedding_.min(axis=0)).all()


def test_a_solver_failure_is_an_error(monkeypatch):
    def fail(*arguments):
        raise ArpackNoConvergence("no", None, None)

    monkeypatch.setattr(cpu, "largest_eigenpairs", fail)
    with pytest.raises(RuntimeError, match="did not converge"):
        GradientDiffusionMap().fit(np.random.default_rng(0).normal(size=(600, 3)))
