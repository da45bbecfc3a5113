"""The graph's neighbours under a measured metric, whose distance stands in for the geometry's.

The lifted points still give the target's part of a cost, and tell a walk where to start.
"""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, Sparse
from gdmaps.compute.device import map_rows, namespace
from gdmaps.errors import InputError, Parameter
from gdmaps.graph.frame import Frame
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.ruler import Lookup, Measure, Ruler
from gdmaps.graph.walking import among_all, by_descent, walked
from gdmaps.graph.weights import edge_squares
from gdmaps.inputs.rows import Rows

PROBES = 256  # rows whose neighbours are found exactly, whatever the search
PROBED_NEIGHBOURS = 10
# All pairs are compared up to so many rows, or so many nanoseconds.
ALWAYS_EXACT, EXACT_WORK, PAIR_WORK = 1500, 3e9, 25
START, START_LISTS = 3, 6  # a walk starts from so many times k near points, of so many lists
LEAST_RISE = 0.05  # of the squared distance to the last neighbour, where all the neighbours tie


@dataclass(frozen=True)
class Measured:
    """The metric, whether it is over standardised columns, and any precomputed distances."""

    name: str
    standardise: bool
    distances: Matrix | None

    def ruler(self, rows: Rows) -> tuple[Ruler | Lookup, Measure]:
        """Over the distinct rows; and what measures from those."""
        if self.distances is not None:
            lookup = Lookup(namespace(rows.points).asarray(rows.source))
            return lookup, lookup.measure(self.distances, lookup.source)
        frame = Frame.of(self.name, rows, self.standardise)
        ruler = Ruler.of(frame, frame(rows.X))
        return ruler, ruler.measure(None)


@dataclass(frozen=True)
class Gauge:
    """A cost is `stretch` times a squared distance, plus the squared change in lifted value.

    exact : whether every vertex is compared
    walks : if not, whether to look beyond the nearest points
    nearest : the first distinct rows' nearest ones, without regard to the target
    values : the vertices' lifted values; none without a target
    """

    ruler: Ruler | Lookup
    stretch: float
    exact: bool
    walks: bool
    nearest: Array
    values: Array

    @classmethod
    def fit(
        cls, measured: Measured, rows: Rows, lifted: Array, k: int, search: str
    ) -> tuple[Gauge, Measure]:
        """For the distinct rows, which have these lifted points; and what measures from them.

        Distance is stretched until it rises over a neighbourhood as that geometry's does.
        """
        xp, (n, width), (ruler, own) = namespace(lifted), rows.points.shape, measured.ruler(rows)
        probes, most = xp.arange(min(n, PROBES)), min(max(k, PROBED_NEIGHBOURS), n - 1)
        nearest, squares = among_all(own, probes, n, most, True)
        _refuse_all_alike(own, probes, float(squares.min()))
        space = NeighborIndex.build(xp.ascontiguousarray(lifted[:, :width]), "exact")
        rises = [_rise(each[:, :k]) for each in (space.own_neighbors(k, probes)[1], squares)]
        values = xp.ascontiguousarray(lifted[:, width:])
        work = n * n * (ruler.work + PAIR_WORK + values.shape[1])
        cheap = n <= ALWAYS_EXACT or work <= EXACT_WORK
        exact = cheap if search == "auto" else search == "exact"
        stretch = rises[0] / rises[1] if rises[1] else 1.0
        return cls(ruler, stretch, exact, True, nearest[:, :PROBED_NEIGHBOURS].copy(), values), own

    def with_neighbors(self, own: Measure, index: NeighborIndex, k: int) -> tuple[Gauge, Array]:
        """This, knowing whether to walk; and the k neighbours of each indexed vertex."""
        n, cost = len(self.values), self._cost(own, self.values)
        if self.exact:
            return self, among_all(cost, namespace(self.values).arange(n), n, k, True)[0]
        start = index.own_neighbors(min(START * k, n - 1), probes=START_LISTS)[0]
        lists, walks = by_descent(cost, start, k)
        return replace(self, walks=walks), lists

    def query(
        self, measure: Measure, points: Array, index: NeighborIndex, graph: Sparse, k: int
    ) -> Array:
        """The k neighbours of new rows, which have these lifted points."""
        xp, (n, count) = namespace(points), self.values.shape
        cost = self._cost(measure, xp.ascontiguousarray(points[:, points.shape[1] - count :]))
        if self.exact:
            return among_all(cost, xp.arange(len(points)), n, k, False)[0]
        start = index.query(points, min(START * k, n), probes=START_LISTS)[0]
        return walked(cost, start, graph if self.walks else None, k, False)[:, :k].copy()

    def squares(self, measure: Measure, lists: Array) -> Array:
        """The stretched squared distances to listed neighbours."""
        rows, work = namespace(lists).arange(len(lists)), int(self.ruler.work) + 8 * lists.shape[1]
        return self.stretch * map_rows(lambda r: measure(rows[r], lists[r]), lists, 4 * work)

    def _cost(self, measure: Measure, values: Array) -> Measure:
        def cost(some: Array, index: Array) -> Array:
            costs = self.stretch * measure(some, index)
            if values.shape[1]:
                costs += edge_squares(values[some], self.values, index.clip(0))
            return costs

        return cost


def _rise(squares: Array) -> float:
    return float(namespace(squares).median((1 + LEAST_RISE) * squares[:, -1] - squares[:, 0]))


def _refuse_all_alike(own: Measure, probes: Array, least: float) -> None:
    """`least` is the probes' least squared distance to any other row."""
    xp, n = namespace(probes), len(probes)
    greatest = float(own(probes, xp.tile(probes.astype(np.int32), (n, 1))).max())
    if n > PROBED_NEIGHBOURS and least >= (1 - 1e-5) * greatest:
        raise InputError(
            "Under this ", Parameter("metric"), " all the rows are equally far apart, so none has "
            "neighbours. Choose one that suits the columns.",
        )  # fmt: skip
