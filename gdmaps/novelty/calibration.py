"""The outside score's scale, from fitted rows that are held out as new rows would be."""

from dataclasses import replace

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import dense, device_of, namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.compute.threads import run_all
from gdmaps.gradients.field import Field
from gdmaps.graph.geometry import Geometry, Located
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.columns import head
from gdmaps.inputs.labels import N_FOLDS, Kin, fold_of_group, truncated
from gdmaps.inputs.projection import principal_axes
from gdmaps.inputs.record import Record
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import Warp
from gdmaps.novelty.envelope import Envelope
from gdmaps.novelty.oddity import Oddity
from gdmaps.novelty.outside import (
    DISCARDED,
    GEOMETRIC,
    OF_THE_FIELD,
    Outside,
    Signs,
    quantiles,
    reach,
    usual_reach,
)

FLAGGED = 0.05
HELD_ROWS, CHECKED_ROWS = 1600, 64
COSTLY = 2**22  # entries of the sample
LEAST_THRESHOLD = 0.3  # for rows that are all alike, as those of a full grid are
KNOTS, FAR_SURPRISE = 12, 100.0
# The least that each sign must grow by for a nat of surprise. It sets the scale of a sign that no
# held-out row shows, and keeps rounding from counting.
LEAST_STEPS = (0.02, 0.02, 0.01, 0.01, 0.1, 0.55, 0.01)
POOLED = (1, 1, 1, 0.5, 0.25, 0, 0)  # each sign's weight in the sum; the last two are too rare
POOLING = 0.8  # the sum over k signs is divided by this power of k, as they are related


def calibrate(
    rows: Rows,
    geometry: Geometry,
    field: Field | None,
    record: Record,
    kin: Kin,
    rng: np.random.Generator,
) -> Outside:
    """Hold out the first distinct rows, which are a random sample, and measure their signs."""
    xp, sample, projection = namespace(rows.points), head(rows.X), geometry.projection
    h, held = projection.warp(sample).astype(rows.points.dtype), min(HELD_ROWS, sample.shape[0])
    if h.size > COSTLY:  # two folds' components are all that the fit can afford
        held = min(held, 2 * sample.shape[0] // N_FOLDS)
    signs, reaches = _signs_held_out(rows, geometry.index, h, kin, held, rng)
    oddity = None if field is None else Oddity.of(field)
    if field is not None and oddity is not None:
        for fold in xp.unique(field.folds[:held]).tolist():
            own = xp.flatnonzero(field.folds[:held] == fold)
            signs[own, OF_THE_FIELD] = oddity.parts(field, field.alike_held_out()[own], fold)

    envelope = Envelope.of(sample, h, projection.warp, projection.basis, rows.roles)
    measured = Signs(
        signs[:0], reaches, oddity, envelope, xp.zeros(signs.shape[1]), sample.shape[0]
    )
    if projection.basis is not None:
        first = xp.arange(min(held, CHECKED_ROWS))
        again = Located(rows.X[first], rows.points[first], first, xp.ones(len(first)))
        shift = xp.median(signs[first] - measured.of(geometry, None, again, None), axis=0)
        shift *= xp.asarray(GEOMETRIC)
        # Components of m rows discard less of those, and more of others, by one multiple of 1 / m.
        # So a ninth of the gap is owed to the fifth of the rows that the folds' components lacked.
        excess = xp.zeros_like(shift)
        if sample.shape[0] > 2 * projection.width:
            excess[DISCARDED] = shift[DISCARDED] / (2 * N_FOLDS - 1)
        measured, signs = replace(measured, in_sample=shift - excess), signs - excess
    used = record.distinct >= 0
    weights = truncated(np.bincount(record.distinct[used], record.weights[used]))[:held]
    return _scaled(replace(measured, held=signs), weights, moved(_prior(record), device_of(signs)))


def _signs_held_out(
    rows: Rows, index: NeighborIndex, h: Matrix, kin: Kin, held: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The signs of the first rows, but for the field's; and their reaches. h maps the sample."""
    xp, (folds, together) = namespace(rows.points), _folds(kin, len(rows.points), h.shape[0])
    signs, reaches = xp.zeros((held, len(LEAST_STEPS))), xp.zeros(held)
    points, anchors = rows.points[:held].copy(), NeighborIndex.build(rows.points[:held])
    members = {k: xp.asarray(np.flatnonzero(folds[:held] == k)) for k in np.unique(folds[:held])}
    rngs = dict(zip(members, rng.spawn(len(members)), strict=True))

    def others(index: NeighborIndex, fold: int) -> NeighborIndex:
        dropped = (together & (folds == fold))[: len(index.points)]
        return index.without(xp.asarray(dropped)) if (~dropped).sum() > 1 else index

    def hold_out(fold: int) -> None:
        own = members[fold]
        points[own], signs[own, DISCARDED:] = _held_out(rows, h, folds != fold, own, rngs[fold])
        reaches[own] = reach(others(index, fold), points[own], own)

    run_all(hold_out, members)
    for fold, own in members.items():
        signs[own, 0] = reaches[own] / usual_reach(others(anchors, fold), reaches, points[own], own)
    return signs, reaches


def _folds(kin: Kin, n: int, sampled: int) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row's fold, and whether it has kin, which must not be its neighbours."""
    if kin.groups is not None and np.ptp(kin.groups[:sampled]) > 0:
        sizes = np.bincount(kin.groups[:sampled], minlength=kin.groups.max() + 1)
        return fold_of_group(sizes)[kin.groups], np.ones(n, bool)
    families = np.arange(n) if kin.families is None else kin.families
    # Families go in runs, so that the first rows take few folds.
    rank = (np.cumsum(families == np.arange(n)) - 1)[families]
    return rank * N_FOLDS // (rank[:sampled].max() + 1), np.bincount(families)[families] > 1


def _held_out(
    rows: Rows, h: Matrix, kept: np.ndarray, own: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The points and `Envelope.parts` that some rows would have, had only those `kept` been fitted.

    Principal components bend towards their own rows. So they are found again, and turned to match.
    """
    xp, warp, basis = namespace(rows.points), rows.projection.warp, rows.projection.basis
    fitted = xp.asarray(np.flatnonzero(kept[: h.shape[0]]))
    seen, X, points = h[fitted], rows.X[own], rows.points[own]
    if basis is not None and len(fitted) > 2:
        axes = principal_axes(seen, basis.shape[1], rng)
        left, _, right = np.linalg.svd(to_host(axes.T @ basis), full_matrices=False)
        scores = h @ axes.astype(h.dtype)
        scores = (scores[own] - scores[fitted].mean(axis=0)) @ xp.asarray(left @ right)
        points, basis = rows.points[fitted].mean(axis=0) + scores, axes
    for code in np.flatnonzero(rows.roles.coded).tolist():  # a label of these rows alone is unseen
        X, labels = dense(X), to_host(dense(rows.X)[:, code])
        X[:, code] *= xp.asarray(np.isin(labels[to_host(own)], labels[kept]))
    envelope = Envelope.of(rows.X[fitted], seen, warp, basis, rows.roles)
    return points, envelope.parts(X, warp, basis)


def _scaled(measured: Signs, weights: np.ndarray, prior: Array | None) -> Outside:
    """The surprises of the signs of held-out rows, and the total that a twentieth of them pass."""
    found, device = to_host(measured.held), device_of(measured.held)
    heights = np.linspace(0, max(1, np.log(len(found) / 3)), KNOTS)
    knots = np.array([quantiles(sign, weights, -np.expm1(-heights)) for sign in found.T])
    least = np.outer(LEAST_STEPS, heights)
    knots = np.maximum.accumulate(knots - least, axis=1) + least
    slopes = (knots[:, -1] - knots[:, KNOTS // 2]) / (heights[-1] - heights[KNOTS // 2])
    knots = np.c_[knots, knots[:, -1] + FAR_SURPRISE * slopes]
    heights = np.tile(np.r_[heights, heights[-1] + FAR_SURPRISE], (len(knots), 1))
    pooled = found.any(axis=0) * np.array(POOLED)
    scale = moved(
        (Warp(knots, heights, knots[:, 0]), pooled / max(1, pooled.sum()) ** POOLING), device
    )
    outside = Outside(measured, *scale, 1.0, prior)
    # A new row is one more among them, so it passes the k-th of m in m + 1 - k cases of m + 1.
    level = np.array([(1 - FLAGGED) * (1 + 1 / len(found))])
    threshold = float(quantiles(to_host(outside.total(measured.held)), weights, level)[0])
    return replace(outside, threshold=max(LEAST_THRESHOLD, 1.000001 * threshold))


def _prior(record: Record) -> np.ndarray | None:
    """The share of each class; or for each label, those of no and yes."""
    target, rows = record.target, record.labelled_rows()
    if target is None or target.kind == "regression":
        return None
    y, weights = target.y[rows], record.weights[rows] / record.weights[rows].sum()
    if target.classes is not None:
        return np.bincount(y, weights, target.width)
    return np.stack([1 - weights @ y, weights @ y], axis=1)
