"""How each of the caller's columns was distributed, so that new rows can be compared with it."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import blocks, dense, namespace, to_host
from gdmaps.compute.threads import parallel
from gdmaps.inputs.labels import Kin
from gdmaps.inputs.roles import first_columns
from gdmaps.inputs.rows import Rows

FEWEST_PROFILED, MOST_PROFILED, PROFILED_ENTRIES = 500, 4096, 2**20
CUTS = 11  # the least value, the deciles and the greatest


@dataclass(frozen=True)
class Profile:
    """For each shown column of the matrix, from a sample of rows that is worth `rows` of them.

    cuts : (s, CUTS) quantiles of the entries that are present
    shares : (s, 2 CUTS) the share of those entries below each cut, then up to it
    means, gaps : (s,) their mean, and the share that is missing
    """

    cuts: Array
    shares: Array
    means: Array
    gaps: Array
    rows: float

    @classmethod
    def fit(cls, matrix: Matrix, rows: Rows, weights: np.ndarray, kin: Kin) -> "Profile":
        """Of the input rows, each as often as it is weighted, in no order of theirs."""
        used = rows.distinct >= 0
        totals = np.bincount(rows.distinct[used], weights[used])
        size = int(np.clip(PROFILED_ENTRIES // matrix.shape[1], FEWEST_PROFILED, MOST_PROFILED))
        size = min(size, len(totals)) if np.ptp(totals) == 0 else size
        marks = (np.arange(size) + 0.5) * totals.sum() / size
        source = rows.source[np.searchsorted(np.cumsum(totals), marks)]
        worth = min(size, float(weights.sum() ** 2 / (weights @ weights)))
        if kin.families is not None:
            worth *= len(np.unique(kin.families)) / len(kin.families)
        return cls.of(first_columns(matrix[source], rows.roles.shown), None, worth)

    @classmethod
    def of(cls, X: Matrix, cuts: np.ndarray | None, worth: float) -> "Profile":
        """Of all the rows of X, with shares at another profile's cuts if those are given."""

        def chunk(columns: slice) -> np.ndarray:
            ordered = np.sort(np.ascontiguousarray(to_host(dense(X[:, columns])).T), axis=1)
            present = np.count_nonzero(ordered == ordered, axis=1)[:, None]  # NaN goes last
            at = (np.linspace(0, 1, CUTS) * np.maximum(present - 1, 0)).round().astype(int)
            own = np.nan_to_num(np.take_along_axis(ordered, at, axis=1)).astype(np.float64)
            marks = own if cuts is None else cuts[columns]
            # A value that was rounded to single precision is still that of its cut.
            marks = np.hstack([marks - 2e-7 * np.abs(marks) - 1e-300, marks + 2e-7 * np.abs(marks)])
            sums = np.nansum(ordered, axis=1, dtype=np.float64, keepdims=True)
            found = np.hstack([_counts_up_to(ordered, marks), sums]) / np.maximum(present, 1)
            return np.hstack([own, found, 1 - present / X.shape[0]])

        found = np.vstack(list(parallel(chunk, blocks(X, X.shape[1], 2 * X.shape[0]))))
        parts = found[:, :CUTS], found[:, CUTS:-2], found[:, -2], found[:, -1]
        own, shares, means, gaps = (namespace(X).asarray(part.copy()) for part in parts)
        return cls(own, shares, means, gaps, worth)


def _counts_up_to(ordered: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """`searchsorted` in every row at once."""
    counts, length = np.zeros(marks.shape, int), ordered.shape[1]
    for step in 2 ** np.arange(length.bit_length())[::-1]:
        tried = counts + step
        values = np.take_along_axis(ordered, np.minimum(tried, length) - 1, axis=1)
        counts = np.where((tried <= length) & (values <= marks), tried, counts)
    return counts
