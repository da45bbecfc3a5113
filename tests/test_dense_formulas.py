"""The sparse code against the formulas written out in full, on each device."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gdmaps
from gdmaps import GradientDiffusionMap
from gdmaps.compute.state import moved
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.covariance import Covariance
from gdmaps.inputs.labels import Labels


def dense_affinity(X, J, k, sigma1, sigma2):
    J = J.reshape(len(X), -1, X.shape[1])
    steps = X[:, None] - X[None]
    squares = (steps**2).sum(axis=2)
    rises = np.einsum("ijcd,ijd->ijc", (J[:, None] + J[None]) / 2, steps)
    neighbors = squares.argsort(axis=1)[:, 1 : k + 1]
    listed = np.zeros(squares.shape, bool)
    np.put_along_axis(listed, neighbors, True, axis=1)
    return np.exp(-squares / sigma1 - (rises**2).sum(axis=2) / sigma2) * (
        listed | listed.T
    ), neighbors


def dense_spectrum(W, alpha, k):
    density = W.sum(axis=1) ** alpha
    W = W / np.outer(density, density)
    degrees = W.sum(axis=1)
    values, vectors = np.linalg.eigh(W / np.sqrt(np.outer(degrees, degrees)))
    return values[-2 : -k - 2 : -1], vectors[:, -2 : -k - 2 : -1] / np.sqrt(degrees)[:, None]


@pytest.mark.parametrize(
    ("n", "outputs", "alpha", "time"), [(120, (), 0, 1), (120, (3,), 1, 0), (700, (2,), 0.5, 2.5)]
)
def test_published_kernel_is_the_formula(device, n, outputs, alpha, time):
    r = np.random.default_rng(n)
    X, J = r.normal(size=(n, 4)) * [1, 2, 1, 0.5], r.normal(size=(n, *outputs, 4))
    model = GradientDiffusionMap(
        5, n_neighbors=8, kernel="published", bandwidth=(3, 7), alpha=alpha, diffusion_time=time,
        device=device, random_state=0,
    ).fit(X, X[:, 0], gradients=J)  # fmt: skip
    W = dense_affinity(X, J, 8, 3, 7)[0]
    values, vectors = dense_spectrum(W, alpha, 5)

    assert_allclose(model.affinity_matrix_.toarray(), W, rtol=1e-9)
    assert_allclose(model.eigenvalues_, values, atol=1e-9)
    signs = np.sign((model.embedding_ * vectors).sum(axis=0))
    assert_allclose(model.embedding_, values**time * vectors * signs, atol=1e-6)


def test_published_transform_is_the_nystrom_extension(case):
    def gradient(X):
        return np.c_[np.ones(len(X)), 2 * X[:, 1], np.zeros((len(X), 3))]

    known = gdmaps.KnownFunction(lambda X: X[:, 0] + X[:, 1] ** 2, gradient)
    model = GradientDiffusionMap(3, kernel="published", gradient_estimator=known, random_state=0)
    model.fit(case.X, case.t)
    (sigma1, sigma2), squares = model.bandwidth_, cdist(case.Q, case.X, "sqeuclidean")
    mean_gradient = (gradient(case.Q)[:, None] + gradient(case.X)) / 2
    rises = (mean_gradient * (case.Q[:, None] - case.X)).sum(axis=2)
    W = np.exp(-squares / sigma1 - rises**2 / sigma2) * (squares.argsort().argsort() < 15)

    expected = W @ model.embedding_ / W.sum(axis=1)[:, None] / model.eigenvalues_
    assert_allclose(model.transform(case.Q), expected, atol=1e-8)
    dense = dense_affinity(case.X, gradient(case.X), 15, sigma1, sigma2)[0]
    assert_allclose(model.affinity_matrix_.toarray(), dense, atol=1e-8)


def test_public_stages_compose_to_the_formula():
    X, J = np.random.default_rng(0).normal(size=(2, 500, 3))
    W, neighbors = dense_affinity(X, J, 6, 2, 5)
    affinity = gdmaps.affinity_matrix(X, J, neighbors, bandwidth=(2, 5))
    laplacian, degrees = gdmaps.normalized_laplacian(affinity)
    values, vectors = gdmaps.diffusion_eigenpairs(laplacian, degrees, 4)

    assert_allclose(affinity.toarray(), W, rtol=1e-12)
    assert (gdmaps.affinity_matrix(X, J, neighbors, np.array([2, 5])) != affinity).nnz == 0
    assert_allclose(laplacian.toarray(), np.eye(500) - W / np.sqrt(np.outer(*[W.sum(0)] * 2)))
    assert_allclose(values, dense_spectrum(W, 0, 4)[0], atol=1e-9)
    assert_allclose(laplacian @ vectors, vectors * (1 - values), atol=1e-7)
    with pytest.raises(ValueError, match="Row 3 of neighbors lists itself"):
        gdmaps.affinity_matrix(X, J, np.where(np.arange(500)[:, None] == 3, 3, neighbors))


def test_plain_map_has_the_spectrum_of_its_affinity(device):
    X = np.random.default_rng(0).normal(size=(600, 4))
    model = GradientDiffusionMap(4, alpha=0.5, device=device, random_state=0).fit(X)
    values = dense_spectrum(model.affinity_matrix_.toarray(), 0.5, 4)[0]
    assert_allclose(model.eigenvalues_, values, atol=1e-6)


@pytest.mark.parametrize("roughness", [1.0, 0.2])
def test_held_out_values_and_gradients_equal_a_refit(device, roughness):
    r = np.random.default_rng(0)
    z, y, weights = r.normal(size=(90, 3)), r.normal(size=(90, 2)), r.uniform(0.5, 2, 90)
    folds, along = r.integers(5, size=90), r.normal(size=(90, 1, 2))
    targets = y[:, None] + r.normal(size=(90, 6, 2))  # each model has its own
    given = moved((z, targets, Labels(y, weights, folds)), device)
    cells = Cells.fit(*given, Covariance(2, roughness, 0.1))
    values = moved(cells.evaluate(*moved((z, folds), device)), "cpu")
    gradients = moved(cells.evaluate(*moved((z, folds, along), device)), "cpu")

    def kernel(a, b):
        distance = cdist(a, b) / (2 * np.sqrt(z.var(axis=0).sum()))
        return np.exp(-distance) * (1 + (1 - roughness) * distance)

    for fold in range(5):
        kept, out, y = folds != fold, folds == fold, targets[:, fold]
        inverse = np.linalg.inv(kernel(z[kept], z[kept]) + np.diag(0.1 / weights[kept]))
        level = inverse.sum(axis=0) @ y[kept] / inverse.sum()
        steps = np.vstack([np.zeros(3), 1e-6 * np.eye(3)])
        f = [level + kernel(z[out] + s, z[kept]) @ inverse @ (y[kept] - level) for s in steps]
        slopes = [((moved_f - f[0]) * along[out, 0]).sum(axis=1) / 1e-6 for moved_f in f[1:]]
        assert_allclose(values[out], f[0], atol=1e-8)
        assert_allclose(gradients[out, 0], np.transpose(slopes), atol=1e-4)


def test_steepest_rise_of_one_output_is_the_trapezoid_rule(device):
    from gdmaps.compute.device import backend_of

    r = np.random.default_rng(0)
    (z, v), f, index = (
        r.normal(size=(2, 30, 4)),
        r.normal(size=(30, 1)),
        r.integers(30, size=(30, 5)),
    )
    ends, out = moved((z, f, np.ones((30, 1)), v), device), moved(np.empty((30, 5)), device)
    backend_of(device).steepest_rises(ends, ends, moved(index.astype("i4"), device), out)
    expected = ((v[:, None] + v[index]) / 2 * (z[index] - z[:, None])).sum(axis=2) ** 2
    assert_allclose(moved(out, "cpu"), expected)
