"""Nearest neighbours: exact, or among the few k-means lists nearest to the query."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import cluster, nearest_centres, runs
from gdmaps.compute.device import backend, namespace

EXACT_ROWS = 12_000
LIST_ROWS = 256
PROBES = (4, 6, 8, 12, 16, 24)
RECALL = 0.95


@dataclass(frozen=True)
class NeighborIndex:
    """Points in lists: list i is members[bounds[i]:bounds[i + 1]]. One list is exact search.

    Distances are summed in float64 and ties go to the lower index, so an answer depends on
    neither the batch nor the thread count.
    """

    points: Array
    centres: Array
    members: Array
    bounds: Array
    probes: int = 1

    @classmethod
    def build(cls, points: Array, search: str = "auto") -> NeighborIndex:
        """Index points that are in a random order."""
        xp, n = namespace(points), len(points)
        if search == "exact" or n <= (2 * LIST_ROWS if search == "cells" else EXACT_ROWS):
            return cls(points, points[:1], xp.arange(n, dtype=np.int32), xp.asarray([0, n]))
        centres = cluster(points, int(min(n // LIST_ROWS, 3 * np.sqrt(n))))
        members, bounds = runs(nearest_centres(points, centres, 1)[0][:, 0], len(centres))
        return cls(points, centres, members.astype(np.int32), bounds)

    def query(
        self, queries: Array, k: int, own: Array | None = None, probes: int | None = None
    ) -> tuple[Array, Array]:
        """Indices and squared distances (n, k), nearest first, without the points in `own`."""
        xp, n = namespace(queries), len(queries)
        probes = min(probes or self.probes, len(self.centres))
        lists = xp.zeros((n, 1), np.int32)
        if len(self.centres) > 1:
            lists = nearest_centres(queries, self.centres, probes)[0]
        own = xp.full(n, -1, np.int32) if own is None else own.astype(np.int32)
        index, squares = xp.full((n, k), -1, np.int32), xp.full((n, k), np.inf)
        queries = xp.ascontiguousarray(queries, dtype=self.points.dtype)
        backend(queries).scan_lists(
            queries, own, lists, self.points, self.members, self.bounds, index, squares
        )
        short = xp.flatnonzero(index[:, -1] < 0)
        if len(short) and probes < len(self.centres):
            index[short], squares[short] = self.query(queries[short], k, own[short], 4 * probes)
        return index, squares

    def own_neighbors(
        self, k: int, rows: Array | None = None, probes: int | None = None
    ) -> tuple[Array, Array]:
        """The neighbours of indexed points (all of them by default), each leaving itself out."""
        if rows is None:
            return self.query(
                self.points, k, namespace(self.points).arange(len(self.points)), probes
            )
        return self.query(self.points[rows], k, rows, probes)

    def without(self, dropped: Array) -> NeighborIndex:
        """This index, in which the points that are marked cannot be found."""
        xp, kept = namespace(dropped), ~dropped[self.members]
        before = xp.concatenate([xp.zeros(1, int), xp.cumsum(kept)])
        return replace(self, members=self.members[kept], bounds=before[self.bounds])

    def tuned(self, k: int) -> NeighborIndex:
        """This index, probing enough lists to find 95% of a sample's k nearest neighbours."""
        if len(self.centres) == 1:
            return self
        xp, wide = namespace(self.points), min(2 * PROBES[-1], len(self.centres))
        sample = xp.arange(min(256, len(self.points)))
        found = self.own_neighbors(k, sample, wide)[0]
        home = nearest_centres(self.points[found.ravel()], self.centres, 1)[0].reshape(-1, k, 1)
        lists = nearest_centres(self.points[sample], self.centres, wide)[0]
        needed = float(xp.quantile((home == lists[:, None]).argmax(axis=2), RECALL)) + 1
        return replace(self, probes=next((p for p in PROBES if p >= needed), PROBES[-1]))


def repair(lists: Array, index: NeighborIndex, k: int) -> Array:
    """Neighbour lists from elsewhere, cut to k each, without gaps, repeats or the row itself.

    A gap is a negative entry. Gaps are filled with the nearest rows that are not yet listed.
    """
    xp, n = namespace(lists), len(lists)

    def usable_first(lists: Array, rows: Array) -> Array:
        order = xp.argsort(lists, axis=1, kind="stable")
        repeats = xp.diff(xp.take_along_axis(lists, order, axis=1), axis=1, prepend=-1) == 0
        bad = xp.take_along_axis(repeats, xp.argsort(order, axis=1), axis=1)
        bad |= (lists < 0) | (lists == rows[:, None])
        keep = xp.argsort(bad, axis=1, kind="stable")[:, :k]
        return xp.take_along_axis(xp.where(bad, -1, lists), keep, axis=1).astype(np.int32)

    padded = xp.concatenate([lists, xp.full((n, max(0, k - lists.shape[1])), -1)], axis=1)
    lists = usable_first(padded, xp.arange(n))
    short = xp.flatnonzero(lists[:, -1] < 0)
    if len(short):
        nearest = index.own_neighbors(k, short, len(index.centres))[0]
        lists[short] = usable_first(xp.concatenate([lists[short], nearest], axis=1), short)
    return lists


def descent_neighbors(points: np.ndarray, k: int, seed: int, n_jobs: int) -> np.ndarray:
    """Unrepaired lists from pynndescent, which takes seconds to import."""
    from pynndescent import NNDescent

    search = NNDescent(points, n_neighbors=k + 1, random_state=seed, n_jobs=n_jobs)
    return search.neighbor_graph[0]
