"""The normalized Laplacian, and the density normalization that may come before it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.device import backend, namespace
from gdmaps.errors import InputError, Parameter, blaming


def normalized_affinity(weights: Sparse, alpha: float) -> tuple[Sparse, Array, Array]:
    """S = D^-1/2 W' D^-1/2 in float64, the degrees D of W' = Q^-α W Q^-α, and Q^-α."""
    xp = namespace(weights)
    matrix = backend(weights).csr(
        (weights.data.astype(np.float64), weights.indices, weights.indptr), shape=weights.shape
    )
    multiply, density = backend(weights).multiplier(matrix), xp.ones(weights.shape[0])
    if alpha:
        density = multiply(density) ** -alpha
    degrees = density * multiply(density)
    factors = density / xp.sqrt(degrees)
    matrix.data *= factors[matrix.indices]
    matrix.data *= factors[backend(weights).entry_rows(matrix)]
    return matrix, degrees, density


def normalized_laplacian(affinity: Any, alpha: float = 0.0) -> tuple[sp.csr_array, np.ndarray]:
    """L = I - D^-1/2 W D^-1/2, and the degrees D.

    Parameters
    ----------
    affinity : symmetric array or sparse matrix of shape (n_samples, n_samples)
    alpha : float, default=0
        Coifman and Lafon's density normalization: W first becomes Q^-α W Q^-α, where Q holds
        its row sums.

    Returns
    -------
    laplacian : scipy.sparse.csr_array of shape (n_samples, n_samples)
    degrees : ndarray of shape (n_samples,)

    Examples
    --------
    >>> laplacian, degrees = normalized_laplacian([[0, 4], [4, 0]])
    >>> laplacian.toarray()
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    with blaming("affinity"):
        weights = sp.csr_array(affinity, dtype=np.float64)
    n = weights.shape[0]
    if weights.shape != (n, n) or not abs(weights - weights.T).max() <= 1e-6 * weights.max():
        raise InputError(Parameter("affinity"), " must be a finite, symmetric, square matrix.")
    if weights.min() < 0 or not (weights.sum(axis=1) > 0).all():
        raise InputError(
            Parameter("affinity"), " must have no negative weight, and a positive one in each row."
        )
    matrix, degrees, _ = normalized_affinity(weights, alpha)
    return sp.eye_array(n, format="csr") - matrix, degrees
