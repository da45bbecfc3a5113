"""The metric: the coordinates in which a kernel ridge model predicts the target best.

From the best of a few starts, rounds learn a weight for each column, then a stretch along each
column, then a full linear map. Each is kept only if it wins on rows that it never saw.
"""

from dataclasses import replace

import numpy as np

from gdmaps.compute.device import dense, namespace, take_rows
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.links import IMBALANCED
from gdmaps.gradients.pilot import Pilot
from gdmaps.gradients.search import FEW_LABELS, Candidate, Search
from gdmaps.inputs.columns import head, square_roots, with_quantile_knots
from gdmaps.inputs.labels import Labels
from gdmaps.inputs.projection import Projection, gram_eigenpairs
from gdmaps.inputs.rows import Rows

MOST_WEIGHED = 2048  # columns that get a weight each; wider data starts from its components
MOST_STRETCHED = 64
MOST_COORDINATES = 128
AFFORDABLE_LABELS = 2500  # up to here there may be twice as many coordinates
ROWS_PER_COORDINATE = 4  # that a full linear map needs
FEWEST_LABELS = 20  # below this nothing can be validated


def learn_metric(
    rows: Rows, labels: Labels, rescale: bool, rng: np.random.Generator
) -> tuple[Projection, Covariance]:
    """The field's projection and covariance. If `rescale`, other scalings are tried as starts."""
    X, d, warp = rows.X, rows.X.shape[1], rows.projection.warp
    labelled = namespace(rows.points).flatnonzero(labels.weights > 0)
    if len(labelled) < FEWEST_LABELS:
        return rows.projection, Covariance()
    pilot = Pilot.choose(rows.points, labels, labelled, narrow=d <= MOST_COORDINATES)
    sample, n_seen = take_rows(X, pilot.rows.ravel()), len(pilot.rows) * pilot.n_fit
    search = Search(dense(sample) if d <= MOST_WEIGHED else sample, pilot, n_seen / len(labelled))
    most = MOST_COORDINATES * (2 if len(labelled) <= AFFORDABLE_LABELS else 1)

    starts = [warp]
    if rescale and ((rows.scaled and d <= MOST_WEIGHED) or d <= MOST_STRETCHED):
        starts.append(rows.columns.linear(standardise=not rows.scaled))
    if d <= MOST_STRETCHED:
        quantiled, shares = with_quantile_knots(warp, dense(head(X)))
        starts += [quantiled.with_rises(shares)] if rescale else []
    elif rescale and not rows.scaled:
        starts.append(square_roots(warp))
    projections = [Projection(start) for start in starts]
    if d > MOST_WEIGHED:
        projections = [p.narrowed(X, most, rng) for p in projections]
    start = best = search.best_start(projections)

    if 1 < d <= MOST_WEIGHED:
        best = search.climb(best, search.column_rounds(best), most=16, patience=2 + rows.scaled)
    if d <= MOST_STRETCHED:
        best = search.climb(best, search.stretch_rounds(best, quantiled), most=8)
    if len(labelled) <= FEW_LABELS and d >= 20:
        rival = search.best_start(_unsupervised_starts(rows))
        if search.loss(rival) < search.loss(start) * (1 - max(0.02, search.merit(best, start))):
            best = rival
    if best.projection.width > most:
        best = search.attempt(best.projection.narrowed(X, most, rng), best.covariance)
    if 1 < best.projection.width <= n_seen / ROWS_PER_COORDINATE:
        best = search.climb(best, search.full_rounds(best), most=8)
    return best.projection, _for_rare_classes(best, pilot.variance)


def _for_rare_classes(best: Candidate, variance: float) -> Covariance:
    """Where nearly all rows are of one class, smooth in step with the error that remains.

    The likelihood sees little noise there and interpolates the few other rows, which ranks new
    rows badly. `variance` is that of the encoded target: for classes, their Gini impurity.
    """
    left = min(1.0, np.r_[best.trial.seen, best.trial.unseen].mean() / (variance + 1e-30))
    least = float(left**2 * (1 - variance / IMBALANCED))
    return replace(best.covariance, ridge=max(best.covariance.ridge, least))


def _unsupervised_starts(rows: Rows) -> list[Projection]:
    """Few leading components of all the rows, and whitened ones: they need no labels."""
    broad = rows.projection
    if rows.X.shape[1] <= MOST_COORDINATES:
        broad = Projection(broad.warp)
    z = broad(head(rows.X))
    values, axes = gram_eigenpairs(z - z.mean(axis=0))
    leading = [broad.then(axes[:, :count]) for count in (1, 2, 4, 10, 25) if count < len(values)]
    return [*leading, broad.then(axes / (values + 1e-6 * values[0]) ** 0.5)]
