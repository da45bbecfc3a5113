"""Dask collections as lists of row blocks, and back. Dask is imported only once one is in hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return hasattr(X, "__dask_graph__") and X.__dask_graph__() is not None


def is_array(X: Any) -> bool:
    """Whether a Dask collection is an array, and not a frame or series."""
    return hasattr(X, "chunks")


def row_blocks(X: Any) -> list[Any]:
    """One delayed array or frame for each block of whole rows."""
    if not is_array(X):
        return list(X.to_delayed())
    return list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel())


def assemble(X: Any, results: Sequence[Any], like: np.ndarray, names: Sequence[str] | None) -> Any:
    """Delayed arrays, one for each of X's row blocks, as the kind of collection that X is."""
    import dask.array as da
    from dask import delayed

    if is_array(X) or like.ndim > 2:
        lengths = X.chunks[0] if is_array(X) else [np.nan] * len(results)
        shapes = [(length, *like.shape[1:]) for length in lengths]
        return da.concatenate(
            [
                da.from_delayed(r, shape, meta=like[:0])
                for r, shape in zip(results, shapes, strict=True)
            ]
        )
    import dask.dataframe as dd

    indexes = [block.index for block in X.to_delayed()]
    frames = [delayed(_framed)(r, i, names) for r, i in zip(results, indexes, strict=True)]
    meta = _framed(like[:0], X._meta.index, names)
    return dd.from_delayed(frames, meta, X.divisions if X.known_divisions else None)


def _framed(values: np.ndarray, index: Any, names: Sequence[str] | None) -> Any:
    import pandas as pd

    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index, names)
