"""The CPU's sums over pairs of rows, compiled for one term at a time so as to be vectorised."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.backend import TERMS, Term
from gdmaps.compute.compiling import compiled

PRODUCT, ABSOLUTE, SQUARE, RELATIVE, UNEQUAL, MISSING, LARGEST = range(len(TERMS))


def fold_pairs(term: Term, a: Matrix, b: Matrix, index: Array, out: Array) -> None:
    if is_sparse(a) and is_sparse(b):
        rows = [(each.indptr, each.indices, each.data) for each in (a, b)]
        _sparse(TERMS.index(term))(*rows, np.zeros(a.shape[1]), index, out)
        return
    whole = b.dtype == np.uint8 and term in ("absolute", "unequal", "largest")
    if whole and ((rounded := a.astype(np.uint8)) == a).all():
        _dense(TERMS.index(term), "int32")(rounded, b, index, out)  # the same sums, faster
    else:
        _dense(TERMS.index(term), a.dtype.name)(a, b, index, out)


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    """How many bits are set, by the processor's own instruction."""
    return word(word), lambda context, builder, signature, given: builder.ctpop(given[0])


@compiled
def shared_bits(a: Array, b: Array, index: Array, out: Array) -> None:
    for i in range(index.shape[0]):
        for e in range(index.shape[1]):
            j, total = index[i, e], np.uint64(0)
            if j >= 0:
                for c in range(a.shape[1]):
                    total += _ones(a[i, c] & b[j, c])  # type: ignore[call-arg]
            out[i, e] = total


@numba.njit(inline="always")
def _term(term: int, x: Any, y: Any, zero: Any, one: Any) -> Any:
    if term == PRODUCT:
        return x * y
    if term == SQUARE:
        return (x - y) * (x - y) if x == x and y == y else zero
    if term == RELATIVE:
        return abs(x - y) / (abs(x) + abs(y)) if x != y else zero
    if term == UNEQUAL:
        return one if x != y else zero
    if term == MISSING:
        return zero if x == x and y == y else one
    return abs(type(x)(x - y))


@cache
def _dense(term: int, summed_as: str) -> Callable[..., None]:
    number = np.dtype(summed_as).type

    def fold(a: Array, b: Array, index: Array, out: Array) -> None:
        zero, one = number(0), number(1)
        for i in range(index.shape[0]):
            for e in range(index.shape[1]):
                j, total = index[i, e], zero
                if j >= 0:
                    for c in range(a.shape[1]):
                        found = number(_term(term, number(a[i, c]), number(b[j, c]), zero, one))
                        total = number(max(total, found) if term == LARGEST else total + found)
                out[i, e] = total

    return compiled(fold)


@cache
def _sparse(term: int) -> Callable[..., None]:
    def fold(a: Any, b: Any, row: Array, index: Array, out: Array) -> None:
        """`row` holds a's row in full. A sum starts as if b's were empty, and is then corrected."""
        (a_starts, a_columns, a_values), (starts, columns, values) = a, b
        for i in range(index.shape[0]):
            own, alone = a_columns[a_starts[i] : a_starts[i + 1]], 0.0
            row[own] = a_values[a_starts[i] : a_starts[i + 1]]
            for c in own:
                alone += _term(term, row[c], 0.0, 0.0, 1.0)
            for e in range(index.shape[1]):
                j, total = index[i, e], 0.0 if term == LARGEST else alone
                if j >= 0:
                    for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                        x = row[np.uint64(columns[at])]
                        found = _term(term, x, np.float64(values[at]), 0.0, 1.0)
                        if term == LARGEST:
                            total = max(total, found)
                        elif term == PRODUCT:
                            total += found
                        else:
                            total += found - _term(term, x, 0.0, 0.0, 1.0)
                    if term == LARGEST:
                        total = _largest_left(total, row, own, columns[starts[j] : starts[j + 1]])
                out[i, e] = total
            row[own] = 0

    return compiled(fold)


@numba.njit(inline="always")
def _largest_left(largest: float, row: Array, own: Array, taken: Array) -> float:
    """The greater of `largest` and the row's entries outside the sorted columns `taken`."""
    for c in own:
        if abs(row[c]) > largest:
            at = np.searchsorted(taken, c)
            if at == len(taken) or taken[at] != c:
                largest = abs(row[c])
    return largest
