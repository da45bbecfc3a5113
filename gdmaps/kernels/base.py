"""What the stages ask of a kernel, and what the two kernels share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, Sparse
from gdmaps.compute.device import namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.compute.threads import thread_count
from gdmaps.embedding.spectrum import Spectrum
from gdmaps.gradients.field import Field
from gdmaps.graph.gauge import Measured
from gdmaps.graph.geometry import Geometry, Located
from gdmaps.graph.neighbors import NeighborIndex, descent_neighbors, repair
from gdmaps.graph.weights import Edges, edge_squares
from gdmaps.inputs.batches import Batches
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Request:
    """What the caller asked of the graph. Arrays are in the order of the input rows.

    order : `Record.in_order`, for a kernel that works on the rows as given
    measured : None unless the metric is, and there are no batches, whose offsets need coordinates
    batches : None unless there are several
    """

    k: int
    supervision: float
    search: str
    bandwidth: tuple[float, float] | None = None
    gradients: Array | None = None
    neighbors: Array | None = None
    order: np.ndarray | None = None
    measured: Measured | None = None
    batches: Batches | None = None

    def neighbor_lists(
        self, index: NeighborIndex, k: int, vertices: Array, source: Array, rng: np.random.Generator
    ) -> Array:
        """Each vertex's k neighbours. `source` is its input row, and `vertices` the reverse."""
        if self.neighbors is not None:
            given = self.neighbors[source]
            return repair(namespace(given).where(given < 0, -1, vertices[given]), index, k)
        if self.search == "pynndescent":
            seed = int(rng.integers(2**31))
            return repair(descent_neighbors(index.points, k, seed, thread_count()), index, k)
        return index.own_neighbors(k)[0]


class Aims(NamedTuple):
    """What the target asks of the spectrum.

    classes : their number, or 0
    amounts : in main memory, each vertex's mean target if that is one number; NaN without a label
    """

    classes: int
    amounts: np.ndarray | None

    @classmethod
    def of(cls, target: Target | None, graph: Graph) -> Aims:
        """For the graph's vertices."""
        if target is None or target.kind != "regression" or target.width > 1:
            return cls(0 if target is None or target.classes is None else target.width, None)
        vertices, count = to_host(graph.vertices), graph.weights.shape[0]
        rows = target.labelled & (vertices >= 0)
        sizes = np.bincount(vertices[rows], minlength=count)
        sums = np.bincount(vertices[rows], target.y[rows, 0], count)
        return cls(0, sums / np.where(sizes > 0, sizes, np.nan))


@dataclass(frozen=True)
class Graph:
    """A symmetric matrix of weights between vertices.

    vertices : each input row's vertex, or -1; of_distinct : each distinct row's vertex
    pieces : how many pieces had to be joined
    coarseness : the mean squared length of an edge over that between two random vertices
    """

    weights: Sparse
    vertices: Array
    of_distinct: Array
    pieces: int
    coarseness: float

    def between_input_rows(self) -> Sparse:
        """The weights as (n, n) in main memory. A vertex's other rows join its first, at 1."""
        vertices, graph = to_host(self.vertices), moved(self.weights, "cpu").tocoo()
        used = np.flatnonzero(vertices >= 0)
        row = used[np.unique(vertices[used], return_index=True)[1]]
        copies = used[row[vertices[used]] != used]
        firsts, n = row[vertices[copies]], len(vertices)
        heads, tails = np.r_[row[graph.row], copies, firsts], np.r_[row[graph.col], firsts, copies]
        weights = np.r_[graph.data, np.ones(2 * len(copies))]
        return sp.csr_array((weights, (heads.astype(np.int32), tails.astype(np.int32))), (n, n))


@dataclass(frozen=True)
class Kernel(ABC):
    """A fitted rule for weighing edges, with the graph that it made."""

    graph: Graph
    bandwidth: tuple[float, float] | None  # (σ1, σ2), unless each row has its own

    NAME: ClassVar[str]
    DIFFUSION_TIME: ClassVar[float | None]  # what "auto" means; None sums over all times
    AS_GIVEN: ClassVar[bool]  # whether it works on X's own rows and columns, unmerged and unscaled

    @classmethod
    @abstractmethod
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
        """Find neighbours and weigh the edges. X is the input rows; z is `rows` in the field."""

    @abstractmethod
    def spectrum(
        self, k: int, alpha: float, time: float | None, aims: Aims, rng: np.random.Generator
    ) -> Spectrum:
        """Solve for k coordinates."""

    @abstractmethod
    def connect(self, rows: Located, field: Field | None, measured: Matrix) -> Edges:
        """The edges of new rows.

        measured : their X again, or under "precomputed" its rows' distances
        """

    @property
    @abstractmethod
    def points(self) -> Array:
        """The vertices' points, among which neighbours are searched."""

    @property
    def nearest(self) -> Array | None:
        """Under a measured metric, the first distinct rows' 10 nearest by it."""
        return None

    def lifted_values(self, points: Array | None) -> Array | None:
        """The target's part of these points, or of the vertices', in radii of a neighbourhood."""
        return None


def edge_scale(points: Array, lists: Array, weights: Array) -> tuple[float, float]:
    """The root-mean-square length of an edge, and the graph's coarseness."""
    sample = slice(4096)
    squares = edge_squares(points[sample], points, lists[sample])
    mean = float((squares * weights[sample]).sum() / (weights[sample].sum() + 1e-300))
    return float(np.sqrt(mean)), mean / (2 * float(points[sample].var(axis=0).sum()))
