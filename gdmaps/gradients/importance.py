"""Importances: squared gradients per standard deviation of each column, as shares."""

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import dense, namespace, to_host
from gdmaps.gradients.field import Field
from gdmaps.inputs.columns import head
from gdmaps.inputs.projection import Joined
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import filled

PROBED_ROWS, PROBED_COLUMNS, MOST_PROBED_COLUMNS = 96, 4, 128
NUDGE = 0.005  # deviations
SLACK = 2.0  # how many times the slope may overstate the change over a deviation
LONGEST_LEAP = 0.4  # of a column's range; one deviation of a uniform column is 0.29 of it


def squared_gradients(field: Field, X: Matrix, spread: Array, most: int | None) -> Array:
    """Squared gradients (n, outputs, d) at the rows of X, per deviation `spread` of each column.

    Where a skewed column's rows crowd together, one deviation would leap over most of them, and
    a slight trend would look decisive. There the step is cut to one of about the same size on
    the column's learned scale.
    """
    steps, projection = spread, field.projection
    metric = projection.parts[0] if isinstance(projection, Joined) else None
    if metric and metric.columns is None and metric.warp.knots.shape[1] > 2:
        warp, xp = metric.warp, namespace(spread)
        leap = warp.slope(dense(X)) * spread / (xp.ptp(warp.heights, axis=1) + 1e-300)
        steps = (spread / xp.maximum(1, leap / LONGEST_LEAP))[:, None]
    return (field.jacobians(X, most=most, own_units=False) * steps) ** 2


def damping(field: Field, rows: Rows, squares: np.ndarray) -> Array:
    """A factor for each column's importance: below 1 if the field swings back and forth along it.

    Along a date or a place code the slope can be steep though a whole deviation changes little.
    `squares` are the summed squared gradients of the first rows.
    """
    X, spread, fill = rows.X[:PROBED_ROWS], rows.columns.spread, rows.columns.median
    xp, factors = namespace(spread), namespace(spread).ones_like(spread)
    if len(indicators := xp.asarray(np.flatnonzero(rows.roles.indicator))):
        factors[indicators] = 4 * dense(head(rows.X)[:, indicators]).var(axis=0)
    if not isinstance(field.projection, Joined) or X.shape[1] > MOST_PROBED_COLUMNS:
        return factors
    leading = xp.asarray(np.argsort(-squares * to_host(factors))[:PROBED_COLUMNS])
    X = filled(X, fill)
    inward = xp.where(fill < X, -spread, spread)
    moves = xp.eye(X.shape[1])[leading][:, None] * inward
    probes = xp.concatenate([X[None], X + NUDGE * moves, X + moves]).reshape(-1, X.shape[1])
    folds = xp.tile(field.folds[: len(X)], 1 + 2 * len(leading))
    values = field.regressor.evaluate(field.projection(probes), folds).reshape(
        1 + 2 * len(leading), -1
    )
    near, far = ((values[1:] - values[0]) ** 2).sum(axis=1).reshape(2, -1)
    factors[leading] *= xp.minimum(1, ((SLACK * NUDGE) ** 2 * far + 1e-300) / (near + 1e-300))
    return factors


def shares(squares: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. Where the field is flat, the columns that vary share equally."""
    squares = np.where(squares.sum(axis=-1, keepdims=True) > 0, squares, varies)
    return squares / squares.sum(axis=-1, keepdims=True)
