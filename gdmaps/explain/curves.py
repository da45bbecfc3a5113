"""How the prediction moves along one column."""

from typing import Any

import numpy as np
import pandas as pd

from gdmaps.explain.opening import as_sample, background, opened_by_column, output_of, read_rows
from gdmaps.explain.values import Column, position_of
from gdmaps.model.changes import responses_when_changed

STOPS, MOST_LABELS = 21, 64
EFFECT_ROWS = 512


def effects(model: Any, X: Any, column: Any, output: Any = None) -> pd.DataFrame:
    """The mean prediction of X's rows if one column had each of its values, and its spread.

    A fitted row is judged by the model that left it out. The other columns stay as they are, so
    where they nearly fix this one, some of the rows tried are unlike any real one. If the target
    cannot be predicted, every effect is 0.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Of more than 512 rows, a random sample is used.
    column : str or int
        Its name or position.
    output : class or int, optional
        A class, or the position of an output. By default the second of two classes, or all.

    Returns
    -------
    DataFrame
        Indexed by the column's values among the fitted rows: up to 21 numbers from the 1st to the
        99th percentile and NaN for a gap, or the 64 commonest labels. With several outputs, those
        are an outer level. `prediction` is the mean, and `effect` that less the mean over the
        values. A tenth of the rows have an effect below `low`, and a tenth above `high`: the two
        differ where the column interacts with others. `share` of the fitted rows have about this
        value.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, 2 * X[:, 0] + X[:, 1])
    >>> curve = effects(model, X, "x0")
    >>> round(float(np.polyfit(curve.index, curve.effect, 1)[0]), 1)
    2.0
    """
    with opened_by_column(model) as fitted:
        predictor, space, matrix = fitted.supervised(), fitted.space, read_rows(fitted, X)
        target, j = predictor.target, position_of(space.schema, column)
        asked, sample = output_of(target, output), background(fitted, matrix)
        values = Column.of(space.schema, sample.matrix, j)
        donors, shares = _stops(values)
        rows = as_sample(fitted, matrix, int(np.clip(2**16 // target.width, 32, EFFECT_ROWS)))
        n = len(rows.distinct)
        folds = predictor.field.folds_at(space.schema.metric_rows(rows.matrix), rows.distinct)
        own = rows.matrix, folds, np.tile(np.arange(n), len(donors))
        given = sample.matrix, np.repeat(donors, n)
        found = responses_when_changed(
            space, predictor.field, own, given, np.full(n * len(donors), j)
        )
    curves = target.bounded(found).reshape(len(donors), n, -1)
    levels = np.tensordot(shares, curves, 1)
    moves = (curves - levels) * fitted.predictable
    low, high = np.quantile(moves, [0.1, 0.9], axis=1)
    index, effect = values.plain(values.values[donors]).rename(values.name), moves.mean(axis=1)
    table = {"prediction": levels.mean(axis=0) + effect, "effect": effect, "low": low, "high": high}

    def frame(k: int) -> pd.DataFrame:
        return pd.DataFrame({name: v[:, k] for name, v in table.items()}, index).assign(
            share=shares
        )

    if asked is not None:
        return frame(asked)
    names = range(target.width) if target.classes is None else target.classes.tolist()
    return pd.concat([frame(k) for k in range(target.width)], keys=names, names=["output"])


def _stops(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """A row that has each value to try, and the share of rows that the value stands for."""
    values, first, counts = np.unique(column.values, return_index=True, return_counts=True)
    if column.labels:
        chosen = np.argsort(-counts, kind="stable")[:MOST_LABELS]
        return first[chosen], counts[chosen] / counts[chosen].sum()
    known = int((values == values).sum())  # NaN goes last
    chosen = np.arange(known)
    if known > STOPS:
        # Spaced by rows and by distinct values alike, which serves a column that is mostly 0.
        places = (np.cumsum(counts[:known]) / counts[:known].sum(), (chosen + 1) / known)
        ends = np.searchsorted(places[0], [0.01, 0.99])
        along = np.add(*places)
        chosen = np.unique(
            np.searchsorted(along, np.linspace(along[ends[0]], along[ends[1]], STOPS)).clip(
                max=ends[1]
            )
        )
    nearest = np.searchsorted((values[chosen][1:] + values[chosen][:-1]) / 2, values[:known])
    sizes = np.r_[np.bincount(nearest, counts[:known], len(chosen)), counts[known:]]
    return np.r_[first[chosen], first[known:]], sizes / sizes.sum()
