"""What is done to a row before a measured metric compares it with another."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import blocks, dense, map_rows, namespace
from gdmaps.compute.threads import parallel
from gdmaps.inputs.roles import first_columns, gaps_in
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import filled


@dataclass(frozen=True)
class Frame:
    """For the metric of this name. Each step but the first may be absent.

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
        if (mix := self.mix) is not None:
            dtype, fill = np.result_type(X.dtype, np.float32), self.fill
            return map_rows(
                lambda r: ((filled(X[r], fill) - fill) @ mix).astype(dtype), X, len(mix)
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
