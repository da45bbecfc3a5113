"""Offsets from points and their batches: one shift for each batch, then one in each cluster.

The second stage follows Harmony (Korsunsky et al., 2019): soft clusters that favour a mix of the
batches, and a shrunken mean for each batch in each.
"""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.clusters import cluster
from gdmaps.graph.offsets import Offsets, margins, rows_by_batch, shares_of, softened

ALIGNED_ROWS, FEWEST_ALIGNED = 16_384, 200  # over all the batches, and of each
BROAD_CLUSTERS, BROAD_ROUNDS, BROAD_HEAT = 8, 16, 0.6
MOST_CLUSTERS, CLUSTER_ROWS, PART_ROWS = 100, 30, 10  # rows to a cluster, and to a batch in it
# Temperatures fall over the rounds, in units of the variation within a cluster: a hot round joins
# what lies far apart, and a cool one resolves detail.
LOCAL_ROUNDS, HOTTEST, COOLEST = 8, 4.0, 1.2
SHARPER = 3.0  # centres follow cooler memberships, or near ones would fuse
BALANCE, BALANCE_STEPS = 0.7, 6  # at 1, every cluster would have to hold every batch's share
SCARCE = 0.2  # of its fair share of a cluster, at which a batch gets half of its shift
CAUTION = 0.15  # a shift lies along few directions, so is clearer than its size says
SPREAD_ROWS = 2.0  # that a batch's spread is shrunk by


def align(points: np.ndarray, batches: np.ndarray, count: int, width: int) -> Offsets:
    """For points in a random order, of which the first `width` columns may move."""
    most = max(FEWEST_ALIGNED, ALIGNED_ROWS // count)
    members = [rows[:most] for rows in rows_by_batch(batches, count)]
    rows, sizes = np.concatenate(members), np.array([len(each) for each in members])
    mean = points[rows].mean(axis=0, dtype=np.float64)
    sample = _Sample((points[rows] - mean).astype(np.float32), sizes, np.argsort(rows), width)
    broad = _broad_shifts(sample)
    local = _local_offsets(replace(sample, points=sample.less(broad)))
    return replace(local, centres=local.centres + mean, shifts=local.shifts + broad[:, None])


@dataclass(frozen=True)
class _Sample:
    """Points sorted by batch. `shuffled` puts them back in their random order."""

    points: np.ndarray
    sizes: np.ndarray
    shuffled: np.ndarray
    width: int

    def parts(self, values: np.ndarray) -> list[np.ndarray]:
        """Each batch's rows of the values."""
        return np.split(values, np.cumsum(self.sizes)[:-1])

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each batch's sum of the values."""
        return np.stack([part.sum(axis=0, dtype=np.float64) for part in self.parts(values)])

    def each(self, values: np.ndarray) -> np.ndarray:
        """Each batch's values, for each of its rows."""
        return np.repeat(values.astype(np.float32), self.sizes, axis=0)

    def less(self, shifts: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """The points less a shift for each batch; given shares, one for each of its clusters."""
        points = self.points.copy()
        if shares is None:
            points[:, : self.width] -= self.each(shifts)
            return points
        for own, part, shift in zip(self.parts(points), self.parts(shares), shifts, strict=True):
            own[:, : self.width] -= part @ shift.astype(np.float32)
        return points


def _broad_shifts(sample: _Sample) -> np.ndarray:
    """One shift for each batch, from differences within clusters, so whatever its make-up."""
    width, sums = sample.width, sample.totals(sample.points)[:, : sample.width]
    noise = float(sample.points[:, :width].var(axis=0).sum())
    ridge = _ridge(sums / np.maximum(sample.sizes, 1)[:, None], sample.sizes, noise, 1.0)
    rooms = (sample.sizes + min(ridge, 1e6) + 0.1)[:, None]
    shifts = sums / rooms
    for step in range(BROAD_ROUNDS):
        points = sample.less(shifts)
        if step % 4 == 0:
            centres = cluster(points[sample.shuffled], BROAD_CLUSTERS)
        apart = margins(points, centres)
        shares = softened(apart, BROAD_HEAT * _variation(points, centres, apart))
        masses, totals = sample.totals(shares), (shares.T @ sample.points).astype(np.float64)
        sizes = masses.sum(axis=0) + 1e-6
        # Least squares for the centres and the shifts together, with the shifts eliminated.
        centres = totals / sizes[:, None]
        centres[:, :width] = np.linalg.solve(
            np.diag(sizes) - masses.T @ (masses / rooms),
            totals[:, :width] - masses.T @ (sums / rooms),
        )
        shifts = (sums - masses @ centres[:, :width]) / rooms
    return shifts


def _local_offsets(sample: _Sample) -> Offsets:
    points, most = sample.points, max(CLUSTER_ROWS, PART_ROWS * len(sample.sizes))
    count = int(np.clip(len(points) // most, BROAD_CLUSTERS, MOST_CLUSTERS))
    centres = cluster(points[sample.shuffled], count)
    unit = _variation(points, centres, margins(points, centres))
    for heat in np.geomspace(HOTTEST, COOLEST, LOCAL_ROUNDS).tolist():
        apart = margins(points, centres)
        sharp = softened(apart, heat * unit / SHARPER)
        centres = sharp.T @ points / sharp.sum(axis=0)[:, None]
        shares = _balanced(sample, softened(apart, heat * unit))
        shifts = _means(sample, shares, SCARCE)[1]
        points = sample.less(shifts, shares)
    # The last estimate goes by the memberships that any later row will get.
    own = zip(sample.parts(sample.points), shifts, strict=True)
    shares = np.concatenate([shares_of(*each, centres, COOLEST * unit) for each in own])
    centres, shifts = _means(sample, shares, SCARCE / 10)
    around = (sample.less(shifts, shares) - shares @ centres)[:, : sample.width]
    squares = sample.totals(shares * (around * around).sum(axis=1, keepdims=True))
    masses = sample.totals(shares)
    usual = squares.sum(axis=0) / masses.sum(axis=0) + 1e-30
    spreads = np.sqrt((squares / usual + SPREAD_ROWS) / (masses + SPREAD_ROWS))
    return Offsets(centres, shifts, spreads, COOLEST * unit)


def _variation(points: np.ndarray, centres: np.ndarray, apart: np.ndarray) -> float:
    """The norm of the covariance within clusters, which is the scale of the margins."""
    around = (points[:: 1 + len(points) // 4096], apart[:: 1 + len(points) // 4096])
    errors = (around[0] - centres[around[1].argmin(axis=1)]).astype(np.float64)
    least = 1e-4 * float(around[0].var(axis=0).sum()) + 1e-20
    return max(least, float(np.linalg.norm(errors.T @ errors)) / len(errors))


def _balanced(sample: _Sample, shares: np.ndarray) -> np.ndarray:
    """Memberships, tilted towards the clusters that lack a row's batch.

    Only rows that lack the other batches' company respond. So a class that one batch alone has
    draws no rows out of a class that is already mixed.
    """
    fair, masses = (sample.sizes / sample.sizes.sum())[:, None], sample.totals(shares)
    excess = (masses / masses.sum(axis=0) - fair) / (1 - fair + 1e-9)
    lonely = (shares * sample.each(excess)).sum(axis=1, keepdims=True).clip(0, 1)
    tilts, tilted = np.zeros_like(masses), shares
    for _ in range(BALANCE_STEPS):
        tilts = BALANCE * (tilts + np.log((fair * masses.sum(axis=0) + 1) / (masses + 1)))
        tilted = sample.each(tilts)
        tilted *= lonely
        np.exp(tilted, out=tilted)
        tilted *= shares
        tilted /= tilted.sum(axis=1, keepdims=True)
        masses = sample.totals(tilted)
    return tilted


def _means(sample: _Sample, shares: np.ndarray, scarce: float) -> tuple[np.ndarray, np.ndarray]:
    """The clusters' centres, and each batch's shift in each, shrunk as far as it may be noise."""
    width, masses = sample.width, sample.totals(shares) + 1e-30
    pairs = zip(sample.parts(shares), sample.parts(sample.points), strict=True)
    sums = np.stack([part.T @ points for part, points in pairs]).astype(np.float64)
    means, sizes = sums / masses[:, :, None], masses.sum(axis=0)
    squares = float((sample.points[:, :width] ** 2).sum(dtype=np.float64))
    noise = max(0.0, squares - float((sums * means)[:, :, :width].sum())) / sizes.sum()
    # Soft shares average over more rows than they add up to.
    dilution = (sample.totals(shares * shares) + 1e-60) / masses
    gaps = (means - sums.sum(axis=0) / sizes[:, None])[:, :, :width]
    ridge = _ridge(gaps, masses, noise, dilution * (1 - masses / sizes)) * dilution
    fair = np.outer(sample.sizes / sample.sizes.sum(), sizes)
    believed = masses / (masses + scarce * fair + ridge)
    weights = (believed + 1e-9) * masses
    centres = np.einsum("bk,bkd->kd", weights / weights.sum(axis=0), means)
    return centres, believed[:, :, None] * (means - centres)[:, :, :width]


def _ridge(gaps: np.ndarray, masses: np.ndarray, noise: float, chance: np.ndarray | float) -> float:
    """How many rows it takes to half believe a mean: one row's variance over the true gaps'.

    By chance alone, a mass times its squared gap is `chance` times the noise. The less of the gaps
    is beyond that, the less sure their true size is, and the more rows it takes.
    """
    seen = float((masses * (gaps * gaps).sum(axis=-1)).sum()) + 1e-30
    real = max(1e-4, 1 - noise * float((chance * (masses > 0)).sum()) / seen)
    return CAUTION * noise * float(masses.sum()) / (seen * real**2)
