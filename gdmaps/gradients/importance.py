"""Importances: squared gradients per standard deviation of each column, as shares."""

import numpy as np

from gdmaps.compute.device import Array


def squared_gradients(jacobians: Array, spread: Array) -> Array:
    """(n, d) from Jacobians (n, outputs, d) and each column's deviation."""
    return ((jacobians * spread) ** 2).sum(axis=1)


def shares(squares: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. Where the field is flat, the columns that vary share equally."""
    squares = np.where(squares.sum(axis=-1, keepdims=True) > 0, squares, varies)
    return squares / squares.sum(axis=-1, keepdims=True)
