"""Stages 3 and 4: neighbours of the lifted points (space, g f), and per-row bandwidths."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.device import Array, blocks, kernels, map_rows, namespace
from gdmaps.compute.threads import run_all
from gdmaps.gradients.field import Field
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.weights import adaptive_weights, edge_squares
from gdmaps.inputs.projection import Projection, gram_eigenpairs

SPACE_WIDTH = 56
LEARNED = 0.15  # share of the variance of space that the learned metric gets
GAIN = 2.0  # neighbourhood radii that one standard error of the field is worth


@dataclass(frozen=True)
class Lift:
    """The map from a row's geometry x, field coordinates z and field value f to its point.

    The point is ([x, z] @ mix - centre, gain * f); the first part has total variance 1.
    `reach` is the radius of a neighbourhood in that part.
    """

    mix: Array
    centre: Array
    gain: float
    reach: float

    @classmethod
    def fit(cls, x: Array, z: Array, field: Field, supervision: float, k: int) -> "Lift":
        """Mix the input geometry with the learned metric, and weigh the field against both."""
        xp, n = namespace(x), len(x)
        learned = LEARNED * field.trust * min(1, supervision)
        parts = (
            [(x, 1 - learned), (z, learned)]
            if isinstance(field.projection, Projection)
            else [(x, 1)]
        )
        sample = xp.concatenate([part[:4096] for part, _ in parts], axis=1).astype(np.float64)
        scales = xp.concatenate([
            xp.full(part.shape[1], np.sqrt(share / (float(part[:4096].var(axis=0).sum()) + 1e-300)))
            for part, share in parts
        ])  # fmt: skip
        centre = sample.mean(axis=0)
        mix = scales[:, None] * gram_eigenpairs((sample - centre) * scales)[1][:, :SPACE_WIDTH]
        space = cls(mix, centre @ mix, 0, 0).points(x, z, x[:, :0])
        squares = NeighborIndex.build(space, "exact").own_neighbors(k, xp.arange(min(n, 200)))[1]
        reach = float(xp.sqrt(squares[:, -1].mean()))
        gain = GAIN * supervision * field.trust * reach / field.noise
        return cls(mix, centre @ mix, gain, reach)

    def points(self, x: Array, z: Array, f: Array) -> Array:
        """The lifted points, in x's precision."""
        xp, width = namespace(x), x.shape[1]

        def block(rows: slice) -> Array:
            space = x[rows] @ self.mix[:width] - self.centre
            if len(self.mix) > width:
                space += z[rows] @ self.mix[width:]
            return xp.concatenate([space, self.gain * f[rows]], axis=1).astype(x.dtype)

        return map_rows(block, x, len(self.mix))


@dataclass(frozen=True)
class AdaptiveEdges:
    """The fitted rows as edge ends. Without a lift, edges know distance alone.

    ends : (z, f, u, v) as `steepest_rises` takes them
    """

    index: NeighborIndex
    k: int
    lift: Lift | None = None
    ends: tuple[Array, ...] = ()

    def weights(
        self, points: Array, ends: tuple[Array, ...], index: Array, rises: Array = None
    ) -> Array:
        """Weights of the edges from points to the fitted rows in `index`.

        The caller's own squared `rises`, whose unit is unknown, count as much as distance does.
        """
        width = None if self.lift is None else len(self.lift.centre)
        costs = edge_squares(points, self.index.points, index, width)
        if rises is not None:
            costs += rises * (costs.mean() / (rises.mean() + 1e-300))
        elif self.lift is not None:
            rises = namespace(points).empty(index.shape)
            run_all(
                lambda r: kernels(points).steepest_rises(
                    tuple(part[r] for part in ends), self.ends, index[r], rises[r]
                ),
                blocks(points, len(points), 4 * ends[0].shape[1]),
            )
            # The gradients and the change in value are two estimates of one rise: take their mean.
            lifted = edge_squares(points, self.index.points, index)
            costs = (costs + lifted + self.lift.gain**2 * rises) / 2
        return map_rows(lambda rows: adaptive_weights(costs[rows]), costs, 4 * self.k)

    def link(self, X: Array, x: Array, field: Field | None) -> tuple[Array, Array, Array]:
        """New rows' neighbours, the weights of those edges, and their lifted points."""
        points, ends = x, ()
        if self.lift is not None and field is not None:
            z = field.projection(X)
            values = field.model.evaluate(z)
            ends = edge_ends(field, z, values, field.link.lift(values))
            points = self.lift.points(x, z, ends[1])
        index = self.index.query(points, self.k)[0]
        return index, self.weights(points, ends, index), points


def edge_ends(
    field: Field, z: Array, values: Array, lifted: Array, folds: Array = None
) -> tuple[Array, ...]:
    """(z, f, u, v) for rows at which the model has these values."""
    xp = namespace(z)
    parts = (z, lifted, *field.steepest(z, values, folds))
    return tuple(xp.ascontiguousarray(part, dtype=z.dtype) for part in parts)
