"""Edge weights from distance and gradient."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gdmaps.compute.device import Array, blocks, kernels, namespace
from gdmaps.compute.threads import run_all

WEAKEST = 10.0  # cap on an adaptive edge's exponent


def edge_rises(a: Array, at_a: Array, b: Array, at_b: Array, index: Array) -> Array:
    """|½ (J(a_i) + J(b_j)) (b_j - a_i)|² for j in index[i], from Jacobians (n, c, d)."""
    rises = namespace(a).empty(index.shape)
    run_all(
        lambda r: kernels(a).trapezoid_rises(a[r], at_a[r], b, at_b, index[r], rises[r]),
        blocks(a, len(a), at_a[0].size),
    )
    return rises


def edge_squares(a: Array, b: Array, index: Array, width: int | None = None) -> Array:
    """|b_j - a_i|² for j in index[i], over the first `width` columns."""
    squares, width = namespace(a).empty(index.shape), width or a.shape[1]
    run_all(
        lambda r: kernels(a).squared_steps(a[r], b, index[r], width, squares[r]),
        blocks(a, len(a), width),
    )
    return squares


def choose_bandwidths(squares: Array, rises: Array) -> tuple[float, float]:
    """σ1 and σ2 at which each term is 1 on the mean edge, widened until no row is cut off."""
    bandwidths = []
    for term in (squares, rises):
        width = max(float(term.mean()), float(term.min(axis=1).max()) / WEAKEST)
        bandwidths.append(width if width > 0 else 1.0)
    return bandwidths[0], bandwidths[1]


def adaptive_weights(costs: Array) -> Array:
    """exp(-cost / σ) with each row's own σ, scaled so that its nearest edge weighs 1."""
    xp = namespace(costs)
    ordered = xp.sort(costs, axis=1)
    least = ordered[:, :1]
    # Where the neighbours are all equally far, rounding must not set the bandwidth.
    width = ordered[:, costs.shape[1] // 2, None] - least + 1e-3 * ordered[:, -1:] + 1e-300
    return xp.exp(-xp.minimum((costs - least) / (2 * width), WEAKEST))


def directed_graph(index: Array, weights: Array) -> Array:
    """The square CSR matrix whose row i holds weights[i] at index[i]."""
    xp, (n, k) = namespace(index), index.shape
    order = xp.argsort(index, axis=1)
    data, columns = (xp.take_along_axis(a, order, axis=1).ravel() for a in (weights, index))
    starts = xp.arange(0, n * k + 1, k, dtype=np.int32 if n * k < 2**30 else np.int64)
    return kernels(index).csr((data, columns, starts), shape=(n, n))


def either_end(index: Array, weights: Array) -> Array:
    """The symmetric matrix of symmetric weights, with an edge where either end lists the other."""
    graph = directed_graph(index, weights)
    return graph.maximum(graph.T.tocsr()).tocsr()


def affinity_matrix(
    X: ArrayLike,
    gradients: ArrayLike,
    neighbors: ArrayLike,
    bandwidth: tuple[float, float] | None = None,
) -> sp.csr_array:
    """The weights of Wu et al. (2010) on a neighbour graph.

    W_ij = exp(-|x_i - x_j|² / σ1 - |½ (J_i + J_j)(x_i - x_j)|² / σ2), where i lists j or j lists i.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    gradients : array of shape (n_samples, n_features) or (n_samples, n_outputs, n_features)
    neighbors : integer array of shape (n_samples, n_neighbors)
        Each row's neighbours, without the row itself.
    bandwidth : (σ1, σ2), optional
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
    X, index = np.ascontiguousarray(X, dtype=np.float64), np.ascontiguousarray(neighbors)
    jacobians = as_jacobians(gradients, X.shape)
    if index.ndim != 2 or len(index) != len(X) or index.dtype.kind not in "iu":
        raise ValueError(f"neighbors must be integers of shape ({len(X)}, n_neighbors).")
    faulty = (index < 0) | (index >= len(X)) | (index == np.arange(len(X))[:, None])
    faulty[:, 1:] |= np.diff(np.sort(index, axis=1), axis=1) == 0
    if faulty.any():
        raise ValueError(
            f"Row {faulty.any(axis=1).argmax()} of neighbors lists itself, a row twice, or a row "
            "that does not exist. List other rows, each once."
        )
    index = index.astype(np.int32)
    squares, rises = edge_squares(X, X, index), edge_rises(X, jacobians, X, jacobians, index)
    sigma1, sigma2 = bandwidth or choose_bandwidths(squares, rises)
    return either_end(index, np.exp(-squares / sigma1 - rises / sigma2))


def as_jacobians(gradients: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """A checked copy (n, c, d) of the caller's gradients for an X of the given shape."""
    jacobians = np.array(gradients, dtype=np.float64, order="C")
    if jacobians.ndim not in (2, 3) or (len(jacobians), jacobians.shape[-1]) != tuple(shape):
        raise ValueError(
            f"gradients has shape {jacobians.shape}, but must be {tuple(shape)} or "
            f"({shape[0]}, n_outputs, {shape[1]}) to match X."
        )
    if not np.isfinite(jacobians).all():
        raise ValueError("gradients holds NaN or infinity. Every entry must be finite.")
    return jacobians.reshape(shape[0], -1, shape[1])
