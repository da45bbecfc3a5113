"""A neighbour-embedding descent on the graph.

The objective is t-SNE's, with the repulsion estimated from a window of rows. Every row moves
at once from the old positions, so the result does not depend on the number of threads.
"""

import numpy as np

from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.device import backend, namespace

WINDOW_ROWS = 4  # rows that share a window
SMALL = 20_000  # rows up to which the descent can afford to be thorough
LOOSE_ROWS = 8000  # among more, groups need more attraction to leave the same room between them
EARLY_SHARE, EARLY_ATTRACTION = 0.2, 6.0
BULK = 3  # deviations of the start beyond which rows are drawn in
MOMENTUM = 0.8
LONGEST_STEP = 2.0


def descend(weights: Sparse, start: Array, tightness: float, rng: np.random.Generator) -> Array:
    """Positions (n, dims) for the vertices of a symmetric graph, from a start of any scale."""
    xp, device, (n, dims) = namespace(start), backend(start), start.shape
    graph = weights.astype(np.float32)
    graph.data *= n / float(graph.data.sum(dtype=np.float64))
    mass = xp.maximum(device.multiplier(graph)(xp.ones(n, np.float32)), 0.5)
    points = xp.ascontiguousarray(_spread_out(start, rng).T, dtype=np.float32)
    velocity, forces = xp.zeros_like(points), xp.empty((2 * dims + 1, n), np.float32)
    window, epochs = (min(n, 256), 300) if n <= SMALL else (128, 200)
    final = tightness * max(1, n / LOOSE_ROWS) ** 0.2
    for epoch, shift in enumerate(rng.integers(n, size=epochs).tolist()):
        done = epoch / epochs
        attraction = final * max(1, EARLY_ATTRACTION / final) ** max(0, 1 - done / EARLY_SHARE)
        device.layout_forces(points, graph, shift, window, WINDOW_ROWS, forces)
        step = forces[dims:-1] * (1 / (attraction * forces[-1].mean()))
        step += forces[:dims]
        step *= (1 - done) / mass
        velocity *= MOMENTUM
        velocity += xp.clip(step, -LONGEST_STEP, LONGEST_STEP, out=step)
        points += velocity
    return (points.T - points.mean(axis=1)).astype(np.float64, order="C")


def _spread_out(start: Array, rng: np.random.Generator) -> Array:
    """The start, centred, at a fixed size, with far rows drawn in and ties broken."""
    xp = namespace(start)
    start = start - start.mean(axis=0)
    start /= float(start.std(axis=0).max()) or 1
    return 3 * BULK * xp.arcsinh(start / BULK) + 1e-3 * xp.asarray(
        rng.standard_normal(start.shape, np.float32)
    )
