"""Whether whole numbers are amounts (ratings, counts, years) or codes for classes."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gdmaps.inputs.targets import Target, refuse_ambiguous_minus_one

MOST_CLASSES = 2000
FEWEST_LEVELS = 5  # fewer are in the right order too often by chance, and do well as classes
SHUFFLES = 1000
SHARED = 0.3  # of pairs of near rows


def settle(
    target: Target, source: np.ndarray, near_pairs: Callable[[np.ndarray], np.ndarray], auto: bool
) -> Target:
    """Whole numbers as a regression or as classes, judged on the distinct rows in `source`.

    near_pairs(rows) gives pairs of near ones among some distinct rows, as positions in `rows`.
    """
    assert target.classes is not None
    labelled = np.flatnonzero(target.y[source] >= 0)
    used, levels, sizes = np.unique(
        target.y[source[labelled]], return_inverse=True, return_counts=True
    )
    values = target.classes[used]
    if len(used) >= FEWEST_LEVELS and are_amounts(values, sizes, levels[near_pairs(labelled)]):
        if sizes.max() == 1 and np.ptp(values) < len(values):
            warnings.warn(
                "y holds consecutive whole numbers that never repeat, which look like IDs. They "
                "are treated as a regression target.",
                stacklevel=2,
            )
        return target.as_numbers()
    if auto:
        refuse_ambiguous_minus_one(target)
    return replace(target, kind="classification")


def are_amounts(levels: np.ndarray, sizes: np.ndarray, pairs: np.ndarray) -> bool:
    """Decide from the distinct values, their row counts, and the (n, 2) levels of near rows.

    Amounts are those for which near rows that differ have nearer values than almost any other
    numbering of the levels would give them.
    """
    count = len(levels)
    # Amounts seldom repeat. Codes may be as rare, but are evenly spaced or shared by near rows.
    coded = np.ptp(np.diff(levels.astype(np.float64))) == 0 or np.mean(np.diff(pairs) == 0) > SHARED
    if count > MOST_CLASSES or (count > 10 and np.median(sizes) <= (1 if coded else 4)):
        return True
    a, b = pairs[pairs[:, 0] != pairs[:, 1]][:4000].T
    if len(a) < max(10, 0.05 * len(pairs)):  # levels that hardly touch are separate groups
        return False
    shares = sizes / sizes.sum()
    # Weighing a pair against its chance frequency keeps common levels from deciding alone.
    weights = 1 / np.sqrt(shares[a] * shares[b] + 1e-4)
    numberings = np.random.default_rng(0).random((SHUFFLES, count)).argsort(axis=1).astype("i2")
    spread = np.abs(a - b) @ weights
    as_near = np.abs(numberings[:, a] - numberings[:, b]) @ weights < spread * (1 - 1e-9)
    adjacent = np.abs(a - b) == 1
    differing = np.mean(pairs[:, 0] != pairs[:, 1])
    same_ratio = (1 - differing) / (shares @ shares)
    adjacent_ratio = differing * adjacent.mean() / (2 * shares[1:] @ shares[:-1])
    graded = same_ratio < 3 * adjacent_ratio or adjacent.mean() > 0.9
    return bool(as_near.mean() < 0.01 and graded and adjacent_ratio / differing > 1)
