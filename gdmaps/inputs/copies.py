"""Merging of rows that repeat, and an order for the rest that owes nothing to the input's."""

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, entries_per_row, is_sparse
from gdmaps.compute.device import map_rows, namespace
from gdmaps.inputs.columns import extremes

SAME_POINT = 2e-6  # in standard deviations; float32 cannot tell nearer rows apart
FEWEST_POINTS = 10


def shuffle_distinct(X: Matrix, rng: np.random.Generator) -> tuple[Array, Array]:
    """One row of X for each set of equal rows, in a random order, and each row's set.

    The order follows the rows' values, so sorting or repeating the input changes nothing, and
    any leading rows are a fair sample.
    """
    xp = namespace(X)
    low, high = extremes(X)
    scales = 1 / xp.where(high > low, high - low, np.inf)
    mix, varies = xp.ones((X.shape[1], 3)), high > low  # a constant column takes no random numbers
    mix[varies] = xp.asarray(rng.standard_normal((int(varies.sum()), 3)))

    def keys(rows: slice) -> Array:
        block = X[rows].astype(np.float64)
        if is_sparse(block):
            block.data = np.nan_to_num(block.data * scales[block.indices], nan=-1)
        else:
            block -= low
            block *= scales
            block[xp.isnan(block)] = -1
        return block @ mix

    first, sets, _ = _runs_of_equal(
        map_rows(keys, X, entries_per_row(X)), 1e-15 * (X.shape[1] + 16)
    )
    order = xp.asarray(rng.permutation(len(first)))
    return first[order], xp.argsort(order)[sets]


def merge_coincident(points: Array, rng: np.random.Generator) -> tuple[Array, Array, bool]:
    """The points that stay, in their order, once those that coincide merge; and each one's set.

    The flag tells of points that stay apart, though they are too close for float32.
    """
    xp = namespace(points)
    mix = rng.standard_normal((points.shape[1], 3))
    mix = xp.asarray(mix / np.linalg.norm(mix, axis=0))
    keys = map_rows(lambda rows: points[rows] @ mix, points, points.shape[1])
    tolerance = SAME_POINT * float(points[:4096].std())
    first, sets, chained = _runs_of_equal(keys, tolerance)
    if len(first) < min(FEWEST_POINTS, len(points)):  # far clusters, and not copies of a few rows
        first, sets, chained = *_runs_of_equal(keys, 1e-6 * tolerance)[:2], True
    order = xp.argsort(first)
    return first[order], xp.argsort(order)[sets], chained


def _runs_of_equal(keys: Array, tolerance: float) -> tuple[Array, Array, bool]:
    """The first row of each run, each row's run, and whether there were chains.

    In a chain each row is near the next, but the ends are far apart. Only its equal rows merge.
    """
    xp = namespace(keys)
    order = xp.argsort(keys[:, 0], kind="stable")
    ordered = keys[order]
    steps, starts = xp.abs(ordered[1:] - ordered[:-1]).max(axis=1), xp.ones(len(keys), bool)
    starts[1:] = steps > tolerance
    runs = xp.cumsum(starts) - 1
    strays = xp.abs(ordered - ordered[starts][runs]).max(axis=1) > tolerance
    if chained := bool(strays.any()):
        starts[1:] |= (xp.bincount(runs, 1.0 * strays) > 0)[runs[1:]] & (steps > 1e-6 * tolerance)
    sets = xp.empty_like(order)
    sets[order] = xp.cumsum(starts) - 1
    return order[starts], sets, chained
