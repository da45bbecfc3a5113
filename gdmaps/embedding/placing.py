"""Where new rows go in a layout."""

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows, namespace
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.weights import edge_squares

AROUND = 9  # the other rows that the eye takes in with one
LEEWAY = 0.3  # by how many radii of a neighbourhood a row's value may differ from that shown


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
        pull = weights / (1 + ((near - placed[:, None]) ** 2).sum(axis=2)) ** 2
        placed = (pull[:, :, None] * near).sum(axis=1) / pull.sum(axis=1, keepdims=True)
    return placed
