"""The gradient outer product and the gradient estimators."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import eigh, subspace_angles
from scipy.stats import gmean
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from benchmarks.data import from_file, standardised
from benchmarks.measure import header, neighbour_loss, row, timed
from benchmarks.tables import SMOOTHING
from gdmaps import CellField, FiniteDifferences, GradientOuterProduct, LocalLinear


def _sliced_inverse_regression(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    means = [X[rows].mean(axis=0) for rows in np.array_split(np.argsort(y), 20)]
    return eigh(np.cov(means, rowvar=False), np.cov(X, rowvar=False))[1][:, -k:]


def subspace(folder: Path) -> None:
    """Three hidden directions of 25, and real columns among 500 of noise."""
    angles = []
    for seed in range(5):
        r = np.random.default_rng(seed)
        X, truth = r.normal(size=(3000, 25)), np.linalg.qr(r.normal(size=(25, 3)))[0]
        u = X @ truth
        y = np.sin(u[:, 0]) + u[:, 1] ** 2 / 2 + np.abs(u[:, 2]) + 0.1 * r.normal(size=3000)
        found = (
            GradientOuterProduct(3, random_state=0).fit(X, y).components_.T,
            _sliced_inverse_regression(X, y, 3),
            PLSRegression(3).fit(X, y).x_weights_,
        )
        angles.append([np.degrees(subspace_angles(axes, truth).max()) for axes in found])
    header("largest angle, degrees", "gdmaps", "sliced inverse regression", "PLS")
    row("worst of five draws", *np.max(angles, axis=0))

    header("with 500 noise columns", "real columns", "leading ranks that are real", "their share")
    for name in ("concrete", "vehicle", "segment", "wine_red"):
        data = from_file(folder / f"{name}.npz")
        n, d = data.X.shape
        X = np.c_[data.X, np.random.default_rng(0).random((n, 500))]
        shares = GradientOuterProduct(random_state=0).fit(X, data.y).feature_importances_
        row(name, d, int(np.argmax(np.argsort(-shares) >= d)), shares[:d].sum())


def metrics(folder: Path, most: int) -> None:
    """Metrics as a step before 10 nearest neighbours. NCA takes classes only."""
    warnings.simplefilter("ignore")
    header("set", "G", "standardised", "LDA or PLS", "NCA", "G s", "NCA s")
    results = []
    for path in sorted(folder.glob("*.npz")):
        data = from_file(path, most)
        scaled, classes = standardised(data), data.task == "classification"
        k = min(10, data.X.shape[1], len(np.unique(data.y)) - 1)
        linear = LinearDiscriminantAnalysis(n_components=k) if classes else PLSRegression(k)

        def attempt(model: Any, given: Any, data: Any = data) -> tuple[float, float]:
            seconds = timed(model.fit, given.X, data.y)[1]
            return neighbour_loss(data, *map(model.transform, (given.X, given.X_new))), seconds

        mine = attempt(GradientOuterProduct(target_type=data.task, random_state=0), data)
        nca = NeighborhoodComponentsAnalysis(min(data.X.shape[1], 100), random_state=0)
        theirs = attempt(nca, scaled) if classes else (np.nan, np.nan)
        plain = neighbour_loss(data, scaled.X, scaled.X_new)
        results.append([mine[0], plain, attempt(linear, scaled)[0], theirs[0], mine[1], theirs[1]])
        row(data.name, *results[-1])
    shift, table = np.r_[[SMOOTHING] * 4, 0, 0], np.array(results)
    row("geometric mean", *(gmean(table + shift) - shift))
    row("classes only", *(gmean(table[~np.isnan(table[:, 3])] + shift) - shift))


def estimators() -> None:
    """Relative error of each estimator's gradients on known functions, and its seconds."""
    functions = {
        "sin 2x₀ + x₁x₂": lambda X: (
            np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2],
            np.c_[2 * np.cos(2 * X[:, 0]), X[:, 2], X[:, 1], 0 * X[:, 3:]],
        ),
        "tanh of the scaled sum": lambda X: (
            (f := np.tanh(2 * X.sum(axis=1) / X.shape[1] ** 0.5)),
            np.outer(1 - f**2, np.full(X.shape[1], 2 / X.shape[1] ** 0.5)),
        ),
    }
    sizes = [(n, 5, noise) for noise in (0.1, 0.5) for n in (500, 5000, 50_000)] + [(5000, 50, 0.1)]
    methods = CellField(), LocalLinear(), FiniteDifferences(HistGradientBoostingRegressor())
    header(
        "function", "n", "d", "noise", "CellField", "LocalLinear", "FiniteDifferences of boosting"
    )
    for name, function in functions.items():
        for n, d, noise in sizes:
            r = np.random.default_rng(0)
            X, Q = r.uniform(-1, 1, (n, d)), r.uniform(-1, 1, (500, d))
            Y, truth, cells = (
                function(X)[0][:, None] + noise * r.normal(size=(n, 1)),
                function(Q)[1],
                [],
            )
            for method in methods:
                fitted, seconds = timed(method.fit, X, Y)
                found, more = timed(fitted.jacobian, Q)
                error = np.linalg.norm(found[:, 0] - truth) / np.linalg.norm(truth)
                cells.append(f"{error:.2f} in {seconds + more:.2f} s")
            row(name, n, d, noise, *cells)
