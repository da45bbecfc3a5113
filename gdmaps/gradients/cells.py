"""Kernel ridge models on overlapping cells, blended into one smooth field."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import cluster, nearest_centres, runs
from gdmaps.compute.device import backend, blocks, namespace, to_host
from gdmaps.compute.threads import parallel, slices
from gdmaps.gradients.covariance import Covariance, distances, pull
from gdmaps.inputs.labels import N_FOLDS, Labels

CELL_ROWS = 850
SINGLE_CELL_ROWS = 1600
OVERLAP = 2.2  # cells that a row is a member of, on average
BLENDED = 3  # most cells that serve one point
FAINT = 0.05  # taken off each share, which spares cells that would hardly count
FEWEST_OTHERS = 100  # members of other folds that a cell needs to speak for a left-out group
LISTED = 8  # nearest cells that may take a row as a member


@dataclass(frozen=True)
class Cells:
    """The fitted models.

    points : (n, r) coordinates of the labelled rows
    members : (cells, m) rows of `points`; origins, units : as `Covariance.placed` gives them
    levels, coefs : (cells, models, c) and (cells, m, models, c). The last model saw every
        member; model k, if there are others, left out fold k.
    sparse : with groups, (cells, models), the models that saw too few members. A last, broad
        cell of random rows then follows those that have a centre.
    """

    covariance: Covariance
    points: Array
    centres: Array
    members: Array
    origins: Array
    units: Array
    levels: Array
    coefs: Array
    sparse: Array | None = None

    @classmethod
    def fit(cls, z: Array, targets: Array, labels: Labels, covariance: Covariance) -> Cells:
        """Fit to the labelled rows of z. Each model has its own of the targets (n, models, c)."""
        xp = namespace(z)
        rows = xp.flatnonzero(labels.weights > 0)
        points = z[rows]
        (centres, members), sparse = _cover(points), None
        if labels.groups is not None and len(centres) > 1:
            members = xp.concatenate([members, xp.arange(members.shape[1], dtype=np.int32)[None]])
            seen = labels.folds[rows[members]][:, :, None] != xp.arange(N_FOLDS + 1)
            sparse = seen.sum(axis=1) < FEWEST_OTHERS
        (count, m), c = members.shape, targets.shape[2]
        levels = xp.empty((count, N_FOLDS + 1, c), z.dtype)
        origins, units = xp.empty((count, 1, z.shape[1]), z.dtype), xp.empty((count, 1, 1), z.dtype)
        coefs = xp.empty((count, m, N_FOLDS + 1, c), z.dtype)

        def solve(cells: slice) -> tuple[Array, ...]:
            own = rows[members[cells]]
            return _solve(z[own], targets[own], labels.weights[own], labels.folds[own], covariance)

        batches = blocks(z, count, 4 * m * m)
        for cells, solution in zip(batches, parallel(solve, batches), strict=True):
            origins[cells], units[cells], levels[cells], coefs[cells] = solution
        return cls(covariance, points, centres, members, origins, units, levels, coefs, sparse)

    @property
    def labelled(self) -> int:
        """How many rows they were fitted to."""
        return len(self.points)

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """Values (n, c) at z; given directions (n, q, c), the gradients (n, q, r) along them.

        Given folds, each row is served by the models that left its fold out.
        """
        xp = namespace(z)
        index, shares = self._shares(z)
        if folds is not None and self.sparse is not None:
            index, shares = self._across_groups(index, shares, self.sparse[index, folds[:, None]])
        shape = self.coefs.shape[3:] if directions is None else (directions.shape[1], z.shape[1])
        total = xp.zeros((len(z), *shape), z.dtype)

        def serve(tile: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            cells, pairs, used = tile
            rows = pairs // index.shape[1]
            along = None if directions is None else directions[rows]
            part = self._serve(cells, z[rows], None if folds is None else folds[rows], along)
            share = (shares.ravel()[pairs] * used).reshape(-1, *[1] * len(shape))
            return rows.ravel(), part.reshape(-1, *shape) * share

        for rows, part in parallel(serve, self._tiles(index, shares)):
            backend(z).add_rows(rows, part.reshape(len(rows), -1), total.reshape(len(z), -1))
        return total

    def leaves_out(self, z: Array, folds: Array | None) -> Array | None:
        """The caller's folds: cells do not recognise their rows."""
        return folds

    def final(self) -> Cells:
        """Only the models that saw every member."""
        levels, coefs = self.levels[:, -1:].copy(), self.coefs[:, :, -1:].copy()
        return replace(self, levels=levels, coefs=coefs, sparse=None)

    def _shares(self, z: Array) -> tuple[Array, Array]:
        """Each point's nearest cells, and shares that fall to 0 as a cell leaves that list."""
        xp = namespace(z)
        if len(self.centres) == 1:
            return xp.zeros((len(z), 1), np.int32), xp.ones((len(z), 1), z.dtype)
        index, margins = nearest_centres(z, self.centres, min(BLENDED + 1, len(self.centres)))
        shares = (1 - margins[:, :-1] / xp.maximum(margins[:, -1:], 1e-30)) ** 2
        shares = xp.maximum(shares - FAINT, 0)
        return index[:, :-1], shares / shares.sum(axis=1, keepdims=True)

    def _across_groups(self, index: Array, shares: Array, empty: Array) -> tuple[Array, Array]:
        """Pass over cells that a row's own group fills; if its nearest does, use the broad cell."""
        xp = namespace(index)
        first = xp.arange(index.shape[1]) == 0
        shares = xp.where(empty[:, :1], first, shares * ~empty).astype(shares.dtype)
        index = xp.where(empty[:, :1], len(self.centres), index)
        return index, shares / shares.sum(axis=1, keepdims=True)

    def _tiles(self, index: Array, shares: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Batches of cells, each with a padded row of the (point, cell) pairs that it serves."""
        xp = namespace(index)
        pairs = xp.flatnonzero(shares.ravel() > 0)
        order, bounds = runs(index.ravel()[pairs], len(self.members))
        pairs, bounds, most = pairs[order], to_host(bounds), backend(index).TILE_ROWS
        tiles = np.array([
            (cell, bounds[cell] + part.start, bounds[cell] + part.stop)
            for cell in np.flatnonzero(np.diff(bounds))
            for part in slices(bounds[cell + 1] - bounds[cell], most)
        ])  # fmt: skip
        for batch in blocks(index, len(tiles), 4 * most * CELL_ROWS):
            cells, start, stop = xp.asarray(tiles[batch]).T
            at = start[:, None] + xp.arange(int(np.diff(tiles[batch, 1:]).max()))
            yield cells, pairs[xp.minimum(at, stop[:, None] - 1)], at < stop[:, None]

    def _serve(
        self, cells: Array, z: Array, folds: Array | None, directions: Array | None
    ) -> Array:
        xp = namespace(z)
        origin, unit = self.origins[cells].astype(z.dtype), self.units[cells].astype(z.dtype)
        z, members = (z - origin) / unit, self.points.take(self.members[cells], axis=0) - origin
        members *= 1 / unit
        distance, decay = distances(z, members)
        models = slice(-1, None) if folds is None else slice(None)
        coefs = self.coefs[cells][:, :, models].astype(z.dtype).reshape(*members.shape[:2], -1)
        levels = self.levels[cells][:, models]
        picks = xp.ones((*z.shape[:2], 1), z.dtype)
        if folds is not None:
            picks = xp.minimum(folds, levels.shape[1] - 1)[:, :, None] == xp.arange(levels.shape[1])
            picks = picks.astype(z.dtype)
        if directions is None:
            values = self.covariance.values(distance, decay) @ coefs
            values = values.reshape(*picks.shape, -1) + levels[:, None]
            return (values * picks[..., None]).sum(axis=2)
        slopes, gradients = self.covariance.slopes(distance, decay), []
        for q in range(directions.shape[2]):
            mix = (picks[..., None] * directions[:, :, q, None]).reshape(*z.shape[:2], -1)
            strengths = mix.astype(z.dtype) @ coefs.swapaxes(1, 2)
            strengths *= slopes
            gradients.append(pull(strengths, z, members) / unit)
        return xp.stack(gradients, axis=2)


def _cover(points: Array) -> tuple[Array, Array]:
    """Centres, and for each the CELL_ROWS rows that lie least far outside its Voronoi region."""
    xp, n = namespace(points), len(points)
    if n <= SINGLE_CELL_ROWS:
        return points.mean(axis=0, keepdims=True), xp.arange(n, dtype=np.int32)[None]
    centres = cluster(points, max(4, round(OVERLAP * n / CELL_ROWS)))
    index, margins = nearest_centres(points, centres, min(LISTED, len(centres)))
    margins /= xp.maximum(
        margins[:, min(BLENDED, len(centres) - 1), None], 1e-30
    )  # as the shares judge them
    by_margin = xp.argsort(margins.ravel(), kind="stable")
    order, bounds = runs(index.ravel()[by_margin], len(centres))
    ranked = (by_margin[order] // index.shape[1]).astype(np.int32)
    members = ranked[xp.minimum(bounds[:-1, None] + xp.arange(CELL_ROWS), len(ranked) - 1)]
    # An outlying cell is on too few lists; it takes the rows nearest to its centre instead.
    short = xp.flatnonzero(xp.diff(bounds) < CELL_ROWS)
    norms = (points * points).sum(axis=1) if len(short) else None
    for batch in blocks(points, len(short), n // 8) if len(short) else ():
        costs = norms - 2 * centres[short[batch]] @ points.T
        members[short[batch]] = xp.argpartition(costs, CELL_ROWS - 1, axis=1)[:, :CELL_ROWS]
    return centres, members


def _solve(
    z: Array, y: Array, weights: Array, folds: Array, covariance: Covariance
) -> tuple[Array, ...]:
    """The centres and units, and every fold's levels and coefficients from one inverse A per cell.

    Leaving out the rows F changes the coefficients a by -A[:, F] A[F, F]^-1 a[F].
    """
    xp = namespace(z)
    z, centre, unit = covariance.placed(z)
    inverse = covariance.inverse(covariance.values(*distances(z, z)), weights.astype(z.dtype))
    # A column of ones beside y gives each model its generalised least-squares level.
    y = xp.concatenate([y, xp.ones_like(y[..., :1])], axis=3).astype(z.dtype)
    solved = (inverse @ y.reshape(*y.shape[:2], -1)).reshape(y.shape)
    cell = xp.arange(len(z))[:, None]
    for fold in range(N_FOLDS):
        full = solved[:, :, fold]
        sizes = (folds == fold).sum(axis=1)
        out = xp.argsort(folds != fold, axis=1, kind="stable")[:, : max(1, int(sizes.max()))]
        used = (xp.arange(out.shape[1]) < sizes[:, None]).astype(z.dtype)[:, :, None]
        strip = inverse[cell, out] * used
        block = xp.take_along_axis(strip, out[:, None], axis=2) * used.swapaxes(1, 2)
        block += xp.eye(out.shape[1], dtype=z.dtype) * (1 - used)
        residuals = xp.linalg.solve(block, full[cell, out] * used)
        solved[:, :, fold] = (full - strip.swapaxes(1, 2) @ residuals) * (folds != fold)[:, :, None]
    sums = solved.sum(axis=1, dtype=np.float64)
    levels = (sums[..., :-1] / xp.maximum(sums[..., -1:], 1e-30)).astype(z.dtype)
    return centre, unit, levels, solved[..., :-1] - solved[..., -1:] * levels[:, None]
