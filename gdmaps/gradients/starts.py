"""Where the search for the metric starts: coordinates that need no labels."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import dense, namespace, to_host
from gdmaps.gradients.pilot import WIDE
from gdmaps.inputs.columns import square_roots, with_quantile_knots
from gdmaps.inputs.projection import Projection, gram_eigenpairs
from gdmaps.inputs.rows import GEOMETRY_WIDTH, Rows
from gdmaps.inputs.warp import Warp

MOST_WEIGHED = 2048  # columns that get a weight each
MOST_RANKED = 64  # columns, other than indicators, up to which ranks and bends are tried
MOST_COORDINATES = WIDE  # so that a full linear map of them can be learned


@dataclass(frozen=True)
class Starts:
    """Projections to start from.

    scalings : of the columns, cut to their leading components if they are too many to be weighed
    weighed, narrow : whether the columns are few enough for weights; and for ranks and bends
    reduced : few leading components, and whitened ones, which may serve few labels better
    """

    scalings: tuple[Projection, ...]
    weighed: bool
    narrow: bool
    reduced: tuple[Projection, ...]

    @classmethod
    def of(
        cls, rows: Rows, sample: Matrix, rescale: bool, reduce: bool, rng: np.random.Generator
    ) -> Starts:
        """Found on a sample of the rows. If `rescale`, other scalings than the geometry's too."""
        varies, linear = to_host(rows.columns.spread > 0), Projection(rows.projection.warp)
        d = int(varies.sum())
        if d < len(varies) and d <= MOST_WEIGHED:  # so that a constant column changes nothing
            columns = namespace(rows.points).asarray(np.flatnonzero(varies))
            linear = Projection(linear.warp.of_columns(columns), None, columns)
        narrow = d <= 4 * MOST_RANKED and bool(
            (varies & ~rows.roles.indicator).sum() <= MOST_RANKED
        )
        scalings = [
            replace(linear, warp=w) for w in _scalings(rows, linear, sample, rescale, narrow)
        ]
        if d > MOST_WEIGHED:
            scalings = [each.narrowed(sample, MOST_COORDINATES, rng) for each in scalings]
        reduced = _reduced(linear, sample, rng) if reduce and d >= 20 else []
        return cls(tuple(scalings), d <= MOST_WEIGHED, narrow, tuple(reduced))


def _scalings(
    rows: Rows, linear: Projection, sample: Matrix, rescale: bool, narrow: bool
) -> list[Warp]:
    """Scalings of the columns that `linear` maps. Codes are left to the trend."""
    xp, warp = namespace(rows.points), linear.warp
    columns = xp.arange(len(warp.fill)) if linear.columns is None else linear.columns
    starts = [warp]
    if rescale and (rows.scaled or narrow):
        starts.append(rows.columns.linear(standardise=not rows.scaled).of_columns(columns))
    if rescale and narrow:
        knotted, shares = with_quantile_knots(warp, dense(linear.picked(sample)))
        starts.append(knotted.with_rises(shares))
    elif rescale and not rows.scaled:
        starts.append(square_roots(warp))
    return [start.scaled(xp.asarray(~rows.roles.coded)[columns]) for start in starts]


def _reduced(broad: Projection, sample: Matrix, rng: np.random.Generator) -> list[Projection]:
    if broad.width > MOST_COORDINATES:
        broad = broad.narrowed(sample, GEOMETRY_WIDTH, rng)
    z = broad(sample)
    values, axes = gram_eigenpairs(z - z.mean(axis=0))
    leading = [broad.then(axes[:, :count]) for count in (1, 2, 4, 10, 25) if count < len(values)]
    return [*leading, broad.then(axes / (values + 1e-6 * values[0]) ** 0.5)]
