"""Edge weights from distance and gradient."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from gdmaps.compute.arrays import Array, Matrix, Sparse
from gdmaps.compute.device import backend, blocks, dense, namespace
from gdmaps.compute.threads import run_all
from gdmaps.errors import InputError, Parameter, Row, blaming
from gdmaps.inputs.roles import first_columns

WEAKEST = 10.0  # cap on an adaptive edge's exponent


class Edges(NamedTuple):
    """New rows' neighbours (n, k), those edges' weights up to a factor, and the rows' points."""

    neighbors: Array
    weights: Array
    points: Array


def centred(X: Matrix, centre: Array) -> Array:
    """Dense float64 rows less the centre, which also stands in for missing entries.

    Columns past those of the centre are dropped.
    """
    xp, X = namespace(centre), first_columns(X, len(centre))
    return xp.ascontiguousarray(xp.nan_to_num(dense(X).astype(np.float64) - centre))


def edge_rises(a: Array, at_a: Array, b: Array, at_b: Array, index: Array) -> Array:
    """|½ (J(a_i) + J(b_j)) (b_j - a_i)|² for j in index[i], from Jacobians (n, c, d)."""
    rises = namespace(a).empty(index.shape)
    run_all(
        lambda r: backend(a).trapezoid_rises(a[r], at_a[r], b, at_b, index[r], rises[r]),
        blocks(a, len(a), at_a[0].size),
    )
    return rises


def edge_squares(a: Array, b: Array, index: Array, width: int | None = None) -> Array:
    """|b_j - a_i|² for j in index[i], over the first `width` columns."""
    squares, width = namespace(a).empty(index.shape), width or a.shape[1]
    run_all(
        lambda r: backend(a).squared_steps(a[r], b, index[r], width, squares[r]),
        blocks(a, len(a), width),
    )
    return squares


def is_bandwidth(value: Any) -> bool:
    """Whether the caller's value is two positive numbers."""
    pair = np.asarray(value, dtype=object)
    return pair.shape == (2,) and all(isinstance(v, Real) and float(v) > 0 for v in pair)


def choose_bandwidths(squares: Array, rises: Array) -> tuple[float, float]:
    """σ1 and σ2 at which each term is 1 on the mean edge, widened until no row is cut off."""
    bandwidths = []
    for term in (squares, rises):
        width = max(float(term.mean()), float(term.min(axis=1).max()) / WEAKEST)
        bandwidths.append(width if width > 0 else 1.0)
    return bandwidths[0], bandwidths[1]


def published_costs(squares: Array, rises: Array, bandwidth: tuple[float, float]) -> Array:
    """Minus the logarithm of each weight of Wu et al."""
    return squares / bandwidth[0] + rises / bandwidth[1]


def adaptive_weights(costs: Array) -> Array:
    """exp(-cost / σ) with each row's own σ, scaled so that its nearest edge weighs 1."""
    xp = namespace(costs)
    ordered = xp.sort(costs, axis=1)
    least = ordered[:, :1]
    # Where the neighbours are all equally far, rounding must not set the bandwidth.
    width = ordered[:, costs.shape[1] // 2, None] - least + 1e-3 * ordered[:, -1:] + 1e-300
    return xp.exp(-xp.minimum((costs - least) / (2 * width), WEAKEST))


def directed_graph(index: Array, weights: Array) -> Sparse:
    """The square CSR matrix whose row i holds weights[i] at index[i]."""
    xp, (n, k) = namespace(index), index.shape
    order = xp.argsort(index, axis=1)
    data, columns = (xp.take_along_axis(a, order, axis=1).ravel() for a in (weights, index))
    starts = xp.arange(0, n * k + 1, k, dtype=np.int32 if n * k < 2**30 else np.int64)
    return backend(index).csr((data, columns, starts), shape=(n, n))


def either_end(index: Array, weights: Array) -> Sparse:
    """The symmetric matrix of symmetric weights, with an edge where either end lists the other."""
    graph = directed_graph(index, weights)
    return graph.maximum(graph.T.tocsr()).tocsr()


def affinity_matrix(
    X: ArrayLike,
    gradients: ArrayLike,
    neighbors: ArrayLike,
    bandwidth: ArrayLike | None = None,
) -> sp.csr_array:
    """The weights of Wu et al. (2010) on a neighbour graph.

    W_ij = exp(-|x_i - x_j|² / σ1 - |½ (J_i + J_j)(x_i - x_j)|² / σ2), where i lists j or j lists i.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    gradients : array of shape (n_samples, n_features) or (n_samples, n_outputs, n_features)
    neighbors : integer array of shape (n_samples, n_neighbors)
        Each row's neighbours, without the row itself.
    bandwidth : pair of floats (σ1, σ2), optional
        By default, the mean of each term over the listed edges.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_samples)

    Examples
    --------
    >>> W = affinity_matrix([[0.0], [1.0]], [[2.0], [2.0]], [[1], [0]], bandwidth=(1, 4))
    >>> round(float(W[0, 1]), 4)  # exp(-1 - 1)
    0.1353
    """
    with blaming("X"):
        points = np.ascontiguousarray(check_array(X, dtype=np.float64))
    jacobians, index = as_jacobians(gradients, points.shape), _as_lists(neighbors, len(points))
    if bandwidth is not None and not is_bandwidth(bandwidth):
        raise InputError(
            Parameter("bandwidth"), f" must be two positive numbers, not {bandwidth!r}."
        )
    squares = edge_squares(points, points, index)
    rises = edge_rises(points, jacobians, points, jacobians, index)
    sigma1, sigma2 = choose_bandwidths(squares, rises) if bandwidth is None else np.ravel(bandwidth)
    return either_end(index, np.exp(-published_costs(squares, rises, (sigma1, sigma2))))


def _as_lists(neighbors: ArrayLike, n: int) -> np.ndarray:
    with blaming("neighbors"):
        index = np.ascontiguousarray(neighbors)
    if index.ndim != 2 or len(index) != n or index.dtype.kind not in "iu":
        raise InputError(Parameter("neighbors"), f" must be integers of shape ({n}, n_neighbors).")
    faulty = (index < 0) | (index >= n) | (index == np.arange(n)[:, None])
    faulty[:, 1:] |= np.diff(np.sort(index, axis=1), axis=1) == 0
    if faulty.any():
        row = int(faulty.any(axis=1).argmax())
        raise InputError(
            f"Row {row} of neighbors lists itself, a row twice, or a row that does not exist. "
            "List other rows, each once.",
            row=row,
            parameter="neighbors",
        )
    return index.astype(np.int32)


def as_jacobians(gradients: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """A checked copy (n, c, d) of the caller's gradients for an X of the given shape."""
    with blaming("gradients"):
        jacobians = np.array(gradients, dtype=np.float64, order="C")
    if jacobians.ndim not in (2, 3) or (len(jacobians), jacobians.shape[-1]) != tuple(shape):
        raise InputError(
            Parameter("gradients"),
            f" has shape {jacobians.shape}, but must be {tuple(shape)} or "
            f"({shape[0]}, n_outputs, {shape[1]}) to match X.",
        )
    jacobians = jacobians.reshape(shape[0], -1, shape[1])
    if not (finite := np.isfinite(jacobians).all(axis=(1, 2))).all():
        raise InputError(
            Parameter("gradients"), " holds NaN or infinity in ", Row(int(finite.argmin())),
            ". Every entry must be finite.",
        )  # fmt: skip
    return jacobians
