"""Stages 1 and 2 in order: from rows and a target to a field."""

from dataclasses import replace
from typing import Any

import numpy as np

from gdmaps.compute.device import Array
from gdmaps.compute.progress import stage
from gdmaps.compute.state import device_of, moved
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import as_gradient_estimator
from gdmaps.gradients.field import Field, judge
from gdmaps.gradients.links import Link, Outputs, Softmax
from gdmaps.gradients.metric import learn_metric
from gdmaps.inputs.copies import ties_arise_by_chance
from gdmaps.inputs.labels import Observations
from gdmaps.inputs.projection import Verbatim
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target


def fit_field(
    rows: Rows,
    target: Target,
    weights: np.ndarray,
    groups: np.ndarray | None,
    estimator: Any,
    rescale: bool,
    rng: np.random.Generator,
) -> tuple[Field, Array]:
    """The field, and the distinct rows in its coordinates. No estimator means the cell field."""
    used, n = target.labelled & (rows.nodes >= 0), len(rows.points)
    seen = Observations.of(rows.nodes[used], target.y[used], weights[used])
    if groups is not None:
        groups = groups[rows.source]
    ties = seen.counts.sum() > 1 + np.count_nonzero(np.diff(seen.nodes)) and ties_arise_by_chance(
        rows.X, len(used)
    )
    link: Link
    if estimator is not None:
        with stage("field"):
            folds = seen.labels(np.zeros((len(seen.y), 1)), n, groups).folds
            if target.classes is not None:
                seen = replace(seen, y=np.eye(len(target.classes))[seen.y])
            link, verbatim = Outputs.of(seen.y, robust=False), Verbatim(rows.columns.median)
            labels = replace(seen.labels(link.encode(seen.y), n, groups), folds=folds)
            z = verbatim(rows.X)
            model = CrossFitted.fit(as_gradient_estimator(estimator), z, seen, folds, link)
            return judge(verbatim, model, link, model.evaluate(z, folds), labels, seen, ties), z

    with stage("metric"):
        if target.classes is None:
            link = Outputs.of(seen.y, robust=target.kind == "regression")
        else:
            link = Softmax.of(seen, len(target.classes), rng)
        labels = seen.labels(link.encode(seen.y), n, groups)
        link, labels = moved((link, labels), device_of(rows.points))
        projection, kernel = learn_metric(rows, labels, rescale, rng)
    with stage("field"):
        z = projection(rows.X, rows.points.dtype)
        cells = Cells.fit(z, labels, kernel)
        held_out = cells.evaluate(z, labels.folds)
        link = link.calibrated(held_out, seen)
        return judge(projection, cells, link, held_out, labels, seen, ties), z
