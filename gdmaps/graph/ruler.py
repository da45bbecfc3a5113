"""Distances from any rows to the distinct fitted ones, exactly as a measured metric has them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, entries_per_row, is_sparse
from gdmaps.compute.backend import Term
from gdmaps.compute.device import backend, blocks, dense, map_rows, namespace
from gdmaps.graph.frame import Frame
from gdmaps.inputs.metric_names import BOOLEAN
from gdmaps.inputs.roles import widened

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
class Ruler:
    """The distinct rows in their frame.

    totals : (3, rows) each one's sum, sum of squares and least entry
    words : the same rows packed, if they are bits and that makes them quicker to compare
    """

    frame: Frame
    rows: Matrix
    totals: Array
    words: Array | None

    @classmethod
    def of(cls, frame: Frame, rows: Matrix) -> Ruler:
        """Over rows that are in the frame already."""
        rows = rows if is_sparse(rows) else _compact(rows)
        packs = frame.name in BOOLEAN and rows.shape[1] <= 128 * entries_per_row(rows)
        return cls(frame, rows, _totals(rows), _packed(rows) if packs else None)

    @property
    def work(self) -> float:
        """About the nanoseconds that one pair takes."""
        if self.words is not None:
            return self.words.shape[1] / 3
        return entries_per_row(self.rows) / (1 if is_sparse(self.rows) else 6)

    def measure(self, X: Matrix | None) -> Measure:
        """From the rows X, which are in the metric's units; None means the fitted ones."""
        rows, totals, words = self.rows, self.totals, self.words
        if X is not None:
            rows = self.frame(X).astype(np.result_type(rows.dtype, np.float32), copy=False)
            totals, words = _totals(rows), None if words is None else _packed(rows)

        def squares(some: Array, index: Array) -> Array:
            with np.errstate(all="ignore"):
                a = self._like_fitted(rows[some]) if words is None else words[some]
                found = self._squares(a, totals[:, some, None], index)
            xp = namespace(index)
            return xp.minimum(xp.fmax(found, 0, out=found), _FARTHEST, out=found)

        return squares

    def _like_fitted(self, rows: Matrix) -> Matrix:
        """In the fitted rows' container, and in the precision that sums are to have."""
        # Squares could overflow, and a correlation near 1 needs its last digits.
        double = _TERMS[self.frame.name] == "square" or self.frame.name == "correlation"
        rows = rows.astype(
            np.result_type(rows.dtype, np.float64 if double else np.float32), copy=False
        )
        if is_sparse(self.rows):
            return sp.csr_array(rows)
        return namespace(rows).ascontiguousarray(dense(rows))

    def _fold(self, term: Term, a: Any, index: Array) -> Array:
        out = namespace(index).empty(index.shape)
        if self.words is None:
            backend(index).fold_pairs(term, a, self.rows, index, out)
        else:
            backend(index).shared_bits(a, self.words, index, out)
        return out

    def _squares(self, a: Matrix, own: Array, index: Array) -> Array:
        """For rows with these totals. 0 / 0 is left as NaN, which counts as 0."""
        xp, name, d = namespace(index), self.frame.name, self.rows.shape[1]
        found = self._fold(_TERMS[name], a, index)
        if name == "nan_euclidean":  # rows that share no column are as far apart as can be
            shared = d - self._fold("missing", a, index)
            return xp.where(shared > 0, found * d / shared, _FARTHEST)
        if name not in (*BOOLEAN, "correlation", "braycurtis"):
            return found if _TERMS[name] == "square" else found * found
        mine, theirs = own[0], self.totals[0].take(index)
        if name == "correlation":  # it is half the squared distance between standardised rows
            spreads = (own[1] - mine**2 / d) * (self.totals[1].take(index) - theirs**2 / d)
            return 1 - xp.where(spreads > 1e-12, (found - mine * theirs / d) / spreads**0.5, 0)
        if name == "braycurtis":
            signed = own[2].min() < 0 or self.totals[2].take(index).min() < 0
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


@np.errstate(invalid="ignore")
def _compact(rows: Array) -> Array:
    """Contiguous, and as bytes if they are pixels, bits or small counts."""
    parts = (rows[part] for part in blocks(rows, *rows.shape))
    if all((part.astype(np.uint8) == part).all() for part in parts):
        rows = rows.view(np.uint8) if rows.itemsize == 1 else rows.astype(np.uint8)
    return namespace(rows).ascontiguousarray(rows)


def _totals(X: Matrix) -> Array:
    def block(rows: slice) -> Array:
        part: Any = X[rows].astype(np.float64)
        least = dense(part.min(axis=1)).ravel()
        return namespace(X).stack([part.sum(axis=1), (part * part).sum(axis=1), least], axis=1)

    return namespace(X).ascontiguousarray(map_rows(block, X, entries_per_row(X)).T)


def _packed(bits: Matrix) -> Array:
    xp, width = namespace(bits), -(-bits.shape[1] // 64) * 64

    def block(rows: slice) -> Array:
        return (
            xp.packbits(widened(dense(bits[rows]) != 0, width).ravel())
            .view(np.uint64)
            .reshape(-1, width // 64)
        )

    return map_rows(block, bits, width)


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
