"""Where an array lives, and the namespace and kernels that go with it."""

import importlib
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.threads import parallel, run_all, slices

Array: TypeAlias = Any  # a NumPy or CuPy array; also a SciPy CSR array where a docstring says so

CPU_BLOCK = 2**20  # elements in one task's largest temporary: a few of these stay in cache


def on_gpu(array: Array) -> bool:
    """Whether the array is in GPU memory."""
    return type(array).__module__.startswith("cupy")


def backend(device: str) -> Any:
    """The module of kernels for "cpu" or "cuda". Importing it compiles nothing."""
    return importlib.import_module(f"gdmaps.compute.{device}")


def kernels(array: Array) -> Any:
    """The module of kernels for the device that holds the array."""
    return backend("cuda" if on_gpu(array) else "cpu")


def namespace(array: Array) -> Any:
    """NumPy or CuPy, whichever holds the array."""
    return backend("cuda").xp if on_gpu(array) else np


def to_host(array: Array) -> Any:
    """The array in main memory."""
    return array.get() if on_gpu(array) else array


def dense(rows: Array) -> Array:
    """A few rows of a dense or sparse matrix, as a dense array."""
    return rows.toarray() if sp.issparse(rows) else rows


def blocks(array: Array, length: int, width: int) -> list[slice]:
    """Slices of `length` items, each of `width` elements, sized for the array's device."""
    elements = backend("cuda").block_elements() if on_gpu(array) else CPU_BLOCK
    return slices(length, elements // max(1, width))


def map_rows(task: Callable[[slice], Array], array: Array, width: int) -> Array:
    """Stack task(rows) over blocks of the array's rows; a row needs `width` working elements."""
    length = array.shape[0]
    parts = blocks(array, length, width)
    if len(parts) == 1:
        return task(parts[0])
    result: Array = None
    for rows, part in zip(parts, parallel(task, parts), strict=True):
        if result is None:
            result = namespace(part).empty((length, *part.shape[1:]), part.dtype)
        result[rows] = part
    return result


def take_rows(matrix: Array, rows: Array) -> Array:
    """matrix[rows] for a dense or sparse matrix, threaded where that pays."""
    if sp.issparse(matrix) or on_gpu(matrix):
        return matrix[rows]
    taken = np.empty((len(rows), matrix.shape[1]), matrix.dtype)

    def take(part: slice) -> None:
        taken[part] = matrix[rows[part]]

    run_all(take, blocks(matrix, *taken.shape))
    return taken
