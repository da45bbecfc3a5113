"""Nearest neighbours under any cost: among all the vertices, or by walking along a graph's edges.

A row's answer depends on neither the other rows of its batch nor the thread count.
"""

import numpy as np

from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.device import backend, blocks, map_rows, namespace
from gdmaps.compute.threads import run_all
from gdmaps.graph.ruler import Measure
from gdmaps.graph.weights import either_end

# How many times k vertices a walk keeps in hand. A new row walks once and a vertex in every pass,
# and with these both find the same share of their neighbours.
BEAM, OWN_BEAM = 3.0, 1.5
STRIDE = 4  # of those, how many it leaves from in one step
FAN = 2  # along at most so many times k edges each
MOST_PASSES = 8
TRIED, SETTLED = 256, 0.03  # a pass is made if it replaces this share of so many rows' neighbours


def among_all(cost: Measure, rows: Array, n: int, k: int, own: bool) -> tuple[Array, Array]:
    """The k cheapest of n vertices for some rows, and their costs. `own`: the rows are vertices."""
    xp = namespace(rows)
    index = xp.zeros((len(rows), k), np.int32)

    def block(part: slice) -> Array:
        some = rows[part]
        costs = cost(some, xp.tile(xp.arange(n, dtype=np.int32), (len(some), 1)))
        if own:
            costs[xp.arange(len(some)), some] = np.inf
        least = xp.full((len(some), k), np.inf)
        backend(rows).keep_least(costs, xp.zeros(n), index[part], least)
        return least

    return index, map_rows(block, rows, 8 * n)


def by_descent(cost: Measure, start: Array, k: int) -> tuple[Array, bool]:
    """Each vertex's k neighbours, by walks on the graph of the best so far, as in NN-descent.

    start : (n, at least k) other vertices, each listed once. The flag is False if it held the
        neighbours already.
    """
    xp, lists, passes = namespace(start), walked(cost, start, None, k, True), 0
    while passes < MOST_PASSES:
        best = xp.ascontiguousarray(lists[:, :k])
        graph = either_end(best, xp.ones(best.shape, np.float32))
        tried = walked(cost, lists[:TRIED], graph, k, True)[:, :k, None]
        if (tried == best[:TRIED, None]).any(axis=2).mean() > 1 - SETTLED:
            break
        lists, passes = walked(cost, lists, graph, k, True), passes + 1
    return xp.ascontiguousarray(lists[:, :k]), passes > 0


def walked(cost: Measure, start: Array, graph: Sparse | None, k: int, own: bool) -> Array:
    """The cheapest vertices in hand, in order, once a best-first walk has left from each."""
    xp, width = namespace(start), min(int((OWN_BEAM if own else BEAM) * k), start.shape[1])
    # Rows that share a neighbour go together, and find each other's vertices in the cache.
    order = xp.argsort(start[:, :k].min(axis=1), kind="stable")
    result = xp.empty((len(start), width), np.int32)

    def block(part: slice) -> None:
        ids = start[rows := order[part]]
        ids, costs, fresh = _cheapest(width, ids, cost(rows, ids), xp.ones(ids.shape, bool))
        # A vertex's own edges include those from the vertices that list it.
        leaving = rows[:, None] if own else xp.full((len(rows), 1), -1)
        while graph is not None and len(rows):
            found = _unseen(_adjacent(graph, leaving, FAN * k), ids, rows if own else None)
            more = xp.where(found < 0, np.inf, cost(rows, found))
            merged = zip((ids, costs, fresh), (found, more, found >= 0), strict=True)
            ids, costs, fresh = _cheapest(width, *(xp.concatenate(p, axis=1) for p in merged))
            done = ~fresh.any(axis=1)
            result[rows[done]] = ids[done]
            rows, ids, costs, fresh = (each[~done] for each in (rows, ids, costs, fresh))
            first = xp.argsort(~fresh, axis=1, kind="stable")[:, :STRIDE]
            leaving = xp.take_along_axis(xp.where(fresh, ids, -1), first, axis=1)
            fresh &= xp.cumsum(fresh, axis=1) > STRIDE
        result[rows] = ids

    run_all(block, blocks(start, len(start), 8 * STRIDE * FAN * k))
    return result


def _cheapest(count: int, ids: Array, costs: Array, fresh: Array) -> tuple[Array, Array, Array]:
    xp = namespace(ids)
    at, least = xp.zeros((len(ids), count), np.int32), xp.full((len(ids), count), np.inf)
    backend(ids).keep_least(costs, xp.zeros(costs.shape[1]), at, least)
    return xp.take_along_axis(ids, at, axis=1), least, xp.take_along_axis(fresh, at, axis=1)


def _adjacent(graph: Sparse, vertices: Array, most: int) -> Array:
    """Up to so many neighbours of each of a row's vertices, side by side; -1 for none."""
    xp = namespace(vertices)
    at = graph.indptr[vertices][:, :, None] + xp.arange(most, dtype=graph.indptr.dtype)
    within = at < graph.indptr[vertices + 1][:, :, None]  # none, for -1
    found = xp.where(within, graph.indices[at * within], -1)
    return found.reshape(len(vertices), -1).astype(np.int32)


def _unseen(found: Array, known: Array, own: Array | None) -> Array:
    """Each row's vertices once, without those known or its own; -1 fills the other places."""
    xp = namespace(found)
    known = known if own is None else xp.concatenate([known, own[:, None].astype(known.dtype)], 1)
    keys = xp.sort(xp.concatenate([2 * known, 2 * found + 1], axis=1), axis=1)
    ids = keys >> 1
    return xp.where((keys[:, 1:] & 1 == 1) & (ids[:, 1:] != ids[:, :-1]), ids[:, 1:], -1)
