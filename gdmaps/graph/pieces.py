"""Bridges between the pieces of a graph."""

import numpy as np

from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.clusters import nearest_centres, sum_by
from gdmaps.compute.device import backend, blocks, map_rows, namespace, to_host

CANDIDATES = 16_384
SPANS = 4  # edges in one bridge


def join_pieces(graph: Sparse, points: Array, radius: float) -> tuple[Sparse, int]:
    """The graph made whole, and the number of pieces that it had.

    Each piece is bridged to the nearest rows outside it, until one is left. A bridge is weaker
    the more its length exceeds `radius`, that of a typical neighbourhood.
    """
    xp, device = namespace(points), backend(points)
    pieces, piece = device.components(graph)
    count, bridges = pieces, []
    while count > 1:
        heads, tails, squares = _bridges(points, piece, count)
        bridges.append((heads, tails, xp.clip(radius / xp.sqrt(squares + 1e-30), 0.05, 0.5)))
        links = device.csr((xp.ones(len(heads)), (piece[heads], piece[tails])), (count, count))
        count, merged = device.components(links + links.T)
        piece = merged[piece]
    if bridges:
        heads, tails, weights = (xp.concatenate(part) for part in zip(*bridges, strict=True))
        ends = (heads.astype(np.int32), tails.astype(np.int32))
        added = device.csr((weights.astype(graph.dtype) / 2, ends), graph.shape)
        graph = graph + (added + added.T)
    return graph, pieces


def _bridges(points: Array, piece: Array, count: int) -> tuple[Array, Array, Array]:
    """From each piece's row that faces the next piece, edges to the nearest rows outside."""
    xp = namespace(points)
    sizes = xp.bincount(piece)
    centres = (sum_by(piece, points, count) / sizes[:, None]).astype(points.dtype)
    facing = centres[nearest_centres(centres, centres, 2)[0][:, 1]]
    gaps = map_rows(
        lambda r: ((points[r] - facing[piece[r]]) ** 2).sum(axis=1), points, points.shape[1]
    )
    by_gap = xp.argsort(gaps, kind="stable")
    heads = by_gap[xp.argsort(piece[by_gap], kind="stable")[xp.cumsum(sizes) - sizes]]
    pool = xp.unique(xp.concatenate([xp.arange(min(len(points), CANDIDATES)), heads]))
    others = points[pool].astype(np.float64)
    spans = min(SPANS, len(pool) - int(to_host(xp.bincount(piece[pool])).max()))
    tails = []
    for rows in blocks(points, count, len(pool)):
        costs = (others**2).sum(axis=1) - 2 * points[heads[rows]] @ others.T
        costs[piece[heads[rows]][:, None] == piece[pool]] = np.inf
        tails.append(pool[xp.argpartition(costs, spans - 1, axis=1)[:, :spans]].ravel())
    heads, ends = xp.repeat(heads, spans), xp.concatenate(tails)
    return heads, ends, ((points[heads] - points[ends]) ** 2).sum(axis=1)
