"""Where rows repeat by chance, what a row's other copies say of it beyond the field."""

import numpy as np

from gdmaps.compute.clusters import sum_by
from gdmaps.inputs.labels import Observations


def without_own(means: np.ndarray, values: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Means, less some values that have a share `own` in them; 0 where nothing is left."""
    rest = np.where(own < 1 - 1e-6, 1 - own, np.inf)
    return (means - own[:, None] * values) / rest[:, None]


def other_copies(values: np.ndarray, seen: Observations) -> np.ndarray:
    """For each observation, the mean value of its distinct row's other copies."""
    own = seen.own_shares()
    means = sum_by(seen.distinct, values * (own * seen.counts)[:, None], seen.distinct[-1] + 1)
    return without_own(means[seen.distinct], values, own)


def recall_of(expected: np.ndarray, truth: np.ndarray, seen: Observations, n: int) -> np.ndarray:
    """How far to believe each of n distinct rows' other copies over the field.

    This is the empirical-Bayes weight of a one-way random-effects model of the residuals. It is
    1 for a pure look-up table, and 0 where the field leaves only noise.
    """
    distinct, others = seen.distinct, other_copies(truth, seen)
    sizes = np.bincount(distinct, seen.counts, n)
    spare = np.where(sizes > 1 + 1e-3, sizes - 1, 0)
    if not (repeated := seen.counts * spare.clip(max=1)[distinct]).any():
        return np.zeros(n)
    level = np.average(truth - expected, axis=0, weights=seen.counts)  # weights may have moved it
    residuals = truth - expected - level
    products = (residuals * (others - expected - level)).sum(axis=1) @ repeated
    error = np.average((residuals**2).sum(axis=1), weights=seen.counts)
    by_chance = error * np.sqrt(2 * (sizes * spare / spare.clip(1) ** 2).sum())
    between = max(0, products - 2 * by_chance) / repeated.sum()
    apart = ((truth - others) ** 2).sum(axis=1) * (spare[distinct] / sizes[distinct]) ** 2
    evidence = spare * between
    return evidence / (evidence + apart @ seen.counts / spare.sum() + 1e-12)
