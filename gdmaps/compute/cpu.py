"""The `Backend` of the CPU."""

import ctypes
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from numba.cpython.unsafe import numbers
from numba.extending import get_cython_function_address

from gdmaps.compute import cpu_pairs, memory
from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.backend import Ends, Linear
from gdmaps.compute.compiling import compiled
from gdmaps.compute.threads import run_all, slices, thread_count

trailing_zeros: Any = numbers.trailing_zeros

CPU_BLOCK = 2**20  # a few temporaries of this many elements stay in cache
BATCH_ROWS = 2**16
TILE_ROWS = 320
SCREEN_SLACK = 1e-5  # relative error allowed for in a float32 matrix product
EDGE_BATCH = 64

fold_pairs, shared_bits = cpu_pairs.fold_pairs, cpu_pairs.shared_bits


def block_elements() -> int:
    return CPU_BLOCK


def csr(contents: Any, shape: tuple[int, int] | None = None) -> Sparse:
    return scipy.sparse.csr_array(contents, shape)


def require_memory(needs: dict[str, float]) -> None:
    memory.require(needs)


@cache
def _lapack(name: str) -> Callable[..., None]:
    """A LAPACK routine through ctypes, which unlike scipy.linalg.lapack releases the GIL."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)


@compiled
def _mirror(matrix: Array) -> None:
    """Copy the upper triangle into the lower, in strips that stay in cache."""
    for strip in range(0, len(matrix), 16):
        for i in range(strip, len(matrix)):
            for j in range(strip, min(strip + 16, i)):
                matrix[i, j] = matrix[j, i]


def invert_positive(matrices: Array) -> Array | None:
    inverses = np.array(matrices, order="C")
    prefix = "s" if inverses.dtype == np.float32 else "d"
    size, status = ctypes.byref(ctypes.c_int(inverses.shape[1])), ctypes.c_int(0)
    for matrix in inverses:
        for routine in ("potrf", "potri"):
            _lapack(prefix + routine)(b"L", size, matrix.ctypes.data, size, ctypes.byref(status))
            if status.value:
                return None
        _mirror(matrix)
    return inverses


@compiled
def warp_values(
    values: Array, columns: Array, knots: Array, heights: Array, tails: Array, out: Array
) -> None:
    last = knots.shape[1] - 1
    for i in range(values.shape[0]):
        for e in range(values.shape[1]):
            j, x = columns[e], values[i, e]
            if x > knots[j, last]:
                excess = (x - knots[j, last]) / tails[j, 1]
                out[i, e] = heights[j, last] + tails[j, 0] * np.log1p(excess)
            elif x < knots[j, 0]:
                excess = (knots[j, 0] - x) / tails[j, 1]
                out[i, e] = heights[j, 0] - tails[j, 0] * np.log1p(excess)
            else:
                b = 0
                for k in range(1, last):
                    b += x > knots[j, k]
                share = (x - knots[j, b]) / max(knots[j, b + 1] - knots[j, b], 1e-300)
                out[i, e] = heights[j, b] + share * (heights[j, b + 1] - heights[j, b])


@numba.njit(inline="always")
def _within(products: Array, i: int, norms: Array, start: int, limit: float) -> Any:
    """A bit for each of the 32 sums from `start` that is within the limit.

    The loop has no branch, so the compiler turns it into vector instructions.
    """
    bits, first = np.uint32(0), np.uint64(start)
    for j in range(np.uint64(min(32, len(norms) - start))):
        near = products[i, first + j] + norms[first + j] <= limit
        bits = np.uint32(bits | np.uint32(np.uint32(near) << np.uint32(j)))
    return np.int64(bits)


@compiled
def keep_least(products: Array, norms: Array, index: Array, costs: Array) -> None:
    last = index.shape[1] - 1
    for i in range(len(products)):
        for start in range(0, len(norms), 32):
            bits = _within(products, i, norms, start, costs[i, last])
            while bits:
                j, bits = start + trailing_zeros(bits), bits & (bits - 1)
                cost, at = products[i, j] + norms[j], last
                if cost < costs[i, last]:
                    while at > 0 and costs[i, at - 1] > cost:
                        costs[i, at], index[i, at] = costs[i, at - 1], index[i, at - 1]
                        at -= 1
                    costs[i, at], index[i, at] = cost, j


def squared_lengths(vectors: Array) -> Array:
    return np.einsum("...r,...r->...", vectors, vectors)


def sum_by(index: Array, rows: Array, count: int) -> Array:
    ones, starts = np.ones(len(rows), rows.dtype), np.arange(len(rows) + 1)
    return scipy.sparse.csc_array((ones, index, starts), shape=(count, len(rows))) @ rows


@compiled
def add_rows(rows: Array, parts: Array, total: Array) -> None:
    for i in range(len(rows)):
        for c in range(parts.shape[1]):
            total[rows[i], c] += parts[i, c]


@compiled
def _keep_nearest(
    products: Array,
    norms: Array,
    queries: Array,
    rows: Array,
    own: Array,
    block: Array,
    ids: Array,
    index: Array,
    squares: Array,
) -> None:
    """Merge a block of points into the rows' lists of nearest ones.

    The matrix product only screens: a point that it cannot rule out gets an exact distance.
    """
    last = index.shape[1] - 1
    bound = np.empty(1, products.dtype)
    for slot in range(len(rows)):
        i, length = rows[slot], 0.0
        for c in range(queries.shape[1]):
            length += np.float64(queries[i, c]) ** 2
        length *= 1 - SCREEN_SLACK
        bound[0] = squares[i, last] - length
        for start in range(0, len(ids), 32):
            bits = _within(products, slot, norms, start, bound[0])
            while bits:
                j, bits = start + trailing_zeros(bits), bits & (bits - 1)
                if products[slot, j] + norms[j] > bound[0] or ids[j] == own[i]:
                    continue
                square = 0.0
                for c in range(queries.shape[1]):
                    square += (np.float64(queries[i, c]) - block[j, c]) ** 2
                at = last + 1
                while at > 0 and (square, ids[j]) < (squares[i, at - 1], index[i, at - 1]):
                    at -= 1
                    if at < last:
                        squares[i, at + 1], index[i, at + 1] = squares[i, at], index[i, at]
                if at <= last:
                    squares[i, at], index[i, at] = square, ids[j]
                    bound[0] = squares[i, last] - length


def scan_lists(
    queries: Array,
    own: Array,
    lists: Array,
    points: Array,
    members: Array,
    bounds: Array,
    index: Array,
    squares: Array,
) -> None:

    def scan(task: Array) -> None:
        wanted = lists[task].ravel()
        order = np.argsort(wanted, kind="stable")
        names, starts = np.unique(wanted[order], return_index=True)
        askers = np.split(task[order // lists.shape[1]], starts[1:])
        for name, asking in zip(names, askers, strict=True):
            for start in range(bounds[name], bounds[name + 1], 2048):
                ids = members[start : min(start + 2048, bounds[name + 1])]
                block = points.take(ids, axis=0)
                norms = squared_lengths(block) * (1 - SCREEN_SLACK)
                across = -2 * block.T
                for part in slices(len(asking), 2**18 // len(ids)):
                    rows = asking[part]
                    products = queries.take(rows, axis=0) @ across
                    _keep_nearest(products, norms, queries, rows, own, block, ids, index, squares)

    pairs = lists.shape[1] * len(points) // (len(bounds) - 1)
    share = -(-len(queries) // (2 * thread_count()))
    by_home = np.argsort(lists[:, 0], kind="stable")
    run_all(scan, [by_home[s] for s in slices(len(queries), min(2**27 // pairs, max(share, 128)))])


@compiled
def squared_steps(a: Array, b: Array, index: Array, width: int, out: Array) -> None:
    for i in range(index.shape[0]):
        for e in range(index.shape[1]):
            j, total = index[i, e], 0.0
            for c in range(width):
                total += (np.float64(b[j, c]) - a[i, c]) ** 2
            out[i, e] = total


@compiled
def trapezoid_rises(a: Array, at_a: Array, b: Array, at_b: Array, index: Array, out: Array) -> None:
    for i in range(index.shape[0]):
        for e in range(index.shape[1]):
            j, total = index[i, e], 0.0
            for output in range(at_a.shape[1]):
                rise = 0.0
                for c in range(a.shape[1]):
                    rise += (at_a[i, output, c] + at_b[j, output, c]) * (b[j, c] - a[i, c])
                total += rise * rise / 4
            out[i, e] = total


@compiled
def steepest_rises(a: Ends, b: Ends, index: Array, out: Array) -> None:
    (za, fa, ua, va), (zb, fb, ub, vb) = a, b
    for i in range(index.shape[0]):
        for e in range(index.shape[1]):
            j, here, there, total = index[i, e], 0.0, 0.0, 0.0
            for c in range(za.shape[1]):
                step = np.float64(zb[j, c]) - za[i, c]
                here += va[i, c] * step
                there += vb[j, c] * step
            for c in range(fa.shape[1]):
                step = np.float64(fb[j, c]) - fa[i, c]
                here -= ua[i, c] * step
                there -= ub[j, c] * step
            for c in range(fa.shape[1]):
                step = np.float64(fb[j, c]) - fa[i, c]
                total += (step + (here * ua[i, c] + there * ub[j, c]) / 2) ** 2
            out[i, e] = total


def components(graph: Sparse) -> tuple[int, Array]:
    # On a symmetric graph strong components are the pieces, and need no transpose.
    return scipy.sparse.csgraph.connected_components(graph, connection="strong")


def entry_rows(matrix: Sparse) -> Array:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


@compiled
def _multiply(starts: Array, columns: Array, weights: Array, vector: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += weights[e] * vector[np.uint32(columns[e])]
        out[i] = total


def multiplier(matrix: Sparse) -> Linear:
    n, starts, entries = matrix.shape[0], matrix.indptr, (matrix.indices, matrix.data)
    strips = slices(n, n if matrix.nnz < 2**18 else -(-n // thread_count()))

    def multiply(vector: Array) -> Array:
        out, vector = np.empty(n, matrix.dtype), np.ascontiguousarray(vector)
        run_all(lambda r: _multiply(starts[r.start :], *entries, vector, out[r]), strips)
        return out

    return multiply


def resolvent(matrix: Sparse, shift: float) -> Linear | None:
    n, order = matrix.shape[0], scipy.sparse.csgraph.reverse_cuthill_mckee(matrix, True)
    place = np.argsort(order)
    band = float(np.abs(place[entry_rows(matrix)] - place[matrix.indices]).max())
    if n * band**2 > 2e10 or n * band > 1e8:
        return None
    shifted = ((1 + shift) * scipy.sparse.eye_array(n) - matrix).tocsc()
    options: dict[str, Any] = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    solve = scipy.sparse.linalg.splu(shifted, "MMD_AT_PLUS_A", **options).solve
    return lambda vector: shift * solve(vector)


def largest_eigenpairs(
    product: Linear, k: int, start: Array, tolerance: float, hasty: bool
) -> tuple[Array, Array]:
    n, linalg = len(start), scipy.sparse.linalg
    operator = linalg.LinearOperator((n, n), product, dtype=np.float64)
    # From SciPy 1.17, restarts draw from `rng`.
    seeded = {"rng": 0} if "rng" in inspect.signature(linalg.eigsh).parameters else {}
    options: dict[str, Any] = {
        "ncv": min(n, max(2 * k + 1, k + 16)),
        "maxiter": 60 if hasty else 2000,
        **seeded,
    }
    return linalg.eigsh(operator, k, which="LA", v0=start, tol=tolerance, **options)


@compiled
def _forces(
    axes: tuple[Array, ...],
    graph: tuple[Array, Array, Array],
    rows: tuple[int, int],
    shift: int,
    window: int,
    window_rows: int,
    out: Array,
) -> None:
    starts, columns, weights = graph
    n, dims = len(starts) - 1, len(axes)
    near, far = np.empty((dims, EDGE_BATCH), np.float32), np.empty(window, np.float32)
    closeness, one = np.empty(EDGE_BATCH, np.float32), np.float32(1)
    for i in range(rows[0], rows[1]):
        first = (shift + i // window_rows * window) % (n - window + 1)
        total = np.float32(0)
        for j in range(window):
            square = one
            for d in range(dims):
                square += (axes[d][i] - axes[d][np.uint64(first + j)]) ** 2
            far[j] = one / square
            total += far[j]
        out[2 * dims, i] = total
        for d in range(dims):
            here, others, push = axes[d][i], axes[d][first : first + window], np.float32(0)
            for j in range(window):
                push += far[j] * far[j] * (here - others[j])
            out[d, i], out[dims + d, i] = 0, push
        for begin in range(starts[i], starts[i + 1], EDGE_BATCH):
            count = min(EDGE_BATCH, starts[i + 1] - begin)
            for e in range(count):
                other, square = np.uint32(columns[np.uint64(begin + e)]), one
                for d in range(dims):
                    near[d, e] = axes[d][other] - axes[d][i]
                    square += near[d, e] * near[d, e]
                closeness[e] = weights[np.uint64(begin + e)] / square
            for d in range(dims):
                pull = np.float32(0)
                for e in range(count):
                    pull += closeness[e] * near[d, e]
                out[d, i] += pull


def layout_forces(
    points: Array, graph: Sparse, shift: int, window: int, window_rows: int, out: Array
) -> None:
    axes, edges, n = tuple(points), (graph.indptr, graph.indices, graph.data), points.shape[1]
    parts = slices(n, min(2**16, max(1024, -(-n // thread_count()))))
    run_all(
        lambda r: _forces(axes, edges, (r.start, r.stop), shift, window, window_rows, out), parts
    )
