"""Which eigenvectors become coordinates: not those of small islands, nor harmonics."""

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import backend, namespace, to_host
from gdmaps.embedding.eigenpairs import Diffusion
from gdmaps.embedding.harmonics import knot_count, straightened, without_functions_of
from gdmaps.inputs.projection import orientation

HARMONIC = 0.6  # share of the second vector's variance that the first explains
ISLAND = 0.01  # share of the rows that a vector lives on
SPARE = 2  # vectors solved for in case some live on islands
CROSS_MODES = 12
RESTATED, STAGE_ROWS, MOST_STAGES = 0.4, 25, 20  # a share of variance; what counts as stages


def informative_pairs(
    operator: Diffusion,
    k: int,
    curve: bool,
    points: Array,
    coarseness: float,
    rng: np.random.Generator,
    aims: np.ndarray | None = None,
) -> tuple[Array, Array]:
    """k eigenpairs, passing over islands and, on what may be a curve, harmonics of the first.

    aims : each vertex's target, if that is one number; NaN where it has none
    """
    xp, root, plain = namespace(points), operator.root, operator.factor is None
    n, spare = len(root), 0 if plain or k == 1 else SPARE
    if curve and 1 < k < n / 4 and n >= 100:
        value, first = operator.eigenpairs(k if plain else 1, operator.without_constant, rng)
        v = first[:, 0].copy()
        rate = 1 - float(v @ backend(v).multiplier(operator.matrix)(v))
        across = without_functions_of(v, root, knot_count(v / root, rate, points, coarseness))
        if not plain or (across(first[:, 1:2]) ** 2).sum() < 1 - HARMONIC:
            count = max(k - 1, CROSS_MODES) if plain else k - 1 + spare
            values, vectors = operator.eigenpairs(count, across, rng)
            if plain:
                linear = root[:, None] * points
                vectors[:, :CROSS_MODES] = straightened(
                    values[:CROSS_MODES], vectors[:, :CROSS_MODES], linear
                )
                vectors *= orientation(vectors / root[:, None])
            values = xp.concatenate([value[:1], values])
            vectors = xp.concatenate([first[:, :1], vectors], axis=1)
            return _broad(values, vectors, k, spare, _restates(vectors[:, 1] / root, aims))
        return value, first
    return _broad(
        *operator.eigenpairs(min(n - 1, k + spare), operator.without_constant, rng), k, spare
    )


def _restates(coordinate: Array, aims: np.ndarray | None) -> bool:
    """Whether it mostly tells apart stages of the target that the first coordinate blurs.

    Beside the first, it would draw two successive stages as the two arms of a fork.
    """
    if aims is None:
        return False
    values = to_host(coordinate)[known := aims == aims]
    _, stages, sizes = np.unique(aims[known], return_inverse=True, return_counts=True)
    staged = len(sizes) <= min(MOST_STAGES, len(values) / STAGE_ROWS)
    means = np.bincount(stages, values) / sizes
    return staged and bool(means[stages].var() > RESTATED * values.var())


def _broad(
    values: Array, vectors: Array, k: int, spare: int, second: bool = False
) -> tuple[Array, Array]:
    """The first k pairs, less up to `spare`: those on a small island, and perhaps the second."""
    squares = vectors * vectors
    breadth = to_host(1 / (len(vectors) * (squares * squares).sum(axis=0)))
    unfit = (breadth[1:] < ISLAND) | (second & (np.arange(1, len(breadth)) == 1))
    passed = np.flatnonzero(unfit)[: min(spare, len(breadth) - k)] + 1
    chosen = np.delete(np.arange(len(breadth)), passed)[:k]
    return values[chosen], vectors[:, chosen]
