"""From rows and a target to a field: what a regressor is fitted on, and how it is judged."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of
from gdmaps.compute.state import moved
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import GradientEstimator
from gdmaps.gradients.field import Field, Regressor, judge
from gdmaps.gradients.links import Link, Outputs, Softmax
from gdmaps.gradients.metric import learn_metric
from gdmaps.inputs.copies import ties_arise_by_chance
from gdmaps.inputs.labels import Labels, Observations
from gdmaps.inputs.projection import Projection, Verbatim
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Evidence:
    """What the labels say of the distinct rows.

    groups : each distinct row's group, or None
    chance_ties : whether equal rows are separate observations
    """

    target: Target
    seen: Observations
    groups: np.ndarray | None
    chance_ties: bool

    @classmethod
    def of(
        cls, rows: Rows, target: Target, weights: np.ndarray, groups: np.ndarray | None
    ) -> "Evidence":
        """Gather the target, weights and groups of the input rows."""
        used = target.labelled & (rows.distinct >= 0)
        seen = Observations.of(rows.distinct[used], target.y[used], weights[used])
        repeats = seen.counts.sum() > 1 + np.count_nonzero(np.diff(seen.distinct))
        ties = bool(repeats) and ties_arise_by_chance(rows.X)
        return cls(target, seen, None if groups is None else groups[rows.source], ties)


@dataclass(frozen=True)
class Training:
    """What the cells are fitted to: encoded labels, and the coordinates that suit them."""

    evidence: Evidence
    link: Link
    labels: Labels
    projection: Projection
    covariance: Covariance

    @classmethod
    def of(
        cls, rows: Rows, evidence: Evidence, rescale: bool, rng: np.random.Generator
    ) -> "Training":
        """Encode the target, and learn the metric."""
        target, seen = evidence.target, evidence.seen
        link: Link
        if target.classes is None:
            link = Outputs.of(seen.y, robust=target.kind == "regression")
        else:
            link = Softmax.of(seen, len(target.classes), rng)
        labels = seen.labels(link.encode(seen.y), len(rows.points), evidence.groups)
        link, labels = moved((link, labels), device_of(rows.points))
        return cls(evidence, link, labels, *learn_metric(rows, labels, rescale, rng))

    def field(self, cells: Regressor, z: Array) -> Field:
        """Calibrate and judge fitted cells, by their left-out values at the distinct rows z."""
        held_out, seen = cells.evaluate(z, self.labels.folds), self.evidence.seen
        link, ties = self.link.calibrated(held_out, seen), self.evidence.chance_ties
        return judge(self.projection, cells, link, held_out, self.labels, seen, ties)


def custom_field(
    estimator: GradientEstimator, rows: Rows, evidence: Evidence
) -> tuple[Field, Array]:
    """A field from the caller's estimator, and the distinct rows in its coordinates.

    That estimator sees X's own columns, and is taken at its word.
    """
    n, verbatim = len(rows.points), Verbatim(rows.columns.median)
    seen, groups, classes = evidence.seen, evidence.groups, evidence.target.classes
    folds = seen.folds(n, groups)
    if classes is not None:
        seen = replace(seen, y=np.eye(len(classes))[seen.y])
    link, z = Outputs.of(seen.y, robust=False), verbatim(rows.X)
    labels = replace(seen.labels(link.encode(seen.y), n, groups), folds=folds)
    regressor = CrossFitted.fit(estimator, z, seen, folds, link)
    held_out = regressor.evaluate(z, folds)
    return judge(verbatim, regressor, link, held_out, labels, seen, evidence.chance_ties), z
