"""The cells over every labelled row, cut into regions that are fitted and kept apart."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import cluster, nearest_centres, sum_by
from gdmaps.compute.threads import threads
from gdmaps.dask.blocks import Block
from gdmaps.dask.encoding import Encoder
from gdmaps.dask.shuffle import Keyed, each_group, frame_of, no_rows, regroup
from gdmaps.dask.store import Store
from gdmaps.gradients.cells import CELL_ROWS, Cells
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.fitting import Residuals
from gdmaps.gradients.scales import Scales
from gdmaps.graph.fingerprints import CHANGED
from gdmaps.graph.geometry import twins_among
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.labels import N_FOLDS, Labels
from gdmaps.model.reading import Input

REGION_ROWS = 80_000
HALO = 0.15  # share of the rows, those nearest a border, that also join the region beyond it
FEWEST_LANDMARKS = 8  # in a region


@dataclass(frozen=True)
class Regions:
    """The cells, of which each point is served by those stored for its nearest centre."""

    centres: np.ndarray
    store: Store
    labelled: int

    def home(self, z: np.ndarray) -> np.ndarray:
        """The region of each point. Coordinates past the metric's are ignored."""
        z = z[:, : self.centres.shape[1]].astype(np.float64)
        return nearest_centres(z, self.centres, 1)[0][:, 0]

    def leaves_out(self, z: Array, folds: Array | None) -> Array:
        """The fold of each point that was fitted, which is known by its coordinates."""
        if folds is not None:
            return folds
        home, found = self.home(z), np.empty(len(z), np.int8)
        for region in np.unique(home):
            rows = home == region
            _, fitted, spread, own_folds = self.store.get(f"region-{region}")
            twins, share = twins_among(fitted, spread, z[rows], CHANGED)
            found[rows] = np.where(share > 0.5, own_folds[twins], N_FOLDS)
        return found

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """As `Cells.evaluate`."""
        home, result = self.home(z), np.empty(0)
        for region in np.unique(home):
            rows, cells = home == region, self.store.get(f"region-{region}")[0]
            given = (None if part is None else part[rows] for part in (folds, directions))
            part = cells.evaluate(z[rows], *given)
            result = result if len(result) else np.empty((len(z), *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def final(self) -> Regions:
        """Every fold's model is still needed, since any row may turn out to be a fitted one."""
        return self


def fit_regions(
    blocks: list[Block],
    labelled: int,
    unlabeled: Any,
    store: Store,
    residuals: Residuals,
    data: Input,
) -> Regions:
    """Fit each region to what the landmarks' broad terms leave, under their metric."""
    training, labels = residuals.training, residuals.training.labels
    used = labels.weights > 0
    z = residuals.z[used].astype(np.float32)
    points = np.ascontiguousarray(z[:, : residuals.broad.width])
    centres, halo = points[:1], 0.0
    if (count := min(-(-labelled // REGION_ROWS), len(z) // (4 * FEWEST_LANDMARKS))) > 1:
        centres = cluster(points, count)
        sizes = np.bincount(nearest_centres(points, centres, 1)[0][:, 0], minlength=len(centres))
        centres = centres[sizes >= FEWEST_LANDMARKS]
        halo = float(np.quantile(nearest_centres(points, centres, 2)[1][:, -1], HALO))
    everywhere = None
    if labels.groups is not None:
        everywhere = np.c_[z, labels.values[used], labels.folds[used]][:CELL_ROWS]
    encoder = Encoder.of(residuals, data, unlabeled)
    encode = dask.delayed(partial(encoder.encode, centres, halo), name="encode")
    frame = frame_of([encode(block) for block in blocks], encoder.width, np.float32)
    solve = partial(_solve, store, residuals.broad, training.covariance, everywhere)
    each_group(regroup(frame, len(centres)), solve, 0, np.float32).compute()
    return Regions(centres, store, labelled)


def _solve(
    store: Store,
    broad: Scales,
    covariance: Covariance,
    everywhere: np.ndarray | None,
    region: int,
    tags: np.ndarray,
    values: np.ndarray,
) -> Keyed:
    """Fit and store one region's cells.

    With groups, `everywhere` holds (z, encoded y, fold) of landmarks from all regions. They fill
    the cell that speaks for a left-out group that has a cell, or the region, to itself.
    """
    r, (_, first, distinct) = values.shape[1] - len(broad.level) - 2, np.unique(tags, True, True)
    weights = np.bincount(distinct, values[:, -2])
    sums = sum_by(distinct, values[:, r:-2] * values[:, -2:-1].astype(np.float64), len(first))
    folds = np.full(len(first), N_FOLDS, np.int8)
    np.minimum.at(folds, distinct, values[:, -1].astype(np.int8))
    z = points = np.ascontiguousarray(values[first, :r])
    labels = Labels(sums / weights[:, None], weights / weights.mean(), folds)
    if everywhere is not None:
        points = np.r_[everywhere[:, :r].astype(z.dtype), z]
        every_fold = np.r_[everywhere[:, -1].astype(np.int8), folds]
        means = np.r_[everywhere[:, r:-1], labels.values]
        weights = np.r_[np.ones(len(everywhere)), labels.weights]
        labels = Labels(means, weights, every_fold, every_fold)
    with threads(1):
        left = broad.left_by_every_model(points, labels.values)
        cells = Cells.fit(points[:, : broad.width], left, labels, covariance)
        fitted, spread = NeighborIndex.build(z), float(z[:4096, : broad.width].std())
    store.put(f"region-{region}", (cells, fitted, spread, folds))
    return no_rows(0)
