"""The default method against the equations of docs/method.md, written out densely."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gdmaps import GradientDiffusionMap, GradientLayout, KnownFunction
from gdmaps.compute.state import moved
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.pilot import Pilot

K = 9


def f(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


def gradient(X):
    return np.c_[2 * np.cos(2 * X[:, 0]), X[:, 2], X[:, 1]]


def one_way_weights(squares, costs):
    """Each row's weights on its K nearest, by `squares`, from the edges' costs."""
    near = squares.argsort(axis=1)[:, :K]
    c = np.take_along_axis(costs, near, axis=1)
    least, middle, most = (g(c, axis=1)[:, None] for g in (np.min, np.median, np.max))
    exponent = np.minimum((c - least) / (2 * (middle - least + most / 1000)), 10)
    weights = np.zeros(costs.shape)
    np.put_along_axis(weights, near, np.exp(-exponent), axis=1)
    return weights


def signed(vectors):
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])


def principal(rows):
    _, singular, axes = np.linalg.svd(rows, full_matrices=False)
    kept = singular > 1e-6 * singular[0]
    return singular[kept], axes[kept].T


def long_range_features(points, width, reach, classes):
    """φ, for points whose first `width` columns are the space and whose others are the field."""
    centre = points.mean(axis=0)
    s, t = np.split(points - centre, [width], axis=1)
    trend = np.linalg.lstsq(t, s, rcond=1e-3)[0]
    lengths = np.linalg.norm(s - t @ trend, axis=1, keepdims=True)
    sizes, axes = principal((s - t @ trend) / (lengths + np.median(lengths)))
    axes = signed(axes) / (3 * np.median(np.abs((s - t @ trend) @ axes), axis=0) + 1e-6)
    unit = np.tanh((s - t @ trend) @ axes).std(axis=0) + 1e-3
    strength = min(1.5 * reach**2 * min(1, 10 * reach**2), 0.5 / t.shape[1])
    mix = np.eye(t.shape[1])
    if classes > 2:
        mix = np.c_[mix, trend * np.sqrt(t.var(axis=0).sum() / (t @ trend).var(axis=0).sum())]
    leading = signed(mix @ principal(t @ mix)[1]) / np.sqrt(t.var(axis=0).sum())
    detail = 0.3 * (classes > 2) * (t @ leading).std(axis=0)

    def features(p):
        s, t = np.split(p - centre, [width], axis=1)
        h = np.tanh((s - t @ trend) @ axes) / unit
        return np.c_[
            t @ leading + detail * h[:, : len(detail)], h * sizes / sizes[0] * strength**0.5
        ]

    return features


def dense_map(W, phi, k):
    """Eigenvalues before and after they are scaled, the coordinates, π, and φ's mean under it."""
    degrees = W.sum(axis=1)
    pi, root = degrees / degrees.sum(), np.sqrt(degrees / degrees.sum())
    factor = (phi - pi @ phi) * root[:, None]
    operator = W / np.sqrt(np.outer(degrees, degrees)) + factor @ factor.T
    mu, vectors = np.linalg.eigh(operator - 2 * np.outer(root, root))
    mu, vectors = mu[::-1][:k], vectors[:, ::-1][:, :k]
    values = mu / (1 + np.linalg.norm(factor, 2) ** 2)
    rates = np.maximum(1 - values, 0) + 0.05
    return mu, values, signed(vectors / root[:, None]) * np.sqrt(rates[0] / rates), pi, pi @ phi


@pytest.fixture(params=[1.0, 2.5], ids=lambda s: f"supervision {s}")
def known(request):
    """A known field on too few rows for harmonics to be projected out, and its dense graph."""
    r = np.random.default_rng(0)
    X, Q = r.uniform(-1, 1, (90, 3)), r.uniform(-0.9, 0.9, (25, 3))
    y = f(X) + 0.2 * r.normal(size=90)
    size, itself = np.sqrt(X.var(axis=0).sum()), np.diag(np.full(90, np.inf))
    reach = np.sqrt(np.sort(cdist(X, X, "sqeuclidean"), axis=1)[:, K].mean()) / size
    noise = np.sqrt(np.mean((f(X) - y) ** 2))
    gain = request.param * reach * np.hypot(1.25 / noise, 1.6 * noise**2 / y.var() / f(X).std())

    def lifted(A):
        return np.c_[A / size, gain * f(A)]

    def edges(A, slope_at_a, exclude):
        steps, change = X - A[:, None], f(X) - f(A)[:, None]
        rise = (slope_at_a(steps, change) + (gradient(X) * steps).sum(axis=2)) / 2
        costs = cdist(A, X, "sqeuclidean") / size**2 + gain**2 * (change**2 + rise**2) / 2
        return one_way_weights(cdist(lifted(A), lifted(X)) + exclude, costs)

    one_way = edges(X, lambda steps, _: (gradient(X)[:, None] * steps).sum(axis=2), itself)
    nearest = np.sort(cdist(Q, X), axis=1)
    assert (nearest[:, 0] > 0.1 * nearest[:, 1]).all()  # or it would blend into a fitted row
    options = {"n_neighbors": K, "supervision": request.param, "scale": False, "random_state": 0}
    return SimpleNamespace(
        X=X,
        y=y,
        Q=Q,
        W=(one_way + one_way.T) / 2,
        new=edges(Q, lambda _, change: change, 0),
        lifted=lifted,
        reach=reach,
        gain=gain,
        options=options | {"gradient_estimator": KnownFunction(f, gradient)},
    )


def test_the_default_weights(known):
    model = GradientDiffusionMap(4, **known.options).fit(known.X, known.y)
    assert_allclose(model.affinity_matrix_.toarray(), known.W, atol=1e-7)


def test_the_default_weights_without_a_target(device):
    X = np.random.default_rng(0).uniform(size=(200, 3))
    squares = cdist(X, X, "sqeuclidean")
    one_way = one_way_weights(squares + np.diag(np.full(200, np.inf)), squares)
    model = GradientDiffusionMap(2, n_neighbors=K, device=device).fit(X)
    assert_allclose(model.affinity_matrix_.toarray(), (one_way + one_way.T) / 2, atol=1e-9)


def test_the_long_range_term_and_the_extension_of_a_regression(known):
    features = long_range_features(known.lifted(known.X), 3, known.reach, classes=0)
    phi = features(known.lifted(known.X))
    mu, values, psi, pi, mean = dense_map(known.W, phi, 4)
    psi[:, 0] *= np.sign(np.corrcoef(psi[:, 0], known.y)[0, 1])
    model = GradientDiffusionMap(4, **known.options).fit(known.X, known.y)
    assert_allclose(model.eigenvalues_, values, atol=1e-7)
    assert_allclose(model.embedding_, psi, atol=1e-5)

    near = known.new / known.new.sum(axis=1, keepdims=True)
    far = (features(known.lifted(known.Q)) - mean) @ (phi - mean).T * pi
    assert_allclose(model.transform(known.Q), (near + far) @ psi / mu, atol=1e-5)


@pytest.mark.parametrize(("n", "tolerance"), [(300, 1e-6), (700, 2e-3)])
def test_the_long_range_term_of_classes(device, n, tolerance):
    X = np.random.default_rng(0).normal(size=(n, 5))
    model = GradientDiffusionMap(5, device=device, random_state=0).fit(X, X[:, :3].argmax(axis=1))
    fitted = moved(model.fitted_, "cpu")
    rule = fitted.view.kernel.rule
    points = rule.index.points[fitted.record.distinct].astype(float)
    phi = long_range_features(points, 5, rule.lift.reach, classes=3)(points)
    _, values, psi, *_ = dense_map(model.affinity_matrix_.toarray(), phi, 5)
    assert_allclose(model.eigenvalues_, values, atol=tolerance / 100)
    assert_allclose(model.embedding_, psi, atol=tolerance)


def test_a_new_row_of_a_layout_climbs_its_neighbours_density(known):
    model = GradientLayout(**known.options).fit(known.X, known.y)
    Z = model.embedding_
    shown = f(known.X)[cdist(Z, Z).argsort(axis=1)[:, :10]].mean(axis=1)
    apart = (f(known.Q)[:, None] - shown) * known.gain / known.reach
    w = known.new * np.exp(-(apart**2) / (2 * 0.3**2))
    placed = Z[np.where(w > 0, w @ (1 / (1 + cdist(Z, Z, "sqeuclidean"))), 0).argmax(axis=1)]
    for _ in range(3):
        pull = w / (1 + cdist(placed, Z, "sqeuclidean")) ** 2
        placed = pull @ Z / pull.sum(axis=1, keepdims=True)
    pull = w / (1 + cdist(placed, Z, "sqeuclidean")) ** 2
    points = known.lifted(known.X)
    for row, shares, point in zip(placed, pull, known.lifted(known.Q), strict=True):
        shares /= shares.sum()
        centre = shares @ points
        likeness = (points - centre) @ (point - centre)
        variance = shares @ likeness**2
        most = 1.7 * np.sqrt(K / variance)
        steps = min(np.sum((point - centre) ** 2) / variance, most) * likeness
        values = (shown - shares @ shown) * known.gain / known.reach
        steps -= 0.7 * values * (shares @ (steps * values)) / (shares @ values**2 + 1e-8)
        row += (shares * steps) @ Z
    assert_allclose(model.transform(known.Q), placed, atol=1e-5)


@pytest.mark.parametrize(("outputs", "roughness"), [(1, 0.1), (3, 0.8)])
def test_the_likelihoods_gradient_equals_finite_differences(device, outputs, roughness):
    r, m = np.random.default_rng(0), 40
    z, y, w = r.normal(size=(50, 3)), r.normal(size=(50, outputs)), r.uniform(0.5, 2, 50)
    pilot = Pilot(np.arange(50)[None], y[None], w[None], m, False, 1.0)
    trial = moved(pilot, device).trial(moved(z, device), Covariance(2, roughness, 0.1))
    radius = np.sqrt(z[:m].var(axis=0).sum())

    def likelihood(points=z[:m], width=2, roughness=roughness, ridge=0.1):
        """For one output, with the signal's variance at its best value."""
        d = cdist(points, points) / (width * radius)
        C = np.exp(-d) * (1 + (1 - roughness) * d) + np.diag(ridge / w[:m])
        return (
            -(m * np.log(np.sum(y[:m] * np.linalg.solve(C, y[:m]))) + np.linalg.slogdet(C)[1]) / 2
        )

    def slope(name, at, direction=1.0):
        ahead, behind = (likelihood(**{name: at + h * direction}) for h in (1e-6, -1e-6))
        return (ahead - behind) / 2e-6

    asked, cost = trial.stretches
    expected = [slope("points", z[:m], z[:m] @ step) for step in np.eye(9).reshape(-1, 3, 3)]
    assert_allclose((asked - cost).ravel(), expected, atol=1e-5)
    expected = -2 * slope("width", 2), 2 * slope("roughness", roughness), 2 * slope("ridge", 0.1)
    assert_allclose(trial.moves[0] - trial.moves[1], expected, rtol=1e-5)
    padded = moved(np.pad(z, ((0, 0), (0, 200))), device)
    wide = moved(pilot, device).trial(padded, Covariance(2, roughness, 0.1))
    assert_allclose(wide.stretches[:, :3], trial.stretches.diagonal(axis1=1, axis2=2))
