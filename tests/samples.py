"""Data that the tests of distances share."""

import numpy as np


def counts(n=360, d=30, filled=0.5, seed=0):
    """Three classes, each with its own common columns."""
    r = np.random.default_rng(seed)
    y = np.arange(n) % 3
    chances = filled * np.where(np.arange(d) % 3 == y[:, None], 1.6, 0.5)
    return (r.random((n, d)) < chances) * r.integers(1, 60, (n, d)) * 1.0, y


def in_batches(seed=0):
    """Three classes in three batches far apart, and a fourth class that only batch 0 has."""
    rng, batch = np.random.default_rng(seed), np.arange(720) % 3
    y = np.where((batch == 0) & (rng.random(720) < 0.3), 3, rng.integers(3, size=720))
    offsets = 1.5 * np.random.default_rng(7).normal(size=(3, 12))
    return rng.normal(size=(720, 12)) + 6 * np.eye(12)[y] + offsets[batch], y, batch
