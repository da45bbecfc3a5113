"""Which of very many columns show a sign of the target on their own."""

from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import blocks, namespace, to_host
from gdmaps.compute.threads import parallel
from gdmaps.inputs.warp import Warp


def signs_of_target(X: Matrix, warp: Warp, y: Array, weights: Array) -> np.ndarray:
    """Scores (sets, d), for sets of X's rows given as weights (sets, n), with targets y (n, c).

    A score is the number of rows times the outputs' mean squared correlation with the mapped
    column, or with its magnitude if that is greater. By chance it is about 1.
    """
    xp, (sets, n), c = namespace(y), weights.shape, y.shape[1]
    shares = weights / (weights.sum(axis=1, keepdims=True) + 1e-300)
    centred = y - (shares @ y)[:, None]
    centred /= xp.sqrt(c * (shares[:, :, None] * centred**2).sum(axis=1, keepdims=True) + 1e-30)
    against = (shares[:, :, None] * centred).swapaxes(0, 1).reshape(n, -1)
    against = xp.concatenate([against, shares.T], axis=1)

    def add_up(rows: slice) -> Array:
        h = warp(X[rows])
        pairs: Any = (h, against), (abs(h), against), (h * h, shares.T)
        return xp.concatenate([left.T @ right[rows] for left, right in pairs], axis=1)

    parts = blocks(y, n, X.size // n // 4)  # of a sparse X, the size counts what is stored
    total = to_host(sum(parallel(add_up, parts), xp.zeros(1))).T
    squares, best = total[-sets:], np.zeros((sets, X.shape[1]))
    for sums in np.split(total[:-sets], 2):
        covariances, spread = sums[:-sets].reshape(sets, c, -1), squares - sums[-sets:] ** 2
        varies = spread > 1e-9 * squares
        best = np.maximum(best, (covariances**2).sum(axis=1) / np.where(varies, spread, np.inf))
    return best * to_host(1 / ((shares * shares).sum(axis=1) + 1e-300))[:, None]


def beyond_chance(scores: np.ndarray) -> np.ndarray:
    """Which scores (..., d) are higher than the highest of so many would be by chance."""
    return scores > 2 * np.log(2 * scores.shape[-1])
