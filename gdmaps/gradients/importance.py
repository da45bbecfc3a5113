"""Importances: squared gradients per standard deviation of each column, as shares."""

import numpy as np

from gdmaps.compute.device import Array, dense, namespace
from gdmaps.gradients.field import Field
from gdmaps.inputs.projection import Projection

LONGEST_LEAP = 0.4  # of a column's range; one deviation of a uniform column is 0.29 of it


def squared_gradients(field: Field, X: Array, spread: Array, most: int | None) -> Array:
    """Squared gradients (n, outputs, d) at the rows of X, per deviation `spread` of each column.

    Where a skewed column's rows crowd together, one deviation would leap over most of them, and
    a slight trend would look decisive. There the step is cut to one of about the same size on
    the column's learned scale.
    """
    steps, projection = spread, field.projection
    if isinstance(projection, Projection) and projection.warp.knots.shape[1] > 2:
        warp, xp = projection.warp, namespace(spread)
        leap = warp.slope(dense(X)) * spread / (xp.ptp(warp.heights, axis=1) + 1e-300)
        steps = (spread / xp.maximum(1, leap / LONGEST_LEAP))[:, None]
    return (field.jacobians(X, most=most, own_units=False) * steps) ** 2


def shares(squares: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. Where the field is flat, the columns that vary share equally."""
    squares = np.where(squares.sum(axis=-1, keepdims=True) > 0, squares, varies)
    return squares / squares.sum(axis=-1, keepdims=True)
