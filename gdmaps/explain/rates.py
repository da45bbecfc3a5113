"""The target's rate or mean in each of some sets of fitted rows, with a 95% interval."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gdmaps.inputs.record import Record


def rates(
    record: Record, sets: np.ndarray, count: int, asked: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """A table that ends with the rate or mean, `low` and `high`; and the output that each is of.

    Rows of one group vary together, and so do copies unless they repeat by chance.
    """
    target, rows = record.target, np.setdiff1d(record.labelled_rows(), record.wild)
    assert target is not None
    own, y, weights = sets[rows], target.y[rows], record.weights[rows]
    outputs, table = np.full(count, asked or 0), pd.DataFrame(index=range(count))
    if target.classes is None:
        values = y[:, asked or 0]
    else:
        if asked is None:
            votes = np.bincount(own * target.width + y, weights, count * target.width)
            outputs = votes.reshape(count, -1).argmax(axis=1)
        values, table["class"] = 1.0 * (y == outputs[own]), target.classes[outputs]
    units = record.distinct[rows] if record.own is None else rows
    units = units if record.groups is None else record.groups[rows]
    is_rate = target.kind != "regression"
    found = [
        _measured(values[at], weights[at], units[at], is_rate)
        for at in (own == k for k in range(count))
    ]
    table[["rate" if is_rate else "mean", "low", "high"]] = found
    return table, outputs


def _measured(
    values: np.ndarray, weights: np.ndarray, units: np.ndarray, is_rate: bool
) -> tuple[float, float, float]:
    """Student's interval from the units' sums; for a rate, Wilson's on the rows they are worth."""
    if not len(values):
        return np.nan, np.nan, np.nan
    shares, units = weights / weights.sum(), np.unique(units, return_inverse=True)[1]
    mean, sizes = float(shares @ values), np.bincount(units, shares)
    if (worth := 1 / float(sizes @ sizes)) < 1.5:
        return (mean, 0.0, 1.0) if is_rate else (mean, -np.inf, np.inf)
    variance = (
        float((np.bincount(units, shares * (values - mean)) ** 2).sum()) * worth / (worth - 1)
    )
    t = float(stdtrit(worth - 1, 0.975))
    if not is_rate:
        return mean, mean - t * variance**0.5, mean + t * variance**0.5
    spread = max(mean * (1 - mean), 0)
    rows = (
        min(spread / variance, 1 / float(shares @ shares))
        if min(spread, variance) > 1e-12
        else worth
    )
    centre = (mean + t * t / (2 * rows)) / (1 + t * t / rows)
    half = t * np.sqrt(spread / rows + t * t / (4 * rows * rows)) / (1 + t * t / rows)
    return mean, max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))
