"""A few small cells at the data's real density, on which candidate metrics are tried."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import blocks, map_rows, namespace, to_host
from gdmaps.compute.threads import parallel
from gdmaps.gradients.covariance import Covariance, distances
from gdmaps.inputs.labels import Labels

CELL_ROWS = 640
FEWEST_CELLS, MOST_CELLS = 8, 20
FITTED_SHARE = 0.8
WIDE = 128  # coordinates above which distances and stretches are most of a trial's cost


@dataclass(frozen=True)
class Trial:
    """How well one metric and covariance predict, and where the likelihood would move them.

    seen, unseen : weighted squared errors of the fitted rows (leave-one-out) and of the others
    stretches : the two terms of the likelihood's derivative in a linear map of the coordinates,
        what the data asks for and what it costs, as (2, r, r); above `WIDE`, the diagonals (2, r)
    moves : for the covariance's width, roughness and ridge, those two terms as (2, 3)
    """

    seen: Array
    unseen: Array
    stretches: Array
    moves: Array


@dataclass(frozen=True)
class Pilot:
    """Rows (cells, m) of the data, with their targets; each cell fits its first `n_fit`."""

    rows: Array
    y: Array
    weights: Array
    n_fit: int
    grouped: bool
    variance: float

    @classmethod
    def choose(cls, points: Array, labels: Labels, rows: Array) -> Pilot:
        """Cells among `rows`, cut along the input geometry."""
        xp = namespace(points)
        count = -(-len(rows) // CELL_ROWS)
        wanted = min(count, int(np.clip(count // 4, FEWEST_CELLS, MOST_CELLS)))
        chosen = np.linspace(0, count - 1, wanted).round().astype(int)
        if labels.groups is None:
            cells = _bisect(points, rows, 0, count, chosen)
        else:  # neighbours may all be of one group, which would leave none to hold back
            cells = [rows[cell::count] for cell in chosen]
        rows = xp.stack([xp.sort(cell)[: len(rows) // count] for cell in cells])
        n_fit = max(1, int(FITTED_SHARE * rows.shape[1]))
        weights = labels.weights[rows]
        if labels.groups is not None:
            order = xp.argsort(labels.groups[rows], axis=1, kind="stable")
            rows, weights = (xp.take_along_axis(a, order, axis=1) for a in (rows, weights))
            groups = labels.groups[rows]
            weights[:, n_fit:] *= groups[:, n_fit:] != groups[:, n_fit - 1 : n_fit]
        y = labels.values[rows].astype(points.dtype)
        variance = float(y.var(axis=(0, 1)).sum())
        y -= y[:, :n_fit].mean(axis=1, keepdims=True)
        return cls(
            rows, y, weights.astype(points.dtype), n_fit, labels.groups is not None, variance
        )

    def errors(self, z: Array, covariance: Covariance) -> tuple[np.ndarray, np.ndarray]:
        """A trial's `seen` and `unseen` alone."""
        seen, unseen = self._each_cell(z, covariance, None, steer=False)
        return _flat(seen), _flat(unseen)

    def distances(self, z: Array) -> Array:
        """From each cell's rows to its fitted ones, in its radii, for trials that keep z."""
        z = z.reshape(*self.rows.shape, -1).astype(self.y.dtype)
        return map_rows(
            lambda cells: self._located(z[cells], Covariance(width=1))[1], z, 4 * CELL_ROWS**2
        )

    def trial(self, z: Array, covariance: Covariance, known: Array | None = None) -> Trial:
        """Try coordinates z, one row for each of the pilot's rows.

        With its `distances` known, a trial moves only the covariance, and has no stretches.
        """
        seen, unseen, *parts = self._each_cell(z, covariance, known, steer=True)
        *terms, power = (to_host(part).astype(np.float64) for part in parts)
        shares = _precisions(power) * np.stack([np.ones_like(power), power])
        stretches, moves = (np.einsum("tb,bt...->t...", shares, each) for each in terms)
        return Trial(_flat(seen), _flat(unseen), stretches, moves)

    def _each_cell(
        self, z: Array, covariance: Covariance, known: Array | None, steer: bool
    ) -> list[Array]:
        z = z.reshape(*self.rows.shape, -1).astype(self.y.dtype, copy=False)
        batches = blocks(z, len(z), 4 * CELL_ROWS**2)
        parts = parallel(lambda at: self._try(at, z[at], covariance, known, steer), batches)
        return [namespace(z).concatenate(part) for part in zip(*parts, strict=True)]

    def _located(self, z: Array, covariance: Covariance) -> tuple[Array, Array, Array]:
        """Cells' rows in the covariance's unit; their distances; and the decay."""
        z = covariance.placed(z, self.n_fit)[0]
        return z, *distances(z, z[:, : self.n_fit])

    def _try(
        self, cells: slice, z: Array, covariance: Covariance, known: Array | None, steer: bool
    ) -> tuple[Array, ...]:
        xp, m = namespace(z), self.n_fit
        y, weights = self.y[cells], self.weights[cells]
        if known is None:
            z, distance, decay = self._located(z, covariance)
        else:
            decay = xp.exp(-(distance := known[cells] / covariance.width))
        values = covariance.values(distance, decay)
        inverse = covariance.inverse(values[:, :m], weights[:, :m])
        coef, at = inverse @ y[:, :m], xp.arange(m)
        diagonal = inverse[:, at, at]
        seen = (coef * coef).sum(axis=2) / diagonal**2 * weights[:, :m]
        unseen = ((values[:, m:] @ coef - y[:, m:]) ** 2).sum(axis=2) * weights[:, m:]
        if not steer:
            return seen, unseen

        slopes = covariance.slopes(distance[:, :m], decay[:, :m])
        z, slopes[:, at, at] = z[:, :m], 0
        rough = distance[:, :m] * decay[:, :m]
        rough[:, at, at] = 0
        outer = coef * coef.swapaxes(1, 2) if y.shape[2] == 1 else coef @ coef.swapaxes(1, 2)
        stretches, moves = [], []
        for matrix in (outer, inverse):
            noise = (matrix[:, at, at] / weights[:, :m]).sum(axis=1)
            roughness = -xp.einsum("bij,bij->b", matrix, rough)
            matrix *= slopes
            if known is None:
                stretch, width = _stretch(matrix, z)
            else:
                stretch = z[:, 0, :0]
                width = -xp.einsum("bij,bij->b", matrix, distance[:, :m] ** 2) / 2
            stretches.append(stretch)
            moves.append(xp.stack([width, roughness, noise], axis=1))
        power = (coef * y[:, :m]).sum(axis=(1, 2)) / m
        return seen, unseen, xp.stack(stretches, axis=1), xp.stack(moves, axis=1), power


def _stretch(strengths: Array, z: Array) -> tuple[Array, Array]:
    """Σ over i and j of strengths[i, j] z_i (z_j - z_i)ᵀ, or its diagonal; and its trace.

    The diagonal of `strengths` is 0, and is overwritten.
    """
    xp, at = namespace(z), namespace(z).arange(z.shape[1])
    strengths[:, at, at] = -strengths.sum(axis=2)
    force = strengths @ z
    diagonal = xp.einsum("bij,bij->bj", force, z)
    return diagonal if z.shape[2] > WIDE else z.swapaxes(1, 2) @ force, diagonal.sum(axis=1)


def _flat(errors: Array) -> np.ndarray:
    return to_host(errors).ravel().astype(np.float64)


def _precisions(variances: Array) -> Array:
    """Cells differ in noise: half of each one's variance is its own, and half is pooled."""
    return 2 / (variances + variances.mean() + 1e-30)


def _bisect(points: Array, rows: Array, first: int, count: int, chosen: Array) -> list[Array]:
    """Halve the rows along their main axis into `count` leaves, and return the chosen leaves."""
    if not ((chosen >= first) & (chosen < first + count)).any():
        return []
    if count == 1:
        return [rows]
    xp = namespace(points)
    sample = points[xp.sort(rows)[:512]]
    sample = sample - sample.mean(axis=0)
    axis = sample[0] + 1e-3
    for _ in range(4):
        axis = (sample @ axis) @ sample
        axis /= xp.abs(axis).max() + 1e-30
    rows = rows[xp.argsort(points[rows] @ axis)]
    left = count // 2
    cut = len(rows) * left // count
    return _bisect(points, rows[:cut], first, left, chosen) + _bisect(
        points, rows[cut:], first + left, count - left, chosen
    )
