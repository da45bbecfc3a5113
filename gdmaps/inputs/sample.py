"""Some of the input rows, which a model keeps to judge changes and new rows against."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Matrix, entries_per_row, is_sparse
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.inputs.labels import Kin
from gdmaps.inputs.rows import Rows

FEWEST_KEPT, MOST_KEPT, KEPT_ENTRIES = 256, 4096, 2**21


@dataclass(frozen=True)
class Sample:
    """Rows of the matrix, of which any leading ones are a fair sample too.

    distinct : in main memory, the distinct row that each one is, or -1 if it was not fitted
    worth : how many independent rows they stand for
    """

    matrix: Matrix
    distinct: np.ndarray
    worth: float

    @classmethod
    def of(cls, matrix: Matrix, rows: Rows, weights: np.ndarray, kin: Kin) -> Sample:
        """Each row as often as it is weighted. The choice goes by the values, and by no seed."""
        used, order = rows.distinct >= 0, _by_values(rows.X, to_host(rows.columns.spread > 0))
        totals = np.bincount(rows.distinct[used], weights[used])[order]
        size, equal = most_rows(matrix), np.ptp(totals) == 0
        size = min(size, len(totals)) if equal else size
        marks = (np.random.default_rng(0).permutation(size) + 0.5) * totals.sum() / size
        distinct = order[np.searchsorted(np.cumsum(totals), marks)]
        worth = min(size, float(weights.sum() ** 2 / (weights @ weights)))
        if kin.families is not None:
            worth *= len(np.unique(kin.families)) / len(kin.families)
        kept = matrix[rows.source[distinct]].astype(np.result_type(matrix.dtype, np.float32))
        return cls(kept, distinct, worth)

    def head(self, count: int) -> Sample:
        """Its first rows."""
        return Sample(self.matrix[:count], self.distinct[:count], min(self.worth, count))


def most_rows(matrix: Matrix) -> int:
    """How many such rows a sample may hold."""
    return int(np.clip(KEPT_ENTRIES // entries_per_row(matrix), FEWEST_KEPT, MOST_KEPT))


def _by_values(X: Matrix, varies: np.ndarray) -> np.ndarray:
    xp, mix = namespace(X), np.zeros(len(varies), np.result_type(X.dtype, np.float32))
    mix[varies] = np.random.default_rng(0).standard_normal(int(varies.sum()))
    mix = xp.asarray(mix)

    def keys(rows: slice) -> np.ndarray:
        block = X[rows]
        if xp.isnan(found := block @ mix).any():
            block = block.copy()
            xp.nan_to_num(block.data if is_sparse(block) else block, copy=False)
            found = block @ mix
        return found

    return to_host(xp.argsort(map_rows(keys, X, entries_per_row(X)), kind="stable"))
