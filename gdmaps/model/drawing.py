"""Which changes to try, of the many pairs of a row and a donor that a sample offers.

Large changes are drawn more often, and each is weighted by the inverse of its chance. So a
misleading guess at their sizes costs precision and biases nothing. All is in main memory.
"""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.clusters import sum_by

PAIRS = 4096
FEWEST_EACH = 16  # changes in a column


@dataclass(frozen=True)
class Draw:
    """For each change: its column among those tried, its row and donor, and its weight.

    A column's weights add up to about the share of the pairs that differ in it.
    """

    columns: np.ndarray
    rows: np.ndarray
    donors: np.ndarray
    weights: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        slopes: np.ndarray,
        owners: np.ndarray,
        sizes: np.ndarray,
        count: int,
    ) -> Draw:
        """About `count` changes, more of them in the columns of greater `sizes`.

        values : (d, n) the sample, in deviations
        slopes : (d, first) the squared gradients per deviation at its first rows, which are changed
        owners : (d,) the column that each row of those two belongs to
        """
        (d, n), first = values.shape, slopes.shape[1]
        turns = min(max(PAIRS, count) // first, n - 1)
        rows = np.tile(np.arange(first), turns)
        donors = (rows + np.repeat(1 + np.arange(turns) * (n - 1) // turns, first)) % n
        steps = values.take(donors, axis=1).reshape(d, turns, first) - values[:, None, :first]
        steps = np.minimum(steps * steps, 1e4)
        by_slope, by_step = (
            sum_by(owners, part.reshape(d, -1), len(sizes))
            for part in (steps * slopes[:, None], steps)
        )
        guesses = np.zeros(by_step.shape)
        for part in (by_slope, by_step, by_step > 0):
            guesses += part / (part.sum(axis=1, keepdims=True) + 1e-30)

        quotas = np.sqrt(sizes) + 1e-300
        quotas = FEWEST_EACH + (count - FEWEST_EACH * len(sizes)) * quotas / quotas.sum()
        chances = np.minimum(guesses * (quotas / (guesses.sum(axis=1) + 1e-30))[:, None], 1)
        columns, pairs = np.nonzero(np.diff(np.floor(chances.cumsum(axis=1) + 0.5), prepend=0))
        chances = chances[columns, pairs]
        return cls(columns, rows[pairs], donors[pairs], 1 / (chances * len(rows)), chances)

    def means(self, squares: np.ndarray, count: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Each of `count` columns' mean squared change, and its variance over so many rows."""
        terms, drawn = squares * self.weights, np.bincount(self.columns, None, count).clip(1)
        means = np.bincount(self.columns, terms, count)
        strays = (terms - (means / drawn)[self.columns]) ** 2 * (1 - self.chances)
        by_row = (np.bincount(self.columns, terms * squares, count) - means**2).clip(0) / (2 * rows)
        return means, np.bincount(self.columns, strays, count) + by_row
