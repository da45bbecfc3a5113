"""The `Backend` of the GPU, on CuPy and routines.cu."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence

from gdmaps.compute import memory
from gdmaps.compute.arrays import Array, Matrix, Sparse
from gdmaps.compute.backend import TERMS, Ends, Linear, Term

try:
    import cupy as xp
    import cupyx
    from cupyx.scipy.linalg import solve_triangular
    from cupyx.scipy.sparse import csr_matrix
    from cupyx.scipy.sparse.linalg import LinearOperator, eigsh
except ImportError as error:
    raise ImportError(
        "device='cuda' needs an NVIDIA GPU and CuPy: install gdmaps[gpu], or use device='cpu'."
    ) from error
if not xp.cuda.is_available():
    raise RuntimeError("device='cuda' was asked for, but CuPy finds no GPU. Use device='cpu'.")


BATCH_ROWS = 2**18
TILE_ROWS = 256
THREADS = 256
C_TYPES = {"f": "float", "d": "double", "i": "int", "B": "unsigned char"}


def _free_bytes() -> int:
    return int(xp.cuda.Device().mem_info[0] + xp.get_default_memory_pool().free_bytes())


def block_elements() -> int:
    # A power of two, so that it seldom changes.
    return 2 ** min(30, max(20, _free_bytes().bit_length() - 7))


def csr(contents: Any, shape: tuple[int, int] | None = None) -> Sparse:
    return csr_matrix(contents, shape)


def require_memory(needs: dict[str, float]) -> None:
    memory.require(needs, _free_bytes)


@cache
def _function(name: str) -> Any:
    source = files("gdmaps.compute").joinpath("routines.cu").read_text(encoding="utf-8")
    return xp.RawModule(code=source, name_expressions=[name]).get_function(name)


def _launch(name: str, variant: tuple[Any, ...], threads: int, *arguments: Any) -> None:
    """Run name<variant>, where an array stands for its type. Outputs must be contiguous."""
    types = ",".join(str(v) if isinstance(v, int) else C_TYPES[v.dtype.char] for v in variant)
    passed = [xp.ascontiguousarray(a) if hasattr(a, "data") and a.ndim else np.int64(a)
              for a in arguments]  # fmt: skip
    _function(f"{name}<{types}>")((-(-threads // THREADS) or 1,), (THREADS,), tuple(passed))


def invert_positive(matrices: Array) -> Array | None:
    try:
        with cupyx.errstate(linalg="raise"):
            lower = xp.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return None
    identity = xp.broadcast_to(xp.eye(lower.shape[1], dtype=lower.dtype), lower.shape)
    half = solve_triangular(lower, identity, lower=True)
    return half.swapaxes(1, 2) @ half


def warp_values(
    values: Array, columns: Array, knots: Array, heights: Array, tails: Array, out: Array
) -> None:
    sizes = (values.size, values.shape[1], knots.shape[1])
    _launch("warp_values", (out,), out.size, *sizes, values, columns, knots, heights, tails, out)


def keep_least(products: Array, norms: Array, index: Array, costs: Array) -> None:
    sizes = (*products.shape, index.shape[1])
    _launch("keep_least", (costs,), 32 * len(index), *sizes, products, norms, index, costs)


def squared_lengths(vectors: Array) -> Array:
    return (vectors * vectors).sum(axis=-1)


def sum_by(index: Array, rows: Array, count: int) -> Array:
    order, out = xp.argsort(index), xp.empty((count, rows.shape[1]), rows.dtype)
    bounds = xp.searchsorted(index[order], xp.arange(count + 1))
    _launch("sum_by", (out,), out.size, out.size, rows.shape[1], order, bounds, rows, out)
    return out


def add_rows(rows: Array, parts: Array, total: Array) -> None:
    total += sum_by(rows, parts, len(total))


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
    sizes = (*queries.shape, len(points), lists.shape[1], index.shape[1])
    asked = (xp.argsort(lists[:, 0]), queries, own, lists)
    held = (points[members].T, members, bounds.astype(np.int64))
    _launch("scan_lists", (points,), 32 * len(queries), *sizes, *asked, *held, index, squares)


def squared_steps(a: Array, b: Array, index: Array, width: int, out: Array) -> None:
    sizes = (out.size, out.shape[1], width, a.shape[1])
    _launch("squared_steps", (a, b), out.size, *sizes, a, b, index, out)


def fold_pairs(term: Term, a: Matrix, b: Matrix, index: Array, out: Array) -> None:
    sizes = (out.size, out.shape[1], a.shape[1])
    _launch("fold_pairs", (a, b, TERMS.index(term)), 32 * out.size, *sizes, a, b, index, out)


def shared_bits(a: Array, b: Array, index: Array, out: Array) -> None:
    sizes = (out.size, out.shape[1], a.shape[1])
    _launch("shared_bits", (index,), out.size, *sizes, a, b, index, out)


def trapezoid_rises(a: Array, at_a: Array, b: Array, at_b: Array, index: Array, out: Array) -> None:
    sizes = (out.size, out.shape[1], *at_a.shape[1:])
    _launch("trapezoid_rises", (a,), out.size, *sizes, a, at_a, b, at_b, index, out)


def steepest_rises(a: Ends, b: Ends, index: Array, out: Array) -> None:
    sizes = (out.size, out.shape[1], a[0].shape[1], a[1].shape[1])
    _launch("steepest_rises", (a[0], b[0]), out.size, *sizes, *a, *b, index, out)


def components(graph: Sparse) -> tuple[int, Array]:
    n = graph.shape[0]
    labels = xp.arange(n, dtype=np.int32)
    while True:
        lower = labels.copy()
        _launch("components", (labels,), n, n, graph.indptr, graph.indices, labels, lower)
        for _ in range(4):
            lower = lower[lower]
        if (lower == labels).all():
            roots, piece = xp.unique(labels, return_inverse=True)
            return len(roots), piece
        labels = lower


def entry_rows(matrix: Sparse) -> Array:
    return xp.searchsorted(matrix.indptr, xp.arange(matrix.nnz, dtype=np.int32), side="right") - 1


def multiplier(matrix: Sparse) -> Linear:
    n, entries = matrix.shape[0], (matrix.indptr, matrix.indices, matrix.data)
    lanes = 8 if matrix.nnz < 256 * n else THREADS

    def multiply(vector: Array) -> Array:
        out = xp.empty(n, matrix.dtype)
        _launch("multiplier", (out, lanes), lanes * n, n, *entries, vector, out)
        return out

    return multiply


def resolvent(matrix: Sparse, shift: float) -> Linear | None:
    return None  # the polynomial filter is always the faster


def largest_eigenpairs(
    product: Linear, k: int, start: Array, tolerance: float, hasty: bool
) -> tuple[Array, Array]:
    n, basis = len(start), max(2 * k + 1, k + 16)
    operator = LinearOperator((n, n), matvec=lambda v: product(v.ravel()), dtype=np.float64)
    most = basis * (60 if hasty else 2000)  # CuPy counts products, where SciPy counts restarts
    values, vectors = eigsh(
        operator, k, which="LA", v0=start, ncv=basis, maxiter=most, tol=tolerance
    )
    # CuPy returns whatever it has when the products run out.
    hardest = vectors[:, int(values.argmin())].copy()
    if not xp.linalg.norm(product(hardest) - values.min() * hardest) <= 100 * tolerance:
        raise ArpackNoConvergence("eigsh did not converge", np.empty(0), np.empty((0, 0)))
    return values, vectors


def layout_forces(
    points: Array, graph: Sparse, shift: int, window: int, window_rows: int, out: Array
) -> None:
    (dims, n), edges = points.shape, (graph.indptr, graph.indices, graph.data)
    _launch("layout_forces", (dims,), n, n, shift, window, window_rows, points, *edges, out)
