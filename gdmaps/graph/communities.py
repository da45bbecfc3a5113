"""Sets of a graph's vertices: tidying their borders, and undoing those that the data lack.

Everything here is in main memory.
"""

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Sparse

NEAR_BORDER = 300  # points on each side, before as many as the smaller side has are tried
WINDOW = 0.3  # of the distance between the two sides' means
DIP, DEEP = 2.5, 0.6  # a real border's dip in density: its z-score, and its most height


def settled(weights: Sparse, labels: np.ndarray, rounds: int) -> np.ndarray:
    """After rounds in which each vertex takes its neighbours' commonest label; numbered from 0."""
    with_own = weights + sp.diags_array(0.1 * weights.sum(axis=1) + 1e-30)
    for _ in range(rounds):
        votes = sp.csr_array(with_own @ _members(labels))
        highest = np.repeat(
            np.maximum.reduceat(votes.data, votes.indptr[:-1]), np.diff(votes.indptr)
        )
        labels = np.maximum.reduceat(votes.indices * (votes.data == highest), votes.indptr[:-1])
    return np.unique(labels, return_inverse=True)[1]


def without_false_borders(
    weights: Sparse, points: np.ndarray, labels: np.ndarray, fewest: int
) -> np.ndarray:
    """Join linked sets unless the points thin out between them; and those of too few vertices."""
    edges, labels = weights.tocoo(), labels.copy()
    crossing = labels[edges.row] != labels[edges.col]
    heads, tails, strengths = edges.row[crossing], edges.col[crossing], edges.data[crossing]
    count = labels.max() + 1
    real = np.eye(count, dtype=bool)
    while True:
        sizes = np.bincount(labels, minlength=count)
        cuts = sp.coo_array((strengths, (labels[heads], labels[tails])), (count, count)).toarray()
        smaller = np.minimum.outer(sizes, sizes)
        closeness = np.where(real, 0, cuts / smaller.clip(1))
        a, b = np.unravel_index(closeness.argmax(), real.shape)
        if closeness[a, b] == 0:
            return np.unique(labels, return_inverse=True)[1]
        between = (labels[heads] == a) & (labels[tails] == b)
        border = (points[heads[between]] + points[tails[between]]) / 2
        sides = (points.take(np.flatnonzero(labels == each), axis=0) for each in (a, b))
        if smaller[a, b] >= fewest and _thins_out(border, *sides):
            real[a, b] = real[b, a] = True
        else:
            labels[labels == b], real[a], real[:, a] = a, False, False
            real[a, a] = True


def _members(labels: np.ndarray) -> Sparse:
    n = len(labels)
    return sp.csr_array((np.ones(n), labels, np.arange(n + 1)), (n, labels.max() + 1))


def _towards(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where each point lies from the mean of its own side's other points (0) to the others' (1)."""
    mean, share = own.mean(axis=0, dtype=float), 1 / (len(own) - 1)
    step, around = others.mean(axis=0, dtype=float) - mean, own - mean
    along, squares = around @ step, share * np.einsum("ij,ij->i", around, around)
    lengths = step @ step + share * (2 * along + squares)
    return (1 + share) * (along + squares) / (lengths + 1e-300)


def _thins_out(border: np.ndarray, a: np.ndarray, b: np.ndarray) -> bool:
    """Whether the density dips between two sets, near a typical point of their border."""
    centre = border[((border - border.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    a, b = a - centre, b - centre
    near_a, near_b = (np.argsort(np.einsum("ij,ij->i", side, side)) for side in (a, b))
    counts = sorted({NEAR_BORDER, max(NEAR_BORDER, min(len(a), len(b)))})
    return any(_dips(a[near_a[:count]], b[near_b[:count]]) for count in counts)


def _dips(a: np.ndarray, b: np.ndarray) -> bool:
    along = np.sort(np.r_[_towards(a, b), 1 - _towards(b, a)])
    stops = np.linspace(-0.2, 1.2, 29)
    counts = np.searchsorted(along, stops + WINDOW / 2) - np.searchsorted(along, stops - WINDOW / 2)
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool(((counts <= DEEP * rims) & (2**0.5 * (rims**0.5 - counts**0.5) >= DIP)).any())
