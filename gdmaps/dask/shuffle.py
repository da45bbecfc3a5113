"""Regrouping rows of numbers by a key, with Dask's own shuffle."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

Keyed = tuple[np.ndarray, np.ndarray, np.ndarray]  # keys (n,), int64 tags (n,), values (n, width)


def no_rows(width: int) -> Keyed:
    """What a task returns if it has nothing to pass on."""
    return np.empty(0), np.empty(0), np.empty((0, width))


def frame_of(parts: Sequence[Any], width: int, dtype: Any) -> Any:
    """A Dask frame from delayed `Keyed`."""
    frames = [dask.delayed(_packed)(part, dtype) for part in parts]
    return dd.from_delayed(frames, _empty(width, dtype))


def regroup(frame: Any, count: int) -> Any:
    """The frame with partition i holding the rows whose key is i, for each i below `count`."""
    return frame.set_index("key", divisions=[*range(count), count - 1])


def each_group(frame: Any, task: Callable[..., Keyed], width: int, dtype: Any) -> Any:
    """The frame of task(key, tags, values) for each group of a regrouped frame."""
    run = partial(_run, task, width, dtype)
    return frame.map_partitions(run, meta=_empty(width, dtype), clear_divisions=True)


def _run(task: Callable[..., Keyed], width: int, dtype: Any, group: pd.DataFrame) -> pd.DataFrame:
    if group.empty:
        return _empty(width, dtype)
    return _packed(task(int(group.index[0]), *unpacked(group)), dtype)


def unpacked(group: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A group's tags and values, sorted by tag: the order in which they arrived is chance."""
    order = np.argsort(group["tag"].to_numpy(), kind="stable")
    return group["tag"].to_numpy()[order], group.drop(columns="tag").to_numpy()[order]


def _packed(rows: Keyed, dtype: Any) -> pd.DataFrame:
    keys, tags, values = rows
    frame = pd.DataFrame(values.astype(dtype, copy=False)).rename(columns=str)
    return frame.assign(key=keys.astype(np.int64), tag=tags.astype(np.int64))


def _empty(width: int, dtype: Any) -> pd.DataFrame:
    return _packed(no_rows(width), dtype)
