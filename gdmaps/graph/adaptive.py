"""Stages 3 and 4: neighbours of the lifted points (space, g f), and per-row bandwidths."""

from dataclasses import dataclass

from gdmaps.compute.device import Array, blocks, kernels, map_rows, namespace
from gdmaps.compute.threads import run_all
from gdmaps.gradients.field import Field
from gdmaps.gradients.links import Softmax
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.weights import adaptive_weights, edge_squares

# Neighbourhood radii that one standard error of the field is worth. Classes only have to fall on
# the right side of a boundary, so need less than a number does.
CLASS_GAIN, OUTPUT_GAIN = 0.7, 1.7


@dataclass(frozen=True)
class Lift:
    """The map from a row's place x in the input geometry, and its field value f, to its point.

    The point is (scale * x, gain * f), and its first `width` columns have total variance 1.
    reach : the radius of a neighbourhood in those columns
    lean : from 0 to 1, how far both the caller and the field's skill favour the target
    emphasis : what scarce labels multiply the supervision by; 1 if every row has a label
    """

    width: int
    scale: float
    gain: float
    reach: float
    lean: float
    emphasis: float

    @classmethod
    def fit(cls, geometry: NeighborIndex, field: Field, supervision: float, k: int) -> "Lift":
        """Weigh the field against the geometry."""
        x = geometry.points
        scale = float(x[:4096].var(axis=0).sum()) ** -0.5
        squares = geometry.own_neighbors(k, namespace(x).arange(min(len(x), 256)), probes=16)[1]
        reach = scale * float(squares[:, -1].mean()) ** 0.5
        emphasis = _emphasis(x, field)
        supervision *= emphasis
        radii = supervision * (CLASS_GAIN if isinstance(field.link, Softmax) else OUTPUT_GAIN)
        gain = radii * field.trust * reach / field.noise
        return cls(x.shape[1], scale, gain, reach, field.trust * min(1, supervision), emphasis)

    def points(self, x: Array, f: Array) -> Array:
        """The lifted points, in x's precision."""
        return namespace(x).concatenate([self.scale * x, (self.gain * f).astype(x.dtype)], axis=1)


def _emphasis(x: Array, field: Field) -> float:
    """With few labels, lean on whichever of the geometry and the field knows more.

    If near rows already share labels, the unlabelled rows carry them better than a field fitted
    to the few. If not, the geometry only puts noise between a row and the nearest labelled ones.
    """
    xp = namespace(x)
    rows = xp.flatnonzero(field.labelled)
    if len(rows) == len(x) or len(rows) < 20 or field.skill == 0:
        return 1.0
    share, rows = len(rows) / len(x), rows[:4096]
    y = field.means[rows] - field.means[rows].mean(axis=0)
    near = y[NeighborIndex.build(x[rows]).own_neighbors(5)[0]].mean(axis=1)
    near -= near.mean(axis=0)
    skill = max(0, float((near * y).sum())) ** 2 / (float((near**2).sum() * (y**2).sum()) + 1e-30)
    return float(max(share, 0.05) ** (min(1, skill / field.skill) - 0.5))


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
        width = None if self.lift is None else self.lift.width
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
        points, ends = x, tuple[Array, ...]()
        if self.lift is not None and field is not None:
            z = field.projection(X)
            f = field.link.lift(field.model.evaluate(z))
            # A new row's own end of an edge goes by the change in value, as a direction of 0
            # tells the kernel. Its gradient would double the cost of placing it, for no gain.
            ends = (z, f, namespace(f).zeros_like(f), namespace(z).zeros_like(z))
            points = self.lift.points(x, ends[1])
        index = self.index.query(points, self.k)[0]
        return index, self.weights(points, ends, index), points


def edge_ends(field: Field, z: Array, lifted: Array) -> tuple[Array, ...]:
    """(z, f, u, v) for the fitted rows, each from the models that left it out."""
    u, direction = field.link.steepest(field.held_out)
    v = field.model.evaluate(z, field.folds, direction[:, None])[:, 0]
    return tuple(namespace(z).ascontiguousarray(part, dtype=z.dtype) for part in (z, lifted, u, v))
