"""Stage 5: diffusion coordinates of the fitted rows, and their extension to new rows."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.device import Array, namespace
from gdmaps.embedding.eigenpairs import Diffusion, squared_norms
from gdmaps.embedding.laplacian import normalized_affinity
from gdmaps.embedding.long_range import LongRange
from gdmaps.embedding.selection import informative_pairs
from gdmaps.graph.adaptive import AdaptiveEdges
from gdmaps.graph.building import Graph

THIN = 0.03  # roughness below which data without a target may be a long thin shape
RATE_FLOOR = 0.05  # keeps a class that stands quite apart from dwarfing the other coordinates


@dataclass(frozen=True)
class Spectrum:
    """Diffusion coordinates, and what the Nyström extension needs.

    coordinates : (n, k) of the vertices; eigenvalues : (k,), descending
    gain : (k,) what a new row's mean over its neighbours is multiplied by
    density : (n,) the factor that density normalization gives each vertex's edges
    long_range, direct : that term adds long_range(point) @ direct to a new row
    """

    eigenvalues: Array
    coordinates: Array
    gain: Array
    density: Array
    long_range: LongRange | None = None
    direct: Array = None

    @classmethod
    def of(
        cls,
        graph: Graph,
        k: int,
        alpha: float,
        time: float | None,
        classes: int,
        rng: np.random.Generator,
    ) -> "Spectrum":
        """Solve for k coordinates. `classes` is 0 unless the target is classes."""
        matrix, degrees, density = normalized_affinity(graph.weights, alpha)
        xp, edges = namespace(degrees), graph.edges
        kernel = factor = None
        if not isinstance(edges, AdaptiveEdges):
            root, least = xp.sqrt(degrees), 1e-6
            values, vectors = Diffusion(matrix, root, graph.roughness).eigenpairs_by_piece(k, rng)
        else:
            root, least, gap = xp.sqrt(degrees / degrees.sum()), 0.1, graph.roughness
            if edges.lift is not None:
                kernel, factor = LongRange.fit(edges.index.points, edges.lift, root, classes)
                gap = edges.lift.reach**2 / 4
            operator = Diffusion(matrix, root, gap, factor, tolerance=1e-4)
            # Among classes or clusters, a function of the first coordinate is news too.
            thin = graph.pieces == 1 and graph.roughness < THIN
            curve = thin if factor is None else classes <= 2
            values, vectors = informative_pairs(operator, k, curve, graph, rng)

        eigenvalues = values if factor is None else values / (1 + float(squared_norms(factor)[-1]))
        scales = _scales(eigenvalues, time, 1e-12 if factor is None else RATE_FLOOR)
        if time is None and isinstance(edges, AdaptiveEdges) and edges.lift is not None:
            scales **= max(1, edges.lift.emphasis)
        # An eigenvalue near 0, as on a handful of rows, would blow up the extension.
        gain = 1 / xp.copysign(xp.maximum(xp.abs(values), least), values)
        direct = None if factor is None else (factor @ vectors) * (scales * gain)
        return cls(eigenvalues, vectors / root[:, None] * scales, gain, density, kernel, direct)

    def extend(self, index: Array, weights: Array, points: Array) -> Array:
        """Coordinates of new rows with these edges to the vertices."""
        steps = weights * self.density[index]
        steps /= steps.sum(axis=1, keepdims=True)
        placed = (steps[:, :, None] * self.coordinates[index]).sum(axis=1) * self.gain
        return placed if self.long_range is None else placed + self.long_range(points) @ self.direct


def _scales(eigenvalues: Array, time: float | None, floor: float) -> Array:
    """λ^t; without a time, 1 / √(1 - λ) relative to the first, which keeps lengths in step."""
    xp = namespace(eigenvalues)
    if time is None:
        rates = xp.maximum(1 - eigenvalues, 0) + floor
        return (rates[0] / rates) ** 0.5
    sign = xp.sign(eigenvalues) ** time if float(time).is_integer() else 1
    return sign * xp.abs(eigenvalues) ** time
