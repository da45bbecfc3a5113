"""Gradient estimators other than the default, and the interface that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows
from gdmaps.compute.threads import slices
from gdmaps.errors import InputError


class GradientEstimator(BaseEstimator, ABC):
    """The interface of a gradient estimator: three methods over dense float64 arrays.

    Y has shape (n_samples, n_outputs): the outputs of a regression, or one column of 0s and 1s
    for each class. gdmaps fits one clone on all the labelled rows and one without each fold, so
    that a fitted row's own label never reaches its value or gradient.

    Examples
    --------
    >>> class Plane(GradientEstimator):
    ...     def fit(self, X, Y, sample_weight=None):
    ...         self.coef_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))], Y)[0]
    ...         return self
    ...
    ...     def predict(self, X):
    ...         return X @ self.coef_[:-1] + self.coef_[-1]
    ...
    ...     def jacobian(self, X):
    ...         return np.tile(self.coef_[:-1].T, (len(X), 1, 1))
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> GradientLayout(gradient_estimator=Plane()).fit(X, X[:, 0]).skill_ > 0.99
    True
    """

    @abstractmethod
    def fit(self, X: Array, Y: Array, sample_weight: Array | None = None) -> Self:
        """Learn f.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
        Y : ndarray of shape (n_samples, n_outputs)
        sample_weight : ndarray of shape (n_samples,), optional

        Returns
        -------
        self
        """

    @abstractmethod
    def predict(self, X: Array) -> Array:
        """The values of f.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_outputs)
        """

    @abstractmethod
    def jacobian(self, X: Array) -> Array:
        """The Jacobians of f.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, n_features)
        """


class LocalLinear(GradientEstimator):
    """Weighted linear regression around each point: the classic estimator.

    Parameters
    ----------
    n_neighbors : int, optional
        Rows in each fit, nearest in standardised columns. By default 30 + 5 n_features.
    ridge : float, default=1e-3
        Penalty on the slopes, relative to the neighbours' mean variance.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> LocalLinear().fit(X, X @ [[3.0], [-1.0]]).jacobian(X[:1]).round(1)
    array([[[ 3., -1.]]])
    """

    def __init__(self, n_neighbors: int | None = None, ridge: float = 1e-3) -> None:
        self.n_neighbors = n_neighbors
        self.ridge = ridge

    def fit(self, X: Array, Y: Array, sample_weight: Array | None = None) -> Self:
        self.centre_, self.unit_ = X.mean(axis=0), _spread(X)
        self.points_, self.targets_ = (X - self.centre_) / self.unit_, Y.reshape(len(X), -1)
        self.weights_ = np.ones(len(X)) if sample_weight is None else sample_weight
        return self

    def predict(self, X: Array) -> Array:
        return self._coefficients(X)[:, 0]

    def jacobian(self, X: Array) -> Array:
        return self._coefficients(X)[:, 1:].swapaxes(1, 2) / self.unit_

    def _coefficients(self, X: Array) -> Array:
        (n, d), points = self.points_.shape, (X - self.centre_) / self.unit_
        k = min(n, self.n_neighbors or 30 + 5 * d)
        distances, index = NearestNeighbors(n_neighbors=k).fit(self.points_).kneighbors(points)
        reach = 1.2 * distances[:, -1:] + 1e-12
        weights = (1 - (distances / reach) ** 2) * self.weights_[index]

        def solve(rows: slice) -> Array:
            steps = self.points_[index[rows]] - points[rows, None]
            design = np.concatenate([np.ones_like(steps[:, :, :1]), steps], axis=2)
            weighted = (design * weights[rows, :, None]).swapaxes(1, 2)
            normal, slopes = weighted @ design, np.arange(1, d + 1)
            variance = normal[:, slopes, slopes].mean(axis=1, keepdims=True)
            normal[:, slopes, slopes] += self.ridge * variance + 1e-12
            return np.linalg.solve(normal, weighted @ self.targets_[index[rows]])

        return map_rows(solve, points, k * (d + 1))


class FiniteDifferences(GradientEstimator):
    """Central differences of any scikit-learn regressor or classifier.

    Parameters
    ----------
    model : estimator
        A classifier needs `predict_proba`. Give it a `random_state` to make fits repeat.
    step : float, default=0.25
        In standard deviations of each column. Trees are flat between their splits and need a
        step this wide; a smooth model can take a smaller one.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> FiniteDifferences(LinearRegression()).fit(X, X @ [[3.0], [-1.0]]).jacobian(X[:1]).round(1)
    array([[[ 3., -1.]]])
    """

    def __init__(self, model: Any, step: float = 0.25) -> None:
        self.model = model
        self.step = step

    def fit(self, X: Array, Y: Array, sample_weight: Array | None = None) -> Self:
        Y = Y.reshape(len(X), -1)
        model, y, options = clone(self.model), Y[:, 0] if Y.shape[1] == 1 else Y, {}
        uneven = sample_weight is not None and np.ptp(sample_weight) > 0
        if uneven and has_fit_parameter(model, "sample_weight"):
            options = {"sample_weight": sample_weight}
        if is_classifier(model):
            if not np.isin(Y, (0, 1)).all() or not hasattr(model, "predict_proba"):
                raise InputError(
                    f"{type(model).__name__} cannot supply gradients here: a classifier needs "
                    "predict_proba and a target of classes. Use a regressor.",
                    parameter="gradient_estimator",
                )
            self.outputs_, y = np.unique(Y, axis=0, return_inverse=True)
            y = y.ravel()
        elif y.ndim > 1 and not get_tags(model).target_tags.multi_output:
            model = MultiOutputRegressor(model)
        self.model_, self.steps_ = model.fit(X, y, **options), self.step * _spread(X)
        return self

    def predict(self, X: Array) -> Array:
        if is_classifier(self.model_):
            return self.model_.predict_proba(X) @ self.outputs_
        return self.model_.predict(X).reshape(len(X), -1)

    def jacobian(self, X: Array) -> Array:
        return central_differences(self.predict, X, self.steps_)


class KnownFunction(GradientEstimator):
    """A function that the caller already has. Nothing is fitted.

    Parameters
    ----------
    function : callable
        From (n_samples, n_features) to (n_samples,) or (n_samples, n_outputs), in y's units.
        For classes it gives a probability for each, or for the second of two.
    gradient : callable, optional
        From the same rows to (n_samples, n_features) or (n_samples, n_outputs, n_features).
        By default, central differences of the function.

    Examples
    --------
    >>> X = np.array([[1.0], [2.0]])
    >>> KnownFunction(np.square).fit(X, X**2).jacobian(X).round(3).ravel()
    array([2., 4.])
    """

    def __init__(
        self, function: Callable[..., Any], gradient: Callable[..., Any] | None = None
    ) -> None:
        self.function = function
        self.gradient = gradient

    def fit(self, X: Array, Y: Array, sample_weight: Array | None = None) -> Self:
        self.steps_, self.complement_ = 1e-5 * _spread(X), False
        given, wanted = self.predict(X[:2]).shape[1], Y.reshape(len(X), -1).shape[1]
        self.complement_ = given == 1 and wanted == 2 and bool((Y.sum(axis=1) == 1).all())
        if given != wanted and not self.complement_:
            raise InputError(
                f"The function gives {given} value(s) for a row, but the target has {wanted}. "
                "It must return the target's values; pass its Jacobian as "
                "KnownFunction(function, gradient), or to fit as gradients=.",
                parameter="gradient_estimator",
            )
        return self

    def predict(self, X: Array) -> Array:
        values = _finite(self.function(X), "function").reshape(len(X), -1)
        return np.hstack([1 - values, values]) if self.complement_ else values

    def jacobian(self, X: Array) -> Array:
        if self.gradient is None:
            return central_differences(self.predict, X, self.steps_)
        jacobians = _finite(self.gradient(X), "gradient").reshape(len(X), -1, X.shape[1])
        return np.hstack([-jacobians, jacobians]) if self.complement_ else jacobians


def central_differences(f: Callable[[Array], Array], X: Array, steps: Array) -> Array:
    """Jacobians (n, c, d) of f, with many shifted rows in each call."""
    (n, d), parts = X.shape, []
    for columns in slices(d, 2**21 // (n * d)):
        shifts = np.zeros((columns.stop - columns.start, 1, d))
        np.fill_diagonal(shifts[:, 0, columns], steps[columns])
        change = f((X + shifts).reshape(-1, d)) - f((X - shifts).reshape(-1, d))
        parts.append(change.reshape(len(shifts), n, -1) / (2 * steps[columns, None, None]))
    return np.concatenate(parts).transpose(1, 2, 0)


def as_gradient_estimator(given: Any) -> GradientEstimator:
    """Wrap a bare scikit-learn model or function."""
    if isinstance(given, GradientEstimator):
        return given
    return FiniteDifferences(given) if hasattr(given, "fit") else KnownFunction(given)


def _spread(X: Array) -> Array:
    return np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)


def _finite(result: Any, name: str) -> Array:
    array = np.asarray(result, dtype=np.float64)
    if not np.isfinite(array).all():
        raise InputError(
            f"The given {name} returned NaN or infinity. It must be finite near X.",
            parameter="gradient_estimator",
        )
    return array
