"""How each of the caller's columns was distributed, so that new rows can be compared with it."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import blocks, dense
from gdmaps.compute.threads import parallel

CUTS = 11  # the least value, the deciles and the greatest


@dataclass(frozen=True)
class Profile:
    """For each shown column of the matrix, from a sample of rows that is worth `rows` of them.

    cuts : (s, CUTS) quantiles of the entries that are present
    shares : (s, 2 CUTS) the share of those entries below each cut, then up to it
    means, gaps : (s,) their mean, and the share that is missing
    """

    cuts: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    gaps: np.ndarray
    rows: float

    @classmethod
    def of(cls, X: Matrix, cuts: np.ndarray | None, worth: float) -> Profile:
        """Of all the rows of X, with shares at another profile's cuts if those are given."""

        def chunk(columns: slice) -> np.ndarray:
            ordered = np.sort(np.ascontiguousarray(dense(X[:, columns]).T), axis=1)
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
        return cls(*parts, worth)


def _counts_up_to(ordered: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """`searchsorted` in every row at once."""
    counts, length = np.zeros(marks.shape, int), ordered.shape[1]
    for step in 2 ** np.arange(length.bit_length())[::-1]:
        tried = counts + step
        values = np.take_along_axis(ordered, np.minimum(tried, length) - 1, axis=1)
        counts = np.where((tried <= length) & (values <= marks), tried, counts)
    return counts
