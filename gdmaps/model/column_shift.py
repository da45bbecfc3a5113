"""A new batch's offset in the caller's own columns, which the field and the signs then read."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.compute.device import dense
from gdmaps.compute.threads import slices
from gdmaps.inputs.warp import filled, sparse_filled
from gdmaps.model.space import InputSpace

MOST_SHIFTED = 4096  # columns; a sparse row gains an entry for each
SHIFTED_ENTRIES = 2**23  # at a time
WILD = 100  # spans of the fitted values, beyond which a value sways the mean no further


@dataclass(frozen=True)
class ColumnShift:
    """What to take from some columns of the matrix. No value is moved out past `low` or `high`."""

    columns: np.ndarray
    shifts: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(
        cls, space: InputSpace, new: Matrix, weights: np.ndarray, fitted_weights: np.ndarray
    ) -> ColumnShift:
        """From the weighted means of the new rows and of the space's sample. Labels stay."""
        assert space.sample is not None
        warp, roles = space.geometry.projection.warp, space.schema.roles
        low, high = warp.knots[:, 0], warp.knots[:, -1]
        least, most = low - WILD * (high - low), high + WILD * (high - low)

        def mean(rows: Matrix, shares: np.ndarray) -> np.ndarray:
            if not is_sparse(rows):
                return shares @ filled(rows, warp.fill).clip(least, most)
            values = sparse_filled(rows, warp.fill).data.clip(
                least[rows.indices], most[rows.indices]
            )
            return shares @ sp.csr_array((values, rows.indices, rows.indptr), rows.shape)

        shifts = mean(new, weights) - mean(space.sample.matrix, fitted_weights)
        free = np.flatnonzero((space.spread > 0) & ~roles.indicator & ~roles.coded)
        largest = np.argsort(-np.abs(shifts[free]) / space.spread[free], kind="stable")
        columns = np.sort(free[largest[:MOST_SHIFTED]])
        return cls(columns, shifts[columns], low[columns], high[columns])

    def blocks(self, count: int) -> list[slice]:
        """Of so many rows, those to shift at a time."""
        return slices(count, SHIFTED_ENTRIES // (1 + len(self.columns)))

    def __call__(self, matrix: Matrix) -> Matrix:
        """The rows less the shifts. Sparse ones that would fill up become dense."""
        values = dense(matrix[:, self.columns]).astype(np.result_type(matrix.dtype, np.float32))
        ends = np.minimum(values, self.low), np.maximum(values, self.high)
        moved = (values - self.shifts).clip(*ends).astype(values.dtype)
        if not is_sparse(matrix) or 2 * len(self.columns) > matrix.shape[1]:
            matrix = dense(matrix).astype(values.dtype)
            matrix[:, self.columns] = moved
            return matrix
        steps = sp.csr_array(np.nan_to_num(moved - values))
        at = self.columns[steps.indices].astype(steps.indices.dtype)
        return matrix + sp.csr_array((steps.data, at, steps.indptr), matrix.shape)
