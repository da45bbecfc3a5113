"""Weights for several predictions of one target, from how they do on rows that they left out."""

import numpy as np
from scipy.optimize import nnls

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import blocks, namespace, to_host
from gdmaps.compute.threads import parallel

DOUBT = 4.0  # the precision of a prior that gives the predictions equal weights
NEEDED = 4.0  # the squared t-value that the last prediction must reach, if it has to earn a place


def stack(
    guesses: list[Array], truth: Array, weights: Array, together: bool, last_is_extra: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative shares (guesses, c) and a level (c,) that best give the truth (n, c).

    together : whether the outputs get the same shares, as the codes of classes must
    """
    xp, k, c = namespace(truth), len(guesses), truth.shape[1]
    origins = xp.stack([part[0] for part in (*guesses, truth)], axis=1).astype(np.float64)

    def add_up(rows: slice) -> np.ndarray:
        parts = xp.stack([part[rows].T for part in (*guesses, truth)], axis=1) - origins[:, :, None]
        parts = xp.concatenate([parts, xp.ones_like(parts[:, :1])], axis=1)
        return to_host((parts * weights[rows]) @ parts.swapaxes(1, 2))

    sums = np.sum(list(parallel(add_up, blocks(truth, len(truth), 4 * c * k))), axis=0)
    means = sums[:, -1, :-1] / sums[:, -1:, -1]
    products = sums[:, :-1, :-1] - sums[:, :-1, -1:] * means[:, None]
    means += to_host(origins)
    count = int((weights > 0).sum()) * (c if together else 1)
    problems = products.sum(axis=0, keepdims=True) if together else products
    shares = np.stack([_shares(each, count, last_is_extra) for each in problems], axis=1)
    shares = np.broadcast_to(shares, (k, c))
    return shares, means[:, -1] - (shares * means[:, :-1].T).sum(axis=0)


def _shares(products: np.ndarray, count: int, last_is_extra: bool) -> np.ndarray:
    """From the centred products of the guesses and, last, the truth, over `count` values."""
    k = len(products) - 1

    def best(used: int, doubt: float) -> tuple[np.ndarray, float]:
        ridge = doubt + 1e-12 * np.trace(products) + 1e-300
        root = np.linalg.cholesky(products[:used, :used] + ridge * np.eye(used))
        wanted = np.linalg.solve(root, products[:used, -1] + doubt / used)
        errors = np.r_[nnls(root.T, wanted)[0], np.zeros(k - used), -1]
        return errors[:-1], max(0.0, errors @ products @ errors)

    least = best(k, 0)[1]
    noise = least / count
    earned = not last_is_extra or best(k - 1, 0)[1] - least > NEEDED * noise
    return best(k if earned else k - 1, DOUBT * noise)[0]
