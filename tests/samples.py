"""Data that the tests of distances share."""

import numpy as np


def counts(n=360, d=30, filled=0.5, seed=0):
    """Three classes, each with its own common columns."""
    r = np.random.default_rng(seed)
    y = np.arange(n) % 3
    chances = filled * np.where(np.arange(d) % 3 == y[:, None], 1.6, 0.5)
    return (r.random((n, d)) < chances) * r.integers(1, 60, (n, d)) * 1.0, y
