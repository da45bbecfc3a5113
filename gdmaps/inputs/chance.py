"""Whether equal rows are separate observations, as in a survey, or one record entered twice.

Only the columns can tell: rows repeat by chance as far as the columns have few levels.
"""

import numpy as np

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.compute.device import to_host
from gdmaps.inputs.labels import Observations
from gdmaps.inputs.roles import Roles

LEVEL_ROWS = 2048
LEAST_SHARE = 1e-12  # above 0, since equal rows with other labels are no copies
FEW_LEVELS = 32  # more values than this are levels only if they repeat, or lie on a grid
WELL_COVERED = 0.3  # the chance that a new row is one of those seen
OFTEN_DIFFER = (
    0.3,
    0.6,
)  # further labels for each distinct row, between which copying is ruled out


def chance_shares(seen: Observations, X: Matrix, roles: Roles) -> np.ndarray:
    """For each observation of the distinct rows X, the share of its repeats that chance explains.

    It is 0 if no two rows would be equal by chance.
    """
    kinds, count, distinct = len(seen.y), seen.counts.sum(), len(np.unique(seen.distinct))
    if is_sparse(X) or count == distinct:
        return np.zeros(kinds)
    if (chances := _chances(to_host(X[:LEVEL_ROWS]), roles, count)) is None:
        return np.zeros(kinds)
    if seen.y.ndim > 1 and 2 * distinct <= kinds == len(np.unique(seen.y, axis=0)) < count:
        return np.full(kinds, LEAST_SHARE)  # a noisy target without levels repeats only in copies
    draws = np.geomspace(1, count, 256)
    covered = -np.expm1(draws[:, None] * np.log1p(-chances))
    expected = (covered / chances).mean(axis=1)  # distinct rows among so many draws
    if distinct + np.sqrt(2 * max(0, min(expected[-1], count - expected[-1]))) >= expected[-1]:
        return np.ones(kinds)

    # There are copies, perhaps of one class alone. How many draws would give its distinct rows?
    classes = seen.y if seen.y.ndim == 1 else np.zeros(kinds, int)
    listed, rows = np.bincount(classes), np.bincount(classes, seen.counts)
    needed = np.interp(listed if seen.y.ndim == 1 else distinct, expected, draws)
    shares = ((needed - listed) / np.maximum(rows - listed, 1)).clip(LEAST_SHARE, 1)
    # Related columns rule some rows out, which looks like copying. But copies share their label.
    if np.interp(distinct, expected, covered.mean(axis=1)) > WELL_COVERED:
        shares = np.maximum(shares, np.interp(kinds / distinct - 1, OFTEN_DIFFER, [0, 1]))
    return shares[classes]


def _chances(X: np.ndarray, roles: Roles, count: float) -> np.ndarray | None:
    """The chances of rows drawn column by column. None if `count` such rows would all differ."""
    rng, chances = np.random.default_rng(0), np.full(LEVEL_ROWS, 1 - 1e-9)
    order = np.argsort(roles.owners, kind="stable")
    for columns in np.split(order, 1 + np.flatnonzero(np.diff(roles.owners[order]))):
        if columns[0] >= roles.shown:  # a flag only repeats what its column says
            continue
        values = X[:, columns].astype(np.float64) @ (1.0 + np.arange(len(columns)))
        levels, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        shares = sizes / len(X)
        if len(levels) > FEW_LEVELS and not roles.indicator[columns[0]]:
            gaps = np.diff(levels[~np.isnan(levels)])
            shares = np.minimum(shares, np.maximum((sizes - 1) / len(X), gaps.min() / gaps.sum()))
        chances *= shares[rng.choice(level, LEVEL_ROWS)]
        if chances.mean() * count < 1e-3:
            return None
    return chances.clip(1e-300)
