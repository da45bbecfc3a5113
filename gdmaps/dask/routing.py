"""Running a fitted model on all the rows, sent to the tasks that hold their regions."""

import copy
import uuid
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np

from gdmaps.compute.threads import threads
from gdmaps.dask.blocks import Block, block_weights
from gdmaps.dask.regions import Regions
from gdmaps.dask.shuffle import Rows, frame_of, regroup
from gdmaps.dask.store import Store

POSITION_BITS = 32  # a row's tag is its block's number, shifted by this, plus its position


@dataclass(frozen=True)
class Handle:
    """A one-machine model in a store: small enough to go in every task."""

    store: Store
    name: str
    width: int
    regions: int

    @classmethod
    def of(cls, model: Any, store: Store) -> "Handle":
        serial, name = copy.copy(model).set_params(n_jobs=1), f"model-{uuid.uuid4().hex}"
        store.put(name, serial)
        field = model._field and model._field.model
        return cls(
            store, name, len(model._spread), len(field.centres) if isinstance(field, Regions) else 1
        )

    def by_region(self, blocks: list[Block], dtype: Any) -> Any:
        """A frame of (row, weight), in groups of about a block's size within one region."""
        repeats = -(-len(blocks) // self.regions)
        parts = [dask.delayed(self._key)(block, i, repeats) for i, block in enumerate(blocks)]
        return regroup(frame_of(parts, self.width + 1, dtype), self.regions * repeats)

    def answer(self, task: str, key: int, tags: np.ndarray, values: np.ndarray) -> Rows:
        """The task's results, keyed by the block that each row came from."""
        results = getattr(self.store.get(self.name), task)(values[:, :-1])
        return tags >> POSITION_BITS, tags, results.reshape(len(tags), -1)

    def gram(self, key: int, tags: np.ndarray, values: np.ndarray) -> Rows:
        """One row: the weighted sum of JᵀJ per deviation, then the sum of the weights."""
        model, values = self.store.get(self.name), values[values[:, -1] > 0]
        total = np.zeros((self.width, self.width))
        with threads(1):
            for block in model._gradient_rows(values[:, :-1], values[:, -1]) if len(values) else ():
                total += block.T @ block
        return np.array([key]), np.array([key]), np.r_[total.ravel(), values[:, -1].sum()][None]

    def _key(self, block: Block, number: int, repeats: int) -> Rows:
        model, weights, n = self.store.get(self.name), block_weights(block), len(block.X)
        if not n:
            return np.empty(0), np.empty(0), np.empty((0, self.width + 1))
        matrix, home = model._read_new(block.X), np.zeros(n, int)
        if block.y is not None:
            weights = weights * model._target().like(block.y, model.unlabeled).labelled
        if self.regions > 1:
            with threads(1):
                home = model._field.model.home(
                    model._field.projection(model._schema.metric_rows(matrix))
                )
        values = np.c_[matrix, weights.astype(matrix.dtype)]
        return home * repeats + number % repeats, (number << POSITION_BITS) + np.arange(n), values
