"""Of the fits that the rows can hardly tell apart, one whose effects do not cancel.

Where columns nearly fix each other, least squares may give them large effects of opposite signs for
next to no gain. Those mislead, and change with the seed. So a term starts from a fit that is
penalised for them, and moves towards the plain fit only while each step pays.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import dense, namespace, to_host
from gdmaps.inputs.projection import Joined
from gdmaps.inputs.rows import Rows

STEADY = 0.3  # the penalty's weight, times the share of the variance that is noise
# A step must gain so many variances of the noise for each coefficient, and for each row.
PER_FUNCTION, PER_ROW = 0.6, 0.015
MOST_MOVES = 40
SWAPS, MOST_SWAPPED = 1024, 128  # rows; and columns, of which more have only slight effects each


def steadied(
    solve: Callable[[np.ndarray], np.ndarray],
    plain: np.ndarray,
    cross: np.ndarray,
    noise: float,
    rows: int,
) -> np.ndarray:
    """Conjugate gradients on plain @ coefs = cross, led by the penalised equations' `solve`."""
    coefs, left = np.zeros(cross.shape), cross
    direction, before = coefs, np.ones(cross.shape[1])
    least = noise * max(PER_FUNCTION * len(cross), PER_ROW * rows) * cross.shape[1]
    for move in range(MOST_MOVES):
        led = solve(left)
        along = (left * led).sum(axis=0).clip(1e-300)
        direction = led + direction * (along / before)
        pushed = plain @ direction
        lengths = along / (direction * pushed).sum(axis=0).clip(1e-200)
        if move and lengths @ along < least:
            break
        coefs, left, before = coefs + direction * lengths, left - pushed * lengths, along
    return coefs


@dataclass(frozen=True)
class Swaps:
    """Some rows' coordinates, and the same once one of so many `columns` is another row's."""

    before: Array
    after: Array
    columns: int

    @classmethod
    def of(cls, rows: Rows, projection: Joined) -> Swaps | None:
        """None if the columns are too many, or one."""
        X, owners, xp = rows.X, rows.roles.owners, namespace(rows.points)
        columns, n = np.unique(owners[to_host(rows.columns.spread > 0)]), X.shape[0]
        if not 1 < len(columns) <= MOST_SWAPPED:
            return None
        each = np.arange(min(SWAPS, 4 * n))
        own, donors = xp.asarray(each % n), xp.asarray((each + 1 + each // n) % n)
        taken = xp.asarray(owners == columns[each % len(columns), None])
        changed = xp.where(taken, dense(X[donors]), dense(X[own]))
        return cls(projection(X[own]), projection(changed), len(columns))
