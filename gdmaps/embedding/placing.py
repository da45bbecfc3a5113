"""Where new rows go in a layout."""

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows, namespace
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.weights import Edges, edge_squares

AROUND = 9  # the other rows that the eye takes in with one
LEEWAY = 0.3  # by how many radii of a neighbourhood a row's value may differ from that shown
SCATTER = 1.7  # how far new rows spread among their neighbours, at most
HELD_BACK = 0.7  # of the part of that step which changes the value shown around them


def shown_around(positions: Array, values: Array) -> Array:
    """The mean of the values (n, f) of each vertex and of those nearest to it in the picture."""
    xp, k = namespace(positions), min(AROUND, len(positions) - 1)
    search = NeighborIndex.build(xp.ascontiguousarray(positions, values.dtype), "cells")
    near = search.own_neighbors(k, probes=2)[0]
    return map_rows(
        lambda r: (values[r] + values[near[r]].sum(axis=1)) / (k + 1), near, k * values.shape[1]
    )


def agreement(values: Array, shown: Array, index: Array) -> Array:
    """Factors (n, k) up to 1, by how near each new row's value is to that shown at its neighbours.

    Flattening brings together rows whose values differ, so not every neighbour is in good company.
    """
    xp = namespace(values)
    squares = edge_squares(xp.ascontiguousarray(values, shown.dtype), shown, index)
    return xp.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * LEEWAY**2))


def place(positions: Array, index: Array, weights: Array) -> Array:
    """New rows at the densest group of their neighbours, never in the gap between two groups."""
    xp, near = namespace(positions), positions[index]
    squares = sum((axis[:, :, None] - axis[:, None]) ** 2 for axis in near.transpose(2, 0, 1))
    density = (weights[:, None] / (1 + squares)).sum(axis=2)
    placed = near[xp.arange(len(near)), density.argmax(axis=1)]
    for _ in range(3):
        placed = (_pull(near, placed, weights)[:, :, None] * near).sum(axis=1)
    return placed


def set_apart(
    placed: Array, positions: Array, fitted: Array, shown: Array | None, edges: Edges, most: float
) -> Array:
    """New rows moved towards those of their neighbours that they resemble more than the rest.

    A mean of neighbours hardly differs from row to row, so new rows would fall on dots and threads.
    Each moves as it lies off its neighbours' mean among the `fitted` points, as far as a linear map
    would take it. The `most` is in spreads of its neighbours in the picture.
    """
    xp, near = namespace(positions), positions[edges.neighbors]
    shares = _pull(near, placed, edges.weights)[:, None]
    around = fitted[edges.neighbors] - edges.points[:, None]
    offset = -(shares @ around)
    squared = offset @ offset.swapaxes(1, 2)
    steps = around @ offset.swapaxes(1, 2) + squared
    variance = shares @ steps**2 + 1e-300
    steps = steps / variance**0.5 * xp.minimum(squared / variance**0.5, most * near.shape[1] ** 0.5)
    if shown is not None:  # a row was placed where its own value is shown, and should stay there
        values = shown[edges.neighbors] - shares @ shown[edges.neighbors]
        change = shares @ (steps * values)
        astray, size = values @ change.swapaxes(1, 2), change @ change.swapaxes(1, 2)
        steps -= HELD_BACK * astray * size / (shares @ astray**2 + 1e-8 * size + 1e-300)
    return placed + (shares @ (steps * (near - placed[:, None])))[:, 0]


def _pull(near: Array, placed: Array, weights: Array) -> Array:
    """Each neighbour's share, which falls with its distance in the picture."""
    pull = weights / (1 + ((near - placed[:, None]) ** 2).sum(axis=2)) ** 2
    return pull / pull.sum(axis=1, keepdims=True)
