"""Coordinates that are not functions of the first.

Along a long thin shape, and a regression target makes every data set one, the eigenvectors after
the first are its harmonics: the second is a parabola of it. Projecting out every piecewise-linear
function of the first coordinate leaves the modes that run across.
"""

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.backend import Linear
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import backend, namespace, to_host

MOST_KNOTS = 48
ROWS_PER_KNOT = 25
NEARLY_EQUAL = 3.0  # ratio of two rates, 1 - λ, within which sampling noise mixes their modes


def knot_count(position: Array, rate: float, points: Array, coarseness: float) -> int:
    """Knots enough for the harmonics that are slower than a mode across.

    More would bend that mode, which sampling noise keeps from being quite orthogonal to them.
    `rate` is 1 - λ of the first coordinate, and harmonic j has j² times that.
    """
    xp, sample = namespace(points), points[:4096]
    across = (xp.diff(sample[xp.argsort(position[:4096])], axis=0) ** 2).mean(axis=0).sum() / 2
    cross_rate = coarseness * float(sample.var(axis=0).sum()) / (float(across) + 1e-30)
    wanted = 4 + 3 * np.sqrt(cross_rate / max(rate, 1e-12))
    return int(min(wanted, MOST_KNOTS, len(points) // ROWS_PER_KNOT))


def without_functions_of(first: Array, root: Array, count: int) -> Linear:
    """Projects the columns of (n, m) off root * h(first / root), for any h with `count` knots."""
    xp, n = namespace(first), len(first)
    position = first / root
    rank = xp.argsort(xp.argsort(position)) / n
    # Knots even in rank alone would not follow a jump between classes; nor in value, a crowd.
    position = (rank + (position - position.min()) / float(xp.ptp(position))) / 2 * (count - 1)
    left = position.astype(np.int32)
    hats = xp.stack([1 - (position - left), position - left], axis=1) * root[:, None]
    columns = xp.stack([left, left + 1], axis=1).ravel()
    starts = xp.arange(0, 2 * n + 1, 2, dtype=np.int32)
    basis = backend(first).csr((hats.ravel(), columns, starts), shape=(n, count))
    products = sum_by(
        left, xp.stack([hats[:, 0] ** 2, hats.prod(axis=1), hats[:, 1] ** 2], 1), count
    )
    own, shared, following = to_host(products).T
    gram = (
        np.diag(own + np.r_[0, following[:-1]]) + np.diag(shared[:-1], 1) + np.diag(shared[:-1], -1)
    )
    inverse = xp.asarray(np.linalg.pinv(gram, rcond=1e-12, hermitian=True))
    spread, gather = (backend(first).multiplier(m) for m in (basis, basis.T.tocsr()))
    return lambda vectors: vectors - xp.stack([spread(inverse @ gather(v)) for v in vectors.T], 1)


def straightened(values: Array, vectors: Array, linear: Array) -> Array:
    """The modes as slow as the first, turned so that the first is the most like a column.

    Across a long strip many modes have almost one eigenvalue, and the solver returns blends of
    them that each live on one stretch. `linear` is root times the centred points.
    """
    xp = namespace(vectors)
    count = int((1 - values <= NEARLY_EQUAL * (1 - values[0])).sum())
    turn = xp.linalg.svd(vectors[:, :count].T @ linear)[0]
    return xp.concatenate([vectors[:, :count] @ turn, vectors[:, count:]], axis=1)
