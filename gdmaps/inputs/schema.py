"""The caller's columns: how they become a matrix, and how results return to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.device import Array, dense, namespace
from gdmaps.inputs.matrix import as_matrix, row_lengths, unit_rows
from gdmaps.inputs.tables import TableEncoding, is_table


@dataclass(frozen=True)
class Schema:
    """The number of columns given, their encoding if they came in a frame, and the metric."""

    count: int
    table: TableEncoding | None
    cosine: bool
    names: tuple[str, ...] = ()  # of an array's columns, where they are known

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the caller's columns."""
        if self.table:
            return self.table.columns
        return self.names or tuple(f"x{j}" for j in range(self.count))

    @property
    def source(self) -> np.ndarray:
        """The caller's column behind each column of the matrix."""
        return self.table.source if self.table else np.arange(self.count)

    @property
    def slots(self) -> np.ndarray:
        """Where each column of the matrix stands among `expanded`."""
        absent = np.bincount(self.source, minlength=self.count) == 0
        return np.arange(len(self.source)) + np.cumsum(absent)[self.source]

    @property
    def expanded(self) -> tuple[str, ...]:
        """The caller's columns, with a column of labels spread over one for each label."""
        if self.table is None:
            return self.columns
        names = list(self.table.names)
        for j in np.setdiff1d(np.arange(self.count), self.source)[::-1]:
            names.insert(int(np.searchsorted(self.source, j)), self.table.columns[j])
        return tuple(names)

    def matrix(self, X: Any, owner: str, least_rows: int = 1) -> Array:
        """X as checked numbers, in the caller's units."""
        if self.table is None:
            return as_matrix(X, None, least_rows, owner)
        if not is_table(X):
            import pandas as pd

            X = pd.DataFrame(dense(X))
        return as_matrix(self.table.encode(X), self.table.names, least_rows, owner)

    def metric_rows(self, matrix: Array) -> Array:
        """The rows between which distance is Euclidean."""
        return unit_rows(matrix) if self.cosine else matrix

    def pull_back(self, gradients: Array, matrix: Array) -> Array:
        """Gradients (n, q, d) with respect to `metric_rows`, as gradients in the matrix."""
        if not self.cosine:
            return gradients
        lengths = row_lengths(matrix)
        rows = namespace(gradients).nan_to_num(dense(matrix) / lengths)[:, None]
        return (gradients - (gradients * rows).sum(axis=2, keepdims=True) * rows) / lengths[:, None]

    def expand(self, values: Array) -> Array:
        """Values along the matrix's columns, along `expanded` with 0 for a column left out."""
        if self.table is None or not self.table.left_out:
            return values
        xp = namespace(values)
        result = xp.zeros((*values.shape[:-1], len(self.expanded)))
        result[..., xp.asarray(self.slots)] = values
        return result

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Values along the matrix's columns, summed under the caller's columns."""
        if self.table is None:
            return values
        present, starts = np.unique(self.source, return_index=True)
        result = np.zeros((*values.shape[:-1], self.count))
        result[..., present] = np.add.reduceat(values, starts, axis=-1)
        return result
