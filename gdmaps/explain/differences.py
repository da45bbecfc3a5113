"""How the matrix's columns differ between sets of rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Matrix, Sparse, is_sparse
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
        pairs = zip(*(_sorted_columns(side[:, columns]) for side in sides), strict=True)
        return np.array([_compared(*inside, *outside) for inside, outside in pairs])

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


def _sorted_columns(side: Any) -> list[tuple[np.ndarray, int]]:
    """Each column's stored entries in order, with gaps last, and how many more are 0."""
    if not is_sparse(side):
        return [(column, 0) for column in np.sort(np.ascontiguousarray(side.T), axis=1)]
    stored = np.split(side.data, side.indptr[1:-1])
    return [(np.sort(column), side.shape[0] - len(column)) for column in stored]


def _compared(a: np.ndarray, a_zeros: int, b: np.ndarray, b_zeros: int) -> tuple[float, ...]:
    """The pairs in which a is above b less those in which it is below; both counts; both sums."""
    a, b = a[: a.searchsorted(np.nan)], b[: b.searchsorted(np.nan)]
    excess = float(b.searchsorted(a).sum() + b.searchsorted(a, "right").sum() - len(a) * len(b))
    if a_zeros or b_zeros:
        excess += b_zeros * np.sign(a).sum(dtype=float) - a_zeros * np.sign(b).sum(dtype=float)
    return excess, len(a) + a_zeros, len(b) + b_zeros, a.sum(dtype=float), b.sum(dtype=float)
