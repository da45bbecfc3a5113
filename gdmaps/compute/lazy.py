"""Dask collections as lists of row blocks, and back. Dask is imported only once one is in hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return hasattr(X, "__dask_graph__") and X.__dask_graph__() is not None


@dataclass(frozen=True)
class Collection:
    """A Dask array, frame or series, and one delayed object for each block of whole rows."""

    whole: Any
    blocks: list[Any]

    @classmethod
    def of(cls, X: Any) -> Collection:
        """Cut X where its own chunks or partitions end."""
        if hasattr(X, "chunks"):
            return cls(X, list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel()))
        # Dask's optimizer would fuse the partitions of a narrow read, and give X and y from one
        # merge a shuffle each. Without it they keep their partitions, and share their tasks.
        return cls(X, list(X.to_delayed(optimize_graph=False)))

    @property
    def is_array(self) -> bool:
        """Whether it is an array, and not a frame or series."""
        return hasattr(self.whole, "chunks")

    @property
    def header(self) -> Any:
        """An object in memory with the same columns, and no rows."""
        if self.is_array:
            return np.empty((0, *self.whole.shape[1:]))
        from dask.dataframe.utils import make_meta

        return make_meta(self.whole)

    def lengths(self) -> tuple[int, ...]:
        """The rows in each block. Unless an array's chunks tell, this computes the blocks."""
        import dask

        if self.is_array and not np.isnan(self.whole.shape[0]):
            return self.whole.chunks[0]
        return dask.compute(*map(dask.delayed(len), self.blocks))

    def assemble(self, results: Sequence[Any], like: np.ndarray, names: Any) -> Any:
        """Delayed arrays, one for each block, as this kind of collection."""
        from dask import delayed

        if self.is_array or like.ndim > 2:
            lengths = self.whole.chunks[0] if self.is_array else [np.nan] * len(results)
            return stacked(results, lengths, like)
        import dask.dataframe as dd

        pairs = zip(results, self.blocks, strict=True)
        frames = [delayed(_framed)(result, block.index, names) for result, block in pairs]
        divisions = self.whole.divisions if self.whole.known_divisions else None
        return dd.from_delayed(frames, _framed(like[:0], self.header.index, names), divisions)


def stacked(blocks: Sequence[Any], lengths: Sequence[float], like: np.ndarray) -> Any:
    """One Dask array from delayed ones of these lengths, whose rows are as those of `like`."""
    import dask.array as da

    return da.concatenate([
        da.from_delayed(block, (length, *like.shape[1:]), meta=like[:0])
        for block, length in zip(blocks, lengths, strict=True)
    ])  # fmt: skip


def _framed(values: np.ndarray, index: Any, names: Any) -> Any:
    import pandas as pd

    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index, names)
