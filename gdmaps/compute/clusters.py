"""Cells of similar size, by a few rounds of k-means that repeat on any thread count."""

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import backend, map_rows, namespace

ROWS_PER_CENTRE = 32


def nearest_centres(points: Array, centres: Array, count: int) -> tuple[Array, Array]:
    """Each point's `count` nearest centres, nearest first, and its margins.

    A margin is the squared distance to the centre less that to the nearest.
    """
    xp = namespace(points)
    centres = centres.astype(points.dtype)
    norms, across = (centres * centres).sum(axis=1), xp.ascontiguousarray(-2 * centres.T)
    index = xp.full((len(points), count), 0, np.int32)

    def search(rows: slice) -> Array:
        costs = xp.full((rows.stop - rows.start, count), np.inf, points.dtype)
        backend(points).keep_least(points[rows] @ across, norms, index[rows], costs)
        return costs - costs[:, :1]

    return index, map_rows(search, points, len(centres))


def cluster(points: Array, count: int) -> Array:
    """Centres of about `count` clusters, from rows that are in a random order."""
    xp = namespace(points)
    sample = points[: max(8192, ROWS_PER_CENTRE * count)]
    centres = sample[:count]
    for step in range(5):
        home = nearest_centres(sample, centres, 1)[0][:, 0]
        sizes = xp.bincount(home, minlength=len(centres))
        centres = (sum_by(home, sample, len(centres)) / xp.maximum(sizes, 1)[:, None])[sizes > 0]
        if step < 3:
            centres = _rebalance(centres, sizes[sizes > 0], sample, xp.cumsum(sizes > 0)[home] - 1)
    return centres.astype(points.dtype)


def _rebalance(centres: Array, sizes: Array, sample: Array, home: Array) -> Array:
    """Split the crowded clusters along a member's direction, and drop as many sparse ones."""
    xp = namespace(centres)
    crowded = xp.flatnonzero(sizes > 1.5 * sizes.mean())
    member = sample[xp.argsort(home, kind="stable")[(xp.cumsum(sizes) - 1)[crowded]]]
    nudge = 0.05 * (member - centres[crowded])
    halves = centres[crowded] + nudge
    centres[crowded] -= nudge
    spare = min(len(crowded), int((sizes < 0.5 * sizes.mean()).sum()))
    return xp.concatenate([centres[xp.sort(xp.argsort(sizes, kind="stable")[spare:])], halves])


def sum_by(index: Array, rows: Array, count: int) -> Array:
    """Sums of the rows (n, width) that share each index below `count`."""
    return backend(rows).sum_by(index, rows, count)


def runs(keys: Array, count: int) -> tuple[Array, Array]:
    """The stable order that sorts keys below `count`, and where each key's run starts and ends."""
    xp = namespace(keys)
    small = keys.astype(np.uint16) if count <= 2**16 else keys  # NumPy radix-sorts 16 bits
    sizes = xp.bincount(keys, minlength=count)
    return xp.argsort(small, kind="stable"), xp.concatenate([sizes[:1] * 0, xp.cumsum(sizes)])
