"""The metric: the coordinates in which a kernel ridge model predicts the target best.

From the best of a few starts, rounds learn a weight for each column, a full linear map, and a
share of bends. Each is kept only if it wins on rows that it never saw.
"""

from dataclasses import replace

import numpy as np

from gdmaps.compute.device import dense, namespace, take_rows
from gdmaps.gradients.bends import bends_of
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.pilot import Pilot
from gdmaps.gradients.screening import beyond_chance, signs_of_target
from gdmaps.gradients.search import Candidate, Search
from gdmaps.inputs.columns import head, square_roots, with_quantile_knots
from gdmaps.inputs.labels import Labels
from gdmaps.inputs.projection import Projection, gram_eigenpairs
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import Warp

MOST_WEIGHED = 2048  # columns that get a weight each
MOST_PICKED = 512  # of more columns than that
MOST_RANKED = 64  # columns, other than indicators, up to which ranks and bends are tried
MOST_COORDINATES = 128
WORTH_TILTING = 0.03  # the merit that column weights need to tilt the leading components
BEND_SHARES = (0.4, 1.2)  # their radius over that of the other coordinates
FEW_LABELS = 600  # up to which coordinates that need no labels are tried too
FEWEST_LABELS = 20  # below this nothing can be validated


def learn_metric(
    rows: Rows, labels: Labels, rescale: bool, rng: np.random.Generator
) -> tuple[list[Projection], Covariance]:
    """The field's coordinates and covariance. If `rescale`, other scalings are tried as starts."""
    xp, X, d = namespace(rows.points), rows.X, rows.X.shape[1]
    labelled = xp.flatnonzero(labels.weights > 0)
    if len(labelled) < FEWEST_LABELS:
        return [rows.projection], Covariance()
    pilot = Pilot.choose(rows.points, labels, labelled)
    sample, n_seen = take_rows(X, pilot.rows.ravel()), len(pilot.rows) * pilot.n_fit
    search = Search(dense(sample) if d <= MOST_WEIGHED else sample, pilot, n_seen / len(labelled))
    narrow = d <= 4 * MOST_RANKED and bool((~rows.roles.indicator).sum() <= MOST_RANKED)

    starts = [Projection(warp) for warp in _starts(rows, rescale, narrow)]
    if d <= MOST_WEIGHED:
        start = best = search.best_start(starts)
        if d > 1:
            best = search.climb(best, search.column_rounds(best), 16, patience=2 + rows.scaled)
        if d > MOST_COORDINATES and search.merit(best, start) < WORTH_TILTING:
            best = start
    else:
        start = best = search.best_start(
            [each.narrowed(X, MOST_COORDINATES, rng) for each in starts]
        )
        if leading := _most_telling(search, start.projection.warp):
            rival = search.attempt(leading, best.covariance)
            rival = search.climb(rival, search.column_rounds(rival), 16, patience=2 + rows.scaled)
            best = search.climb(best, iter([rival]), 1)
    if len(labelled) <= FEW_LABELS and d >= 20:
        rival = search.best_start(_unsupervised_starts(rows))
        if search.loss(rival) < search.loss(start) * (1 - max(0.02, search.merit(best, start))):
            best = rival
    if best.projection.width > MOST_COORDINATES:
        best = search.attempt(best.projection.narrowed(X, MOST_COORDINATES, rng), best.covariance)
    if best.projection.width > 1:
        best = search.climb(best, search.full_rounds(best), most=8)
    parts = [best.projection]
    if narrow and (bends := bends_of(best.projection, dense(head(X)))):
        parts = _with_bends(search, best, bends)
    return parts, best.covariance


def _starts(rows: Rows, rescale: bool, narrow: bool) -> list[Warp]:
    """Scalings of the columns. Codes are left to the trend."""
    xp, warp, roles = namespace(rows.points), rows.projection.warp, rows.roles
    starts = [warp]
    if rescale and (rows.scaled or narrow):
        starts.append(rows.columns.linear(standardise=not rows.scaled))
    if rescale and narrow:
        knotted, shares = with_quantile_knots(warp, dense(head(rows.X)))
        starts.append(knotted.with_rises(shares))
    elif rescale and not rows.scaled:
        starts.append(square_roots(warp))
    return [start.scaled(xp.asarray(~roles.coded)) for start in starts]


def _most_telling(search: Search, warp: Warp) -> Projection | None:
    """The columns with most sign of the target among the pilot's fitted rows.

    None if most columns show one: the leading components hold so broad a signal.
    """
    pilot, xp = search.pilot, namespace(search.pilot.y)
    weights = pilot.weights * (xp.arange(pilot.weights.shape[1]) < pilot.n_fit)
    y = pilot.y.reshape(weights.size, -1)
    scores = signs_of_target(search.X, warp, y, weights.reshape(1, -1))[0]
    if beyond_chance(scores).mean() > 0.5:
        return None
    columns = xp.asarray(np.sort(np.argsort(-scores, kind="stable")[:MOST_PICKED]))
    return Projection(warp.of_columns(columns), None, columns)


def _with_bends(search: Search, plain: Candidate, bends: Projection) -> list[Projection]:
    """The plain coordinates, and beside them the best share of bends, which may be none."""
    xp, best, parts = namespace(plain.z), search.errors(plain), [plain.projection]
    z = bends(search.X, plain.z.dtype)
    unit = float(plain.z.var(axis=0).sum() / z.var(axis=0).sum()) ** 0.5
    for share in BEND_SHARES:
        both = xp.concatenate([plain.z, share * unit * z], axis=1)
        tried = search.scored(both, plain.covariance)
        if not search.beats(tried, best):
            break
        warp = bends.warp.scaled(xp.full(bends.width, share * unit))
        best, parts = tried, [plain.projection, replace(bends, warp=warp)]
    return parts


def _unsupervised_starts(rows: Rows) -> list[Projection]:
    """Few leading components of all the rows, and whitened ones: they need no labels."""
    broad = rows.projection
    if rows.X.shape[1] <= MOST_COORDINATES:
        broad = Projection(broad.warp)
    z = broad(head(rows.X))
    values, axes = gram_eigenpairs(z - z.mean(axis=0))
    leading = [broad.then(axes[:, :count]) for count in (1, 2, 4, 10, 25) if count < len(values)]
    return [*leading, broad.then(axes / (values + 1e-6 * values[0]) ** 0.5)]
