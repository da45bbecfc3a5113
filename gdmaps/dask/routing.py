"""Running a fitted model on all the rows, sent to the tasks that hold their regions."""

import uuid
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import dask
import numpy as np

from gdmaps.compute.device import dense
from gdmaps.compute.lazy import Collection
from gdmaps.compute.threads import threads
from gdmaps.dask.blocks import Block, block_weights
from gdmaps.dask.regions import Regions
from gdmaps.dask.shuffle import Keyed, each_group, frame_of, no_rows, regroup, unpacked
from gdmaps.dask.store import Store
from gdmaps.gradients.scales import Scales
from gdmaps.model.fitted import FittedModel, Question
from gdmaps.model.subspace import MOST_CLASSES, Subspace

POSITION_BITS = 32  # a row's tag is its block's number, shifted by this, plus its position


@dataclass(frozen=True)
class Handle:
    """A fitted model in a store: small enough to go in every task."""

    store: Store
    name: str
    width: int
    regions: Regions | None

    @classmethod
    def of(cls, model: FittedModel[Any], store: Store) -> Handle:
        """Put the model in the store."""
        store.put(name := f"model-{uuid.uuid4().hex}", model)
        regressor = model.predictor and model.predictor.field.regressor
        cells = regressor.cells if isinstance(regressor, Scales) else None
        regions = cells if isinstance(cells, Regions) and len(cells.centres) > 1 else None
        return cls(store, name, len(model.space.spread), regions)

    def model(self) -> FittedModel[Any]:
        """Read it back."""
        return self.store.get(self.name)

    def by_region(self, blocks: list[Block], dtype: Any, unlabeled: Any = None) -> Any:
        """A frame of (row, weight), in groups of about a block's size within one region."""
        regions = len(self.regions.centres) if self.regions else 1
        repeats = -(-len(blocks) // regions)
        key = dask.delayed(partial(self._key, repeats, unlabeled), name="key")
        parts = [key(block, number) for number, block in enumerate(blocks)]
        return regroup(frame_of(parts, self.width + 1, dtype), regions * repeats)

    def answer_block(self, question: Question, block: Any, like: np.ndarray) -> np.ndarray:
        """The answer for a block of the caller's rows."""
        return self.model().answer_block(question, block, like)

    def answer_group(
        self, question: Question, key: int, tags: np.ndarray, values: np.ndarray
    ) -> Keyed:
        """The answer for a group of `by_region`, keyed by the block that each row came from."""
        with threads(1):
            answers = question(self.model(), values[:, :-1])
        return tags >> POSITION_BITS, tags, answers.reshape(len(tags), -1)

    def gram(self, key: int, tags: np.ndarray, values: np.ndarray) -> Keyed:
        """One row: the weighted sum of JᵀJ per deviation, then the sum of the weights."""
        predictor, values = self.model().supervised(), values[values[:, -1] > 0]
        total = np.zeros((predictor.space.schema.shown,) * 2)
        if len(values):
            with threads(1):
                for part in predictor.weighted_gradients(
                    values[:, :-1], values[:, -1], MOST_CLASSES
                ):
                    total += part.T @ part
        return np.array([key]), np.array([key]), np.r_[total.ravel(), values[:, -1].sum()][None]

    def _key(self, repeats: int, unlabeled: Any, block: Block, number: int) -> Keyed:
        model, weights, n = self.model(), block_weights(block), len(block.X)
        if not n:
            return no_rows(self.width + 1)
        matrix, home = dense(model.space.read(block.X)), np.zeros(n, int)
        if block.y is not None:
            weights = weights * model.supervised().target.like(block.y, unlabeled).labelled
        if self.regions:
            with threads(1):
                X = model.space.schema.metric_rows(matrix)
                home = self.regions.home(model.supervised().field.projection(X))
        values = np.c_[matrix, weights.astype(matrix.dtype)]
        return home * repeats + number % repeats, (number << POSITION_BITS) + np.arange(n), values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionalModel(FittedModel[Any]):
    """The landmarks' model, with its copy in a store, and the collection that it was fitted on."""

    handle: Handle
    rows: Any

    def landmarks(self) -> FittedModel[Any]:
        """The same model, as one machine has it."""
        return FittedModel(**{part.name: vars(self)[part.name] for part in fields(FittedModel)})

    def answer_blocks(self, question: Question, X: Collection, like: np.ndarray) -> list[Any]:
        """Send the rows to their regions and the answers back, so that a task reads one region."""
        handle = self.handle
        linear = question is FittedModel.transform and isinstance(self.view, Subspace)
        if linear or handle.regions is None:
            return [dask.delayed(handle.answer_block)(question, block, like) for block in X.blocks]
        single = X.is_array and X.whole.dtype == np.float32
        blocks = [Block(part, None, None, None) for part in X.blocks]
        frame = handle.by_region(blocks, np.float32 if single else np.float64)
        frame = each_group(frame, partial(handle.answer_group, question), like[0].size, np.float64)
        groups = regroup(frame, len(blocks)).to_delayed()
        return [dask.delayed(_in_order)(group, like.shape[1:]) for group in groups]


def _in_order(group: Any, shape: tuple[int, ...]) -> np.ndarray:
    return unpacked(group)[1].reshape(-1, *shape)
