"""A few numbers for each distinct row, which change as soon as any one of its columns does.

Among many columns the geometry hardly sees a change in one, so it cannot tell a row from its twin.
"""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import sparse_filled

KEYS = 4
UNCHANGED, CHANGED = 0.001, 0.01  # in deviations of a column


@dataclass(frozen=True)
class Fingerprints:
    """keys = (X - fill) @ mix, where each entry of `mix` is at least 1 over its column's deviation.

    slack : how far from its keys lie those of the input rows that were merged into each row
    """

    fill: Array
    mix: Array
    keys: Array
    slack: Array

    @classmethod
    def of(cls, rows: Rows, X: Matrix) -> Fingerprints:
        """Of the distinct rows of the input X."""
        xp, spread, rng = namespace(rows.points), rows.columns.spread, np.random.default_rng(0)
        mix = rng.uniform(-0.5, 0.5, (len(spread), KEYS))
        mix = xp.asarray(mix + np.sign(mix)) / xp.where(spread > 0, spread, np.inf)[:, None]
        blank = cls(rows.columns.median, mix, xp.zeros(0), xp.zeros(0))
        keys, slack = blank.keys_of(X), np.zeros(len(rows.source))
        own, used = keys[xp.asarray(rows.source)], rows.distinct >= 0
        if used.sum() > len(own):
            gaps = to_host(_gaps(keys, own[xp.asarray(rows.distinct)]))
            np.maximum.at(slack, rows.distinct[used], gaps[used])
        return replace(blank, keys=own, slack=xp.asarray(slack))

    def keys_of(self, X: Matrix) -> Array:
        """The keys of any rows."""
        if is_sparse(X):
            return sparse_filled(X, self.fill) @ self.mix - self.fill @ self.mix

        def block(rows: slice) -> Array:
            centred = X[rows] - self.fill
            centred[namespace(X).isnan(centred)] = 0
            return centred @ self.mix

        return map_rows(block, X, 4 * X.shape[1])

    def likeness(self, X: Matrix, twins: Array) -> Array:
        """From 1 to 0, as the rows X move away from those distinct rows."""
        gaps = _gaps(self.keys_of(X), self.keys[twins]) - self.slack[twins]
        return ((CHANGED - gaps) / (CHANGED - UNCHANGED)).clip(0, 1)


def _gaps(a: Array, b: Array) -> Array:
    return ((a - b) ** 2).mean(axis=1) ** 0.5
