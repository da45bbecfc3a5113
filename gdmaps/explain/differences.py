"""How the matrix's columns differ between sets of rows."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Matrix, Sparse, is_sparse
from gdmaps.compute.compiling import compiled
from gdmaps.compute.device import dense
from gdmaps.compute.threads import parallel, slices
from gdmaps.model.space import InputSpace


def shifts(space: InputSpace, matrix: Matrix, weights: Sparse) -> np.ndarray:
    """Weighted sums (sets, d) of the rows, in deviations from their mean. Quick, for screening."""
    scaled: Any = space.scaled_columns(matrix)
    mean = scaled.mean(axis=0)
    spread = np.sqrt(((scaled * scaled).mean(axis=0) - mean**2).clip(0))
    sums = dense(weights @ scaled) - np.outer(weights.sum(axis=1), mean)
    return sums / np.where(spread > 1e-9 * spread.max(), spread, np.inf)


def means_of(labels: np.ndarray, count: int) -> Sparse:
    """The weights (count, n) that average each label's rows."""
    shares = 1 / np.bincount(labels)[labels]
    return sp.csr_array((shares, (labels, np.arange(len(labels)))), (count, len(labels)))


class Differences(NamedTuple):
    """For each column of the matrix: Cliff's delta, its z-score, and the means on both sides."""

    effect: np.ndarray
    z: np.ndarray
    inside: np.ndarray
    outside: np.ndarray


def differences(matrix: Matrix, selected: np.ndarray) -> Differences:
    """Between the selected rows and the others, over the entries that are present."""
    sides: list[Any] = [matrix[np.flatnonzero(side)] for side in (selected, ~selected)]
    sides = [sp.csc_array(side) if is_sparse(side) else side for side in sides]

    def chunk(columns: slice) -> np.ndarray:
        a, b = (_sorted_columns(side[:, columns]) for side in sides)
        found = np.zeros((columns.stop - columns.start, 5))
        _compare(*a, sides[0].shape[0], *b, sides[1].shape[0], found)
        return found

    most = min(256, 2**22 // matrix.shape[0] + 1) * (16 if is_sparse(matrix) else 1)
    excess, m, n, inside, outside = np.vstack(
        list(parallel(chunk, slices(matrix.shape[1], most)))
    ).T
    effect = excess / np.maximum(m * n, 1)
    means = (
        np.where(count > 0, total, np.nan) / count.clip(1)
        for total, count in ((inside, m), (outside, n))
    )
    return Differences(effect, effect * np.sqrt(3 * m * n / (m + n + 1)), *means)


def _sorted_columns(side: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's stored entries in order, with gaps last; and where each column starts."""
    if not is_sparse(side):
        values = np.sort(np.ascontiguousarray(side.T), axis=1).ravel()
        return values, side.shape[0] * np.arange(side.shape[1] + 1)
    values = side.data.copy()
    for start, stop in pairwise(side.indptr.tolist()):
        values[start:stop].sort()
    return values, side.indptr.astype(int)


@compiled
def _compare(
    ours: np.ndarray,
    our_starts: np.ndarray,
    m: int,
    theirs: np.ndarray,
    their_starts: np.ndarray,
    n: int,
    out: np.ndarray,
) -> None:
    """For each column of m rows and of n others, in which what is not stored is 0, five numbers.

    The pairs in which ours is above less those in which it is below; both counts; and both sums.
    """
    for j in range(len(out)):
        a, b = (
            ours[our_starts[j] : our_starts[j + 1]],
            theirs[their_starts[j] : their_starts[j + 1]],
        )
        a_zeros, b_zeros = m - len(a), n - len(b)
        a, b = a[: len(a) - np.isnan(a).sum()], b[: len(b) - np.isnan(b).sum()]
        below = up_to = 0
        for value in a:
            while below < len(b) and b[below] < value:
                below += 1
            while up_to < len(b) and b[up_to] <= value:
                up_to += 1
            out[j, 0] += below + up_to - len(b) + b_zeros * np.sign(value)
            out[j, 3] += value
        for value in b:
            out[j, 0] -= a_zeros * np.sign(value)
            out[j, 4] += value
        out[j, 1], out[j, 2] = len(a) + a_zeros, len(b) + b_zeros
