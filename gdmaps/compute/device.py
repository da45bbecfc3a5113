"""Where an array lives, and the namespace and routines that go with it."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, Namespace, is_sparse
from gdmaps.compute.backend import Backend
from gdmaps.compute.threads import parallel, run_all, slices


def on_gpu(array: object) -> bool:
    """Whether the array is in GPU memory."""
    return type(array).__module__.startswith("cupy")


def device_of(array: object) -> str:
    """The name of the device that holds the array: "cpu" or "cuda"."""
    return "cuda" if on_gpu(array) else "cpu"


@cache
def backend_of(device: str) -> Backend:
    """The routines for "cpu" or "cuda". Importing them compiles nothing."""
    if device == "cuda":
        from gdmaps.compute import cuda

        return cuda
    from gdmaps.compute import cpu

    return cpu


def backend(array: Matrix) -> Backend:
    """The routines for the device that holds the array."""
    return backend_of(device_of(array))


def namespace_of(device: str) -> type[Namespace]:
    """NumPy for "cpu", and CuPy for "cuda"."""
    if device == "cuda":
        from gdmaps.compute.cuda import xp

        return cast("type[Namespace]", xp)
    return cast("type[Namespace]", np)


def namespace(array: Matrix) -> type[Namespace]:
    """NumPy or CuPy, whichever holds the array."""
    return namespace_of(device_of(array))


def to_host(array: Array) -> np.ndarray:
    """The array in main memory."""
    return cast("Any", array).get() if on_gpu(array) else array


def dense(rows: Matrix) -> Array:
    """A few rows of a dense or sparse matrix, as a dense array."""
    return rows.toarray() if is_sparse(rows) else rows


def blocks(array: Matrix, length: int, width: int) -> list[slice]:
    """Slices of `length` items, each of `width` elements, sized for the array's device."""
    return slices(length, backend(array).block_elements() // max(1, width))


def map_rows(task: Callable[[slice], Array], array: Matrix, width: int) -> Array:
    """Stack task(rows) over blocks of the array's rows; a row needs `width` working elements."""
    length = array.shape[0]
    parts = blocks(array, length, width)
    if len(parts) == 1:
        return task(parts[0])
    result: Array | None = None
    for rows, part in zip(parts, parallel(task, parts), strict=True):
        if result is None:
            result = namespace(part).empty((length, *part.shape[1:]), part.dtype)
        result[rows] = part
    assert result is not None
    return result


def batches(matrix: Matrix, outputs: int = 0) -> list[slice]:
    """Batches of new rows for one pass, small enough for dense Jacobians of that many outputs."""
    most = backend(matrix).BATCH_ROWS
    if outputs:
        most = min(most, 64 * most // (outputs * max(matrix.shape[1], min(outputs, 256))))
    return slices(matrix.shape[0], most)


def in_batches(task: Callable[[Matrix], Array], matrix: Matrix, outputs: int = 0) -> Array:
    """Stack the task's results for each of the `batches`."""
    parts = [task(matrix[rows]) for rows in batches(matrix, outputs)]
    return namespace(parts[0]).concatenate(parts)


def take_rows(matrix: Matrix, rows: Array) -> Matrix:
    """matrix[rows] for a dense or sparse matrix, threaded where that pays."""
    if is_sparse(matrix) or on_gpu(matrix):
        return matrix[rows]
    taken = np.empty((len(rows), matrix.shape[1]), matrix.dtype)

    def take(part: slice) -> None:
        taken[part] = matrix[rows[part]]

    run_all(take, blocks(matrix, *taken.shape))
    return taken
