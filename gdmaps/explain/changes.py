"""Which columns of new rows differ from the fitted ones, and how."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from gdmaps.compute.lazy import is_lazy
from gdmaps.explain.comparing import Change, changes
from gdmaps.explain.opening import opened, read_rows, rows_of
from gdmaps.inputs.annotated import is_annotated
from gdmaps.model.fitted import FittedModel
from gdmaps.model.query import Query
from gdmaps.novelty.calibration import FLAGGED
from gdmaps.novelty.outside import Outside

MOST_COMPARED, COMPARED_ENTRIES = 20_000, 2**24
MOST_TOLD = 10
MANY_OUTSIDE = 0.08  # the fit's own share is known only so well


@dataclass(frozen=True, eq=False)
class Drift:
    """How new rows differ from the fitted ones. It is true if they do. Print it for the words.

    Attributes
    ----------
    changes : tuple of (column, size, description)
        A column may have several. The size is the share of rows that would have to change back.
    rows : int
        How many new rows were compared.
    outside : float
        The share of them whose `outside_score` is above 1.
    many_outside : bool
        Whether that is more than rows like the fitted ones would give.
    compared : bool
        False for a model of precomputed distances, or one saved in format version 1. Neither holds
        a summary of columns.
    """

    changes: tuple[Change, ...]
    rows: int
    outside: float
    many_outside: bool
    compared: bool

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that differ, the most changed first."""
        return tuple(dict.fromkeys(change.column for change in self.changes))

    def __bool__(self) -> bool:
        return bool(self.changes) or self.many_outside

    def __str__(self) -> str:
        count, lines = len(self.columns), []
        if not self.compared:
            lines.append(
                "This model holds no summary of its columns. Fit on columns to compare them."
            )
        elif not count:
            lines.append("No column of the new rows differs from the fitted ones.")
        else:
            lines.append(
                f"The new rows differ from the fitted ones in {count:,} column{'s' * (count > 1)}:"
            )
            lines += [f"  {each.column!r} {each.description}." for each in self.changes[:MOST_TOLD]]
            if more := count - len({each.column for each in self.changes[:MOST_TOLD]}):
                lines.append(f"  And {more:,} more.")
        if self.many_outside:
            lines.append(
                f"{self.outside:.0%} of the new rows lie outside the fitted data, against "
                f"{FLAGGED:.0%} of rows like the fitted ones."
            )
        return "\n".join(lines)

    __repr__ = __str__

    def to_pandas(self) -> Any:
        """Every change, as a table.

        Returns
        -------
        DataFrame
            With the columns `column`, `size` and `description`.
        """
        return pd.DataFrame(list(self.changes), columns=["column", "size", "description"])


def drift(model: Any, X: Any) -> Drift:
    """Compare new rows with the fitted ones, column by column.

    A change is told if it concerns a twentieth of the rows or more, and is beyond chance for so
    many rows and columns. Rows like the fitted ones raise a false alarm at most one time in twenty.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Of more than 20,000 rows, or fewer if X is very wide, a random sample is compared.

    Returns
    -------
    Drift

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(600, 3))
    >>> model = GradientLayout(random_state=0).fit(X[:300], X[:300, 2] > 0)
    >>> bool(drift(model, X[300:])), drift(model, X[300:] + [0, 1, 0]).columns
    (False, ('x1',))
    """
    with opened(model) as fitted:
        if not is_lazy(X) and len(shape := np.shape(X)) == 2:
            X = _cut(X, _compared(fitted, shape[0]))
        rows = Query(fitted, read_rows(fitted, own := fitted.matched(X)), None)
        return drift_of(rows, fitted.outside_score(rows.matrix), own, X)


def drift_of(rows: Query, scores: Any, X: Any, given: Any) -> Drift:
    """The same for rows that are read already, and have these outside scores.

    X : the caller's rows in the fitted columns; given : those rows as they came
    """
    fitted, some = rows.fitted, _compared(rows.fitted, rows.matrix.shape[0])
    compared = fitted.space.sample is not None and fitted.space.schema.has_columns
    found = changes(fitted.space, _cut(X, some), _cut(rows.matrix, some)) if compared else ()
    source = fitted.space.schema.anndata
    if is_annotated(given) and source is not None and source.use_rep is None:
        found = tuple(each for each in found if each.column in given.var_names)  # if measured
    n, outside = rows.matrix.shape[0], int((scores > 1).sum())
    many = isinstance(fitted.outside, Outside) and bdtrc(outside - 1, n, MANY_OUTSIDE) < 1e-3
    return Drift(found, n, outside / n, bool(many), compared)


def _compared(fitted: FittedModel[Any], n: int) -> np.ndarray | None:
    """A random sample of n rows, if they are too many."""
    most = int(np.clip(COMPARED_ENTRIES // fitted.space.schema.count, 2000, MOST_COMPARED))
    return np.sort(np.random.default_rng(0).permutation(n)[:most]) if n > most else None


def _cut(X: Any, rows: np.ndarray | None) -> Any:
    return X if rows is None else rows_of(X, rows)
