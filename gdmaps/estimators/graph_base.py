"""What the diffusion map and the layout share: the graph, and placing rows by their edges."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.device import Array, namespace, to_host
from gdmaps.compute.state import device_of, moved
from gdmaps.compute.transfer import in_kind, on_host, received
from gdmaps.embedding.eigenpairs import check_component_count
from gdmaps.embedding.spectrum import Spectrum
from gdmaps.estimators.base import FieldEstimator
from gdmaps.graph.building import Request, adaptive_graph, published_graph
from gdmaps.graph.geometry import blend
from gdmaps.graph.given import read_neighbors
from gdmaps.graph.published import PublishedEdges
from gdmaps.graph.weights import as_jacobians
from gdmaps.inputs.arguments import Input
from gdmaps.inputs.matrix import refuse_wide_sparse
from gdmaps.inputs.targets import Target, known_outputs

IMPORTANCE_ROWS = 512


class GraphEstimator(FieldEstimator):
    """A transformer that embeds the weighted neighbour graph."""

    n_neighbors: int
    supervision: float
    kernel: str
    bandwidth: Any
    alpha: float
    neighbor_search: str
    embedding_: Any
    _positions: Array

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return a copy of `embedding_`. The arguments are those of `fit`."""
        return in_kind(self.fit(X, y, **fit_params).embedding_.copy(), X)

    @property
    def affinity_matrix_(self) -> sp.csr_array:
        """The symmetric edge weights between the input rows, as (n_samples, n_samples).

        Under the adaptive kernel the first of a set of equal rows holds their edges, and the
        others are joined to it with weight 1.
        """
        check_is_fitted(self)
        vertices, graph = to_host(self._graph.vertices), moved(self._graph.weights, "cpu").tocoo()
        used = np.flatnonzero(vertices >= 0)
        row = used[np.unique(vertices[used], return_index=True)[1]]
        copies = used[row[vertices[used]] != used]
        firsts, n = row[vertices[copies]], len(vertices)
        ends = np.r_[row[graph.row], copies, firsts], np.r_[row[graph.col], firsts, copies]
        weights = np.r_[graph.data, np.ones(2 * len(copies))]
        return sp.csr_array((weights, tuple(end.astype(np.int32) for end in ends)), (n, n))

    def _fit_graph(
        self, data: Input, gradients: Any, neighbors: Any, rngs: list[np.random.Generator]
    ) -> None:
        """Stages 1 to 4."""
        request = self._request(data, gradients, neighbors)
        rows, z = self._fit_field(data, self.neighbor_search, rngs)
        if self._field is not None:
            self._fit_importances(rows, data, IMPORTANCE_ROWS)
        if self.kernel == "published":
            self._graph = published_graph(data.X, rows, self._field, request, rngs[2])
            assert isinstance(self._graph.edges, PublishedEdges)
            self.scaled_, self.bandwidth_ = False, self._graph.edges.bandwidth
        else:
            self._graph = adaptive_graph(rows, self._geometry, self._field, z, request, rngs[2])

    def _request(self, data: Input, gradients: Any, neighbors: Any) -> Request:
        n = len(data.weights)
        if self.kernel == "published" or gradients is not None:
            refuse_wide_sparse(data.X, "kernel='published', or gradients=,")
        if gradients is not None:
            gradients = as_jacobians(on_host(gradients), (n, len(self._schema.expanded)))
            gradients = np.ascontiguousarray(gradients[:, :, self._schema.slots])
        if self.neighbor_search == "pynndescent" and device_of(data.X) == "cuda":
            raise ValueError("pynndescent runs on the CPU. Use neighbor_search='auto' on a GPU.")
        request = Request(
            int(self.n_neighbors),
            float(self.supervision),
            self.neighbor_search,
            None
            if isinstance(self.bandwidth, str)
            else (float(self.bandwidth[0]), float(self.bandwidth[1])),
            gradients if self.supervision else None,
            None if neighbors is None else read_neighbors(on_host(neighbors), n),
        )
        return moved(request, device_of(data.X))

    def _solve(self, k: int, time: float | None, rng: np.random.Generator) -> Spectrum:
        """Stage 5."""
        target = self._record.target
        classes = 0 if target is None or target.classes is None else target.width
        return Spectrum.of(self._graph, k, self.alpha, time, classes, rng)

    def _finish(self, positions: Array, matrix: Array, given: Any) -> None:
        """Give each input row its vertex's position; one of weight 0 is placed as a new row."""
        xp, vertices = namespace(positions), self._graph.vertices
        self._positions, self.n_components_ = positions, positions.shape[1]
        embedding = positions[vertices]
        if len(unused := xp.flatnonzero(vertices < 0)):
            embedding[unused] = self._transform(matrix[unused])
        self.embedding_ = moved(embedding, device_of(received(given)))

    def _transform(self, matrix: Array) -> Array:
        def place(rows: Array) -> Array:
            X, points = self._locate(rows)
            twins, share = self._geometry.twins(points)
            placed = self._extend(*self._graph.edges.link(X, points, self._field))
            return blend(placed, self._positions[self._graph.of_node[twins]], share)

        target = self._record.target
        outputs = 0 if self.kernel == "adaptive" else 1 if target is None else target.width
        return self._in_blocks(place, matrix, outputs)

    def _extend(self, index: Array, weights: Array, points: Array) -> Array:
        """Positions of new rows from their neighbours, edge weights and lifted points."""
        raise NotImplementedError

    def _check_size(self, distinct: int, n: int) -> None:
        if not isinstance(self.n_components, str):
            check_component_count(self.n_components, n if self.kernel == "published" else distinct)

    def _memory_needs(self, X: Array, target: Target | None) -> dict[str, float]:
        n, d = X.shape
        components = 16 if isinstance(self.n_components, str) else self.n_components
        needs = super()._memory_needs(X, target)
        needs["lower n_neighbors"] = 60.0 * n * min(n, self.n_neighbors)
        needs["lower n_components"] = 40.0 * n * min(n, components)
        if self.kernel == "published":
            outputs = known_outputs(target)
            needs["use kernel='adaptive', which keeps no Jacobians"] = 16.0 * n * d * (outputs + 1)
        return needs
