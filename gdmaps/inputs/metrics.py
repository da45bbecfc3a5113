"""What of a row each metric looks at.

Every stage gets the rows in that form, so it is blind to whatever the metric is blind to.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.device import dense, map_rows, namespace
from gdmaps.errors import InputError, Parameter, Row
from gdmaps.inputs.matrix import are_bits
from gdmaps.inputs.metric_names import BOOLEAN, MEASURED, OF_SHAPE, PRECOMPUTED
from gdmaps.inputs.roles import first_columns

MOST_WHITENED = 4096  # columns under "mahalanobis"


@dataclass(frozen=True)
class Metric:
    """By its usual name.

    sparse : whether a measured metric's rows are held as a sparse matrix, however they are given.
        Under "correlation" such rows keep their zeros, and are not centred.
    """

    name: str
    sparse: bool = False

    @property
    def measured(self) -> bool:
        """Whether neighbours are found by the distance itself."""
        return self.name in (*MEASURED, PRECOMPUTED)

    def check(self, matrix: Matrix, shown: int) -> None:
        """Refuse rows on which the distance is not defined."""
        metric = Parameter("metric", self.name)
        if self.name == "mahalanobis" and shown > MOST_WHITENED:
            raise InputError(
                metric, f" inverts a covariance, and takes up to {MOST_WHITENED:,} columns, not "
                f"{shown:,}. Reduce them with PCA first.",
            )  # fmt: skip
        if self.name != "haversine":
            return
        if shown != 2:
            raise InputError(metric, f" takes 2 columns, latitude then longitude, not {shown}.")
        if (far := (abs(dense(matrix)[:, :2]) > 2.001 * np.pi).any(axis=1)).any():
            raise InputError(
                metric, " takes radians, but ", Row(int(far.argmax())), " has an angle beyond 2π. "
                "Multiply degrees by π / 180.",
            )  # fmt: skip

    def check_fitted(self, rows: Matrix, shown: int) -> None:
        """Refuse to fit on `rows` that a boolean metric makes all the same."""
        if self.name in BOOLEAN and not is_sparse(rows) and rows[:, :shown].all():
            raise InputError(
                Parameter("metric", self.name), " asks only which entries are 0, and X has none. "
                "Choose a metric of amounts, such as 'braycurtis', or set the slight ones to 0.",
            )  # fmt: skip

    def rows(self, matrix: Matrix, shown: int) -> Matrix:
        """The matrix, with its first `shown` columns as the metric sees them."""
        if self.name in OF_SHAPE:
            return self._shapes(matrix, shown)
        matrix = self.presences(matrix, shown)
        # A byte for each, since fingerprints come by the hundred thousand.
        if self.measured and not is_sparse(matrix) and are_bits(matrix):
            return matrix.astype(np.int8, copy=False)
        return matrix

    def presences(self, matrix: Matrix, shown: int) -> Matrix:
        """Under a boolean metric, 1 for each of those entries that is neither 0 nor missing."""
        if self.name not in BOOLEAN or are_bits(matrix):
            return matrix
        if is_sparse(matrix):
            data = np.where(matrix.indices < shown, np.abs(np.sign(matrix.data)), matrix.data)
            return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
        xp, d = namespace(matrix), matrix.shape[1]
        own = xp.arange(d) < shown
        return map_rows(lambda r: xp.where(own, xp.abs(xp.sign(matrix[r])), matrix[r]), matrix, d)

    def pull_back(self, gradients: Array, matrix: Matrix) -> Array:
        """Gradients (n, q, d) along `rows`, along the same columns of the matrix."""
        if self.name not in OF_SHAPE:
            return gradients
        xp, values = namespace(gradients), dense(matrix)
        level, length = self._level_and_length(values)
        unit = xp.nan_to_num((values - level) / length)[:, None]
        shape = unit if self._centres else xp.nan_to_num(values / length)[:, None]
        pulled = gradients - (gradients * shape).sum(axis=2, keepdims=True) * unit
        if self._centres:
            known = ~xp.isnan(values)[:, None]
            count = known.sum(axis=2, keepdims=True).clip(1)
            pulled -= known * (gradients * known).sum(axis=2, keepdims=True) / count
        return pulled / length[:, None]

    @property
    def _centres(self) -> bool:
        return self.name == "correlation" and not self.sparse

    def _shapes(self, X: Matrix, shown: int) -> Matrix:
        """Rows of length 1, between which Euclidean distance ranks as the metric's does."""
        if is_sparse(X):
            lengths = np.repeat(
                self._level_and_length(first_columns(X, shown))[1], np.diff(X.indptr)
            )
            data = X.data / np.where(X.indices < shown, lengths, 1)
            return sp.csr_array((data.astype(X.dtype), X.indices, X.indptr), X.shape)
        xp, dtype = namespace(X), np.result_type(X.dtype, np.float32)

        def block(rows: slice) -> Array:
            level, length = self._level_and_length(X[rows, :shown])
            shapes = (X[rows] - level if self._centres else X[rows]) / length
            return xp.where(xp.arange(X.shape[1]) < shown, shapes, X[rows]).astype(dtype)

        return map_rows(block, X, X.shape[1])

    def _level_and_length(self, X: Matrix) -> tuple[Array, Array]:
        """Each row's mean, or 0 under "cosine", and its distance from that, or 1 if there is none.

        Both are (n, 1), and leave missing entries aside.
        """
        xp, (n, d) = namespace(X), X.shape
        values: Array = (X.data if is_sparse(X) else X).astype(np.float64)
        level = xp.zeros((n, 1))

        def summed(parts: Array) -> Array:
            if is_sparse(X):
                return sp.csr_array((parts, X.indices, X.indptr), X.shape).sum(axis=1)[:, None]
            return parts.sum(axis=1, keepdims=True)

        known, zeros = ~xp.isnan(values), 0 if not is_sparse(X) else d - np.diff(X.indptr)[:, None]
        if self.name == "correlation":
            level = summed(xp.where(known, values, 0)) / (summed(1.0 * known) + zeros).clip(1)
            values -= np.repeat(level, np.diff(X.indptr)) if is_sparse(X) else level
        squares = summed(xp.where(known, values * values, 0)) + zeros * level**2
        return level, xp.sqrt(xp.where(squares > 1e-24 * level**2, squares, 1))
