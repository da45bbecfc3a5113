"""The routines that are written once for each device. cpu.py and cuda.py implement them."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, get_args

from gdmaps.compute.arrays import Array, Matrix, Sparse

type Linear = Callable[[Array], Array]
type Ends = tuple[Array, Array, Array, Array]  # see `steepest_rises`
type Term = Literal["product", "absolute", "square", "relative", "unequal", "missing", "largest"]
TERMS = get_args(Term.__value__)  # the routines know a term by its place here


class Backend(Protocol):
    """One device's routines. Those that return nothing write into their last arguments."""

    BATCH_ROWS: int  # new rows in one pass through the stages
    TILE_ROWS: int  # rows that one cell serves in one task

    def block_elements(self) -> int:
        """How many elements one task's largest temporary should have."""

    def require_memory(self, needs: dict[str, float]) -> None:
        """Refuse a job that free memory cannot hold. Each key says how to need fewer bytes."""

    def csr(self, contents: Any, shape: tuple[int, int] | None = None) -> Sparse:
        """A sparse matrix on this device, from whatever SciPy's constructor takes."""

    def invert_positive(self, matrices: Array) -> Array | None:
        """Inverses of a (batch, m, m) stack, or None if one is not positive definite."""

    def warp_values(
        self, values: Array, columns: Array, knots: Array, heights: Array, tails: Array, out: Array
    ) -> None:
        """Send values[i, e] through the piecewise-linear map of column columns[e].

        Beyond the end knots the map grows as tails[column, 0] * log1p(excess / tails[column, 1]).
        """

    def keep_least(self, products: Array, norms: Array, index: Array, costs: Array) -> None:
        """Fill each row of index and costs with the least of products + norms, ascending."""

    def squared_lengths(self, vectors: Array) -> Array:
        """Sums of squares along the last axis."""

    def sum_by(self, index: Array, rows: Array, count: int) -> Array:
        """Sums of the rows (n, width) that share each index below `count`."""

    def add_rows(self, rows: Array, parts: Array, total: Array) -> None:
        """Add each row of parts (n, width) to its row of total. A row may be named many times."""

    def scan_lists(
        self,
        queries: Array,
        own: Array,
        lists: Array,
        points: Array,
        members: Array,
        bounds: Array,
        index: Array,
        squares: Array,
    ) -> None:
        """Fill index and squares with each query's nearest members of its lists, `own` aside."""

    def squared_steps(self, a: Array, b: Array, index: Array, width: int, out: Array) -> None:
        """out[i, e] = |b[j] - a[i]|² over the first `width` columns, for j = index[i, e]."""

    def fold_pairs(self, term: Term, a: Matrix, b: Matrix, index: Array, out: Array) -> None:
        """out[i, e] = the sum of a term of x in a[i] and y in b[j], for j = index[i, e] from 0 up.

        The terms are x y, |x - y|, (x - y)² or 0 at a gap, |x - y| / (|x| + |y|), x ≠ y, and
        whether either is a gap. "largest" is the greatest |x - y|. Both are dense, or both sparse.
        """

    def shared_bits(self, a: Array, b: Array, index: Array, out: Array) -> None:
        """The same sum of x y, for rows of bits that are packed into 64-bit words."""

    def trapezoid_rises(
        self, a: Array, at_a: Array, b: Array, at_b: Array, index: Array, out: Array
    ) -> None:
        """out[i, e] = |½ (at_a[i] + at_b[j]) (b[j] - a[i])|², for j = index[i, e]."""

    def steepest_rises(self, a: Ends, b: Ends, index: Array, out: Array) -> None:
        """The squared trapezoid rise along each edge, from one gradient at each end.

        An end is (z, f, u, v): its coordinates, the field there, a unit direction among the
        outputs, and the gradient of u · f. It estimates the rise along u by v, and the rest by
        the change in f.
        """

    def components(self, graph: Sparse) -> tuple[int, Array]:
        """The number of pieces of a symmetric graph, and each row's piece."""

    def entry_rows(self, matrix: Sparse) -> Array:
        """The row of each stored entry."""

    def multiplier(self, matrix: Sparse) -> Linear:
        """The product of the matrix with a vector."""

    def resolvent(self, matrix: Sparse, shift: float) -> Linear | None:
        """v -> shift ((1 + shift) I - matrix)^-1 v, or None if a factorisation would not pay."""

    def largest_eigenpairs(
        self, product: Linear, k: int, start: Array, tolerance: float, hasty: bool
    ) -> tuple[Array, Array]:
        """The k algebraically largest eigenpairs of a symmetric operator, by `eigsh`."""

    def layout_forces(
        self, points: Array, graph: Sparse, shift: int, window: int, window_rows: int, out: Array
    ) -> None:
        """Forces on points (dims, n), with q = 1 / (1 + |y_j - y_i|²), into out (2 dims + 1, n).

        Its rows are the pull Σ w q (y_j - y_i) over edges, then the push Σ q² (y_i - y_j) and Σ q
        over a window of rows that `shift` picks, and that `window_rows` rows share.
        """
