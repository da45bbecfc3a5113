"""The caller's columns as they are read back from the matrix, and their values in words."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import dense
from gdmaps.errors import InputError, listed
from gdmaps.inputs.annotated import is_annotated
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.tables import MISSING

UNSEEN = "(unseen)"


@dataclass(frozen=True)
class Column:
    """One of the caller's columns in some rows.

    kind : as in `ColumnType`
    values : numbers, with NaN for a gap; or for labels, positions in `labels`
    """

    name: str
    kind: str
    values: np.ndarray
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema, matrix: Matrix, j: int) -> Column:
        """The j-th, which must be in use."""
        table = schema.table
        if table is None:
            name = schema.names[j] if schema.names else f"x{j}"
            return cls(name, "number", dense(matrix[:, [j]])[:, 0].astype(np.float64))
        name, own = table.columns[j], table.one_hot[j]
        start = int(np.searchsorted(table.source, j))
        block = dense(matrix[:, start : start + max(len(own), 1)])
        if not own:
            return cls(name, table.types[j].kind, block[:, 0].astype(np.float64))
        rare = tuple(table.rare[j]) if j in schema.coded else ()
        values = np.where(block.any(axis=1), block.argmax(axis=1), len(own))
        if rare:
            codes = dense(matrix[:, [schema.coded.index(j) - len(schema.coded)]])[:, 0].astype(int)
            values = np.where(codes > 0, len(own) + codes, values)
        return cls(name, "label", values, (*own, UNSEEN, *rare))

    def plain(self, values: np.ndarray) -> Any:
        """Some of its values as pandas would hold them."""
        if self.labels:
            return pd.Index(np.array(self.labels, dtype=object)[values])
        if self.kind == "date":
            return pd.to_datetime(values, unit="s").round("ms")
        return pd.to_timedelta(values, unit="s") if self.kind == "duration" else pd.Index(values)

    def words(self, values: np.ndarray) -> list[str]:
        """Some of its values, each written to the same precision whatever the others are."""
        if self.labels:
            return [self.labels[at] for at in values]
        distinct, at = np.unique(values, return_inverse=True)
        texts = [MISSING if v != v else in_words(v, self.kind) for v in distinct.tolist()]
        return [texts[i] for i in at]


def in_words(value: float, kind: str, digits: int = 4) -> str:
    """A number, or seconds as a date or a duration. Digits before the point are all kept."""
    if kind == "date":
        date = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=round(value))
        return date.isoformat(" ")[: 19 if value % 86_400 else 10]
    if kind == "duration":
        return "-" * (value < 0) + str(timedelta(seconds=round(abs(value), 3)))
    return f"{value:.{min(max(digits, len(f'{abs(value):.0f}')), 15)}g}"


def position_of(schema: Schema, column: Any) -> int:
    """Where a column that the caller names or numbers stands, if it is in use."""
    names = schema.columns
    if str(column) in names:
        j = names.index(str(column))
    elif isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        j = int(column) % len(names)
    else:
        raise InputError(
            f"There is no column {column!r}. The model has {listed(names, 8)}.", parameter="column"
        )
    if reason := schema.left_out.get(names[j]):
        raise InputError(f"Column {names[j]!r} was left out, as {reason}.", column=names[j])
    return j


def index_of(X: Any) -> Any:
    """The rows' names: a pandas frame's own, or their numbers."""
    if is_annotated(X):
        return X.obs_names
    return X.index if hasattr(X, "iloc") else pd.RangeIndex(np.shape(X)[0])
