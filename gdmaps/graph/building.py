"""Stages 3 and 4 in order: from rows and a field to a weighted graph."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.device import Array, map_rows, namespace
from gdmaps.compute.progress import stage
from gdmaps.compute.threads import thread_count
from gdmaps.gradients.field import Field
from gdmaps.graph.adaptive import AdaptiveEdges, Lift, edge_ends
from gdmaps.graph.geometry import Geometry
from gdmaps.graph.neighbors import NeighborIndex, descent_neighbors, repair
from gdmaps.graph.pieces import join_pieces
from gdmaps.graph.published import PublishedEdges, centred
from gdmaps.graph.weights import (
    choose_bandwidths,
    directed_graph,
    edge_rises,
    edge_squares,
    either_end,
)
from gdmaps.inputs.rows import Rows


@dataclass(frozen=True)
class Request:
    """What the caller asked of the graph. Arrays are in the order of the input rows."""

    k: int
    supervision: float
    search: str
    bandwidth: tuple[float, float] | None = None
    gradients: Array = None
    neighbors: Array = None


@dataclass(frozen=True)
class Graph:
    """A symmetric weight matrix over vertices, and the rule that links new rows to it.

    vertices : each input row's vertex, or -1; of_node : each distinct row's vertex
    pieces : how many pieces had to be joined
    roughness : the mean squared length of an edge over that between two random vertices
    """

    edges: AdaptiveEdges | PublishedEdges
    weights: Array
    vertices: Array
    of_node: Array
    pieces: int
    roughness: float


def adaptive_graph(
    rows: Rows,
    geometry: Geometry,
    field: Field | None,
    z: Array,
    request: Request,
    rng: np.random.Generator,
) -> Graph:
    """The default graph, over the distinct rows."""
    xp, n = namespace(rows.points), len(rows.points)
    k, nodes, source = min(request.k, n - 1), xp.asarray(rows.nodes), xp.asarray(rows.source)
    with stage("neighbours"):
        if field is None:
            lift, index = None, geometry.index.tuned(k)
        else:
            lift, lifted = Lift.fit(geometry.index, field, request.supervision, k), field.lifted()
            index = NeighborIndex.build(lift.points(rows.points, lifted), request.search).tuned(k)
        lists = _neighbor_lists(index, k, request, nodes, source, rng)
    with stage("weights"):
        ends = () if field is None else edge_ends(field, z, lifted)
        edges, rises = AdaptiveEdges(index, k, lift, ends), None
        if request.gradients is not None:
            X, jacobians = centred(rows.X, rows.columns.median), request.gradients[source]
            rises = edge_rises(X, jacobians, X, jacobians, lists)
        weights = edges.weights(index.points, ends, lists, rises)
        radius, roughness = _edge_scale(index.points, lists, weights)
        one_way = directed_graph(lists, (weights / 2).astype(index.points.dtype))
        matrix, pieces = join_pieces(one_way + one_way.T.tocsr(), index.points, radius)
    return Graph(edges, matrix, nodes, xp.arange(n), pieces, roughness)


def published_graph(
    X: Array, rows: Rows, field: Field | None, request: Request, rng: np.random.Generator
) -> Graph:
    """The published graph, in which copies of a row stay separate."""
    xp, nodes = namespace(rows.points), namespace(rows.points).asarray(rows.nodes)
    # A random order keeps ties between distances from following the order of the labels.
    source = xp.asarray(rng.permutation(np.flatnonzero(rows.nodes >= 0)))
    vertices = xp.full(len(nodes), -1, np.int32)
    vertices[source] = xp.arange(len(source))
    k, points = min(request.k, len(source) - 1), centred(X[source], rows.columns.median)
    with stage("neighbours"):
        index = NeighborIndex.build(points, request.search).tuned(k)
        lists = _neighbor_lists(index, k, request, vertices, source, rng)
    with stage("weights"):
        if request.gradients is not None:
            jacobians = request.gradients[source]
        elif field is None:
            jacobians = xp.zeros((len(points), 0, points.shape[1]))
        else:
            jacobians = map_rows(
                lambda r: field.jacobians(rows.X[r], field.folds[r]), rows.X, X.shape[1]
            )[nodes[source]]
        edges = PublishedEdges(index, k, rows.columns.median, jacobians)
        terms = edges.terms(points, jacobians, lists)
        sigma1, sigma2 = request.bandwidth or choose_bandwidths(*terms)
        edges = replace(edges, bandwidth=(sigma1, sigma2 / (request.supervision or 1) ** 2))
        weights = xp.exp(-edges.costs(*terms))
        matrix = either_end(lists, weights)
        matrix.eliminate_zeros()
        if len(cut_off := xp.flatnonzero(xp.diff(matrix.indptr) == 0)):
            raise ValueError(
                f"Every weight of row {int(source[cut_off[0]])} underflows to 0 at "
                f"bandwidth={edges.bandwidth}. Widen the bandwidth, or use kernel='adaptive'."
            )
    roughness = _edge_scale(points, lists, weights)[1]
    return Graph(edges, matrix, vertices, vertices[xp.asarray(rows.source)], 1, roughness)


def _neighbor_lists(
    index: NeighborIndex,
    k: int,
    request: Request,
    vertices: Array,
    source: Array,
    rng: np.random.Generator,
) -> Array:
    if request.neighbors is not None:
        given = request.neighbors[source]
        return repair(namespace(given).where(given < 0, -1, vertices[given]), index, k)
    if request.search == "pynndescent":
        seed = int(rng.integers(2**31))
        return repair(descent_neighbors(index.points, k, seed, thread_count()), index, k)
    return index.own_neighbors(k)[0]


def _edge_scale(points: Array, lists: Array, weights: Array) -> tuple[float, float]:
    """The root-mean-square length of an edge, and the graph's roughness."""
    sample = slice(4096)
    squares = edge_squares(points[sample], points, lists[sample])
    mean = float((squares * weights[sample]).sum() / (weights[sample].sum() + 1e-300))
    return float(np.sqrt(mean)), mean / (2 * float(points[sample].var(axis=0).sum()))
