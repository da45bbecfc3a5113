"""The input geometry: where a row lies, and which fitted row it repeats."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import dense, namespace, to_host
from gdmaps.graph.fingerprints import Fingerprints
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.copies import SAME_POINT
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.rows import Rows

SNAP, FREE = 0.01, 0.1  # distance to the nearest fitted row over that to the second nearest


class Located(NamedTuple):
    """Rows X in the metric's units, their points, and the results of `twins_among` for them."""

    X: Matrix
    points: Array
    twins: Array
    share: Array

    @property
    def distinct(self) -> Array:
        """The distinct row that each one counts as, or -1 for a new row."""
        return namespace(self.twins).where(self.share > 0.5, self.twins, -1)


@dataclass(frozen=True)
class Geometry:
    """The distinct rows' points, indexed.

    spread : the deviation of one coordinate
    codes : the rows' last columns, which number their rare labels
    fingerprints : None in a model from format version 1
    """

    projection: Projection
    index: NeighborIndex
    spread: float
    codes: Array
    fingerprints: Fingerprints | None

    @classmethod
    def of(cls, rows: Rows, X: Matrix, search: str) -> Geometry:
        """Index the distinct rows of the input X."""
        spread, index = float(rows.points[:4096].std()), NeighborIndex.build(rows.points, search)
        codes = dense(rows.X[:, rows.X.shape[1] - rows.roles.codes :]).astype(np.float64)
        return cls(rows.projection, index, spread, codes, Fingerprints.of(rows, X))

    def locate(self, X: Matrix) -> Located:
        """Where the rows X lie. Two rare labels may lie close, and are not the same."""
        points = self.projection(X)
        twins, share = twins_among(self.index, self.spread, points)
        if count := self.codes.shape[1]:
            share *= (dense(X)[:, -count:] == self.codes[twins]).all(axis=1)
        if self.fingerprints is not None and len(near := namespace(X).flatnonzero(share)):
            share[near] *= self.fingerprints.likeness(X[near], twins[near])
        return Located(X, points, twins, share)

    def near_pairs(self, rows: np.ndarray) -> np.ndarray:
        """Pairs (n, 2) of near ones among some distinct rows, as positions in `rows`."""
        xp, rows = namespace(self.index.points), rows[:8192]
        index = NeighborIndex.build(self.index.points[xp.asarray(rows)])
        near = to_host(index.own_neighbors(3, xp.arange(min(len(rows), 2048)))[0])
        return np.c_[np.repeat(np.arange(len(near)), 3), near.ravel()]


def twins_among(
    fitted: NeighborIndex, spread: float, points: Array, farthest: float = np.inf
) -> tuple[Array, Array]:
    """Each point's nearest fitted row, and how far, from 0 to 1, it counts as that row.

    Fitted rows are placed without their own labels and new rows with every label, so a result
    blends from one to the other as a point closes in on a fitted row.
    """
    xp = namespace(points)
    index, squares = fitted.query(points, 2, probes=2)
    nearest, second = xp.sqrt(squares).T
    ratio = xp.maximum(nearest - 4 * SAME_POINT * spread, 0) / (second + 1e-300)
    share = xp.clip((FREE - ratio) / (FREE - SNAP), 0, 1) * (nearest < farthest)
    return index[:, 0], share * share * (3 - 2 * share)


def blend(new: Array, fitted: Array, share: Array) -> Array:
    """Rows between `new` (share 0) and `fitted` (share 1)."""
    share = share[:, None].astype(np.float64)
    return (1 - share) * new + share * fitted
