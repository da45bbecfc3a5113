"""The arguments of `fit` as aligned blocks, and the landmark rows drawn from them."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.array.utils import meta_from_array

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.lazy import Collection, is_lazy, stacked
from gdmaps.errors import InputError, Parameter
from gdmaps.inputs.matrix import as_weights
from gdmaps.inputs.ordering import MOST_CLASSES
from gdmaps.inputs.targets import labelled_values

CLASS_QUOTA = 200  # landmarks that a rare class gets, if it has the rows


@dataclass(frozen=True)
class Block:
    """Some rows, with their y, weights and groups, each of which may be None."""

    X: Any
    y: Any
    weights: Any
    groups: Any


def aligned(X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Block]:
    """Blocks whose fields are delayed, cut where X's rows are."""
    rows = Collection.of(X)
    if X.ndim != 2 or (rows.is_array and is_sparse(meta_from_array(X))):
        raise InputError(Parameter("X"), " must be a dense 2D Dask array, or a Dask data frame.")
    lengths = cache(rows.lengths)

    def cut(values: Any, name: str) -> list[Any]:
        if values is None:
            return [None] * len(rows.blocks)
        if is_lazy(values):
            given = Collection.of(values)
            if not (given.is_array or rows.is_array) and len(given.blocks) == len(rows.blocks):
                return given.blocks
            values = _with_known_chunks(given)
        else:
            values = da.from_array(np.asarray(values), chunks=-1)
        if len(values) != sum(lengths()):
            raise InputError(
                Parameter(name), f" has {len(values)} rows but X has {sum(lengths())}."
            )
        return Collection.of(values.rechunk({0: lengths()})).blocks

    others = cut(y, "y"), cut(sample_weight, "sample_weight"), cut(groups, "groups")
    return [Block(*fields) for fields in zip(rows.blocks, *others, strict=True)]


def _with_known_chunks(given: Collection) -> Any:
    """A Dask array of the same blocks."""
    if given.is_array and not np.isnan(given.whole.shape[0]):
        return given.whole
    arrays = [dask.delayed(np.asarray)(block) for block in given.blocks]
    return stacked(arrays, given.lengths(), np.asarray(given.header))


def draw_landmarks(blocks: list[Block], most: int, unlabeled: Any, seed: int) -> tuple[Block, int]:
    """About `most` random rows, more of rare classes, weighted back to the data's own mix.

    Also returns the number of labelled rows in all the blocks.
    """
    counts = dask.compute(
        *(dask.delayed(_count)(b.X if b.y is None else None, b.y, unlabeled) for b in blocks)
    )
    n, labelled = (sum(count[i] for count in counts) for i in (0, 1))
    sizes: Counter = Counter()
    for _, _, found in counts:
        sizes.update(found)
        if len(sizes) > MOST_CLASSES:
            sizes.clear()
            break
    quota = np.clip(most / (2 * max(1, len(sizes))), 20, CLASS_QUOTA)
    chances = (
        most / max(n, 1),
        most / (2 * max(labelled, 1)),
        {c: quota / s for c, s in sizes.items()},
    )
    drawn = dask.compute(
        *(dask.delayed(_draw)(b, unlabeled, chances, (seed, i)) for i, b in enumerate(blocks))
    )
    return Block(*map(_joined, zip(*drawn, strict=True))), labelled


def _count(X: Any, y: Any, unlabeled: Any) -> tuple[int, int, dict[Any, int]]:
    if y is None or not len(y):
        return len(X if y is None else y), 0, {}
    labelled, known = labelled_values(y, len(y), unlabeled)
    values, sizes = (
        part[: MOST_CLASSES + 1].tolist() for part in np.unique(known[:, 0], return_counts=True)
    )
    return len(y), int(labelled.sum()), dict(zip(values, sizes, strict=True))


def _draw(block: Block, unlabeled: Any, chances: tuple, seed: tuple[int, int]) -> tuple[Any, ...]:
    n, (of_any, of_labelled, of_class) = len(block.X), chances
    chance, weights = np.full(n, of_any), block_weights(block)
    if block.y is not None and n:
        labelled, known = labelled_values(block.y, n, unlabeled)
        rare = pd.Series(known[:, 0]).map(of_class).fillna(0).to_numpy(float)
        chance[labelled] = np.maximum(rare, max(of_any, of_labelled))
    rows = np.flatnonzero((np.random.default_rng(seed).random(n) < chance) & (weights > 0))
    fields = block.X, block.y, weights / np.minimum(chance, 1), block.groups
    return tuple(None if part is None else part.take(rows, axis=0) for part in fields)


def block_weights(block: Block) -> np.ndarray:
    """The block's checked sample weights, which within one block may all be 0."""
    if block.weights is not None and not np.any(block.weights):
        return np.zeros(len(block.X))
    return as_weights(block.weights, len(block.X))


def _joined(parts: tuple[Any, ...]) -> Any:
    if parts[0] is None:
        return None
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pd.concat(parts)
