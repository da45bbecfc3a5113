"""Stages 1 and 2 in order: from rows and a target to a field."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdmaps.compute.device import Array
from gdmaps.compute.progress import stage
from gdmaps.compute.state import device_of, moved
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import GradientEstimator, as_gradient_estimator
from gdmaps.gradients.field import Field, Model, judge
from gdmaps.gradients.kernel_ridge import Kernel
from gdmaps.gradients.links import Link, Outputs, Softmax
from gdmaps.gradients.metric import learn_metric
from gdmaps.inputs.copies import ties_arise_by_chance
from gdmaps.inputs.labels import Labels, Observations
from gdmaps.inputs.projection import Projection, Verbatim
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Plan:
    """What stage 1 hands to stage 2: the rows' coordinates z and labels, and how they were made."""

    z: Array
    labels: Labels
    projection: Projection
    kernel: Kernel
    target: Target
    link: Link

    def without_rows(self) -> "Plan":
        """The plan for other rows than these."""
        labels = Labels(
            *(a[:0].copy() for a in (self.labels.values, self.labels.weights, self.labels.folds))
        )
        return replace(self, z=self.z[:0].copy(), labels=labels, target=self.target.without_rows())


def fit_field(
    rows: Rows,
    target: Target,
    weights: np.ndarray,
    groups: np.ndarray | None,
    estimator: Any,
    rescale: bool,
    rng: np.random.Generator,
    fit_cells: Callable[[Plan], Model] | None = None,
) -> tuple[Field, Array]:
    """The field, and the distinct rows in its coordinates.

    No estimator means the cell field, which `fit_cells` may fit on more rows than these.
    """
    used, n = target.labelled & (rows.nodes >= 0), len(rows.points)
    seen = Observations.of(rows.nodes[used], target.y[used], weights[used])
    groups = None if groups is None else groups[rows.source]
    repeats = seen.counts.sum() > 1 + np.count_nonzero(np.diff(seen.nodes))
    ties = bool(repeats) and ties_arise_by_chance(rows.X)
    if estimator is not None:
        with stage("field"):
            return _fit_outside(as_gradient_estimator(estimator), rows, target, seen, groups, ties)

    with stage("metric"):
        link: Link
        if target.classes is None:
            link = Outputs.of(seen.y, robust=target.kind == "regression")
        else:
            link = Softmax.of(seen, len(target.classes), rng)
        labels = seen.labels(link.encode(seen.y), n, groups)
        link, labels = moved((link, labels), device_of(rows.points))
        projection, kernel = learn_metric(rows, labels, rescale, rng)
    with stage("field"):
        z = projection(rows.X, rows.points.dtype)
        plan = Plan(z, labels, projection, kernel, target, link)
        cells = fit_cells(plan) if fit_cells else Cells.fit(z, labels, kernel)
        held_out = cells.evaluate(z, labels.folds)
        link = link.calibrated(held_out, seen)
        return judge(projection, cells, link, held_out, labels, seen, ties), z


def _fit_outside(
    estimator: GradientEstimator,
    rows: Rows,
    target: Target,
    seen: Observations,
    groups: np.ndarray | None,
    ties: bool,
) -> tuple[Field, Array]:
    """A field from another estimator, which sees X's own columns and is taken at its word."""
    n, verbatim = len(rows.points), Verbatim(rows.columns.median)
    folds = seen.folds(n, groups)
    if target.classes is not None:
        seen = replace(seen, y=np.eye(len(target.classes))[seen.y])
    link, z = Outputs.of(seen.y, robust=False), verbatim(rows.X)
    labels = replace(seen.labels(link.encode(seen.y), n, groups), folds=folds)
    model = CrossFitted.fit(estimator, z, seen, folds, link)
    return judge(verbatim, model, link, model.evaluate(z, folds), labels, seen, ties), z
