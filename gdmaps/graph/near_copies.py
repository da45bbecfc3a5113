"""Near copies: a few rows that lie far closer to each other than to any other row."""

import numpy as np

from gdmaps.compute.device import namespace, to_host
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.labels import Kin
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target

CLOSE = 0.1  # the distance to a row's one near copy, over that to the next row; for j, over √j
LARGEST_FAMILY, FEWEST_FAMILIES = 64, 20  # larger or fewer are the data's clusters
PROBED, TELLING = 512, 0.01  # rows that are looked at first, and the share that must have one


def kin_of(
    rows: Rows, index: NeighborIndex, target: Target | None, groups: np.ndarray | None
) -> Kin:
    """Which distinct rows, whose points are indexed, belong together. `groups` is by input row."""
    families = _families(index)
    if families is not None and _are_classes(families, rows, target):
        families = None
    return Kin.of(rows.distinct, families, groups)


def _families(index: NeighborIndex) -> np.ndarray | None:
    """Each row's first near copy, or itself. None if hardly any row has one."""
    xp, n = namespace(index.points), len(index.points)
    if (k := min(LARGEST_FAMILY, n // FEWEST_FAMILIES + 1)) < 2:
        return None
    sizes = _copies(to_host(index.own_neighbors(k, xp.arange(min(n, PROBED)), probes=2)[1]))
    if np.mean(sizes > 0) < TELLING:
        return None
    near, squares = map(to_host, index.own_neighbors(int(sizes.max()) + 1, probes=1))
    near = np.where(np.arange(near.shape[1]) < _copies(squares)[:, None], near, n)
    first = np.minimum(near.min(axis=1), np.arange(n))
    return first[first]


def _copies(squares: np.ndarray) -> np.ndarray:
    """How many of each row's neighbours, at these squared distances, are its near copies."""
    counts = np.arange(1, squares.shape[1])
    return ((squares[:, :-1] * counts < CLOSE**2 * squares[:, 1:]) * counts).max(axis=1)


def _are_classes(families: np.ndarray, rows: Rows, target: Target | None) -> bool:
    """Whether most classes lie in one family each, which makes them tight classes."""
    if target is None or target.classes is None:
        return False
    used = target.labelled & (rows.distinct >= 0)
    pairs = np.unique(target.y[used].astype(int) * len(families) + families[rows.distinct[used]])
    return bool(np.median(np.unique(pairs // len(families), return_counts=True)[1]) == 1)
