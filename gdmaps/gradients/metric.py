"""The metric: the coordinates in which a kernel ridge model predicts the target best.

From the best of a few starts, rounds learn a weight for each column, a full linear map, and a
share of bends. Each is kept only if it wins on rows that it never saw.
"""

from dataclasses import replace

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import dense, namespace, take_rows
from gdmaps.gradients.bends import bends_of
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.pilot import Pilot
from gdmaps.gradients.screening import beyond_chance, signs_of_target
from gdmaps.gradients.search import Candidate, Search
from gdmaps.gradients.starts import MOST_COORDINATES, MOST_WEIGHED, Starts
from gdmaps.inputs.labels import Labels
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import Warp

MOST_PICKED = 512  # of columns that are too many to be weighed
WORTH_TILTING = 0.03  # the merit that column weights need to tilt the leading components
BEND_SHARES = (0.4, 1.2)  # their radius over that of the other coordinates
FEW_LABELS = 600  # up to which coordinates that need no labels are tried too
FEWEST_LABELS = 20  # below this nothing can be validated


def learn_metric(
    rows: Rows, sample: Matrix, labels: Labels, rescale: bool, rng: np.random.Generator
) -> tuple[list[Projection], Covariance]:
    """The field's coordinates and covariance. See `Starts.of` for the sample and `rescale`."""
    xp, X, d = namespace(rows.points), rows.X, int((rows.columns.spread > 0).sum())
    labelled = xp.flatnonzero(labels.weights > 0)
    if labels.families is not None:  # a near copy would vouch for any metric
        labelled = xp.sort(labelled[xp.unique(labels.families[labelled], return_index=True)[1]])
    if len(labelled) < FEWEST_LABELS:
        return [rows.projection], Covariance()
    starts = Starts.of(rows, sample, rescale, len(labelled) <= FEW_LABELS, rng)
    pilot = Pilot.choose(rows.points, labels, labelled)
    tried, n_seen = take_rows(X, pilot.rows.ravel()), len(pilot.rows) * pilot.n_fit
    search = Search(
        dense(tried) if X.shape[1] <= MOST_WEIGHED else tried, pilot, n_seen / len(labelled)
    )

    start = best = search.best_start(starts.scalings)
    if starts.weighed:
        if d > 1:
            best = search.climb(best, search.column_rounds(best), 16, patience=2 + rows.scaled)
        if d > MOST_COORDINATES and search.merit(best, start) < WORTH_TILTING:
            best = start
    elif leading := _most_telling(search, start.projection.warp):
        rival = search.attempt(leading, best.covariance)
        rival = search.climb(rival, search.column_rounds(rival), 16, patience=2 + rows.scaled)
        best = search.climb(best, iter([rival]), 1)
    if starts.reduced:
        rival = search.best_start(starts.reduced)
        if search.loss(rival) < search.loss(start) * (1 - max(0.02, search.merit(best, start))):
            best = rival
    if best.projection.width > MOST_COORDINATES:
        narrowed = best.projection.narrowed(sample, MOST_COORDINATES, rng)
        best = search.attempt(narrowed, best.covariance)
    if best.projection.width > 1:
        best = search.climb(best, search.full_rounds(best), most=8)
    parts = [best.projection]
    if starts.narrow and (bends := bends_of(best.projection, sample)):
        parts = _with_bends(search, best, bends)
    return parts, best.covariance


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
