"""Leading eigenpairs of a normalized affinity, with those that are known taken out."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.sparse.linalg import ArpackError

from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import Array, kernels, namespace
from gdmaps.compute.threads import threads
from gdmaps.inputs.projection import orientation

DENSE_ROWS = 400
MOST_DEGREE = 301
Operator = Callable[[Array], Array]


def leading_eigenpairs(
    matrix: Array,
    degrees: Array,
    k: int,
    rng: np.random.Generator,
    *,
    factor: Array = None,
    gap: float = 0.05,
    tolerance: float = 1e-9,
    whole: bool = False,
) -> tuple[Array, Array]:
    """The k largest non-trivial eigenpairs of matrix + factor.T @ factor, descending.

    The rows of `factor` are orthogonal to the root of the degrees. `gap` is a guess at how far
    below 1 the eigenvalues lie. `whole` promises that the graph is in one piece.
    """
    xp, n, root = namespace(degrees), len(degrees), namespace(degrees).sqrt(degrees)
    # eigsh misses copies of a repeated eigenvalue, so those of the pieces are written down.
    count, piece = (1, xp.zeros(n, np.int32)) if whole else kernels(degrees).components(matrix)
    mass = degrees.sum()[None] if count == 1 else sum_by(piece, degrees[:, None], count)[:, 0]
    unit = root / xp.sqrt(mass)[piece]
    known = min(k, count - 1)
    values, vectors = xp.ones(known), unit[:, None] * _contrasts(mass, known)[piece]
    if k > known:

        def deflate(v: Array) -> Array:
            if count == 1:
                return v - unit * (unit @ v)
            return v - unit * sum_by(piece, (unit * v)[:, None], count)[piece, 0]

        if n <= max(DENSE_ROWS, 4 * k):
            dense = matrix.toarray() - 3 * xp.outer(unit, unit) * (piece[:, None] == piece)
            more = xp.linalg.eigh(dense if factor is None else dense + factor.T @ factor)
            more = more[0][::-1][: k - known], more[1][:, ::-1][:, : k - known]
        else:
            product = _operator(matrix, factor)
            more = _iterate(product, deflate, root, k - known, gap, tolerance, rng, factor is None)
        values, vectors = xp.concatenate([values, more[0]]), xp.concatenate([vectors, more[1]], 1)
    return values, vectors * orientation(vectors / root[:, None])


def _contrasts(mass: Array, count: int) -> Array:
    """Orthonormal mixes of the pieces that exclude the trivial one, largest pieces first."""
    xp = namespace(mass)
    basis = xp.zeros((len(mass), count + 1))
    basis[:, 0] = xp.sqrt(mass)
    basis[xp.argsort(-mass)[:count], xp.arange(1, count + 1)] = 1
    return xp.linalg.qr(basis)[0][:, 1:]


def _operator(matrix: Array, factor: Array) -> Operator:
    multiply = kernels(matrix).multiplier(matrix)
    return multiply if factor is None else lambda v: multiply(v) + (factor @ v) @ factor


def _iterate(
    product: Operator,
    deflate: Operator,
    like: Array,
    k: int,
    gap: float,
    tolerance: float,
    rng: np.random.Generator,
    symmetric: bool,
) -> tuple[Array, Array]:
    """`eigsh` on a Chebyshev polynomial of the operator that damps all below 1 - gap."""
    xp, solve = namespace(like), kernels(like).largest_eigenpairs
    while True:
        filtered = _chebyshev(product, deflate, gap)
        start = deflate(xp.asarray(rng.standard_normal(len(like))))
        try:
            heights, vectors = solve(filtered, k, filtered(start), tolerance, gap < 1)
            if heights.min() > 1 + 1e-3 or gap >= 1:
                break
        except ArpackError as error:
            if gap >= 1:
                raise RuntimeError(
                    "The eigensolver did not converge. Raise n_neighbors or lower n_components."
                ) from error
        gap *= 6  # some wanted eigenvalue was among the damped ones

    # Symmetric data has repeated eigenvalues: look for a copy that the solver passed over.
    for _ in range(k if symmetric else 0):

        def rest(v: Array, found: Array = vectors) -> Array:
            v = v - found @ (v @ found)
            v = filtered(v)
            return v - found @ (v @ found)

        start = rest(xp.asarray(rng.standard_normal(len(like))))
        if solve(rest, 1, start, 1e-2, False)[0][0] < heights.min() * (1 + 1e-7):
            break
        (height,), vector = solve(rest, 1, start, tolerance, False)
        lowest = int(heights.argmin())
        heights[lowest], vectors[:, lowest] = height, vector[:, 0]
    values = xp.stack([v @ product(v) for v in xp.ascontiguousarray(vectors.T)])
    order = xp.argsort(-values)
    return values[order], vectors[:, order]


def _chebyshev(product: Operator, deflate: Operator, gap: float) -> Operator:
    """A polynomial within ±1 on [-1, 1 - gap] that rises above it; for a wide gap, x + 2."""
    if gap >= 1:
        return lambda v: deflate(product(v) + 2 * v)
    degree = min(MOST_DEGREE, int(0.75 / np.sqrt(gap)) * 2 + 1)
    scale, shift = 2 / (2 - gap), gap / (2 - gap)

    def filtered(v: Array) -> Array:
        previous = deflate(v)
        current = scale * product(previous) + shift * previous
        for _ in range(degree - 1):
            following = product(current)
            following *= 2 * scale
            following += 2 * shift * current - previous
            previous, current = current, following
        return deflate(current)

    return filtered


def diffusion_eigenpairs(
    laplacian: ArrayLike | sp.sparray,
    degrees: ArrayLike,
    n_components: int,
    random_state: int | None = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The leading non-trivial eigenpairs of I - L.

    Parameters
    ----------
    laplacian, degrees : as `normalized_laplacian` returns them
    n_components : int
    random_state : int or None, default=0
        Seeds the solver's start.

    Returns
    -------
    eigenvalues : ndarray of shape (n_components,)
        Descending. A graph in p pieces starts with p - 1 ones.
    vectors : ndarray of shape (n_samples, n_components)
        Orthonormal. The diffusion coordinates at time t are
        ``eigenvalues**t * vectors / sqrt(degrees)[:, None]``, whose largest entries are positive.
    """
    degrees = np.asarray(degrees, dtype=np.float64)
    check_component_count(n_components, len(degrees))
    matrix = sp.eye_array(len(degrees), format="csr") - sp.csr_array(laplacian)
    with threads(-1):
        rng = np.random.default_rng(random_state)
        return leading_eigenpairs(matrix, degrees, n_components, rng, gap=0.01)


def check_component_count(n_components: int, n: int) -> None:
    """A graph on n rows has n - 1 non-trivial eigenvectors."""
    if not 0 < n_components < n:
        raise ValueError(
            f"n_components={n_components} must be at least 1 and less than the number of distinct "
            f"rows, n_samples={n}. Ask for fewer components."
        )
