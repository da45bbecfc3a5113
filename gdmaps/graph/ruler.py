"""Distances from any rows to the distinct fitted ones, exactly as a measured metric has them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.backend import Term
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import backend, blocks, dense, map_rows, namespace
from gdmaps.compute.threads import parallel
from gdmaps.inputs.metric_names import BOOLEAN
from gdmaps.inputs.roles import first_columns, gaps_in
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.sample import entries_per_row
from gdmaps.inputs.warp import filled

# (some of the rows that are measured, index (m, k) of fitted rows) -> squared distances (m, k).
# Where the index is -1 the result is finite, and means nothing.
type Measure = Callable[[Array, Array], Array]

_TERMS: dict[str, Term] = {
    **dict.fromkeys((*BOOLEAN, "correlation"), "product"),
    **dict.fromkeys(("manhattan", "braycurtis"), "absolute"),
    **dict.fromkeys(("seuclidean", "nan_euclidean", "mahalanobis", "haversine"), "square"),
    "canberra": "relative",
    "hamming": "unequal",
    "chebyshev": "largest",
}
_FARTHEST = 1e100


@dataclass(frozen=True)
class Frame:
    """What is done to a row before it is compared. Each step may be absent.

    fill : for gaps. Columns past these are dropped.
    factors : multiply the columns
    owners : under "hamming", the column of labels that each one then adds to
    mix : under "mahalanobis", whitens the row less its `fill`
    """

    name: str
    fill: Array
    factors: Array | None = None
    owners: Array | None = None
    mix: Array | None = None

    @classmethod
    def of(cls, name: str, rows: Rows, standardise: bool) -> Frame:
        """For the fitted rows."""
        xp, roles = namespace(rows.points), rows.roles
        fill, spread = rows.columns.median[: roles.shown], rows.columns.spread[: roles.shown]
        if name == "hamming" and roles.indicator[: roles.shown].any():
            # A label counts once, so its one-hot columns and its code add up to one number.
            own, labels = np.arange(len(roles.owners)), roles.indicator
            places = own - np.searchsorted(roles.owners[: roles.shown], roles.owners) + 1.0
            factors = np.where(labels, places * (own < roles.shown), 1 + places.max() * roles.coded)
            owners = np.unique(roles.owners, return_inverse=True)[1]
            return cls(name, rows.columns.median, xp.asarray(factors), xp.asarray(owners))
        if not (standardise or name == "mahalanobis"):
            return cls(name, fill)
        factors = (spread > 0) / xp.where(spread > 0, spread, 1)
        if name != "mahalanobis":
            return cls(name, fill, factors)
        return cls(name, fill, mix=factors[:, None] * _whitening(rows.X, fill, factors))

    def __call__(self, X: Matrix) -> Matrix:
        """The rows as they are compared. It may be X itself."""
        xp, X = namespace(X), first_columns(X, len(self.fill))
        if self.mix is not None:
            return map_rows(
                lambda r: (filled(X[r], self.fill) - self.fill) @ self.mix, X, X.shape[1]
            )
        if X.dtype.kind == "f" and self.name != "nan_euclidean" and len((gaps := gaps_in(X))[0]):
            X = X.copy()
            X[gaps] = self.fill[gaps[1]]
        if self.name == "haversine":  # the chord ranks as the arc does
            north, east = dense(X).T.astype(np.float64)
            ring = xp.cos(north)
            return xp.stack([xp.sin(north), ring * xp.sin(east), ring * xp.cos(east)], axis=1)
        if (owners := self.owners) is not None:
            count = int(owners.max()) + 1
            return map_rows(
                lambda r: sum_by(owners, (dense(X[r]) * self.factors).T, count).T,
                X,
                X.shape[1],
            )
        if self.factors is None:
            return X
        factors = self.factors.astype(np.result_type(X.dtype, np.float32))
        return sp.csr_array(X * factors) if is_sparse(X) else X * factors


def _whitening(X: Matrix, centre: Array, factors: Array) -> Array:
    """Of the standardised columns, along the directions in which they vary."""
    xp, n, d = namespace(centre), X.shape[0], len(centre)

    def moments(rows: slice) -> Array:
        z = (filled(first_columns(X[rows], d), centre) - centre) * factors
        return xp.concatenate([z.T @ z, z.sum(axis=0, keepdims=True)]) / n

    sums = sum(parallel(moments, blocks(X, n, min(d, 512))), xp.zeros(1))
    values, axes = xp.linalg.eigh(sums[:-1] - xp.outer(sums[-1], sums[-1]))
    kept = values > 1e-10 * values[-1]
    return axes[:, kept] / xp.sqrt(values[kept])


@dataclass(frozen=True)
class Ruler:
    """The distinct rows in their frame, and each one's `totals`: sum, sum of squares and least."""

    frame: Frame
    rows: Matrix
    totals: Array

    @classmethod
    def of(cls, frame: Frame, rows: Matrix) -> Ruler:
        """Over rows that are in the frame already."""
        if is_sparse(rows):
            rows.sort_indices()
        else:
            rows = namespace(rows).ascontiguousarray(rows)
        return cls(frame, rows, _totals(rows))

    @property
    def work(self) -> float:
        """About the nanoseconds that one pair takes."""
        return entries_per_row(self.rows) / (1 if is_sparse(self.rows) else 6)

    def measure(self, X: Matrix | None) -> Measure:
        """From the rows X, which are in the metric's units; None means the fitted ones."""
        rows = self.rows if X is None else self.frame(X)
        term, precision = _TERMS[self.frame.name], np.result_type(self.rows.dtype, np.float32)
        # Squares could overflow, and a correlation near 1 needs its last digits.
        summed = np.float64 if term == "square" or self.frame.name == "correlation" else precision

        def squares(some: Array, index: Array) -> Array:
            a = rows[some].astype(precision, copy=False).astype(summed, copy=False)
            a = (
                sp.csr_array(a)
                if is_sparse(self.rows)
                else namespace(index).ascontiguousarray(dense(a))
            )
            with np.errstate(all="ignore"):
                found = self._squares(a, index, self._fold(term, a, index))
            return namespace(index).nan_to_num(found, copy=False).clip(0, _FARTHEST)

        return squares

    def _fold(self, term: Term, a: Matrix, index: Array) -> Array:
        out = namespace(index).empty(index.shape)
        backend(index).fold_pairs(term, a, self.rows, index, out)
        return out

    def _squares(self, a: Matrix, index: Array, found: Array) -> Array:
        """From the folded terms. 0 / 0 is left as NaN, which counts as 0."""
        xp, name, d = namespace(index), self.frame.name, a.shape[1]
        if name == "nan_euclidean":  # rows that share no column are as far apart as can be
            shared = d - self._fold("missing", a, index)
            return xp.where(shared > 0, found * d / shared, _FARTHEST)
        if name not in (*BOOLEAN, "correlation", "braycurtis"):
            return found if _TERMS[name] == "square" else found * found
        own = _totals(a)
        mine, theirs = own[:, :1], self.totals[:, 0][index]
        if name == "correlation":  # it is half the squared distance between standardised rows
            spreads = (own[:, 1:2] - mine**2 / d) * (self.totals[:, 1][index] - theirs**2 / d)
            return 1 - xp.where(spreads > 1e-12, (found - mine * theirs / d) / spreads**0.5, 0)
        if name == "braycurtis":
            signed = own[:, 2].min() < 0 or self.totals[:, 2][index].min() < 0
            return (found / (self._fold("absolute", -a, index) if signed else mine + theirs)) ** 2
        return _of_counts(name, found, mine - found, theirs - found, d) ** 2


def _of_counts(name: str, both: Array, mine: Array, theirs: Array, d: int) -> Array:
    """A boolean metric, from how many of d columns are present in both rows and in only one."""
    if name == "russellrao":
        return 1 - both / d
    if name == "yule":
        return 2 * mine * theirs / (both * (d - both - mine - theirs) + mine * theirs)
    differ = mine + theirs
    if name == "rogerstanimoto":
        return 2 * differ / (d + differ)
    return differ / (differ + both * {"jaccard": 1, "dice": 2, "sokalsneath": 0.5}[name])


def _totals(X: Matrix) -> Array:
    def block(rows: slice) -> Array:
        part: Any = X[rows].astype(np.float64)
        least = dense(part.min(axis=1)).ravel()
        return namespace(X).stack([part.sum(axis=1), (part * part).sum(axis=1), least], axis=1)

    return map_rows(block, X, entries_per_row(X))


@dataclass(frozen=True)
class Lookup:
    """A ruler that reads the caller's distances. `source` is each distinct row's input row."""

    source: Array

    work = 4.0

    def measure(self, distances: Any, rows: Array | None = None) -> Measure:
        """From the rows of that matrix, or from these of them."""

        def squares(some: Array, index: Array) -> Array:
            found = distances[(some if rows is None else rows[some])[:, None], self.source[index]]
            return (found.astype(np.float64) ** 2).clip(0, _FARTHEST)

        return squares
