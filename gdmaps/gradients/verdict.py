"""Whether left-out predictions follow the target beyond chance, and how sure their skill is.

A *unit* is what was observed independently: a group, a row with its copies and near copies, or one
row of those that repeat by chance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from gdmaps.compute.clusters import sum_by

LEVEL = 0.05  # how often noise may be called predictable
TESTED_ENTRIES = 2**22
# Each row's label helps to predict the others', so every pair of rows agrees twice. That doubles
# the variance that a sum of agreements has by chance.
TWICE = 2.0
REFITTING = 1.25  # widens the interval, since the folds' models are not the final one
LEARNING_ROWS = 12  # with so many rows, the final model may halve the folds' loss
UNMET_ERRORS = 1.5  # rows' worth of loss that a sample of classes can miss, or owe to bad luck
WORSE_THAN_GUESSING = 10  # units' worth of loss; a calibrated model falls back on the mean


@dataclass(frozen=True)
class Verdict:
    """What left-out rows show.

    z : how far their predictions agree with the target; see `agreement`
    p_value : the chance of so much agreement with a target that owes nothing to the columns
    low, high : a 95% interval for the skill on new rows
    """

    z: float
    p_value: float
    low: float
    high: float

    @property
    def predictable(self) -> bool:
        """Whether the test finds any skill."""
        return self.p_value <= LEVEL


@dataclass(frozen=True)
class Units:
    """Each observation's unit and weight, and how many equal units it stands for."""

    index: np.ndarray
    weights: np.ndarray
    counts: np.ndarray

    def head(self, most: int) -> Units:
        """The first observations, which are a random sample, with their units numbered from 0."""
        index = np.unique(self.index[:most], return_inverse=True)[1]
        return Units(index, self.weights[:most] / self.weights[:most].sum(), self.counts[:most])

    def sums(self, values: np.ndarray | float) -> np.ndarray:
        """Each unit's weighted sum."""
        return np.bincount(self.index, self.weights * values)

    def repeats(self) -> np.ndarray:
        """How many equal units each one stands for."""
        return np.bincount(self.index, self.counts) / np.bincount(self.index)

    def spread(self, residuals: np.ndarray) -> tuple[float, float]:
        """The variance of a sum, from each unit's residual, and its degrees of freedom."""
        free = max((repeats := self.repeats()).sum() - 1, 1)
        return float((residuals**2 / repeats).sum() * (free + 1) / free), float(free)


def agreement(guess: np.ndarray, truth: np.ndarray, units: Units) -> tuple[float, float]:
    """The z-score and the p-value of the covariance of two sets of values (n, c).

    The z-score is against shuffling whole units, and the rows within each. The p-value also asks
    that the units agree with each other, since one unit's rows may follow the target by accident.
    """
    most = max(TESTED_ENTRIES // truth.shape[1], 50_000)
    units = units.head(most)
    weights, shares = units.weights, units.sums(1.0)
    a, b = (part[:most] - weights @ part[:most] for part in (guess, truth))
    a = np.tanh(a / (np.sqrt(weights @ (a * a)).mean() + 1e-12))  # no few rows decide
    a -= weights @ a

    means = [
        sum_by(units.index, weights[:, None] * v, len(shares)) / shares[:, None] for v in (a, b)
    ]
    count, rows = units.repeats().sum(), units.counts.sum()
    variance = _shuffled(means[0], means[1], shares, units.repeats()) * count / max(count - 1, 1)
    if len(shares) < len(a):
        within = a - means[0][units.index], b - means[1][units.index]
        variance += _shuffled(*within, weights, units.counts) * rows / max(rows - count, 1)
    along, own, other = (units.sums(np.einsum("ij,ij->i", *p)) for p in ((a, b), (a, a), (b, b)))
    total, greatest = along.sum(), np.sqrt(own * other)
    z = total / np.sqrt(TWICE * variance + 1e-300)

    spread, free = units.spread(along - greatest * total / (greatest.sum() + 1e-300))
    return float(z), float(max(ndtr(-z), stdtr(free, -total / np.sqrt(TWICE * spread + 1e-300))))


def _shuffled(a: np.ndarray, b: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> float:
    """The variance of the weighted sum of a · b, if the rows of a were drawn at random."""
    return float(((a.T * weights) @ a * ((b.T * (weights**2 / counts)) @ b)).sum())


def skill_interval(
    errors: np.ndarray, squares: np.ndarray, units: Units, classes: bool
) -> tuple[float, float]:
    """From each observation's squared error, and its squared distance from the mean.

    It is Student's interval for the logarithm of their ratio, with allowances for few rows.
    """
    units = units.head(len(errors))
    lost, varied = (
        units.sums(part) / (units.weights @ squares + 1e-300) for part in (errors, squares)
    )
    loss, rows = float(lost.sum()) + 1e-300, float(units.counts.sum())
    variance, free = units.spread(lost - loss * varied)
    width, unmet = REFITTING * stdtrit(free, 1 - LEVEL / 2), classes * UNMET_ERRORS / rows
    centre, error = loss + unmet / 2, np.hypot(variance**0.5, unmet / 2)
    most = centre * np.exp(min(50, width * error / centre))
    most = min(most, max(loss, 1) + min(1, WORSE_THAN_GUESSING / (free + 1)))
    least = min(loss, 1) * np.exp(-width * variance**0.5 / loss) / (1 + LEARNING_ROWS / rows)
    return 1 - float(most), 1 - max(0.0, float(least - unmet))
