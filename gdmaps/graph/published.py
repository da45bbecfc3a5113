"""The kernel of Wu et al. (2010) to the letter: every row as given, and two constants."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.device import Array, dense, namespace
from gdmaps.gradients.field import Field
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.weights import edge_rises, edge_squares


@dataclass(frozen=True)
class PublishedEdges:
    """The fitted rows less `centre`, indexed, with their Jacobians (n, c, d) and (σ1, σ2)."""

    index: NeighborIndex
    k: int
    centre: Array
    jacobians: Array
    bandwidth: tuple[float, float] = (1.0, 1.0)

    def terms(self, points: Array, jacobians: Array, index: Array) -> tuple[Array, Array]:
        """The squared length and the squared trapezoid rise of each edge."""
        fitted = self.index.points
        rises = edge_rises(points, jacobians, fitted, self.jacobians, index)
        return edge_squares(points, fitted, index), rises

    def costs(self, squares: Array, rises: Array) -> Array:
        """Minus the logarithm of each weight."""
        return squares / self.bandwidth[0] + rises / self.bandwidth[1]

    def link(self, X: Array, x: Array, field: Field | None) -> tuple[Array, Array, Array]:
        """New rows' neighbours, the weights of those edges up to a factor, and their points."""
        xp = namespace(x)
        points = centred(X, self.centre)
        index = self.index.query(points, self.k)[0]
        jacobians = None if field is None else field.jacobians(X)
        if jacobians is None or jacobians.shape[1] != self.jacobians.shape[1]:
            # The caller's gradients are of something other than the field.
            jacobians = self.jacobians[index[:, 0]]
        costs = self.costs(*self.terms(points, xp.ascontiguousarray(jacobians), index))
        return index, xp.exp(costs.min(axis=1, keepdims=True) - costs), points


def centred(X: Array, centre: Array) -> Array:
    """Dense float64 rows less the centre, which also stands in for missing cells."""
    xp = namespace(centre)
    return xp.ascontiguousarray(xp.nan_to_num(dense(X).astype(np.float64) - centre))
