"""The cell field over every labelled row, cut into regions that are fitted and kept apart."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import cluster, nearest_centres, sum_by
from gdmaps.compute.threads import threads
from gdmaps.dask.blocks import Block, block_weights
from gdmaps.dask.shuffle import Keyed, each_group, frame_of, no_rows, regroup
from gdmaps.dask.store import Store
from gdmaps.gradients.cells import CELL_ROWS, Cells
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.fitting import Training
from gdmaps.gradients.links import Link
from gdmaps.graph.geometry import Geometry
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.labels import N_FOLDS, Labels, read_groups
from gdmaps.inputs.projection import Projection
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.targets import Target
from gdmaps.model.reading import Input

REGION_ROWS = 80_000
HALO = 0.15  # share of the rows, those nearest a border, that also join the region beyond it
FEWEST_LANDMARKS = 8  # in a region


@dataclass(frozen=True)
class Regions:
    """A model that serves each point from the stored cells of its nearest centre."""

    centres: np.ndarray
    store: Store

    def home(self, z: np.ndarray) -> np.ndarray:
        """The region of each point."""
        return nearest_centres(z.astype(np.float64), self.centres, 1)[0][:, 0]

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """As `Cells.evaluate`. A point that was fitted is recognised, and its fold left out."""
        home, result = self.home(z), np.empty(0)
        for region in np.unique(home):
            rows, (cells, geometry, own_folds) = home == region, self.store.get(f"region-{region}")
            twins, share = geometry.twins(z[rows])
            left_out = np.where(share > 0.5, own_folds[twins], N_FOLDS)
            part = cells.evaluate(
                z[rows], left_out, None if directions is None else directions[rows]
            )
            result = result if len(result) else np.empty((len(z), *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def final(self) -> "Regions":
        """Every fold's model is still needed, since any row may turn out to be a fitted one."""
        return self


def fit_regions(
    blocks: list[Block],
    labelled: int,
    unlabeled: Any,
    store: Store,
    z: Array,
    training: Training,
    data: Input,
) -> Regions:
    """Fit one task for each region, under the metric that the landmarks z gave."""
    labels, used = training.labels, training.labels.weights > 0
    z = z[used].astype(np.float32)
    centres, halo = z[:1], 0.0
    if (count := min(-(-labelled // REGION_ROWS), len(z) // (4 * FEWEST_LANDMARKS))) > 1:
        centres = cluster(z, count)
        sizes = np.bincount(nearest_centres(z, centres, 1)[0][:, 0], minlength=len(centres))
        centres = centres[sizes >= FEWEST_LANDMARKS]
        halo = float(np.quantile(nearest_centres(z, centres, 2)[1][:, -1], HALO))
    dealt, broad = {}, None
    if labels.groups is not None and data.group_names is not None:
        codes, first = np.unique(labels.groups, return_index=True)
        dealt = dict(zip(data.group_names[codes], labels.folds[first], strict=True))
        broad = np.c_[z, labels.values[used], labels.folds[used]][:CELL_ROWS].astype(np.float32)
    target, projection = training.evidence.target.without_rows(), training.projection
    width = z.shape[1] + labels.values.shape[1] + 2
    encoder = _Encoder(data.schema, projection, target, unlabeled, training.link, dealt, width)
    encode = dask.delayed(partial(encoder.encode, centres, halo), name="encode")
    frame = regroup(frame_of([encode(block) for block in blocks], width, np.float32), len(centres))
    solve = partial(_solve, store, projection, training.covariance, broad)
    each_group(frame, solve, 0, np.float32).compute()
    return Regions(centres, store)


@dataclass(frozen=True)
class _Encoder:
    """Reads blocks as the landmarks were read. `dealt` is the fold of each group among those."""

    schema: Schema
    projection: Projection
    target: Target
    unlabeled: Any
    link: Link
    dealt: dict[Any, int]
    width: int

    def encode(self, centres: np.ndarray, halo: float, block: Block) -> Keyed:
        """A block's labelled rows as (z, encoded y, weight, fold), keyed by region."""
        weights = block_weights(block)
        if len(weights):
            y = self.target.like(block.y, self.unlabeled)
            weights = weights * y.labelled
        if not (used := weights > 0).any():
            return no_rows(self.width)
        with threads(1):
            X = self.schema.metric_rows(self.schema.matrix(block.X))
            z = self.projection(X if used.all() else X[used], np.float32)
            index, margins = nearest_centres(z.astype(np.float64), centres, min(2, len(centres)))
        # A hash of the coordinates gives copies one fold, and the region a random order.
        tags = pd.util.hash_pandas_object(pd.DataFrame(z), index=False).to_numpy() >> 1
        folds = tags % N_FOLDS if block.groups is None else self._group_folds(block)[used]
        values = np.c_[z, self.link.encode(y.y[used]), weights[used], folds]
        rows, choice = np.nonzero(margins <= halo)
        return index[rows, choice], tags[rows], values[rows]

    def _group_folds(self, block: Block) -> np.ndarray:
        """The landmarks' folds. A hash is even only over many groups, so serves the small rest."""
        names, groups = read_groups(block.groups, len(block.X))
        hashed = pd.util.hash_array(names.astype(str).astype(object)) % N_FOLDS
        return np.fromiter(map(self.dealt.get, names, hashed), np.int8)[groups]


def _solve(
    store: Store,
    projection: Projection,
    covariance: Covariance,
    broad: np.ndarray | None,
    region: int,
    tags: np.ndarray,
    values: np.ndarray,
) -> Keyed:
    """Fit and store one region's cells.

    With groups, `broad` holds (z, encoded y, fold) of landmarks from everywhere. They fill the
    broad cell, which speaks for a left-out group that has a cell, or the region, to itself.
    """
    r, (_, first, distinct) = projection.width, np.unique(tags, True, True)
    weights = np.bincount(distinct, values[:, -2])
    sums = sum_by(distinct, values[:, r:-2] * values[:, -2:-1].astype(np.float64), len(first))
    folds = np.full(len(first), N_FOLDS, np.int8)
    np.minimum.at(folds, distinct, values[:, -1].astype(np.int8))
    z = points = np.ascontiguousarray(values[first, :r])
    labels = Labels(sums / weights[:, None], weights / weights.mean(), folds)
    if broad is not None:
        points, every_fold = np.r_[broad[:, :r], z], np.r_[broad[:, -1].astype(np.int8), folds]
        means, weights = (
            np.r_[broad[:, r:-1], labels.values],
            np.r_[np.ones(len(broad)), labels.weights],
        )
        labels = Labels(means, weights, every_fold, every_fold)
    with threads(1):
        cells = Cells.fit(points, labels, covariance)
        geometry = Geometry(projection, NeighborIndex.build(z), float(z[:4096].std()))
    store.put(f"region-{region}", (cells, geometry, folds))
    return no_rows(0)
