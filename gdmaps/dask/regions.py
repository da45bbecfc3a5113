"""The cell field over every labelled row, cut into regions that are fitted and kept apart."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from gdmaps.compute.clusters import cluster, nearest_centres, sum_by
from gdmaps.compute.threads import threads
from gdmaps.dask.blocks import Block, block_weights
from gdmaps.dask.shuffle import Rows, each_group, frame_of, regroup
from gdmaps.dask.store import Store
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.fitting import Plan
from gdmaps.graph.geometry import Geometry
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.labels import N_FOLDS, Labels
from gdmaps.inputs.schema import Schema

REGION_ROWS = 80_000
HALO = 0.15  # share of the rows, those nearest a border, that also join the region beyond it
FEWEST_LANDMARKS = 8  # in a region


@dataclass(frozen=True)
class Regions:
    """A model that serves each point from the stored cells of its nearest centre."""

    centres: np.ndarray
    store: Store

    @classmethod
    def fit(
        cls,
        blocks: list[Block],
        labelled: int,
        unlabeled: Any,
        store: Store,
        schema: Schema,
        plan: Plan,
    ) -> "Regions":
        """Fit one task for each region, under the metric that the landmarks gave."""
        z = plan.z[plan.labels.weights > 0].astype(np.float32)
        centres, halo = z[:1], 0.0
        if (count := min(-(-labelled // REGION_ROWS), len(z) // (4 * FEWEST_LANDMARKS))) > 1:
            centres = cluster(z, count)
            sizes = np.bincount(nearest_centres(z, centres, 1)[0][:, 0], minlength=len(centres))
            centres = centres[sizes >= FEWEST_LANDMARKS]
            halo = float(np.quantile(nearest_centres(z, centres, 2)[1][:, -1], HALO))
        regions, width = cls(centres, store), z.shape[1] + plan.labels.values.shape[1] + 2
        encode = partial(regions._encode, schema, plan.without_rows(), unlabeled, halo)
        frame = frame_of(
            [dask.delayed(encode, name="encode")(b) for b in blocks], width, np.float32
        )
        solve = partial(regions._solve, plan.without_rows())
        each_group(regroup(frame, len(centres)), solve, 0, np.float32).compute()
        return regions

    def home(self, z: np.ndarray) -> np.ndarray:
        """The region of each point."""
        return nearest_centres(z.astype(np.float64), self.centres, 1)[0][:, 0]

    def evaluate(self, z: np.ndarray, folds: Any = None, directions: Any = None) -> np.ndarray:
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

    def _encode(
        self, schema: Schema, plan: Plan, unlabeled: Any, halo: float, block: Block
    ) -> Rows:
        """A block's labelled rows as (z, encoded y, weight, fold), keyed by region."""
        weights = block_weights(block)
        if len(weights):
            y = plan.target.like(block.y, unlabeled)
            weights = weights * y.labelled
        if not (used := weights > 0).any():
            return (
                np.empty(0),
                np.empty(0),
                np.empty((0, plan.z.shape[1] + plan.labels.values.shape[1] + 2)),
            )
        with threads(1):
            X = schema.metric_rows(schema.matrix(block.X, "gdmaps.dask"))
            z = plan.projection(X if used.all() else X[used], np.float32)
            index, margins = nearest_centres(
                z.astype(np.float64), self.centres, min(2, len(self.centres))
            )
        # A hash of the coordinates gives copies one fold, and the region a random order.
        tags = pd.util.hash_pandas_object(pd.DataFrame(z), index=False).to_numpy() >> 1
        owners = tags
        if block.groups is not None:
            owners = pd.util.hash_array(np.asarray(block.groups).astype(str).astype(object)[used])
        values = np.c_[z, plan.link.encode(y.y[used]), weights[used], owners % N_FOLDS]
        rows, choice = np.nonzero(margins <= halo)
        return index[rows, choice], tags[rows], values[rows]

    def _solve(self, plan: Plan, region: int, tags: np.ndarray, values: np.ndarray) -> Rows:
        r, (_, first, node) = self.centres.shape[1], np.unique(tags, True, True)
        weights = np.bincount(node, values[:, -2])
        means = sum_by(node, values[:, r:-2] * values[:, -2:-1].astype(np.float64), len(first))
        folds = np.full(len(first), N_FOLDS, np.int8)
        np.minimum.at(folds, node, values[:, -1].astype(np.int8))
        z = np.ascontiguousarray(values[first, :r])
        with threads(1):
            cells = Cells.fit(
                z, Labels(means / weights[:, None], weights / weights.mean(), folds), plan.kernel
            )
            geometry = Geometry(plan.projection, NeighborIndex.build(z), float(z[:4096].std()))
        self.store.put(f"region-{region}", (cells, geometry, folds))
        return np.empty(0), np.empty(0), np.empty((0, 0))
