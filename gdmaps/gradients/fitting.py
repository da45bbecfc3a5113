"""From rows and their evidence to a field: what a regressor is fitted on, and in what order."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of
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
from gdmaps.gradients.trend import Reading
from gdmaps.inputs.labels import Labels
from gdmaps.inputs.projection import Joined, Verbatim
from gdmaps.inputs.rows import Rows

RIDGE_SHARE = 0.5  # of the pilot's ridge, since the cells are shrunk again when they are weighed


@dataclass(frozen=True)
class Training:
    """Encoded labels, and the coordinates that suit them: the metric's, then the trend's."""

    evidence: Evidence
    link: Link
    labels: Labels
    reading: Reading
    projection: Joined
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
        leading = replace(labels, values=labels.values[:, : link.lifted_width])
        metric, covariance = learn_metric(rows, leading, rescale, rng)
        reading = Reading.of(rows, labels)
        projection = Joined.of(*metric, reading.projection)
        return cls(evidence, link, labels, reading, projection, covariance)


@dataclass(frozen=True)
class Residuals:
    """The broad terms, and what their models leave (n, models, c) of the distinct rows z."""

    training: Training
    z: Array
    broad: Scales
    left: Array

    @classmethod
    def of(cls, rows: Rows, training: Training) -> "Residuals":
        """Fit the broad terms."""
        z, labels = training.projection(rows.X, rows.points.dtype), training.labels
        broad = Scales.broad(z, labels, training.reading, isinstance(training.link, Softmax))
        return cls(training, z, broad, broad.left_by_every_model(z, labels.values))

    def cells(self) -> Cells:
        """Cells over these rows."""
        z, training = self.z[:, : self.broad.width], self.training
        covariance = replace(training.covariance, ridge=RIDGE_SHARE * training.covariance.ridge)
        return Cells.fit(z, self.left, training.labels, covariance)

    def field(self, cells: Local) -> Field:
        """Weigh fitted cells, then calibrate and judge the whole by its left-out values."""
        training, labels, link = self.training, self.training.labels, self.training.link
        together = isinstance(link, Softmax)
        scales, held_out = self.broad.with_cells(cells, self.z, self.left, labels, together)
        link = link.calibrated(held_out, training.evidence.seen)
        return judge(training.projection, scales, link, held_out, labels, training.evidence)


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
    return judge(verbatim, regressor, link, held_out, labels, replace(evidence, seen=seen)), z
