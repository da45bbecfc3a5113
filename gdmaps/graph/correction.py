"""Batches taken out of the two parts of a lifted point: the geometry, and the field's values."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import namespace, to_host
from gdmaps.gradients.field import Field
from gdmaps.graph.aligning import align
from gdmaps.graph.offsets import Offsets
from gdmaps.inputs.labels import N_FOLDS

LEVEL_ROWS = 20.0  # labelled rows at which half of a batch's level is believed


@dataclass(frozen=True)
class Correction:
    """In main memory. The offsets are of the points (x, gain * f), where f is less its level.

    levels : (batches, lifted values) what the field adds to every row of a batch
    batches : each distinct row's batch, which a new row takes from the nearest
    """

    offsets: Offsets
    gain: float
    levels: np.ndarray
    batches: np.ndarray

    @classmethod
    def fit(
        cls, x: Array, field: Field | None, gain: float, batches: np.ndarray, count: int
    ) -> tuple[Correction, Array, Array]:
        """For the distinct rows, which lie at x; and their corrected x and f."""
        f, levels = np.zeros((len(x), 0)), np.zeros((count, 0))
        if field is not None:
            f, levels = _levelled(field, batches, count)
        points = _joined(x, gain * f)
        offsets = align(points, batches, count, x.shape[1])
        return cls(offsets, gain, levels, batches), *_parted(offsets, points, batches, x, f)

    def __call__(self, x: Array, f: Array, nearest: Array) -> tuple[Array, Array]:
        """The corrected x and f of new rows, with these nearest distinct rows."""
        batches = self.batches[to_host(nearest)]
        level = to_host(f) - self.levels[batches]
        return _parted(self.offsets, _joined(x, self.gain * level), batches, x, level)

    def for_batch(self, batch: int) -> Correction:
        """For rows that are all of this batch."""
        return replace(self, batches=np.broadcast_to(batch, self.batches.shape))


def _joined(x: Array, values: np.ndarray) -> np.ndarray:
    return np.concatenate([to_host(x), values], axis=1, dtype=x.dtype)


def _parted(
    offsets: Offsets, points: np.ndarray, batches: np.ndarray, like: Array, f: np.ndarray
) -> tuple[Array, Array]:
    xp, moved = namespace(like), offsets.removed(points, batches)[:, : offsets.width]
    return xp.ascontiguousarray(xp.asarray(moved)), xp.asarray(f)


def _levelled(field: Field, batches: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows' lifted values less their batch's level, and those levels.

    Where the target is commoner in one batch, the field learns to know that batch. The level is
    what its values exceed those of other batches by at the same label. A row's own label has no
    part in the level that it loses, and a batch that was left out whole has none.
    """
    f, folds = to_host(field.lifted()).astype(np.float64), to_host(field.folds)
    rows = np.flatnonzero(to_host(field.labelled))
    own, y = batches[rows], to_host(field.means)[rows, : f.shape[1]].astype(np.float64)
    sizes = np.bincount(own, minlength=count)[:, None]
    within = y - (sum_by(own, y, count) / sizes.clip(1))[own]
    slope = np.linalg.solve(within.T @ within + np.eye(y.shape[1]), within.T @ f[rows])
    excess = f[rows] - y @ slope
    excess -= excess.mean(axis=0)
    pairs = np.unique(own * N_FOLDS + folds[rows]) // N_FOLDS
    excess *= (np.bincount(pairs, minlength=count) > 1)[own, None]
    levels = sum_by(own, excess, count) / (sizes + LEVEL_ROWS)
    f -= levels[batches]
    f[rows] += excess / (sizes + LEVEL_ROWS)[own]
    return f, levels
