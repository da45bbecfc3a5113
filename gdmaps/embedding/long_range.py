"""A low-rank affinity between all pairs of lifted points, added to the sparse graph.

The graph alone finds separate classes, stray islands and the modes of any one stretch of a long
shape all equally smooth. This term puts first the vectors that follow the target, then those
along which the rest of the data varies most.
"""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows, namespace
from gdmaps.graph.lift import Lift
from gdmaps.inputs.projection import gram_eigenpairs, orientation

TARGET_STRENGTH = 1.0  # the trace of the target's part; the graph's own eigenvalues reach 1
WITHIN_AXES = 16
WITHIN_SHARE = 0.5  # most that one of those axes may weigh, against one direction of the target
DETAIL = 0.3  # spread within a class along a leading axis, against the spread between classes
MANIFOLD = 0.05  # coarseness below which straight axes would fold what the graph unrolls


@dataclass(frozen=True)
class LongRange:
    """The affinity between two points is the dot product of their factors.

    With p = point - centre, the factors are p @ linear + tanh(p @ within) @ mix - offset.
    """

    centre: Array
    linear: Array
    within: Array
    mix: Array
    offset: Array

    @classmethod
    def fit(cls, points: Array, lift: Lift, root: Array, classes: int) -> tuple[LongRange, Array]:
        """The term, and the fitted points' factors (rank, n) times the root of their degrees."""
        xp, width = namespace(points), lift.width
        centre = points[:8192].mean(axis=0, dtype=np.float64)
        sample = points[:8192] - centre
        space, target = sample[:, :width], sample[:, width:]
        trend = xp.linalg.pinv(target.T @ target, 1e-6) @ (target.T @ space)
        axes, sizes = _within_axes(space - target @ trend)
        within = xp.concatenate([axes, -trend @ axes])
        unit = 1 / (xp.tanh(sample @ within).std(axis=0) + 1e-3)
        leading = _target_axes(target, trend if classes > 2 else trend[:, :0], lift.lean)

        coarseness, count = lift.reach**2 / 2, leading.shape[1]
        most = WITHIN_SHARE * TARGET_STRENGTH / max(1, len(trend))
        strength = min(3 * coarseness * min(1, coarseness / MANIFOLD), most)
        tilt = xp.eye(len(unit), count) * (target @ leading).std(axis=0) * DETAIL * (classes > 2)
        mix = unit[:, None] * xp.concatenate([tilt, xp.diag(sizes * np.sqrt(strength))], axis=1)
        linear = xp.zeros((points.shape[1], mix.shape[1]))
        linear[width:, :count] = leading

        term = cls(centre, linear, within, mix, xp.zeros(mix.shape[1]))
        factor = xp.ascontiguousarray(term(points).T)
        offset = factor @ root**2
        factor -= offset[:, None]
        factor *= root
        return replace(term, offset=offset), factor

    def __call__(self, points: Array) -> Array:
        """The points' factors, as (n, rank)."""

        def block(rows: slice) -> Array:
            p = points[rows] - self.centre
            return p @ self.linear + namespace(p).tanh(p @ self.within) @ self.mix - self.offset

        return map_rows(block, points, points.shape[1])


def _within_axes(residuals: Array) -> tuple[Array, Array]:
    """The main axes of the bulk of the rows, scaled for tanh, and their relative sizes."""
    xp = namespace(residuals)
    lengths = xp.linalg.norm(residuals, axis=1, keepdims=True)
    values, axes = gram_eigenpairs(residuals / (lengths + xp.median(lengths) + 1e-30))
    values, axes = values[:WITHIN_AXES].clip(1e-30), axes[:, :WITHIN_AXES]
    typical = xp.median(xp.abs(residuals @ axes), axis=0)
    return axes * orientation(axes) / (3 * typical + 1e-6), xp.sqrt(values / values[0])


def _target_axes(target: Array, trend: Array, lean: float) -> Array:
    """Axes of the lifted target. The classes' own layout in space decides which come first."""
    xp, variance = namespace(target), float(target.var(axis=0).sum())
    if variance < 1e-20:
        return xp.zeros((target.shape[1], 0))
    layout = trend * np.sqrt(
        variance / (float(((target @ trend) ** 2).sum()) / len(target) + 1e-30)
    )
    mix = xp.concatenate([xp.eye(len(trend)), layout], axis=1)
    axes = mix @ gram_eigenpairs(target @ mix)[1] * np.sqrt(TARGET_STRENGTH * lean / variance)
    return axes * orientation(axes)
