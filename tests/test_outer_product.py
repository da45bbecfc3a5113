"""The linear half of the method, and each claim of the theory page."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import ortho_group
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectFromModel

from gdmaps import GradientDiffusionMap, GradientOuterProduct, KnownFunction, explain


def exact(function, X, *args, **options):
    return GradientOuterProduct(*args, gradient_estimator=function, **options).fit(X)


def rank(G):
    return np.linalg.matrix_rank(G, 1e-7 * np.abs(G).max(), hermitian=True)


def two_outputs(X):
    return np.c_[np.sin(X[:, 0] + X[:, 1]), X[:, 2] * X[:, 0] + X[:, 3] ** 2]


def test_g_is_the_mean_of_the_local_metric_in_the_callers_units(case):
    X = case.X * [1, 10, 0.1, 1, 1] + 5
    for y in (case.t, np.digitize(case.t, [0, 1]), np.c_[case.t, 7 * case.X[:, 2]]):
        model = GradientOuterProduct(5, random_state=0).fit(X, y)
        J, G = model.gradients(X).reshape(300, -1, 5), model.get_mahalanobis_matrix()
        assert_allclose(model.local_metric(X), np.einsum("nci,ncj->nij", J, J))
        assert_allclose(G, model.local_metric(X).mean(axis=0), atol=1e-9 * G.max())
        assert_allclose(
            model.components_ @ G,
            model.eigenvalues_[:, None] * model.components_,
            atol=1e-8 * G.max(),
        )


@pytest.mark.parametrize("target", ["t", "y"])
def test_gradients_are_the_derivatives_of_the_predictions(make, case, target):
    model = make().fit(case.X * [1, 10, 0.1, 1, 1], getattr(case, target))
    respond, Q = getattr(model, "predict_proba", model.predict), case.Q * [1, 10, 0.1, 1, 1]
    slopes = [(respond(Q + step) - respond(Q - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    assert np.median(np.abs(model.gradients(Q) - np.stack(slopes, axis=-1))) < 1e-6
    assert_allclose(model.gradients(Q), np.stack(slopes, axis=-1), atol=2e-2)


def test_a_linear_function_has_the_known_answer(case):
    slope = np.array([3.0, -4, 0, 0, 0])
    model = exact(KnownFunction(lambda X: X @ slope, lambda X: np.tile(slope, (len(X), 1))), case.X)
    assert_allclose(model.get_mahalanobis_matrix(), np.outer(slope, slope), atol=1e-8)
    assert_allclose(model.eigenvalues_, [25])
    assert_allclose(model.components_, [-slope / 5], atol=1e-9)
    shares = slope**2 * case.X.var(axis=0)
    assert_allclose(explain.sensitivities(model), shares / shares.sum(), atol=1e-9)
    assert_allclose(model.feature_importances_, shares / shares.sum(), atol=0.02)


def test_projections_distances_and_inverses(case):
    metric, plain = (exact(two_outputs, case.X, 5, projection=p) for p in ("metric", "plain"))
    G, Q = metric.get_mahalanobis_matrix(), case.Q
    under_g = cdist(Q, case.X, "mahalanobis", VI=G)
    assert_allclose(cdist(metric.transform(Q), metric.transform(case.X)), under_g, atol=1e-7)
    assert_allclose(metric.distances(Q, case.X), under_g, atol=1e-7)
    assert_allclose(metric.inner_products(Q, case.X), Q @ G @ case.X.T, atol=1e-9)
    assert_allclose(plain.transform(Q), (Q - case.X.mean(axis=0)) @ plain.components_.T)
    assert_allclose(plain.inverse_transform(plain.transform(Q)), Q, atol=1e-9)
    cut = exact(two_outputs, case.X, 2)
    assert_allclose(cut.transform(cut.inverse_transform(Q[:, :2])), Q[:, :2], atol=1e-9)


def test_the_subspace_lemma():
    r = np.random.default_rng(0)
    X, P = r.normal(size=(500, 8)), r.normal(size=(2, 8))
    model = exact(lambda X: np.sin(X @ P[0]) + (X @ P[1]) ** 2 / 4, X)
    assert rank(model.get_mahalanobis_matrix()) == model.n_components_ == 2
    assert subspace_angles(model.components_.T, P.T).max() < 1e-5
    assert model.variation(np.linalg.svd(P)[2][2:]).max() < 1e-10


def test_for_many_outputs_the_top_eigenvectors_hold_the_most_variation(case):
    model = exact(two_outputs, case.X, 5)

    def variation(v):
        change = (two_outputs(case.X + 1e-6 * v) - two_outputs(case.X)) / 1e-6
        return (change**2).sum(axis=1).mean()

    assert_allclose([variation(v) for v in model.components_], model.eigenvalues_, atol=1e-4)
    for frame in ortho_group.rvs(5, size=100, random_state=0):
        found = [variation(v) for v in frame]
        assert_allclose(model.variation(3 * frame), found, atol=1e-4)
        assert (np.cumsum(found) <= np.cumsum(model.eigenvalues_) + 1e-4).all()


@pytest.mark.parametrize(("d", "c"), [(6, 3), (3, 3), (3, 6)])
def test_the_rank_of_g(d, c):
    r = np.random.default_rng(0)
    X, A = r.normal(size=(400, d)), r.normal(size=(d, c))
    ranks = [
        rank(exact(f, X).get_mahalanobis_matrix())
        for f in (
            lambda X: X @ A,
            lambda X: softmax(X @ A, axis=1),
            lambda X: X**2 @ A,
            lambda X: X[:, :1] * A[0],
        )
    ]
    assert ranks == [min(d, c), min(d, c - 1), d, 1]


def test_the_spectrum_converges_to_that_of_the_lifted_curve():
    fine = np.linspace(0, 2 * np.pi, 10_000, endpoint=False)
    length = 2 * np.pi * np.sqrt(1 + 4 * np.cos(2 * fine) ** 2).mean()
    limit, errors = (2 * np.pi * np.array([1, 1, 2, 2]) / length) ** 2, []
    for n in (250, 1000, 4000):
        angle, sigma = np.random.default_rng(0).uniform(0, 2 * np.pi, n), 2 / n**0.5
        X, k = np.c_[np.cos(angle), np.sin(angle)], int(n * sigma**0.5)
        model = GradientDiffusionMap(
            4, n_neighbors=k, kernel="published", bandwidth=(sigma, sigma), alpha=1
        )
        model.fit(X, gradients=2 * np.cos(2 * angle)[:, None] * X[:, ::-1] * [-1, 1])
        errors.append(np.abs(-4 * np.log(model.eigenvalues_) / sigma / limit - 1).max())
    assert errors[0] > errors[1] > errors[2] and errors[2] < 0.08


def test_three_hidden_directions_of_25():
    r = np.random.default_rng(7)
    X, truth = r.normal(size=(3000, 25)), np.linalg.qr(r.normal(size=(25, 3)))[0]
    u = X @ truth
    y = u[:, 0] * u[:, 1] + np.cos(1.5 * u[:, 2]) + 0.1 * r.normal(size=3000)
    model = GradientOuterProduct(random_state=0).fit(X, y)
    assert model.n_components_ == 3
    assert np.degrees(subspace_angles(model.components_.T, truth).max()) < 5


def test_real_columns_are_selected_from_among_noise():
    X, y = load_wine(return_X_y=True)
    X = np.c_[X, np.random.default_rng(0).random((178, 500))]
    selector = SelectFromModel(GradientOuterProduct(random_state=0), max_features=5).fit(X, y)
    assert (selector.get_support(indices=True) < 13).sum() == 5


def test_wide_data_has_components_without_a_square_array():
    r = np.random.default_rng(0)
    hidden, axes = r.normal(size=(300, 3)), np.linalg.qr(r.normal(size=(20_000, 3)))[0]
    model = GradientOuterProduct(1, scale=False, random_state=0).fit(hidden @ axes.T, hidden[:, 1])
    assert abs(model.components_[0] @ axes[:, 1]) > 0.99
    assert model.eigenvalues_[0] == pytest.approx(1, rel=0.1)
