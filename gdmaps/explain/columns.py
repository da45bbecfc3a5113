"""Which columns drive the target, and where each grows in the picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.transfer import on_host
from gdmaps.explain.fitted import Fitted
from gdmaps.gradients.importance import shares


@dataclass(frozen=True, eq=False)
class ByColumn:
    """Numbers whose last axis runs over named columns. NumPy reads it as `values`.

    Attributes
    ----------
    columns : tuple of str
    values : ndarray of shape (n_columns,) or (n, n_columns)
    index : ndarray of shape (n,) or None
        Names for the first axis, such as the classes.
    """

    columns: tuple[str, ...]
    values: np.ndarray
    index: np.ndarray | None = None

    def __getitem__(self, column: str) -> Any:
        if column not in self.columns:
            raise KeyError(f"There is no column {column!r}.")
        return self.values[..., self.columns.index(column)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def top(self, count: int = 5) -> dict[str, float]:
        """The columns of the largest values, averaged over the first axis if there are two."""
        means = self.values.reshape(-1, len(self.columns)).mean(axis=0)
        return {self.columns[j]: float(means[j]) for j in np.argsort(-means, kind="stable")[:count]}

    def to_pandas(self) -> Any:
        """A Series, or a DataFrame if the values have two axes."""
        import pandas as pd

        if self.values.ndim == 1:
            return pd.Series(self.values, list(self.columns))
        return pd.DataFrame(self.values, self.index, list(self.columns))


def importances(model: Any, X: Any = None) -> ByColumn:
    """Each column's share of the target's squared gradient, per deviation of the column.

    Without X these are `feature_importances_`. With X, fitted rows or new ones, they hold for
    that selection of rows.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> list(importances(model, X[:50]).top(1))
    ['x2']
    """
    fitted = Fitted(model)
    fitted.model._fitted_field()
    if X is None:
        return ByColumn(fitted.schema.columns, model.feature_importances_.copy())
    total = fitted.total(lambda rows: fitted.model._squared_gradients(rows).sum(axis=0), X, 4)
    return ByColumn(fitted.schema.columns, fitted.model._shares(total))


def local_importances(model: Any, X: Any) -> ByColumn:
    """The importances at each row of X, as (n_samples, n_columns). Each row sums to 1."""
    fitted = Fitted(model)
    varies = fitted.schema.gather(1.0 * (fitted.model._spread > 0)) > 0
    return ByColumn(fitted.schema.columns, shares(fitted.squares(X), varies))


def class_importances(model: Any, X: Any) -> ByColumn:
    """The importances for each class's probability, or each output, over the rows of X."""
    fitted = Fitted(model)
    inner, target = fitted.model, fitted.model._target()
    total = fitted.total(lambda rows: inner._squares_by_output(rows).sum(axis=0), X, target.width)
    return ByColumn(fitted.schema.columns, inner._shares(total), target.classes)


def column_directions(model: Any, X: Any, positions: Any = None) -> ByColumn:
    """The direction in the picture along which each column grows, as (n_components, n_columns).

    It is that of the least-squares plane of the column over the picture, and its length is how
    well the plane fits: a correlation from 0 to 1. A picture is not linear, so pass the rows of
    one group for a sharper answer. `positions` saves working out `model.transform(X)`.
    """
    fitted = Fitted(model)
    Z = np.asarray(on_host(model.transform(X) if positions is None else positions), np.float64)
    columns = fitted.model._geometry.projection.warp(
        fitted.schema.metric_rows(fitted.model._read_new(X))
    )
    if sp.issparse(columns):
        variance = (columns**2).mean(axis=0) - columns.mean(axis=0) ** 2
    else:
        variance = columns.var(axis=0)
    Z = Z - Z.mean(axis=0)
    covariance = (columns.T @ Z).T / len(Z)
    slopes = np.linalg.pinv(Z.T @ Z / len(Z)) @ covariance
    fit = np.sqrt(
        (slopes * covariance).sum(axis=0).clip(0) / np.where(variance > 1e-20, variance, np.inf)
    )
    directions = slopes / np.maximum(np.linalg.norm(slopes, axis=0), 1e-300) * fit
    return ByColumn(fitted.schema.expanded, fitted.schema.expand(directions))
