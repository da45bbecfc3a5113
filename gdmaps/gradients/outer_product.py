"""G = E[JᵀJ] and its eigenpairs, from blocks of Jacobians."""

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import namespace
from gdmaps.inputs.projection import gram_eigenpairs, orientation

MOST_SQUARE = 1024  # columns up to which G is formed as a matrix
EXPLAINED = 0.99


def factor_of_sum(gram: Array) -> Array:
    """F with FᵀF = gram."""
    xp = namespace(gram)
    values, vectors = xp.linalg.eigh(gram)
    kept = values > 1e-15 * values[-1]
    return (vectors[:, kept] * xp.sqrt(values[kept])).T


def factor(blocks: Iterable[Array], width: int) -> Array:
    """F such that FᵀF is the sum of BᵀB over the blocks; for wide ones, without forming it."""
    if width <= MOST_SQUARE:
        return factor_of_sum(reduce(operator.add, (block.T @ block for block in blocks)))
    parts = list(blocks)
    rows = namespace(parts[0]).concatenate(parts)
    return gram_eigenpairs(rows.T)[1][:, :256].T @ rows


def eigenpairs(scaled_factor: Array, spread: Array, least: int) -> tuple[Array, Array]:
    """At least `least` eigenvalues and eigenvectors (as rows) of G, from a factor per deviation.

    Decomposing the factor, and not G, keeps columns of very different units accurate.
    """
    xp = namespace(spread)
    rows = scaled_factor / xp.where(spread > 0, spread, np.inf)
    rows = xp.concatenate([rows, xp.zeros((max(0, least - len(rows)), rows.shape[1]))])
    _, singular, vectors = xp.linalg.svd(rows, full_matrices=False)
    return singular**2, vectors * orientation(vectors.T)[:, None]


def choose_rank(variation: Array) -> int:
    """The fewest leading directions that hold nearly all the data's variation under G."""
    total = namespace(variation).cumsum(variation)
    return int((total < EXPLAINED * total[-1]).sum()) + 1
