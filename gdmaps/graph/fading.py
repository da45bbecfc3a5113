"""Yes-or-no columns that say nothing of the target are faded out of the graph's geometry.

At full strength each of them would cut the picture in two.
"""

import numpy as np

from gdmaps.compute.arrays import Array, is_sparse
from gdmaps.compute.device import namespace, to_host
from gdmaps.gradients.field import Field
from gdmaps.gradients.scales import Scales
from gdmaps.gradients.screening import beyond_chance, signs_of_target
from gdmaps.inputs.columns import head
from gdmaps.inputs.projection import Joined, Projection
from gdmaps.inputs.rows import GEOMETRY_WIDTH, Rows

# Rows times the share of variance explained, at which a column counts in full. Chance gives 1.
FULL_EFFECT = 30
FAINTEST = 0.01  # keeps rows that differ only in faded columns apart
EFFECT_ROWS = 2048


def faded(rows: Rows, field: Field, z: Array, rng: np.random.Generator) -> Projection | None:
    """The input geometry, with each such column as faint as its effect. None if there is none."""
    two_valued, coded, warp = _two_valued(rows), rows.roles.coded, rows.projection.warp
    if not isinstance(field.regressor, Scales) or not (two_valued | coded).any():
        return None
    X = head(rows.X)
    some = slice(X.shape[0])
    effects = signs_of_target(X, warp, field.means[some], 1.0 * field.labelled[None, some])[0]
    if (trend := field.regressor.trend) is not None:
        read = field.projection.parts[-1].columns if isinstance(field.projection, Joined) else None
        assert read is not None
        columns, labels = to_host(read), field.means[field.labelled]
        variances = trend.variances(z[:EFFECT_ROWS, -len(columns) :], rows.roles.owners[columns])
        in_trend = variances * len(labels) / (float(labels.var(axis=0).sum()) + 1e-30)
        effects[columns] = np.maximum(effects[columns], in_trend)
    # A column that follows the fitted labels by chance would flatter them.
    shares = ((effects * beyond_chance(effects) / FULL_EFFECT) ** 2).clip(FAINTEST, 1)
    factors = namespace(z).asarray(np.where(two_valued, shares, np.where(coded, FAINTEST, 1)))
    return Projection(warp.scaled(factors)).narrowed(rows.X, GEOMETRY_WIDTH, rng)


def _two_valued(rows: Rows) -> np.ndarray:
    """Indicators, and columns of two values among others. If all are bits, none makes a cut."""
    if is_sparse(rows.X):
        return rows.roles.indicator
    sample, (low, high) = head(rows.X), rows.projection.warp.knots.T
    found = to_host(((sample == low) | (sample == high)).all(axis=0) & (high > low))
    return rows.roles.indicator | (found & (found.sum() < int((high > low).sum())))
