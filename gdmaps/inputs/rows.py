"""The distinct rows of X, in a random order, with their positions in the input geometry."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import namespace, take_rows, to_host
from gdmaps.errors import InputError, Parameter
from gdmaps.inputs.columns import Columns
from gdmaps.inputs.copies import merge_coincident, shuffle_distinct
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.roles import Roles

GEOMETRY_WIDTH = 50
DOUBLE_ROWS = 512  # up to here float64 costs nothing that a user would notice
UNEVEN = 50  # without a target, only columns whose spreads differ this much are standardised


@dataclass(frozen=True)
class Rows:
    """What the stages are fitted on.

    X : the distinct rows; source : the input row that each one is
    distinct : for each input row, on the host, its distinct row, or -1 if its weight is 0
    points : projection(X), the input geometry
    """

    X: Matrix
    source: np.ndarray
    distinct: np.ndarray
    roles: Roles
    columns: Columns
    scaled: bool
    projection: Projection
    points: Array

    @classmethod
    def of(
        cls,
        X: Matrix,
        used: np.ndarray,
        scale: bool | str,
        plain: bool,
        roles: Roles,
        rng: np.random.Generator,
    ) -> Rows:
        """Merge the copies among the rows in use, and choose the geometry from X alone."""
        kept = np.flatnonzero(used)
        X = X if used.all() else X[kept]
        source, sets = shuffle_distinct(X, rng)
        X = take_rows(X, source)
        columns = Columns.of(X, roles.shown)
        # Standardised, a rare label would put its rows far from all the others.
        is_label = namespace(X).asarray(roles.indicator) & (columns.spread > 0)
        columns = replace(columns, spread=namespace(X).where(is_label, 0.5, columns.spread))
        spreads = to_host(columns.spread[columns.spread > 0])
        if not len(spreads):
            raise InputError(
                "Every column of ",
                Parameter("X"),
                f" is constant over its {len(kept)} sample(s) in use, so the rows cannot be told "
                "apart. Pass columns that vary.",
            )
        if scale == "auto":
            uneven = not plain or spreads.max() > UNEVEN * spreads.min()
            scale = uneven and (roles.mixed or not columns.share_a_unit())
        projection = Projection(columns.linear(bool(scale))).narrowed(X, GEOMETRY_WIDTH, rng)
        points = projection(X, np.float64 if len(source) <= DOUBLE_ROWS else np.float32)
        first, merged, crowded = merge_coincident(points, rng)
        if crowded and points.dtype == np.float32:
            first, merged, _ = merge_coincident(points := projection(X), rng)
        if len(first) < len(source):
            X, points, source, sets = X[first], points[first], source[first], merged[sets]
        distinct = np.full(len(used), -1, np.int32)
        distinct[kept] = to_host(sets)
        source = kept[to_host(source)]
        return cls(X, source, distinct, roles, columns, bool(scale), projection, points)
