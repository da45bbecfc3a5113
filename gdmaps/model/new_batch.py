"""A fitted model, adapted to a batch that it never saw, from that batch's rows alone.

Only rows that are like fitted ones may show the offset, or a new class would be taken for one. So
the offset and the rows that pass as usual under it are found in turn.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.clusters import sum_by
from gdmaps.graph.aligning import align
from gdmaps.graph.correction import Correction
from gdmaps.graph.offsets import Offsets
from gdmaps.inputs.copies import shuffle_distinct
from gdmaps.inputs.sample import most_rows
from gdmaps.kernels.adaptive import AdaptiveKernel
from gdmaps.model.column_shift import ColumnShift
from gdmaps.model.discriminant import Discriminant
from gdmaps.model.fitted import FittedModel
from gdmaps.novelty.company import Company
from gdmaps.novelty.outside import OF_THE_FIELD, Outside

FEWEST_SHOWING = 20  # rows that can show an offset
MATCHED_ROWS, MATCHED_VERTICES, BLIND_ROUNDS, MATCHING_ROUNDS = 1024, 2048, 2, 2
ODD, FAR = 2.5, 12.0  # nats of surprise, at the field's values and at the distance
FAMILIAR = 0.25  # the share of a batch that is neither, for those rows to lead
HOME_ROWS = 100  # of the model's sample
VARIED = 0.5  # of the variance of the fitted rows' lifted values


@dataclass(frozen=True)
class Adapted:
    """The model that answers for some rows, once any shift is taken from them."""

    model: FittedModel[Any]
    shift: ColumnShift | None = None

    def shifted(self, matrix: Matrix) -> Matrix:
        """The rows as the model is to read them."""
        return matrix if self.shift is None else self.shift(matrix)


def with_correction(fitted: FittedModel[Any], correction: Correction) -> FittedModel[Any]:
    """The model, placing every row under this correction, and so by coordinates."""
    kernel = fitted.view.kernel
    rule = replace(kernel.rule, ends=None, gauge=None, correction=correction)
    return replace(fitted, view=replace(fitted.view, kernel=replace(kernel, rule=rule)))


def adapted(match: Match, matrix: Matrix) -> Adapted | None:
    """For the rows of one batch, in any order. None if they cannot show its offset."""
    first = shuffle_distinct(matrix, np.random.default_rng(0))[0]
    if len(first) < FEWEST_SHOWING:
        return None
    rows, fitted = matrix[first[: min(MATCHED_ROWS, most_rows(matrix))]], match.fitted
    found, outside, read = Adapted(fitted), fitted.outside, match.read(rows)
    usual = match.familiar(read)
    if doubtful := bool(usual.sum() < max(FAMILIAR * len(usual), FEWEST_SHOWING / 2)):
        usual[:] = True
    # Far from the fitted rows the field's values mean nothing, until a first shift is made.
    for lifted in [False] * BLIND_ROUNDS * doubtful + [True] * MATCHING_ROUNDS:
        weights, fitted_weights = match.weights(read.points, usual, lifted)
        if match.shifts_columns:
            found = Adapted(fitted, ColumnShift.of(fitted.space, rows, weights, fitted_weights))
            read = match.read(found.shifted(rows))
        if lifted and isinstance(fitted.outside, Outside):
            outside = fitted.outside.like(read.signs, weights, read.places)
            usual = outside.of_signs(read.signs, read.places) <= 1
        if usual.sum() < FEWEST_SHOWING / 2:
            return None
    points = read.points
    # A far batch of the known classes has their variety. One of a new class has not.
    if doubtful and match.variety(points[usual]) < VARIED * match.variety(match.points):
        return None
    model = replace(with_correction(fitted, match.correction(points[usual])), outside=outside)
    if match.shifts_columns and (predictor := fitted.predictor) is not None:
        model = replace(model, predictor=replace(predictor, second=match.second))
    return Adapted(model, found.shift)


class _Reading(NamedTuple):
    """Rows' points, their places in the input geometry, and their signs of lying outside."""

    points: np.ndarray
    places: np.ndarray
    signs: np.ndarray


class Match:
    """The vertices' points (x, gain * f), and how a batch's rows are set beside them."""

    def __init__(self, fitted: FittedModel[Any]) -> None:
        self.fitted, self.field = fitted, fitted.predictor.field if fitted.predictor else None
        self.kernel: AdaptiveKernel = fitted.view.kernel
        lift, space, batches = self.kernel.rule.lift, fitted.space, fitted.record.batches
        self.scale = lift.scale if lift else 1.0
        self.gain = lift.gain / lift.scale if lift else 0.0
        self.width = lift.width if lift else self.kernel.points.shape[1]
        self.points = self.kernel.points[:MATCHED_VERTICES] / self.scale
        # Under other metrics a shift is no translation. Among nested batches it may be the effect.
        self.shifts_columns = (
            space.sample is not None
            and space.schema.metric.name == "euclidean"
            and not (batches and batches.nested)
        )

    @cached_property
    def second(self) -> Discriminant | None:
        """An opinion on any new batch's classes, beside the field's."""
        points = self.fitted.space.geometry.index.points
        return None if self.field is None else Discriminant.of(points, self.field)

    def read(self, matrix: Matrix) -> _Reading:
        """The rows as the model sees them."""
        space, field, outside = self.fitted.space, self.field, self.fitted.outside
        rows, signs = space.locate(matrix), np.zeros((matrix.shape[0], 0))
        x, f, _, values = self.kernel.coordinates(rows, field)
        if isinstance(outside, Outside):
            signs = outside.signs.of(space.geometry, field, rows, values)
        return _Reading(np.concatenate([x, self.gain * f], axis=1), rows.points, signs)

    def familiar(self, read: _Reading) -> np.ndarray:
        """Which rows are like fitted ones, but for what a batch may well do to them."""
        if not isinstance(outside := self.fitted.outside, Outside):
            return np.ones(len(read.signs), bool)
        surprises = outside.surprise(read.signs)
        odd = surprises[:, OF_THE_FIELD].mean(axis=1)
        return (surprises[:, 0] < FAR) & (Company.of(read.places, odd)(odd, read.places) < ODD)

    def offsets(self, points: np.ndarray) -> Offsets:
        """Those that bring the points, as the second batch, to the vertices."""
        both = np.concatenate([self.points[:, : points.shape[1]], points])
        sides = np.repeat([0, 1], [len(self.points), len(points)])
        return align(both, sides, 2, self.width).onto_first()

    def weights(
        self, points: np.ndarray, usual: np.ndarray, lifted: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the points and for the model's sample, under which the two have one make-up."""
        sample, fitted = self.fitted.space.sample, self.points
        if sample is not None:
            fitted = self.kernel.points[sample.distinct] / self.scale
        points = points if lifted else points[:, : self.width]
        offsets = self.offsets(points[usual])
        ours = offsets.memberships(points, 1) * usual[:, None]
        theirs = offsets.memberships(fitted[:, : points.shape[1]], 0)
        if sample is not None and (correction := self.kernel.rule.correction) is not None:
            theirs *= _home(correction.batches[sample.distinct], theirs, ours.sum(axis=0))[:, None]
        m, n = ours.sum(axis=0), theirs.sum(axis=0)
        shared = m * n / (m + n)
        shared /= shared.sum()
        return ours @ (shared / m), theirs @ (shared / n)

    def correction(self, points: np.ndarray) -> Correction:
        """The one that places rows like these points."""
        levels = np.zeros((2, points.shape[1] - self.width))
        batches = np.broadcast_to(1, len(self.kernel.points))
        return Correction(self.offsets(points), self.gain, levels, batches)

    def variety(self, points: np.ndarray) -> float:
        """The variance of the points' lifted values."""
        return float(points[:, self.width :].var(axis=0).sum())


def _home(batches: np.ndarray, shares: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Which sampled rows are of the fitted batches that have most in common with these masses.

    The field knows the fitted batches, and not the space between them.
    """
    theirs = sum_by(batches, shares, batches.max() + 1)
    order = np.argsort(-(masses * theirs / (masses + theirs)).sum(axis=1), kind="stable")
    enough = np.searchsorted(np.cumsum(np.bincount(batches)[order]), HOME_ROWS) + 1
    return np.isin(batches, order[:enough])
