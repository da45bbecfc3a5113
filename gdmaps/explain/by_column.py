"""Numbers under the caller's column names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

MOST_PRINTED = 15


@dataclass(frozen=True, eq=False, repr=False)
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
    interval : DataFrame or None
        From `importances`, the `low` and `high` ends of a 95% interval for each column.
    signs : ndarray of shape (n, n_columns) or None
        From `class_importances`: 1 where the column is high in the class, or rises with the output,
        and -1 for the reverse. It is 0 for a column of labels.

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
    interval: pd.DataFrame | None = None
    signs: np.ndarray | None = None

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
        if self.values.ndim == 1:
            return pd.Series(self.values, list(self.columns))
        return pd.DataFrame(self.values, self.index, list(self.columns))

    def __repr__(self) -> str:
        if not self.informative:
            return "The target cannot be predicted, so no column is shown to drive it."
        if self.signs is not None:
            names = range(len(self.values)) if self.index is None else self.index
            return "\n".join(f"{name}: {self._leading(k)}" for k, name in enumerate(names))
        if self.values.ndim == 2:
            return repr(self.to_pandas().round(3))
        table = self.to_pandas().rename("share").to_frame()
        table = table if self.interval is None else pd.concat([table, self.interval], axis=1)
        table = table.sort_values("share", ascending=False, kind="stable")
        lines = [table[:MOST_PRINTED].to_string(float_format="{:.1%}".format)]
        if len(rest := table["share"][MOST_PRINTED:]):
            lines.append(f"And {len(rest):,} more, with {rest.sum():.1%} in all.")
        return "\n".join(lines)

    def _leading(self, k: int) -> str:
        assert self.signs is not None
        shares, words = self.values[k], ("", "high ", "low ")
        top = (j for j in np.argsort(-shares, kind="stable")[:5] if shares[j] >= 0.005)
        return ", ".join(f"{words[self.signs[k, j]]}{self.columns[j]} {shares[j]:.0%}" for j in top)
