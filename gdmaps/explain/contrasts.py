"""What sets some rows apart from the others."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.transfer import on_host
from gdmaps.errors import InputError, Parameter
from gdmaps.explain.differences import differences
from gdmaps.explain.opening import are_fitted, opened_by_column, read_rows
from gdmaps.explain.values import Column, index_of
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.tables import MISSING
from gdmaps.model.fitted import FittedModel


def contrast(model: Any, X: Any, rows: Any) -> pd.DataFrame:
    """The columns that set some rows of X apart from its other rows, the most telling first.

    It compares values, so it needs no target, and lists columns that the prediction does not use.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    rows : boolean mask, integer positions, a pandas Index, or one class
        An Index, or text, names rows of a frame. A class selects by label if X is the fitted rows,
        and otherwise by prediction; its markers are the columns that are "high".

    Returns
    -------
    DataFrame
        One row for each column that varies. `value` is "high", "low", "(missing)", or the label
        that the selection has most in excess. `effect` runs from -1 to 1: the chance that a
        selected row is above another row, less the reverse (Cliff's delta, or 2 AUC - 1). `inside`
        and `outside` are the means, or the label's shares. `p_value` is that of a rank test of
        independent rows, multiplied by the number of tests. It says whether a random selection
        might differ as much, and no more: rows chosen by their values will differ.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X)
    >>> contrast(model, X, X[:, 1] < -1)[["value", "effect"]].head(1)
       value  effect
    x1   low    -1.0
    """
    with opened_by_column(model) as fitted:
        matrix, schema = read_rows(fitted, X), fitted.space.schema
        found = differences(matrix, _selection(fitted, X, matrix, rows))
    tested = np.flatnonzero((fitted.space.spread > 0) & ~schema.roles.coded)
    indicator, behind = schema.roles.indicator, schema.behind
    # A label's absence is told as the presence of another.
    rank = np.where(np.arange(len(behind)) < schema.shown, indicator, False)
    rank = np.where(rank, found.effect, np.abs(found.effect))
    order = tested[np.argsort(-rank[tested], kind="stable")]
    best = order[np.sort(np.unique(behind[order], return_index=True)[1])]
    value = np.where(found.effect[best] < 0, "low", "high").astype(object)
    value[indicator[best]] = [label_of(schema, m) for m in best[indicator[best]].tolist()]
    table = pd.DataFrame(
        {"value": value, "effect": found.effect[best], "inside": found.inside[best]},
        np.array(schema.columns, dtype=object)[behind[best]],
    )
    table["outside"] = found.outside[best]
    table["p_value"] = np.minimum(1, 2 * len(tested) * ndtr(-np.abs(found.z[best])))
    return _with_dates(table, schema, behind[best][~indicator[best]])


def label_of(schema: Schema, m: int) -> str:
    """What a one-hot column or a flag of the matrix stands for."""
    if m >= schema.shown or schema.table is None:
        return MISSING
    j = schema.source[m]
    return schema.table.one_hot[j][m - np.searchsorted(schema.source, j)]


def _with_dates(table: pd.DataFrame, schema: Schema, numbers: np.ndarray) -> pd.DataFrame:
    """The means of dates and durations as such, and not as seconds."""
    kinds = {j: schema.table.types[j].kind for j in numbers.tolist()} if schema.table else {}
    if timed := {j: kind for j, kind in kinds.items() if kind != "number"}:
        table = table.astype({"inside": object, "outside": object})
        for j, kind in timed.items():
            name, sides = schema.columns[j], ["inside", "outside"]
            seconds = table.loc[name, sides].to_numpy(float).round()
            table.loc[name, sides] = list(Column(name, kind, seconds).plain(seconds))
    return table


def _selection(fitted: FittedModel[Any], X: Any, matrix: Matrix, rows: Any) -> np.ndarray:
    n, index = matrix.shape[0], index_of(X)
    if isinstance(rows, pd.Series) and rows.dtype.kind == "b":
        rows = (_aligned(rows, index) if hasattr(X, "iloc") else rows).fillna(False).astype(bool)
    given = np.asarray(on_host(rows))
    if given.ndim == 0:
        selected = _of_class(fitted, matrix, given.item())
    elif given.dtype.kind == "b" and given.shape == (n,):
        selected = given
    elif given.ndim == 1 and (isinstance(rows, pd.Index) or given.dtype.kind in "OUM"):
        if len(absent := pd.Index(rows).difference(index)):
            raise InputError(Parameter("rows"), f" names {absent[0]!r}, which X does not have.")
        selected = np.asarray(index.isin(rows))
    elif given.ndim == 1 and given.dtype.kind in "iu" and ((given >= -n) & (given < n)).all():
        if len(given) == n > 2 and np.isin(given, (0, 1)).all():
            given = np.flatnonzero(given)
        selected = np.bincount(given % n, minlength=n) > 0
    else:
        raise InputError(
            Parameter("rows"),
            f" must be {n} booleans, positions below {n}, names from X's index, or one class.",
        )
    if selected.all() or not selected.any():
        raise InputError(
            Parameter("rows"),
            f" selects {selected.sum()} of the {n} rows, so none are left to compare.",
        )
    return selected


def _aligned(mask: pd.Series, index: pd.Index) -> Any:
    """A mask with X's own row names in another order goes by name, as it would in pandas."""
    same = mask.index.is_unique and len(mask) == len(index) and index.isin(mask.index).all()
    return mask.loc[index] if same else mask


def _of_class(fitted: FittedModel[Any], matrix: Matrix, name: Any) -> np.ndarray:
    target = fitted.record.target
    if target is None or target.classes is None or name not in target.classes.tolist():
        raise InputError(Parameter("rows", name), " is not one of the model's classes.")
    return _classes(fitted, matrix) == target.classes.tolist().index(name)


def _classes(fitted: FittedModel[Any], matrix: Matrix) -> np.ndarray:
    """Each row's label if these are the fitted rows and it has one; otherwise its prediction."""
    known = fitted.supervised().target.y
    if not are_fitted(fitted, matrix):
        return fitted.choose(matrix)
    unknown, known = np.flatnonzero(known < 0), known.copy()
    if len(unknown):
        known[unknown] = fitted.choose(matrix[unknown])
    return known
