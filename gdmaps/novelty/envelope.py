"""What a sample of the rows spans, and the ways in which another row can leave that."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.device import dense, map_rows, namespace, to_host
from gdmaps.inputs.columns import extremes
from gdmaps.inputs.roles import Roles, gaps_in
from gdmaps.inputs.warp import Warp

QUIETEST = 0.01  # the least that a column is taken to vary outside the components, of the mean
HOLLOW = 20  # columns from which a row of zeros may be near all the rows, and like none


@dataclass(frozen=True)
class Discarded:
    """What the leading components leave of the mapped columns h, in each column's deviations.

    mean, weights : (d,) of h, and 1 over the variance that is left of each column
    gram : AᵀWA for A = (basis, mean), which keeps sparse rows sparse
    """

    mean: Array
    weights: Array
    gram: Array

    @classmethod
    def of(cls, h: Matrix, basis: Array, varies: Array) -> Discarded:
        """From a sample. Columns that do not vary in it are left to `Envelope`."""
        xp, each = namespace(basis), namespace(basis).full(h.shape[0], 1 / h.shape[0], h.dtype)
        mean, scores = (each @ h).astype(np.float64), h @ basis.astype(h.dtype)
        variance = (each @ (h * h) - mean**2).clip(0)
        left = (variance - basis**2 @ scores.var(axis=0)).clip(0)
        weights = varies / (left + QUIETEST * left.mean() + 1e-4 * variance.mean() + 1e-300)
        both = xp.concatenate([basis, mean[:, None]], axis=1)
        return cls(mean, weights, (both.T * weights) @ both)

    def size(self, h: Matrix, basis: Array) -> Array:
        """The logarithm of each row's weighted sum of squares."""
        xp, weighted = namespace(basis), h * self.weights
        scores = h @ basis - self.mean @ basis
        scores = xp.concatenate([scores, xp.ones_like(scores[:, :1])], axis=1)
        cross = xp.concatenate([weighted @ basis, weighted @ self.mean[:, None]], axis=1)
        squares = (h * h) @ self.weights + ((scores @ self.gram - 2 * cross) * scores).sum(axis=1)
        return xp.log1p(squares.clip(0))


@dataclass(frozen=True)
class Envelope:
    """A sample's ranges, gaps and labels.

    low, high, gaps : (d,) each column's range, and the surprise of a gap in it, in nats
    labels : the one-hot columns and codes that show a label to be known
    owners : (labels, columns of labels) which of those each belongs to
    unseen : the surprise of a label that is not known, for each column of labels
    length : the root-mean-square distance from a row of zeros, in the mapped columns; 0 for few
    """

    low: Array
    high: Array
    gaps: Array
    labels: Array
    owners: Array
    unseen: Array
    length: float
    discarded: Discarded | None

    @classmethod
    def of(cls, X: Matrix, h: Matrix, warp: Warp, basis: Array | None, roles: Roles) -> Envelope:
        """From some rows X, with h = warp(X), and the basis of their leading components."""
        xp, n, (low, high) = namespace(X), X.shape[0], extremes(X)
        gaps = np.bincount(to_host(gaps_in(X)[1]), minlength=X.shape[1])
        discarded = None if basis is None else Discarded.of(h, basis, high > low)
        labels, owners, singles = _known_labels(X, roles)
        free = xp.asarray(roles.indicator | roles.coded)
        ends = xp.where(free, -np.inf, low), xp.where(free, np.inf, high)
        gaps, unseen = (xp.asarray(np.log((n + 1) / (count + 0.5))) for count in (gaps, singles))
        length = float(_squared_lengths(h[:512], warp).mean()) ** 0.5 + 1e-30
        length = length if int((high > low).sum()) >= HOLLOW else 0.0
        return cls(*ends, gaps, xp.asarray(labels), xp.asarray(owners), unseen, length, discarded)

    def parts(self, X: Matrix, warp: Warp, basis: Array | None) -> Array:
        """For each row: what is discarded, its excess over the ranges, its gaps, its emptiness."""
        xp = namespace(X)

        def block(rows: slice) -> Array:
            h, size = warp(X[rows]), xp.zeros(rows.stop - rows.start)
            if self.discarded is not None and basis is not None:
                size = self.discarded.size(h, basis)
            emptiness = -(_squared_lengths(h, warp) ** 0.5) / (self.length or np.inf)
            return xp.stack([size, *self._strays(X[rows]), emptiness], axis=1)

        return map_rows(block, X, 4 * (X.size // X.shape[0] + 50))

    def _strays(self, X: Matrix) -> tuple[Array, Array]:
        xp, n = namespace(X), X.shape[0]
        rows, columns, values = _outside(X, self.low, self.high)
        low, high, missing = self.low[columns], self.high[columns], xp.isnan(values)
        excess = xp.where(missing, 0, xp.maximum(low - values, values - high))
        # Leaving a constant column counts as much as leaving another by nearly two spans.
        spans = xp.where(high > low, high - low, excess / np.expm1(1) + 1e-300)
        beyond, absent = xp.zeros(n), xp.zeros(n)
        if len(rows):
            beyond += xp.bincount(rows, xp.log1p(excess / spans) ** 2, n) ** 0.5
            absent += xp.bincount(rows, self.gaps[columns] * missing, n)
        if len(self.labels):
            absent += (dense(X[:, self.labels]) @ self.owners == 0) @ self.unseen
        return beyond, absent


def _squared_lengths(h: Matrix, warp: Warp) -> Array:
    rows: Any = h if is_sparse(h) else h - warp.origin()  # a sparse h is measured from there
    return (rows * rows).sum(axis=1)


def _outside(X: Matrix, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the entries that are missing or out of range."""
    if not is_sparse(X):
        at = namespace(X).flatnonzero(~((low <= X) & (high >= X)))
        rows, columns = at // X.shape[1], at % X.shape[1]
        return rows, columns, X[rows, columns]
    stored, never_zero = X.tocoo(), np.flatnonzero((low > 0) | (high < 0))
    inside = (stored.data >= low[stored.col]) & (stored.data <= high[stored.col])
    out, (rows, at) = ~inside & (stored.data != 0), np.nonzero(dense(X[:, never_zero]) == 0)
    return (
        np.r_[stored.row[out], rows],
        np.r_[stored.col[out], never_zero[at]],
        np.r_[stored.data[out], np.zeros(len(rows))],
    )


def _known_labels(X: Matrix, roles: Roles) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An envelope's `labels` and `owners`, and how many labels of each column occur only once."""
    columns = np.flatnonzero(roles.indicator[: roles.shown])
    if not len(columns):
        return columns, np.zeros((0, 0)), np.zeros(0)
    columns = np.r_[columns, np.flatnonzero(roles.coded)]
    values = to_host(dense(X[:, namespace(X).asarray(columns)]))
    owner = np.unique(roles.owners[columns], return_inverse=True)[1]
    counts = (values > 0).sum(axis=0)
    known, singles = counts > 0, 1.0 * (counts == 1)
    for code in np.flatnonzero(roles.coded[columns]):
        # The one-hot column of the rare labels is also that of labels never seen. The code is not.
        rare = values[:, code] > 0
        known &= (owner != owner[code]) | ~(values[rare] > 0).any(axis=0)
        known[code], singles[code] = True, (np.bincount(values[rare, code].astype(int)) == 1).sum()
    return columns, np.eye(owner.max() + 1)[owner] * known[:, None], np.bincount(owner, singles)
