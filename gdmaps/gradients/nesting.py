"""Folds left out of everything that sees labels: the metric and the calibration as well.

The field's own folds share one metric and one calibration, which saw every label. Where evidence
is scarce that flatters, so each fold gets a whole fit of its own.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of, namespace
from gdmaps.compute.progress import stage
from gdmaps.compute.threads import parallel
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.field import Field, judge
from gdmaps.gradients.fitting import Residuals, Training, link_of
from gdmaps.gradients.scales import Local
from gdmaps.inputs.columns import head
from gdmaps.inputs.labels import N_FOLDS
from gdmaps.inputs.rows import Rows

FEW_ROWS = 1000
BEYOND_DOUBT = 6.0  # a z-score that the metric's sight of the labels cannot account for
MOST_RESPONSES = 2**25


def fit_field(
    rows: Rows,
    evidence: Evidence,
    rescale: bool,
    cells: Callable[[Residuals], Local],
    rng: np.random.Generator,
    nest: bool = True,
) -> tuple[Field, Array]:
    """The default field, and the distinct rows in its coordinates. Runs "metric" and "field".

    nest : whether to give folds their own fits where that is needed. Predictions for new rows are
        the same either way.
    """
    seen, n = evidence.seen, len(rows.points)
    link, rngs = link_of(evidence, device_of(rows.points), rng), [*rng.spawn(N_FOLDS), rng]
    fold_of, sample = seen.folds(n, evidence.kin), head(rows.X)
    left_out = fold_of[seen.distinct]
    folds = np.flatnonzero(np.bincount(left_out)).tolist()
    can_nest = nest and len(folds) > 1 and n * evidence.target.width <= MOST_RESPONSES
    few = can_nest and len(np.unique(seen.distinct)) <= FEW_ROWS

    # Small fits run side by side. A large one uses the threads itself, and needs the memory.
    each: Callable[..., Any] = parallel if few else map

    def trained(without: Iterable[int]) -> list[Training]:
        def train(fold: int) -> Training:
            part, seen_rows = evidence, sample
            if fold < N_FOLDS:  # components suit their own rows better than new ones
                others = np.flatnonzero(fold_of != fold)[: sample.shape[0]]
                part = evidence.only(left_out != fold)
                seen_rows = rows.X[namespace(sample).asarray(others)]
            return Training.of(link, rows, seen_rows, part, rescale, rngs[fold])

        return list(each(train, without))

    with stage("metric"):
        training, *apart = trained([N_FOLDS, *folds * int(few)])
    with stage("field"):
        residuals = Residuals.of(rows.X, rows.points.dtype, training)
        field = residuals.field(local := cells(residuals))
        if (few and local.labelled <= FEW_ROWS) or (can_nest and _in_doubt(field, evidence)):
            trainings = dict(zip(folds, apart or trained(folds), strict=True))
            field = _nested(field, rows, training, trainings, each)
    return field, residuals.z


def _in_doubt(field: Field, evidence: Evidence) -> bool:
    """Whether a claim rests on little, or the groups are too few for their many rows to count."""
    claims = field.verdict.predictable or evidence.kin.groups is not None
    return claims and field.verdict.z < BEYOND_DOUBT


def _nested(
    field: Field,
    rows: Rows,
    whole: Training,
    trainings: dict[int, Training],
    each: Callable[..., Any],
) -> Field:
    """The same field, judged by fits that never saw the folds that they serve."""
    xp, held_out = namespace(rows.points), field.held_out.copy()
    responses = field.link.response(held_out)

    def without(fold: int) -> Field:
        if fold not in trainings:
            return field
        labelled, training = trainings[fold].labelled_alone()
        residuals = Residuals.of(rows.X[labelled], rows.points.dtype, training)
        scales, link, _ = residuals.calibrated(residuals.cells())
        served = xp.flatnonzero(field.folds == fold)
        held_out[served] = scales.evaluate(training.projection(rows.X[served], rows.points.dtype))
        responses[served] = link.response(held_out[served])
        return replace(field, projection=training.projection, regressor=scales.final(), link=link)

    apart = tuple(each(without, range(N_FOLDS)))
    parts = field.projection, field.regressor, field.link, held_out, whole.labels, whole.evidence
    return replace(judge(*parts, responses), apart=apart)
