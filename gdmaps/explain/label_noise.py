"""How many labels are wrong: an estimate, then a 95% interval, as shares of the labels."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

SUREST = (0.1, 0.2, 0.3)  # shares of the rows; a larger is used unless its rate is clearly higher
FAR = 4.0  # typical errors, of which 6 in 100,000 normal ones are larger
BANDS, BAND_ROWS = 8, 100


def wrong_classes(contradicted: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """From which predictions the label contradicts, and how sure each was.

    A wrong label is contradicted however sure the prediction, and a hard row ever less often. So
    the rate among the surest rows bounds the answer. If it is still falling there, it is taken to
    go on falling for a while.
    """
    misses, n = np.cumsum(contradicted[np.argsort(-margins, kind="stable")]), len(margins)
    sizes = (n * np.array(SUREST)).astype(int).clip(1)
    rates = misses[sizes - 1] / sizes
    limits = rates + np.sqrt((rates + 1 / sizes) / sizes)
    at = int((rates <= np.minimum.accumulate(limits)).cumprod().sum()) - 1
    rate, size, half = rates[at], sizes[at], max(n // 2, 1)
    following = (misses[half - 1] - misses[size - 1]) / max(half - size, 1)
    fall, (low, high) = min(1, limits[at] / (following + 1e-12)), _binomial(misses[size - 1], size)
    return np.array([rate * fall**0.5, max(0, low - max(following - rate, 0)) * fall, high])


def _binomial(hits: Any, trials: Any) -> np.ndarray:
    """Clopper and Pearson's interval."""
    low = betaincinv(np.maximum(hits, 1e-9), trials - hits + 1, 0.025)
    return np.array([low, betaincinv(hits + 1, np.maximum(trials - hits, 1e-9), 0.975)])


def wrong_numbers(given: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The errors that are far off, less those that the tail of the others would bring.

    Errors are measured against those of rows with a like prediction, and their tail is taken to
    fall as it does between their median and their upper quartile.
    """
    n, sizes = len(given), np.zeros(len(given))
    for y, guess in zip(given.T, predicted.T, strict=True):
        for band in np.array_split(
            np.argsort(guess, kind="stable"), np.clip(n // BAND_ROWS, 1, BANDS)
        ):
            errors = np.abs(y[band] - guess[band] - np.median(y[band] - guess[band]))
            typical = np.median(errors) / 0.6745 + 1e-3 * y.std() + 1e-300
            sizes[band] = np.maximum(sizes[band], errors / typical)
    low, high = np.quantile(sizes, [0.5, 0.75])
    expected = 0.25 * 2 ** -max((FAR - high) / (high - low + 1e-12), 0)
    far = int((sizes > FAR).sum())
    least, most = _binomial(far, n)
    return np.array([far / n - expected, least - expected, most]).clip(0)
