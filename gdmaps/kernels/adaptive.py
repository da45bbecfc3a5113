"""The default kernel: neighbours among the lifted points, and a bandwidth for each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.backend import Ends
from gdmaps.compute.device import backend, blocks, map_rows, namespace
from gdmaps.compute.progress import stage
from gdmaps.compute.threads import run_all
from gdmaps.embedding.eigenpairs import Diffusion, squared_norms
from gdmaps.embedding.laplacian import normalized_affinity
from gdmaps.embedding.long_range import LongRange
from gdmaps.embedding.selection import informative_pairs
from gdmaps.embedding.spectrum import Spectrum, coordinate_scales, extension_gain
from gdmaps.gradients.field import Field
from gdmaps.graph.correction import Correction
from gdmaps.graph.fading import faded
from gdmaps.graph.gauge import Gauge
from gdmaps.graph.geometry import Geometry, Located
from gdmaps.graph.lift import Lift
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.pieces import join_pieces
from gdmaps.graph.ruler import Measure
from gdmaps.graph.weights import (
    Edges,
    adaptive_weights,
    centred,
    directed_graph,
    edge_rises,
    edge_squares,
)
from gdmaps.inputs.rows import Rows
from gdmaps.kernels.base import Aims, Graph, Kernel, Request, edge_scale

THIN = 0.03  # coarseness below which data without a target may be a long thin shape
RATE_FLOOR = 0.05  # keeps a class that stands quite apart from dwarfing the other coordinates
LEAST_EIGENVALUE = 0.1  # that the extension divides by
TOLERANCE = 1e-4


@dataclass(frozen=True)
class AdaptiveRule:
    """The vertices as ends of edges. Without a field there is no lift, and edges know distance.

    index : over the lifted points; ends : as `Backend.steepest_rises` takes them
    gauge : under a measured metric, gives the distances
    correction : takes batches out of new rows, as they were taken out of the vertices. Edges then
        go by the lifted points alone, and there are no ends.
    """

    index: NeighborIndex
    k: int
    lift: Lift | None = None
    ends: Ends | None = None
    gauge: Gauge | None = None
    correction: Correction | None = None

    def weights(
        self,
        points: Array,
        ends: Ends | None,
        index: Array,
        measure: Measure | None,
        rises: Array | None = None,
    ) -> Array:
        """Weights of the edges from points to the vertices in `index`.

        The caller's own squared `rises`, whose unit is unknown, count as much as distance does.
        """
        width = None if self.lift is None else self.lift.width
        if self.correction is not None and rises is None:
            width = None  # a step in z between two batches is mostly their offset
        costs = apart = edge_squares(points, self.index.points, index, width)
        if self.gauge is not None and measure is not None:
            costs = self.gauge.squares(measure, index)
        if rises is not None:
            costs += rises * (costs.mean() / (rises.mean() + 1e-300))
        elif self.lift is not None and self.ends is not None and ends is not None:
            # The gradients and the change in value are two estimates of one rise: take their mean.
            lifted = edge_squares(points, self.index.points, index) + (costs - apart)
            costs = (costs + lifted + self.lift.gain**2 * _rises(ends, self.ends, index)) / 2
        return map_rows(lambda rows: adaptive_weights(costs[rows]), costs, 4 * self.k)


@dataclass(frozen=True)
class AdaptiveKernel(Kernel):
    """A graph over the distinct rows, in one piece."""

    rule: AdaptiveRule

    NAME = "adaptive"
    DIFFUSION_TIME = None
    AS_GIVEN = False

    @classmethod
    def fit(
        cls,
        X: Matrix,
        rows: Rows,
        geometry: Geometry,
        field: Field | None,
        z: Array | None,
        request: Request,
        rng: np.random.Generator,
    ) -> Self:
        xp, n = namespace(rows.points), len(rows.points)
        k = min(request.k, n - 1)
        vertices, source = xp.asarray(rows.distinct), xp.asarray(rows.source)
        with stage("neighbours"):
            space, projection, lift, correction = geometry.index, None, None, None
            f = rows.points[:, :0] if field is None else field.lifted()
            if field is not None and z is not None:
                if projection := None if request.measured else faded(rows, field, z, rng):
                    space = NeighborIndex.build(projection(rows.X, rows.points.dtype))
                lift = Lift.fit(space, projection, field, request.supervision, k)
            if (batches := request.batches) is not None:
                gain = lift.gain / lift.scale if lift else 0.0
                codes, count = batches.of_distinct(rows.distinct), len(batches.names)
                correction, x, f = Correction.fit(space.points, field, gain, codes, count)
                space = NeighborIndex.build(x, request.search)
                if field is not None:
                    lift = Lift.fit(space, projection, field, request.supervision, k)
            if lift is not None:
                space = NeighborIndex.build(lift.points(space.points, f), request.search)
            index = space.tuned(k)
            gauge = own = None
            if request.measured is not None:
                gauge, own = Gauge.fit(request.measured, rows, index.points, k, request.search)
            if gauge is None or own is None or request.neighbors is not None:
                lists = request.neighbor_lists(index, k, vertices, source, rng)
            else:
                gauge, lists = gauge.with_neighbors(own, index, k)
        with stage("weights"):
            ends = None
            if field is not None and z is not None and correction is None:
                ends = _fitted_ends(field, z, f)
            rule, rises = AdaptiveRule(index, k, lift, ends, gauge, correction), None
            if request.gradients is not None:
                given = centred(rows.X, rows.columns.median[: rows.roles.shown])
                jacobians = request.gradients[source]
                rises = edge_rises(given, jacobians, given, jacobians, lists)
            weights = rule.weights(index.points, ends, lists, own, rises)
            radius, coarseness = edge_scale(index.points, lists, weights)
            one_way = directed_graph(lists, (weights / 2).astype(index.points.dtype))
            matrix, pieces = join_pieces(one_way + one_way.T.tocsr(), index.points, radius)
        return cls(Graph(matrix, vertices, xp.arange(n), pieces, coarseness), None, rule)

    def spectrum(
        self, k: int, alpha: float, time: float | None, aims: Aims, rng: np.random.Generator
    ) -> Spectrum:
        matrix, degrees, density = normalized_affinity(self.graph.weights, alpha)
        root = namespace(degrees).sqrt(degrees / degrees.sum())
        points, lift, coarseness = self.rule.index.points, self.rule.lift, self.graph.coarseness
        long_range = direct = None
        if lift is None:
            operator = Diffusion(matrix, root, coarseness, tolerance=TOLERANCE)
            # Among classes or clusters, a function of the first coordinate is news too.
            curve = self.graph.pieces == 1 and coarseness < THIN
            values, vectors = informative_pairs(operator, k, curve, points, coarseness, rng)
            gain, scales = extension_gain(values, LEAST_EIGENVALUE), coordinate_scales(values, time)
        else:
            long_range, factor = LongRange.fit(points, lift, root, aims.classes)
            operator = Diffusion(
                matrix, root, lift.reach**2 / 4, factor.astype(points.dtype), TOLERANCE
            )
            values, vectors = informative_pairs(
                operator, k, aims.classes <= 2, points, coarseness, rng, aims.amounts
            )
            gain = extension_gain(values, LEAST_EIGENVALUE)
            values = values / (1 + float(squared_norms(factor)[-1]))
            scales = coordinate_scales(values, time, RATE_FLOOR)
            if time is None:
                scales **= max(1, lift.emphasis)
            direct = (factor @ vectors) * (scales * gain)
        return Spectrum(values, vectors / root[:, None] * scales, gain, density, long_range, direct)

    def coordinates(self, rows: Located, field: Field | None) -> tuple[Array, Array, Array, Array]:
        """New rows' x and f, which make their points; and their z and values in the field."""
        if (lift := self.rule.lift) is None or field is None:
            return rows.points, rows.points[:, :0], rows.points[:, :0], rows.points[:, :0]
        values = field.regressor.evaluate(z := field.projection(rows.X))
        x = lift.projection(rows.X) if lift.projection else rows.points
        return x, field.link.lift(values), z, values

    def connect(self, rows: Located, field: Field | None, measured: Matrix) -> Edges:
        rule, ends, (points, f, z, _) = self.rule, None, self.coordinates(rows, field)
        if rule.correction is not None:
            points, f = rule.correction(points, f, rows.twins)
        if rule.lift is not None:
            # A new row's gradient would double the cost of placing it, for no gain.
            ends = None if rule.ends is None else _valued_ends(z, f)
            points = rule.lift.points(points, f)
        if rule.gauge is None:
            measure, index = None, rule.index.query(points, rule.k)[0]
        else:
            measure = rule.gauge.ruler.measure(measured)
            index = rule.gauge.query(measure, points, rule.index, self.graph.weights, rule.k)
        return Edges(index, rule.weights(points, ends, index, measure), points)

    @property
    def points(self) -> Array:
        return self.rule.index.points

    @property
    def nearest(self) -> Array | None:
        return None if self.rule.gauge is None else self.rule.gauge.nearest

    def lifted_values(self, points: Array | None) -> Array | None:
        points, lift = self.points if points is None else points, self.rule.lift
        return None if lift is None else points[:, lift.width :] / (lift.reach + 1e-30)


def _fitted_ends(field: Field, z: Array, lifted: Array) -> Ends:
    """(z, f, u, v) for the distinct rows, each from the models that left it out."""
    u, direction = field.link.steepest(field.held_out)
    v = field.regressor.evaluate(z, field.folds, direction[:, None])[:, 0]
    z, f, u, v = (namespace(z).ascontiguousarray(part, z.dtype) for part in (z, lifted, u, v))
    return z, f, u, v


def _valued_ends(z: Array, lifted: Array) -> Ends:
    """Ends at which an edge goes by the change in value, as a direction of 0 asks for."""
    xp = namespace(z)
    f = xp.ascontiguousarray(lifted, z.dtype)
    return xp.ascontiguousarray(z), f, xp.zeros_like(f), xp.zeros_like(z)


def _rises(heads: Ends, tails: Ends, index: Array) -> Array:
    z, f, u, v = heads
    rises = namespace(z).empty(index.shape)
    run_all(
        lambda r: backend(z).steepest_rises((z[r], f[r], u[r], v[r]), tails, index[r], rises[r]),
        blocks(z, len(z), 4 * z.shape[1]),
    )
    return rises
