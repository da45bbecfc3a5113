"""Blocks of rows as the regions take them: coordinates, the encoded target, a weight and a fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.compute.clusters import nearest_centres
from gdmaps.compute.threads import threads
from gdmaps.dask.blocks import Block, block_weights
from gdmaps.dask.shuffle import Keyed, no_rows
from gdmaps.gradients.fitting import Residuals
from gdmaps.gradients.links import Link
from gdmaps.gradients.wild import tame_range, warn_of_wild
from gdmaps.inputs.labels import N_FOLDS, read_groups
from gdmaps.inputs.projection import Joined
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.targets import Target
from gdmaps.model.reading import Input


def _tags_of(z: np.ndarray) -> np.ndarray:
    """A hash of each row's coordinates. Copies share it, and it puts rows in a random order."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(z.astype(np.float32)), index=False)
    return (hashes.to_numpy() >> 1).astype(np.int64)


@dataclass(frozen=True)
class Dealt:
    """The folds of the rows that have these tags, which are sorted."""

    tags: np.ndarray
    folds: np.ndarray

    def fold_of(self, tags: np.ndarray, otherwise: np.ndarray | int) -> np.ndarray:
        """The fold for each tag that is known."""
        at = np.searchsorted(self.tags, tags).clip(max=len(self.tags) - 1)
        return np.where(self.tags[at] == tags, self.folds[at], otherwise)


@dataclass(frozen=True)
class Encoder:
    """Reads blocks as the landmarks were read.

    rows, groups : the landmarks' folds, which the broad terms left out, so which must be kept
    bounds : (2, outputs), beyond which a value of a regression is wild; otherwise None
    width : of an encoded row
    """

    schema: Schema
    projection: Joined
    target: Target
    unlabeled: Any
    link: Link
    rows: Dealt
    groups: dict[Any, int]
    bounds: np.ndarray | None
    width: int

    @classmethod
    def of(cls, residuals: Residuals, data: Input, unlabeled: Any) -> Encoder:
        """From the fit on the landmarks."""
        training, labels = residuals.training, residuals.training.labels
        tags, first = np.unique(_tags_of(residuals.z[labels.weights > 0]), return_index=True)
        rows, groups = Dealt(tags, labels.folds[labels.weights > 0][first]), {}
        if labels.groups is not None and data.group_names is not None:
            codes, first = np.unique(labels.groups, return_index=True)
            groups = dict(zip(data.group_names[codes], labels.folds[first], strict=True))
        target, link = training.evidence.target.without_rows(), training.link
        bounds = tame_range(training.evidence.seen.y) if target.kind == "regression" else None
        width = residuals.z.shape[1] + labels.values.shape[1] + 2
        reading = data.schema, training.projection, target, unlabeled, link
        return cls(*reading, rows, groups, bounds, width)

    def encode(self, centres: np.ndarray, halo: float, block: Block) -> Keyed:
        """A block's labelled rows as (z, encoded y, weight, fold), keyed by region."""
        weights = block_weights(block)
        if len(weights):
            y = self.target.like(block.y, self.unlabeled)
            weights = weights * y.labelled
            if self.bounds is not None:
                wild = ((y.y < self.bounds[0]) | (y.y > self.bounds[1])).any(axis=1) & (weights > 0)
                warn_of_wild(y, np.flatnonzero(wild), numbered=False)
                weights[wild] = 0
        if not (used := weights > 0).any():
            return no_rows(self.width)
        with threads(1):
            X = self.schema.metric_rows(self.schema.matrix(block.X))
            z = self.projection(X if used.all() else X[used], np.float32)
            points = z[:, : centres.shape[1]].astype(np.float64)
            index, margins = nearest_centres(points, centres, min(2, len(centres)))
        tags = _tags_of(z)
        if block.groups is None:
            folds = self.rows.fold_of(tags, tags % N_FOLDS)
        else:
            folds = self._group_folds(block)[used]
        values = np.c_[z, self.link.encode(y.y[used]), weights[used], folds]
        rows, choice = np.nonzero(margins <= halo)
        return index[rows, choice], tags[rows], values[rows]

    def _group_folds(self, block: Block) -> np.ndarray:
        """The landmarks' folds. A hash is even only over many groups, so serves the small rest."""
        names, groups = read_groups(block.groups, len(block.X))
        hashed = pd.util.hash_array(names.astype(str).astype(object)) % N_FOLDS
        return np.fromiter(map(self.groups.get, names, hashed, strict=True), np.int8)[groups]
