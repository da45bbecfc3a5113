"""The input geometry: which fitted row a point repeats, and how far outside the data it lies."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import dense, namespace, to_host
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.copies import SAME_POINT
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.rows import Rows

SNAP, FREE = 0.01, 0.1  # distance to the nearest fitted row over that to the second nearest
OUTSIDE_NEIGHBORS = 2
TYPICAL_ROWS = 1000


@dataclass(frozen=True)
class Geometry:
    """The distinct rows' points, indexed.

    spread : the deviation of one coordinate
    codes : the rows' last columns, which number their rare labels
    """

    projection: Projection
    index: NeighborIndex
    spread: float
    codes: Array

    @classmethod
    def of(cls, rows: Rows, search: str) -> "Geometry":
        """Index the rows."""
        spread = float(rows.points[:4096].std())
        codes = dense(rows.X[:, rows.X.shape[1] - rows.roles.codes :]).copy()
        return cls(rows.projection, NeighborIndex.build(rows.points, search), spread, codes)

    def twins(self, X: Matrix, points: Array) -> tuple[Array, Array]:
        """As `twins_among`, for the rows X. Two rare labels may lie close, and are not the same."""
        index, share = twins_among(self.index, self.spread, points)
        if count := self.codes.shape[1]:
            share *= (dense(X)[:, -count:] == self.codes[index]).all(axis=1)
        return index, share

    def near_pairs(self, rows: np.ndarray) -> np.ndarray:
        """Pairs (n, 2) of near ones among some distinct rows, as positions in `rows`."""
        xp, rows = namespace(self.index.points), rows[:8192]
        index = NeighborIndex.build(self.index.points[xp.asarray(rows)])
        near = to_host(index.own_neighbors(3, xp.arange(min(len(rows), 2048)))[0])
        return np.c_[np.repeat(np.arange(len(near)), 3), near.ravel()]

    def outside(self, X: Matrix, points: Array) -> Array:
        """Distance to the nearest fitted rows, over the 99th percentile of that among them."""
        xp, n = namespace(points), len(self.index.points)
        k, share = min(OUTSIDE_NEIGHBORS, n - 1), self.twins(X, points)[1]
        own = self.index.own_neighbors(k, xp.arange(min(n, TYPICAL_ROWS)), probes=16)[1]
        distances = xp.sqrt(self.index.query(points, k + 1, probes=16)[1])
        score = share * distances[:, 1:].mean(axis=1) + (1 - share) * distances[:, :-1].mean(axis=1)
        return score / xp.quantile(xp.sqrt(own).mean(axis=1), 0.99)


def twins_among(fitted: NeighborIndex, spread: float, points: Array) -> tuple[Array, Array]:
    """Each point's nearest fitted row, and how far, from 0 to 1, it counts as that row.

    Fitted rows are placed without their own labels and new rows with every label, so a result
    blends from one to the other as a point closes in on a fitted row.
    """
    xp = namespace(points)
    index, squares = fitted.query(points, 2, probes=2)
    nearest, second = xp.sqrt(squares).T
    ratio = xp.maximum(nearest - 4 * SAME_POINT * spread, 0) / (second + 1e-300)
    share = xp.clip((FREE - ratio) / (FREE - SNAP), 0, 1)
    return index[:, 0], share * share * (3 - 2 * share)


def blend(new: Array, fitted: Array, share: Array) -> Array:
    """Rows between `new` (share 0) and `fitted` (share 1)."""
    share = share[:, None].astype(np.float64)
    return (1 - share) * new + share * fitted
