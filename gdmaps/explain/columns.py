"""Which columns drive the target, and where each grows in the picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.transfer import on_host
from gdmaps.explain.opening import opened
from gdmaps.gradients.importance import shares


@dataclass(frozen=True, eq=False)
class ByColumn:
    """Numbers whose last axis runs over named columns. NumPy reads it as `values`.

    Attributes
    ----------
    columns : tuple of str
        The names, by which it can be indexed.
    values : ndarray of shape (n_columns,) or (n, n_columns)
        The numbers.
    index : ndarray of shape (n,) or None
        Names for the first axis, such as the classes.
    informative : bool
        False for the importances of a model that has no skill. They are equal, and `top` is empty.

    Examples
    --------
    >>> shares = ByColumn(("age", "dose"), np.array([0.25, 0.75]))
    >>> float(shares["age"]), shares.top(1)
    (0.25, {'dose': 0.75})
    """

    columns: tuple[str, ...]
    values: np.ndarray
    index: np.ndarray | None = None
    informative: bool = True

    def __getitem__(self, column: str) -> Any:
        if column not in self.columns:
            raise KeyError(f"There is no column {column!r}.")
        return self.values[..., self.columns.index(column)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def top(self, count: int = 5) -> dict[str, float]:
        """The columns of the largest values, averaged over the first axis if there are two.

        Parameters
        ----------
        count : int, default=5

        Returns
        -------
        dict of str to float
            The largest first.
        """
        means = self.values.reshape(-1, len(self.columns)).mean(axis=0)
        leading = np.argsort(-means, kind="stable")[: count if self.informative else 0]
        return {self.columns[j]: float(means[j]) for j in leading}

    def to_pandas(self) -> Any:
        """The same numbers under pandas' labels.

        Returns
        -------
        Series or DataFrame
            A DataFrame if the values have two axes.
        """
        import pandas as pd

        if self.values.ndim == 1:
            return pd.Series(self.values, list(self.columns))
        return pd.DataFrame(self.values, self.index, list(self.columns))


def importances(model: Any, X: Any = None) -> ByColumn:
    """Each column's share of the target's squared gradient, per deviation of the column.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features), optional
        Fitted rows or new ones, for which the shares are to hold. Without X they are
        `feature_importances_`.

    Returns
    -------
    ByColumn of shape (n_features,)
        It sums to 1. If the target cannot be predicted, the columns share equally.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> list(importances(model, X[:50]).top(1))
    ['x2']
    """
    with opened(model) as fitted:
        predictor, space = fitted.supervised(), fitted.space
        values = predictor.importances if X is None else predictor.importances_over(space.read(X))
    return ByColumn(space.schema.columns, values.copy(), None, fitted.predictable)


def local_importances(model: Any, X: Any) -> ByColumn:
    """The importances at each row.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)

    Returns
    -------
    ByColumn of shape (n_samples, n_features)
        Each row sums to 1.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> local_importances(model, X[:4]).values.shape
    (4, 3)
    """
    with opened(model) as fitted:
        space = fitted.space
        squares = fitted.supervised().squares_by_column(space.read(X))
    varies = space.schema.gather(1.0 * (space.spread > 0)) > 0
    return ByColumn(
        space.schema.columns, shares(squares * fitted.predictable, varies), None, fitted.predictable
    )


def class_importances(model: Any, X: Any) -> ByColumn:
    """The importances for each class's probability, or for each output.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        The rows for which the shares are to hold.

    Returns
    -------
    ByColumn of shape (n_classes, n_features)
        Its index is `classes_`.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> class_importances(model, X)["x2"].round(1)
    array([1., 1.])
    """
    with opened(model) as fitted:
        predictor = fitted.supervised()
        values = predictor.importances_by_output(fitted.space.read(X))
    return ByColumn(
        fitted.space.schema.columns, values, predictor.target.classes, fitted.predictable
    )


def column_directions(model: Any, X: Any, positions: Any = None) -> ByColumn:
    """The direction in the picture along which each column grows.

    It is that of the least-squares plane of the column over the picture. A picture is not linear,
    so pass the rows of one group for a sharper answer.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    positions : array of shape (n_samples, n_components), optional
        `model.transform(X)`, if you have it already.

    Returns
    -------
    ByColumn of shape (n_components, n_columns)
        Along `gradient_columns_`. A direction's length is how well the plane fits: a correlation
        from 0 to 1.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> bool(np.linalg.norm(column_directions(model, X)["x2"]) > 0.7)
    True
    """
    Z = np.asarray(on_host(model.transform(X) if positions is None else positions), np.float64)
    with opened(model) as fitted:
        schema, columns = fitted.space.schema, fitted.space.scaled_columns(fitted.space.read(X))
    if is_sparse(columns):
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
    return ByColumn(schema.expanded, schema.expand(directions))
