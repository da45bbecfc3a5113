"""Importances: the mean squared change in the prediction when a column takes another row's value.

Few changes can be afforded, so the gradient says which columns to try. Of very many, those past the
leading ones keep the change that their slope implies.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from gdmaps.compute.arrays import Matrix, entries_per_row, is_sparse
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import batches, dense, device_of, to_host
from gdmaps.compute.state import moved
from gdmaps.gradients.field import Field
from gdmaps.gradients.verdict import TWICE
from gdmaps.inputs.sample import Sample
from gdmaps.model.changes import responses_when_changed
from gdmaps.model.drawing import FEWEST_EACH, Draw
from gdmaps.model.space import InputSpace

LIKELIEST = 3  # classes of each row whose gradients count
FEWEST_CHANGES, MOST_CHANGES = 1536, 6144  # in a fit, which affords one for every other row
CHANGES_PER_ROW = 4
MOST_CHANGED = 64  # columns
ROOM = 16.0  # an effect that looks like none may be so many times what noise leaves
MISFIT = 2.0  # the variance of a column's learned effect, over that of a straight line's
BIAS = 5e-4  # and the share of all the effects by which it is off, however slight the noise
SHARING = 0.003  # the same for each unit of variance inflation, since the field shares such effects


@dataclass(frozen=True)
class Importances:
    """The shares of the caller's columns, and 95% intervals (2, columns) if they are known."""

    shares: np.ndarray
    interval: np.ndarray | None

    @classmethod
    def of(
        cls, space: InputSpace, field: Field, sample: Sample, changes: int | None = None
    ) -> Importances:
        """Over the sample's rows, from about so many changes; by default, what a fit can afford.

        Without skill the changes are noise, and the columns that vary share equally.
        """
        varies = space.varying
        equal = cls(varies / varies.sum(), np.outer([0.0, 1.0], varies))
        if (
            not field.verdict.predictable
            or len(sample.distinct) < 2
            or not space.schema.has_columns
        ):
            return equal
        sample = moved(sample, "cpu")
        changes = changes or int(np.clip(len(field.folds) // 2, FEWEST_CHANGES, MOST_CHANGES))
        changes //= 1 + entries_per_row(sample.matrix) // 2048
        means, variances = _mean_squares(space, field, sample, max(changes, 16 * FEWEST_EACH))
        if not means.any():
            return equal
        return cls(means / means.sum(), _interval(means, variances) * varies)


def squared_slopes(
    space: InputSpace,
    field: Field,
    matrix: Matrix,
    folds: np.ndarray | None,
    dtype: DTypeLike = float,
) -> np.ndarray:
    """Squared gradients (n, d) along the matrix's columns, with each output in its deviations."""
    matrix, folds = moved((matrix, folds), device_of(space.spread))
    X, parts = space.schema.metric_rows(matrix), []
    for rows in batches(X, min(LIKELIEST + 1, field.width) if field.has_classes else field.width):
        own = None if folds is None else folds[rows]
        jacobians = field.jacobians(X[rows], own, LIKELIEST, False, dtype)
        parts.append(to_host((jacobians * jacobians).sum(axis=1)))
    return np.concatenate(parts)


def _mean_squares(
    space: InputSpace, field: Field, sample: Sample, changes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean squared change, and the variance of its root."""
    schema, spread, varying = space.schema, to_host(space.spread), space.varying
    own = sample.head(int(np.clip(2**22 // len(spread), 64, max(64, changes // CHANGES_PER_ROW))))
    X = schema.metric_rows(sample.matrix)
    folds = field.folds_at(moved(X[: len(own.distinct)], device_of(space.spread)), own.distinct)
    most = min(MOST_CHANGED, changes // (2 * FEWEST_EACH), int(varying.sum()))
    dtype, left_out = field.held_out.dtype, folds if varying.sum() > most else None
    slopes = squared_slopes(space, field, own.matrix, left_out, dtype)
    means = 2 * schema.gather(slopes.mean(axis=0) * _variances(X, spread))

    rank = np.where(varying, means, -1)
    rank[list(schema.coded)] = np.inf  # the level of a rare label has no slope
    leading = np.sort(np.argsort(-rank, kind="stable")[:most])
    inner = np.flatnonzero(np.isin(schema.behind, leading) & (spread > 0))
    owners = np.searchsorted(leading, schema.behind[inner])
    values = (dense(X[:, inner]) - to_host(space.fill)[inner]) / spread[inner]
    values = np.ascontiguousarray(np.nan_to_num(values.clip(-1e6, 1e6)).T, np.float32)
    guides = (slopes[:, inner] * spread[inner] ** 2).T.astype(np.float32)
    draw = Draw.of(values, guides, owners, means[leading], changes)

    # Each row is also its own donor, so that both ends of a change come from one model.
    each, link = np.arange(len(folds)), moved(field.link, "cpu")
    rows, donors = np.r_[each, draw.rows], np.r_[each, draw.donors]
    columns = np.r_[0 * each, leading[draw.columns]]
    found = responses_when_changed(
        space, field, (own.matrix, folds, rows), (sample.matrix, donors), columns, dtype
    )
    before, after = np.split(link.scored(found), [len(each)])
    squares = ((after - before[draw.rows]) ** 2).sum(axis=1)
    means[leading], spreads = draw.means(squares, most, len(each))
    noise = 2 * MISFIT * _uncertainty(field) + BIAS * means.sum() + 1e-300
    variances = means * 2 / len(folds) + noise
    # Columns that go together can take over each other's effects, to about the size of their own.
    overlap = _correlations(values[:, :1024], before[:1024, -1], owners, most)
    overlap += np.diag(noise / (means[leading] + ROOM * noise))
    inflation = np.diag(np.linalg.inv(overlap))
    variances[leading] = noise * inflation + SHARING * means.sum() * (inflation - 1).clip(0)
    variances[leading] += spreads / (4 * means[leading] + 1e-300)
    return means, variances


def _variances(matrix: Matrix, spread: np.ndarray) -> np.ndarray:
    """Of each column in these rows, but no more than wild values aside."""
    if is_sparse(matrix):
        found = (matrix**2).mean(axis=0) - matrix.mean(axis=0) ** 2
    else:
        found = matrix[:512].var(axis=0, dtype=np.float64)
    return np.fmin(found.clip(0), spread**2)


def _correlations(
    values: np.ndarray, response: np.ndarray, owners: np.ndarray, count: int
) -> np.ndarray:
    """Between the columns, of which each is its straight line's part in the response."""
    values = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    slopes = (
        values[:, : len(response)] @ (response - response.mean()) / (values.var(axis=1) + 1e-30)
    )
    effects = sum_by(owners, values * slopes[:, None], count)
    effects /= np.linalg.norm(effects, axis=1, keepdims=True) + 1e-300
    return effects @ effects.T


def _uncertainty(field: Field) -> float:
    """The variance that noise in y leaves in a straight line's effect.

    The verdict's z-score knows how many independent rows or groups there are.
    """
    explained = float(field.link.expected(field.held_out[:1024]).var(axis=0).sum())
    return (1 - field.skill) * explained / (TWICE * field.verdict.z**2)


def _interval(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """From the angle between the root of a column's mean and that of all the others'."""
    total = means.sum()
    rest, weighted = (total - means).clip(0), means * variances
    of_rest = (weighted.sum() - weighted) / (rest + 1e-300)
    error = np.sqrt((rest * variances + means * of_rest).clip(0)) / total
    angles = np.arctan2(means**0.5, rest**0.5) + np.outer([-1.96, 1.96], error)
    return np.sin(angles.clip(0, np.pi / 2)) ** 2
