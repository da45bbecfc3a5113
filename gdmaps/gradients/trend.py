"""The trend: a sum of one effect for each column, learned from all the rows.

A column's effect is a line plus coarse and fine steps, and a rare label's is a level of its own.
Every fold's model picks its own columns and priors, so nothing in it has seen the labels of the
rows that it serves.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import device_of, namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.compute.threads import parallel
from gdmaps.gradients.expansion import Expansion, Sums, by_function
from gdmaps.gradients.screening import beyond_chance, signs_of_target
from gdmaps.gradients.shrinkage import block_ridge, shrunk_means
from gdmaps.gradients.steps import place_steps
from gdmaps.inputs.columns import head
from gdmaps.inputs.labels import N_FOLDS, Labels
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import Warp

MOST_COLUMNS = 256  # of more, each model takes those that show a sign of y
FEWEST_FUNCTIONS, MOST_FUNCTIONS, ROWS_PER_FUNCTION = 100, 640, 6
KNOT_ROWS = 8192


@dataclass(frozen=True)
class Reading:
    """The columns that the trend reads: standardised numbers, then `codes` codes as they are.

    owners : as in `Roles`; allowed : (models, numbers), which of them each model may use
    """

    projection: Projection
    owners: np.ndarray
    allowed: np.ndarray
    codes: int

    @classmethod
    def of(cls, rows: Rows, labels: Labels) -> Reading:
        """Every column that varies, unless there are too many."""
        xp, coded = namespace(rows.points), rows.roles.coded
        warp = rows.columns.linear(standardise=True)
        usable = to_host(rows.columns.spread > 0) & ~coded
        allowed = np.tile(usable, (N_FOLDS + 1, 1))
        if usable.sum() > MOST_COLUMNS:
            some = xp.flatnonzero(labels.weights > 0)[: 2 * head(rows.X).shape[0]]
            weights = labels.weights[some] * (labels.folds[some] != xp.arange(N_FOLDS + 1)[:, None])
            scores = signs_of_target(rows.X[some], warp, labels.values[some], weights) * usable
            allowed = beyond_chance(scores)
            # If most measurements tell of y, any choice among them would be an arbitrary one.
            spread_out = (allowed & ~rows.roles.indicator).mean(axis=1, keepdims=True) > 0.5
            allowed &= ~spread_out & (scores > np.sort(scores, axis=1)[:, [-MOST_COLUMNS]])
        numbers = np.flatnonzero(allowed.any(axis=0))
        columns = xp.asarray(np.r_[numbers, np.flatnonzero(coded)])
        warp, whole = warp.of_columns(columns), xp.asarray([0.0, 2.0**24])
        is_code = xp.arange(len(columns))[:, None] >= len(numbers)
        knots, heights = (xp.where(is_code, whole, part) for part in (warp.knots, warp.heights))
        projection = Projection(Warp(knots, heights, warp.fill), None, columns)
        owners = rows.roles.owners[to_host(columns)]
        return cls(projection, owners, allowed[:, numbers], rows.roles.codes)


@dataclass(frozen=True)
class Trend(Expansion):
    """Over the coordinates that a `Reading` gives.

    columns, centres, widths : as in `Steps`
    rare : (labels, models, c) the levels of rare labels. Those of the i-th code start at
        starts[i], where code 0 has a level of 0.
    """

    columns: Array
    centres: Array
    widths: Array
    rare: Array
    starts: Array

    @classmethod
    def fit(cls, z: Array, labels: Labels, reading: Reading) -> Trend | None:
        """Fit to the labelled rows of z. None if there is no column to use."""
        if not (numbers := z.shape[1] - reading.codes):
            return None
        xp, c, device = namespace(z), labels.values.shape[1], device_of(z)
        most = int((labels.weights > 0).sum()) // ROWS_PER_FUNCTION
        most = int(np.clip(most, FEWEST_FUNCTIONS, MOST_FUNCTIONS))
        steps = place_steps(to_host(z[:KNOT_ROWS, :numbers]).astype(np.float64), most)
        owners = reading.owners[steps.columns]
        sizes = to_host(z[:, numbers:].max(axis=0)).round().astype(int) + 1
        coefs, rare = (np.zeros((rows, N_FOLDS + 1, c)) for rows in (len(owners), sizes.sum()))
        starts, shape = np.r_[0, np.cumsum(sizes)], (steps.columns, steps.centres, steps.widths)
        trend = moved(cls(coefs, np.zeros(rare.shape[1:]), *shape, rare, starts), device)

        def solve(sums: Sums, model: int) -> tuple[np.ndarray, float]:
            allowed = reading.allowed[model][steps.columns]
            return block_ridge(sums.centred(model, c), steps, owners, allowed)

        targets = labels.values[:, None]
        for _ in range(2 if reading.codes else 1):  # steps and levels each fit what the other left
            sums = Sums.of(trend.features, z, targets.reshape(len(z), -1), labels)
            solutions, noises = zip(
                *parallel(partial(solve, sums), range(N_FOLDS + 1)), strict=True
            )
            coefs, levels = moved(by_function(solutions), device)
            trend = replace(trend, coefs=coefs, levels=levels)
            for code in range(reading.codes):
                own = trend.rare_rows(z)[:, code]
                left = labels.values[:, None] - trend.every_model(z) + trend.rare[own]
                start, stop = starts[code : code + 2].tolist()
                found = shrunk_means(own - start, stop - start, left, labels, np.array(noises))
                trend.rare[start:stop] = xp.asarray(found)
            if reading.codes:
                targets = labels.values[:, None] - trend.rare[trend.rare_rows(z)].sum(axis=1)
        return trend

    def features(self, z: Array) -> Array:
        features = z.take(self.columns, axis=1)
        features -= self.centres.astype(z.dtype)
        features *= (1 / self.widths).astype(z.dtype)
        return namespace(z).tanh(features, out=features)

    def pull(self, z: Array, strengths: Array) -> Array:
        strengths *= ((1 - self.features(z) ** 2) / self.widths)[:, None]
        gradients = sum_by(self.columns, strengths.reshape(-1, len(self.widths)).T, z.shape[1])
        return gradients.T.reshape(*strengths.shape[:2], -1)

    def every_model(self, z: Array, models: slice = slice(None)) -> Array:
        values = super().every_model(z, models)
        for rows in self.rare_rows(z).T:
            values += self.rare[:, models][rows]
        return values

    def rare_rows(self, z: Array) -> Array:
        """For each row and code, its row of `rare`. A label that was never fitted has level 0."""
        codes = (z[:, z.shape[1] + 1 - len(self.starts) :] + 0.5).astype(int)
        return codes * (codes < namespace(z).diff(self.starts)) + self.starts[:-1]

    def variances(self, z: Array, owners: np.ndarray) -> np.ndarray:
        """For each coordinate, the variance over the rows z of its owner's effect."""
        features, rare = to_host(self.features(z)), to_host(self.rare[:, -1][self.rare_rows(z)])
        coefs, of_step = to_host(self.coefs[:, -1]), owners[to_host(self.columns)]
        of_code, found = owners[len(owners) - rare.shape[1] :], np.zeros(len(owners))
        for owner in np.unique(owners):
            effect = features[:, of_step == owner] @ coefs[of_step == owner]
            effect += rare[:, of_code == owner].sum(axis=1)
            found[owners == owner] = effect.var(axis=0).sum()
        return found
