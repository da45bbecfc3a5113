"""Which columns drive the target, and where each grows in the picture."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.compute.threads import run_all, slices
from gdmaps.compute.transfer import on_host
from gdmaps.explain.by_column import ByColumn
from gdmaps.explain.differences import shifts
from gdmaps.explain.opening import as_sample, background, opened_by_column, read_rows
from gdmaps.explain.reasoning import Reasoner
from gdmaps.model.fitted import FittedModel
from gdmaps.model.importance import Importances, squared_slopes
from gdmaps.model.subspace import MOST_CLASSES

CHANGES = 16_384
FAINT = 0.01  # the squared shift of a column that tells only beside others
USUAL_ROWS, CLASS_SAMPLE = 512, 8192


def importances(model: Any, X: Any = None) -> ByColumn:
    """Each column's share of the squared change in prediction when it takes another row's value.

    A fitted row's changes are judged by the model that left it out.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features), optional
        Fitted rows or new ones, at least two, among which values are exchanged. Without X the
        shares are `feature_importances_`.

    Returns
    -------
    ByColumn of shape (n_features,)
        It sums to 1, and has an `interval`. If the target cannot be predicted, the columns share
        equally.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> list(importances(model, X[:50]).top(1))
    ['x2']
    """
    with opened_by_column(model) as fitted:
        predictor, space = fitted.supervised(), fitted.space
        found = predictor.importances
        if X is not None:
            sample = as_sample(fitted, read_rows(fitted, X))
            found = Importances.of(space, predictor.field, sample, CHANGES)
            if len(sample.distinct) == 1:  # it has no other row to take a value from
                found = Importances(local_importances(model, X).values[0], None)
    columns, interval = space.schema.columns, None
    if found.interval is not None:
        interval = pd.DataFrame(found.interval.T.copy(), columns, ["low", "high"])
    return ByColumn(columns, found.shares.copy(), None, fitted.predictable, interval)


def sensitivities(model: Any, X: Any = None) -> ByColumn:
    """The diagonal of G, by which Wu et al. select variables: mean squared gradients, as shares.

    Each is per deviation of its column. A slope says little of a label, a step or a count that is
    mostly 0, so for tables prefer `importances`.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features), optional
        The rows to average over. By default a sample of the fitted ones.

    Returns
    -------
    ByColumn of shape (n_features,)
        It sums to 1. If the target cannot be predicted, the columns share equally.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> list(sensitivities(model).top(1))
    ['x2']
    """
    with opened_by_column(model) as fitted:
        predictor, space = fitted.supervised(), fitted.space
        matrix = background(fitted, None).matrix if X is None else read_rows(fitted, X)
        total, weights = np.zeros(len(space.spread)), np.ones(matrix.shape[0])
        for part in predictor.weighted_gradients(matrix, weights, MOST_CLASSES):
            total[: part.shape[1]] += (part * part).sum(axis=0)
    return _as_shares(fitted, space.schema.gather(total))


def local_importances(model: Any, X: Any) -> ByColumn:
    """The importances at each row: each column's is spread over the rows by its squared slope.

    They tell what a row's prediction is sensitive to. For what made it, see `contributions`.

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
    with opened_by_column(model) as fitted:
        predictor, space, matrix = fitted.supervised(), fitted.space, read_rows(fitted, X)

        def squares(rows: Matrix) -> np.ndarray:
            at = space.locate(rows)
            folds = predictor.field.folds_at(at.X, at.distinct)
            slopes = squared_slopes(space, predictor.field, rows, folds)
            return space.schema.gather(slopes * space.spread**2)

        usual = squares(background(fitted, matrix).matrix[:USUAL_ROWS]).mean(axis=0)
        factors = predictor.importances.shares / np.where(usual > 0, usual, np.inf)
        shares = np.empty((matrix.shape[0], len(factors)))

        def fill(rows: slice) -> None:
            shares[rows] = _as_shares(fitted, squares(matrix[rows]) * factors).values

        run_all(fill, slices(len(shares), int(np.clip(2**20 // len(factors), 16, 2048))))
    return ByColumn(space.schema.columns, shares, None, fitted.predictable)


def class_importances(model: Any, X: Any) -> ByColumn:
    """For each class, the columns that mark its rows and raise its probability there.

    A column's mean contribution is weighted by how far the class stands out in it. For an output,
    the shares are those in the variance of its prediction. `contrast` gives the markers that the
    prediction has no need of, too.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        The rows for which the shares are to hold. They are taken to be of their predicted class.

    Returns
    -------
    ByColumn of shape (n_classes, n_features)
        Its index is `classes_`, each row sums to 1, and `signs` tells which columns are high.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> shares = class_importances(model, X)
    >>> shares["x2"].round(1), shares.signs[:, 2]
    (array([1., 1.]), array([-1,  1]))
    """
    with opened_by_column(model) as fitted:
        target, schema = fitted.supervised().target, fitted.space.schema
        matrix, classes = read_rows(fitted, X), target.classes is not None
        reasoner = Reasoner.of(fitted, matrix)
        sample = as_sample(fitted, matrix, CLASS_SAMPLE).matrix
        response = fitted.respond(sample)
        most = int(np.clip(CLASS_SAMPLE // 4 // target.width, 8, 512))
        chosen = [_typical(response, k, most, classes) for k in range(target.width)]
        rows, sizes = np.concatenate(chosen), np.array([len(each) for each in chosen])
        outputs = np.repeat(np.arange(target.width), sizes)
        weights = 1 / sizes[outputs]
        if not classes:
            weights *= response[rows, outputs] - reasoner.baselines[outputs]
        shares = reasoner.sums(sample[rows], outputs, outputs, weights).clip(0)
        pulls = sp.csr_array((weights, (outputs, rows)), (target.width, len(response)))
        rises = shifts(fitted.space, sample, pulls)
    if classes:
        shares *= schema.gather(rises**2) + FAINT
    signs = np.sign(schema.gather(rises * ~(schema.roles.indicator | schema.roles.coded)))
    signs = signs.astype(int) * fitted.predictable
    return replace(_as_shares(fitted, shares), index=target.classes, signs=signs)


def _typical(response: np.ndarray, k: int, most: int, is_class: bool) -> np.ndarray:
    """Some rows; for a class, of those predicted to be of it, or else those most likely to be."""
    if not is_class:
        return np.arange(min(most, len(response)))
    own = np.flatnonzero(response.argmax(axis=1) == k)
    return own[:most] if len(own) >= 8 else np.argsort(-response[:, k], kind="stable")[:8]


def _as_shares(fitted: FittedModel[Any], sizes: np.ndarray) -> ByColumn:
    """Rows that sum to 1. Without skill, or where the field is flat, the columns share equally."""
    told = (sizes.sum(axis=-1, keepdims=True) > 0) & fitted.predictable
    sizes = np.where(told, sizes, fitted.space.varying)
    shares = sizes / sizes.sum(axis=-1, keepdims=True)
    return ByColumn(fitted.space.schema.columns, shares, None, fitted.predictable)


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
    with opened_by_column(model) as fitted:
        schema, columns = fitted.space.schema, fitted.space.scaled_columns(fitted.read(X))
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
