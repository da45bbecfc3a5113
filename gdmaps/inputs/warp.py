"""Monotone maps of single columns: scaling, taming of wild values, and learned stretches."""

from dataclasses import dataclass, replace
from typing import overload

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, Sparse, is_sparse
from gdmaps.compute.device import backend, dense, namespace

TAIL_WIDTH = 0.05  # of the span of the knots; a value 10,000 spans away lands 0.6 of a span out


def filled(X: Matrix, fill: Array) -> Array:
    """Dense rows, with each column's `fill` in place of its missing entries."""
    rows, xp = dense(X), namespace(X)
    return xp.where(xp.isnan(rows), fill, rows)


def sparse_filled(X: Sparse, fill: np.ndarray) -> Sparse:
    """The same for sparse rows, which stay so."""
    if not (missing := np.isnan(X.data)).any():
        return X
    return sp.csr_array((np.where(missing, fill[X.indices], X.data), X.indices, X.indptr), X.shape)


@dataclass(frozen=True)
class Warp:
    """One increasing piecewise-linear map per column, with logarithmic tails.

    knots, heights : (n_columns, n_knots), both ascending along a row
    fill : (n_columns,), the value that stands in for a missing entry
    """

    knots: Array
    heights: Array
    fill: Array

    @overload
    def __call__(self, X: Array) -> Array: ...
    @overload
    def __call__(self, X: Sparse) -> Sparse: ...
    def __call__(self, X: Matrix) -> Matrix:
        """The mapped columns, in float64. A sparse X stays sparse, less the image of zero."""
        if not is_sparse(X):
            return self._map(X, namespace(X).arange(X.shape[1], dtype=np.int32))
        data = self._map(X.data[None], X.indices.astype(np.int32, copy=False))[0]
        if (origin := self.origin()).any():
            data -= origin.take(X.indices)
        return sp.csr_array((data, X.indices, X.indptr), X.shape)

    def origin(self) -> Array:
        """The image of a row of zeros."""
        return self(namespace(self.fill).zeros((1, len(self.fill))))[0]

    def slope(self, X: Array) -> Array:
        """The derivative at each entry of a dense X; at a knot, the mean of both sides."""
        xp = namespace(X)
        span = self.knots[:, -1] - self.knots[:, 0]
        step = 1e-5 * xp.where(span > 0, span, 1)
        X = filled(X, self.fill)
        return (self(X + step) - self(X - step)) / (2 * step)

    def of_columns(self, columns: Array) -> Warp:
        """The maps of these columns only."""
        return Warp(self.knots[columns], self.heights[columns], self.fill[columns])

    def scaled(self, factors: Array) -> Warp:
        """The same maps, each multiplied by its factor."""
        return replace(self, heights=self.heights * factors[:, None])

    def with_rises(self, rises: Array) -> Warp:
        """The same knots with new rises between them, centred on the fill value."""
        xp = namespace(rises)
        heights = xp.concatenate([xp.zeros((len(rises), 1)), xp.cumsum(rises, axis=1)], axis=1)
        centre = replace(self, heights=heights)(self.fill[None])[0]
        return replace(self, heights=heights - centre[:, None])

    def _map(self, values: Array, columns: Array) -> Array:
        xp = namespace(values)
        values = xp.array(values, dtype=np.float64, order="C")
        if (missing := xp.isnan(values)).any():
            values = xp.where(missing, self.fill[columns], values)
        rise, span = (a[:, -1] - a[:, 0] for a in (self.heights, self.knots))
        tails = TAIL_WIDTH * xp.stack([rise, xp.where(span > 0, span, 1)], axis=1)
        backend(values).warp_values(values, columns, self.knots, self.heights, tails, values)
        return values
