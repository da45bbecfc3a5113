"""The kernel of Wu et al. (2010) to the letter: every row as given, and two constants."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import map_rows, namespace
from gdmaps.compute.progress import stage
from gdmaps.embedding.eigenpairs import Diffusion
from gdmaps.embedding.laplacian import normalized_affinity
from gdmaps.embedding.spectrum import Spectrum, coordinate_scales, extension_gain
from gdmaps.errors import InputError, Parameter, Row
from gdmaps.gradients.field import Field
from gdmaps.graph.geometry import Geometry, Located
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.weights import (
    Edges,
    centred,
    choose_bandwidths,
    edge_rises,
    edge_squares,
    either_end,
    published_costs,
)
from gdmaps.inputs.rows import Rows
from gdmaps.kernels.base import Aims, Graph, Kernel, Request, edge_scale

LEAST_EIGENVALUE = 1e-6  # that the extension divides by


@dataclass(frozen=True)
class PublishedKernel(Kernel):
    """A graph in which copies of a row stay separate.

    index : over the input rows less `centre`; jacobians : (n, c, d) at them
    """

    bandwidth: tuple[float, float]
    index: NeighborIndex
    k: int
    centre: Array
    jacobians: Array

    NAME = "published"
    DIFFUSION_TIME = 1.0
    AS_GIVEN = True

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
        xp, centre = namespace(rows.points), rows.columns.median[: rows.roles.shown]
        # A random order keeps ties between distances from following the order of the labels.
        assert request.order is not None
        source = xp.asarray(rng.permutation(request.order))
        vertices = xp.full(len(rows.distinct), -1, np.int32)
        vertices[source] = xp.arange(len(source))
        k, points = min(request.k, len(source) - 1), centred(X[source], centre)
        with stage("neighbours"):
            index = NeighborIndex.build(points, request.search).tuned(k)
            lists = request.neighbor_lists(index, k, vertices, source, rng)
        with stage("weights"):
            jacobians = _jacobians(rows, field, request, source)
            squares = edge_squares(points, points, lists)
            rises = edge_rises(points, jacobians, points, jacobians, lists)
            sigma1, sigma2 = request.bandwidth or choose_bandwidths(squares, rises)
            bandwidth = sigma1, sigma2 / (request.supervision or 1) ** 2
            weights = xp.exp(-published_costs(squares, rises, bandwidth))
            matrix = either_end(lists, weights)
            matrix.eliminate_zeros()
            if len(cut_off := xp.flatnonzero(xp.diff(matrix.indptr) == 0)):
                raise InputError(
                    "Every weight of ", Row(int(source[cut_off[0]])), " underflows to 0 at ",
                    Parameter("bandwidth", bandwidth), ". Widen the bandwidth, or use ",
                    Parameter("kernel", "adaptive"), ".",
                )  # fmt: skip
        coarseness = edge_scale(points, lists, weights)[1]
        graph = Graph(matrix, vertices, vertices[xp.asarray(rows.source)], 1, coarseness)
        return cls(graph, bandwidth, index, k, centre, jacobians)

    def spectrum(
        self, k: int, alpha: float, time: float | None, aims: Aims, rng: np.random.Generator
    ) -> Spectrum:
        matrix, degrees, density = normalized_affinity(self.graph.weights, alpha)
        root = namespace(degrees).sqrt(degrees)
        values, vectors = Diffusion(matrix, root, self.graph.coarseness).eigenpairs_by_piece(k, rng)
        coordinates = vectors / root[:, None] * coordinate_scales(values, time)
        return Spectrum(values, coordinates, extension_gain(values, LEAST_EIGENVALUE), density)

    @property
    def points(self) -> Array:
        return self.index.points

    def connect(self, rows: Located, field: Field | None, measured: Matrix) -> Edges:
        X, xp, fitted = rows.X, namespace(rows.points), self.index.points
        points = centred(X, self.centre)
        index = self.index.query(points, self.k)[0]
        jacobians = None if field is None else field.jacobians(X)[:, :, : len(self.centre)]
        if jacobians is None or jacobians.shape[1] != self.jacobians.shape[1]:
            # The caller's gradients are of something other than the field.
            jacobians = self.jacobians[index[:, 0]]
        rises = edge_rises(points, xp.ascontiguousarray(jacobians), fitted, self.jacobians, index)
        costs = published_costs(edge_squares(points, fitted, index), rises, self.bandwidth)
        return Edges(index, xp.exp(costs.min(axis=1, keepdims=True) - costs), points)


def _jacobians(rows: Rows, field: Field | None, request: Request, source: Array) -> Array:
    """At the input rows in `source`: the caller's, the left-out field's, or of no output."""
    xp, d = namespace(source), rows.roles.shown
    if request.gradients is not None:
        return request.gradients[source]
    if field is None:
        return xp.zeros((len(source), 0, d))
    left_out = map_rows(lambda r: field.jacobians(rows.X[r], field.folds[r])[:, :, :d], rows.X, d)
    return left_out[xp.asarray(rows.distinct)[source]]
