"""From rows and their evidence to a field: what a regressor is fitted on, and in what order."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import device_of, namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import GradientEstimator
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.field import Field, judge
from gdmaps.gradients.links import Link
from gdmaps.gradients.metric import learn_metric
from gdmaps.gradients.outputs import Outputs
from gdmaps.gradients.scales import Local, Scales
from gdmaps.gradients.softmax import Softmax
from gdmaps.gradients.steadying import Swaps
from gdmaps.gradients.trend import Reading
from gdmaps.inputs.labels import Labels
from gdmaps.inputs.projection import Joined, Verbatim
from gdmaps.inputs.rows import Rows

RIDGE_SHARE = 0.5  # of the pilot's ridge, since the cells are shrunk again when they are weighed


def link_of(evidence: Evidence, device: str, rng: np.random.Generator) -> Link:
    """The link that suits the target, before calibration."""
    target, seen = evidence.target, evidence.seen
    if target.classes is None:
        return moved(Outputs.of(seen.y, robust=target.kind == "regression"), device)
    return moved(Softmax.of(seen, len(target.classes), rng), device)


@dataclass(frozen=True)
class Training:
    """Encoded labels, and the coordinates that suit them: the metric's, then the trend's."""

    evidence: Evidence
    link: Link
    labels: Labels
    reading: Reading
    projection: Joined
    covariance: Covariance
    swaps: Swaps | None

    @classmethod
    def of(
        cls,
        link: Link,
        rows: Rows,
        sample: Matrix,
        evidence: Evidence,
        rescale: bool,
        rng: np.random.Generator,
    ) -> Training:
        """Encode the target, and learn the metric, with any components from the sample of rows."""
        labels = evidence.seen.labels(link.encode(evidence.seen.y), len(rows.points), evidence.kin)
        labels = moved(labels, device_of(rows.points))
        leading = replace(labels, values=labels.values[:, : link.lifted_width])
        metric, covariance = learn_metric(rows, sample, leading, rescale, rng)
        reading = Reading.of(rows, labels)
        projection = Joined.of(*metric, reading.projection)
        covariance = replace(covariance, ridge=RIDGE_SHARE * covariance.ridge)
        swaps = Swaps.of(rows, Joined.of(*metric))
        return cls(evidence, link, labels, reading, projection, covariance, swaps)

    def labelled_alone(self) -> tuple[Array, Training]:
        """The rows that have a label, and this as if there were no others."""
        labels, seen = self.labels, self.evidence.seen
        rows = namespace(labels.weights).flatnonzero(labels.weights > 0)
        seen = replace(seen, distinct=np.searchsorted(to_host(rows), seen.distinct))
        groups = None if labels.groups is None else labels.groups[rows]
        labels = Labels(labels.values[rows], labels.weights[rows], labels.folds[rows], groups)
        return rows, replace(self, evidence=replace(self.evidence, seen=seen), labels=labels)


@dataclass(frozen=True)
class Residuals:
    """The broad terms, and what their models leave (n, models, c) of the distinct rows z."""

    training: Training
    z: Array
    broad: Scales
    left: Array

    @classmethod
    def of(cls, X: Matrix, dtype: DTypeLike, training: Training) -> Residuals:
        """Fit the broad terms to the distinct rows X."""
        z, labels = training.projection(X, dtype), training.labels
        together = isinstance(training.link, Softmax)
        broad = Scales.broad(z, labels, training.reading, training.swaps, together)
        return cls(training, z, broad, broad.left_by_every_model(z, labels.values))

    def cells(self) -> Cells:
        """Cells over these rows."""
        z, training = self.z[:, : self.broad.width], self.training
        return Cells.fit(z, self.left, training.labels, training.covariance)

    def calibrated(self, cells: Local) -> tuple[Scales, Link, Array]:
        """The three terms weighed, the link calibrated, and the left-out values that did it."""
        training, link = self.training, self.training.link
        together = isinstance(link, Softmax)
        scales, values = self.broad.with_cells(cells, self.z, self.left, training.labels, together)
        return scales, link.calibrated(values, training.evidence.seen), values

    def field(self, cells: Local) -> Field:
        """The field that fitted cells complete."""
        training = self.training
        return judge(
            training.projection, *self.calibrated(cells), training.labels, training.evidence
        )


def custom_field(
    estimator: GradientEstimator, rows: Rows, evidence: Evidence
) -> tuple[Field, Array]:
    """A field from the caller's estimator, and the distinct rows in its coordinates.

    That estimator sees X's own columns, and is taken at its word.
    """
    n, verbatim = len(rows.points), Verbatim(rows.columns.median)
    seen, kin, classes = evidence.seen, evidence.kin, evidence.target.classes
    folds = seen.folds(n, kin)
    if classes is not None:
        seen = replace(seen, y=evidence.target.as_response(seen.y))
    link, z = Outputs.of(seen.y, robust=False), verbatim(rows.X)
    labels = replace(seen.labels(link.encode(seen.y), n, kin), folds=folds)
    regressor = CrossFitted.fit(estimator, z, seen, folds, link)
    held_out = regressor.evaluate(z, folds)
    return judge(verbatim, regressor, link, held_out, labels, replace(evidence, seen=seen)), z
