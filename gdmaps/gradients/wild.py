"""Wild values of a target: a few that stand far from the rest, and that no column predicts."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.stats import gamma

from gdmaps.compute.device import device_of, to_host
from gdmaps.compute.state import moved
from gdmaps.errors import Row
from gdmaps.gradients.trend import Reading, Trend
from gdmaps.inputs.labels import Kin, Observations
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target

LEAP = 5.0  # how many times farther from the median than the next value a wild one lies, at least
SURPRISE = 8.0  # the logarithm of that leap, in mean spacings of the tail below it
TAIL_VALUES = 20
MOST_WILD = 10  # or one value in a thousand; more are part of the distribution
BY_CHANCE = 1e-3
LEADING = 0.1  # the share of rows that the columns must rank a predicted value among


class WildValueWarning(UserWarning):
    """Some values of the target were set aside."""


def wild_observations(rows: Rows, seen: Observations, kin: Kin) -> np.ndarray:
    """Which of the observations of a regression are wild in any output."""
    wild = np.zeros(len(seen.y), bool)
    for y in seen.y.T:
        for side in (1, -1):
            far = _beyond_a_leap(y) & (side * (y - np.median(y)) > 0)
            wild |= far & ~_predicted(rows, seen, kin, far)
    return wild


def tame_range(y: np.ndarray) -> np.ndarray:
    """Bounds (2, outputs) a leap beyond these values, past which a further one would be wild."""
    median = np.median(y, axis=0)
    return median + np.outer([-LEAP, LEAP], np.abs(y - median).max(axis=0))


def described(target: Target, rows: np.ndarray, word: Callable[[Row], str] | None) -> str:
    """The values that were set aside and, given a way to word them, their rows."""
    told = "; ".join(
        ", ".join(f"{value:.6g}" for value in target.y[row])
        + (f" in {word(Row(row))}" if word else "")
        for row in rows[:MOST_WILD].tolist()
    )
    return (
        f"{len(rows):,} wild value(s) of the target stand far from all the others, and no column "
        f"predicts them: {told}{'; ...' * (len(rows) > MOST_WILD)}. Those rows are fitted without "
        "a label."
    )


def warn_of_wild(target: Target | None, rows: np.ndarray, numbered: bool = True) -> None:
    """Name the values that were set aside, if any, and if `numbered` their rows."""
    if target is not None and len(rows):
        message = described(target, rows, str if numbered else None)
        warnings.warn(message, WildValueWarning, stacklevel=3)


def _beyond_a_leap(y: np.ndarray) -> np.ndarray:
    """In a heavy tail the k-th spacing of the logarithms is about their mean spacing over k."""
    distances = np.abs(y - np.median(y))
    most = max(min(MOST_WILD, len(y) // 12), len(y) // 1000)
    logs = np.log(-np.sort(-distances[distances > 0])[: most + TAIL_VALUES + 1])
    for k in range(min(most, len(logs) - TAIL_VALUES // 2), 0, -1):
        leap, tail = logs[k - 1] - logs[k], logs[k : k + min(TAIL_VALUES, len(y) // 3)]
        if leap > np.log(LEAP) and k * leap > SURPRISE * (tail[:-1] - tail[-1]).mean():
            return distances > np.exp(logs[k] + leap / 2)
    return np.zeros(len(y), bool)


def _predicted(rows: Rows, seen: Observations, kin: Kin, far: np.ndarray) -> np.ndarray:
    """Which far values a trend of being far ranks high, if together they rank beyond chance."""
    nothing, n = np.zeros(len(far), bool), len(rows.points)
    if far.sum() < 2:
        return nothing
    marked = Observations(seen.distinct, 1 * far, seen.weights, seen.counts)
    labels = moved(marked.labels(1.0 * far[:, None], n, kin), device_of(rows.points))
    reading = Reading.of(rows, labels)
    z = reading.projection(rows.X, rows.points.dtype)
    if (trend := Trend.fit(z, labels, reading)) is None:
        return nothing
    scores = to_host(trend.evaluate(z, labels.folds))[seen.distinct, 0]
    others = np.sort(scores[~far])
    shares = (len(others) + 1 - np.searchsorted(others, scores)) / (len(others) + 1)
    chance = gamma.sf(-np.log(shares[far]).sum(), far.sum())  # Fisher's rule
    return far & (shares < LEADING) & (chance < BY_CHANCE)
