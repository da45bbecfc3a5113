"""Stage 5: diffusion coordinates of the fitted rows, and their extension to new rows."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.device import Array, map_rows, namespace, to_host
from gdmaps.embedding.eigenpairs import leading_eigenpairs
from gdmaps.embedding.laplacian import normalized_affinity
from gdmaps.graph.adaptive import AdaptiveEdges
from gdmaps.graph.building import Graph
from gdmaps.inputs.projection import gram_eigenpairs

MOST_SKIPPED = 40
HARMONIC = 0.6  # share of a vector's variance that the first coordinate explains
ISLAND = 0.01  # share of the rows that a vector lives on
S = dict(kg=0.7, kf=0.15, power=0.5, rank=32, tol=1e-4, cap=1.0, floor=0.0)


@dataclass(frozen=True)
class Spectrum:
    """Diffusion coordinates, and what the Nyström extension needs.

    coordinates : (n, k) of the vertices; eigenvalues : (k,), descending
    gain : (k,) what a new row's mean over its neighbours is multiplied by
    density : (n,) the factor that density normalization gives each vertex's edges
    centre, direct : the long-range term's share of a new row is (point - centre) @ direct
    """

    eigenvalues: Array
    coordinates: Array
    gain: Array
    density: Array
    centre: Array = None
    direct: Array = None

    @classmethod
    def of(
        cls,
        graph: Graph,
        k: int,
        alpha: float,
        time: float | None,
        independent: bool,
        rng: np.random.Generator,
    ) -> "Spectrum":
        """Solve for k coordinates. If `independent`, harmonics of the first are passed over."""
        matrix, degrees, density = normalized_affinity(graph.weights, alpha)
        xp, n, edges = namespace(degrees), len(degrees), graph.edges
        adaptive = isinstance(edges, AdaptiveEdges)
        root = xp.sqrt(degrees / degrees.sum() if adaptive else degrees)
        centre = basis = factor = None
        if isinstance(edges, AdaptiveEdges) and edges.lift is not None:
            centre, basis, factor = _long_range(edges, root, graph.roughness)
        top = 1 if factor is None else 1 + float((factor[0] ** 2).sum())

        def solve(count: int) -> tuple[Array, Array]:
            gap = min(0.5, graph.roughness * max(4, count))
            return leading_eigenpairs(
                matrix, degrees, count, rng, factor=factor, gap=gap, whole=adaptive,
                tolerance=S["tol"] if adaptive and n > 1000 else 1e-9,
            )  # fmt: skip

        most, count = min(n - 1, k + MOST_SKIPPED), min(n - 1, k + 2 * adaptive)
        while True:
            values, vectors = solve(count)
            chosen = list(range(k))
            if adaptive:
                chosen = _choose(to_host(vectors[:4096] / root[:4096, None]), factor is not None,
                                 independent, k, count == most)  # fmt: skip
            if len(chosen) == k:
                break
            count = min(most, 2 * count + 4)
        values, vectors = values[chosen], vectors[:, chosen]

        eigenvalues = values / top
        scales = _scales(eigenvalues, time)
        # An eigenvalue near 0, as on a handful of rows, would blow up the extension.
        gain = 1 / xp.copysign(xp.maximum(xp.abs(values), 0.1 if adaptive else 1e-6), values)
        direct = None if factor is None else basis @ (factor @ vectors) * (scales * gain)
        return cls(eigenvalues, vectors / root[:, None] * scales, gain, density, centre, direct)

    def extend(self, index: Array, weights: Array, points: Array) -> Array:
        """Coordinates of new rows with these edges to the vertices."""
        steps = weights * self.density[index]
        steps /= steps.sum(axis=1, keepdims=True)
        placed = (steps[:, :, None] * self.coordinates[index]).sum(axis=1) * self.gain
        return placed if self.direct is None else placed + (points - self.centre) @ self.direct


def _scales(eigenvalues: Array, time: float | None) -> Array:
    """λ^t; without a time, 1 / √(1 - λ) relative to the first, which keeps lengths in step."""
    xp = namespace(eigenvalues)
    if time is None:
        rates = xp.maximum(1 - eigenvalues, 1e-12)
        return (rates[0] / rates) ** S["power"]
    sign = xp.sign(eigenvalues) ** time if float(time).is_integer() else 1
    return sign * xp.abs(eigenvalues) ** time


def _long_range(edges: AdaptiveEdges, root: Array, roughness: float) -> tuple[Array, Array, Array]:
    """A weak linear kernel between all pairs of lifted points, as a low-rank factor (rank, n).

    Among vectors that the sparse graph finds equally smooth, such as those of separate classes
    and stray islands, it puts first the ones along which the data and the target vary most.
    """
    assert edges.lift is not None
    xp, points, width = namespace(root), edges.index.points, len(edges.lift.centre)
    centre = (root**2).astype(points.dtype) @ points
    sample = (points[:8192] - centre).astype(np.float64)
    variance = sample.var(axis=0)
    target = float(variance[width:].sum())
    strength = xp.full(len(variance), S["kg"] * roughness / float(variance[:width].sum()))
    if target > 0:
        strength[width:] = S["kf"] * min(1, target / edges.lift.reach**2) / target
    scales = xp.sqrt(strength)
    basis = scales[:, None] * gram_eigenpairs(sample * scales)[1][:, : S["rank"]]
    scores = map_rows(lambda rows: (points[rows] - centre) @ basis, points, points.shape[1])
    offset = root**2 @ scores
    scores -= offset
    scores *= root[:, None]
    return centre + offset @ xp.linalg.pinv(basis), basis, xp.ascontiguousarray(scores.T)


def _choose(vectors: np.ndarray, supervised: bool, independent: bool, k: int, last: bool) -> list[int]:
    """Which of a sample of the eigenvectors to keep; fewer than k if more should be solved for."""
    squares = vectors**2
    breadth = squares.mean(axis=0) ** 2 / ((squares**2).mean(axis=0) + 1e-300)
    usable = [j for j in range(vectors.shape[1]) if j == 0 or not supervised or breadth[j] > ISLAND]
    if independent and k > 1 and len(vectors) >= 100:
        ordered = vectors[np.argsort(vectors[:, 0])]
        bins = np.array_split(ordered, min(64, len(ordered) // 20))
        left = np.mean([part.var(axis=0) for part in bins], axis=0) / (ordered.var(axis=0) + 1e-300)
        second = next((j for j in usable[1:] if left[j] > 1 - HARMONIC), vectors.shape[1])
        usable = [0, *(j for j in usable if j >= second)]
    if len(usable) < k and last:
        usable += [j for j in range(vectors.shape[1]) if j not in usable][: k - len(usable)]
    return sorted(usable)[:k]
