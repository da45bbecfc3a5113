"""Bends: coordinates in which the squared distance between rows is about their Manhattan distance.

A column becomes a few ramps, one for each stretch between its quantiles. Beside the metric's own
coordinates they let the field turn sharply along one column, as a threshold in a table does.
"""

from itertools import islice

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import dense, device_of, to_host
from gdmaps.compute.state import moved
from gdmaps.gradients.steps import knots_among
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.warp import Warp, filled

RAMPS = 6  # along one column
MOST_BENT = 20  # columns
EVENNESS = 0.75  # the power of a column's size in the metric that its ramps get


def bends_of(metric: Projection, sample: Matrix) -> Projection | None:
    """Ramps along the columns that count most in the metric, from a sample of the rows."""
    X = dense(metric.picked(sample))
    sizes = to_host(metric.warp(X).std(axis=0))
    if metric.basis is not None:
        sizes = sizes * np.linalg.norm(to_host(metric.basis), axis=1)
    table, fill = to_host(filled(X, metric.warp.fill)), to_host(metric.warp.fill)
    found = ((j, *np.unique(table[:, j], return_counts=True)) for j in np.argsort(-sizes))
    varied = (each for each in found if len(each[1]) > 2 and sizes[each[0]] > 0)
    ramps = []
    for j, values, repeats in islice(varied, MOST_BENT):
        knots = knots_among(values.astype(np.float64), repeats, RAMPS)
        spread = ((table[:, j, None] - knots[:-1]) / np.diff(knots)).clip(0, 1).var(axis=0).sum()
        each = np.ones(len(knots) - 1)
        ramps.append([j * each, knots[:-1], knots[1:], each * sizes[j] ** EVENNESS / spread**0.5])
    if not ramps:
        return None
    columns, low, high, rises = np.concatenate(ramps, axis=1)
    columns = columns.astype(int)
    warp = Warp(np.c_[low, high], np.c_[low, high], fill[columns]).with_rises(rises[:, None])
    columns = columns if metric.columns is None else to_host(metric.columns)[columns]
    return moved(Projection(warp, None, columns), device_of(X))
