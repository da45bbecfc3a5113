"""Leading eigenpairs of a normalized affinity, with those that are known taken out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.backend import Linear
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import backend, namespace, to_host
from gdmaps.compute.threads import threads
from gdmaps.embedding.solver import largest
from gdmaps.errors import InputError, Parameter, blaming
from gdmaps.inputs.projection import orientation

DENSE_ROWS = 400
TINY_GAP = 3e-4
STRONG = 3e-3  # what the low-rank term must add to an eigenvalue to lift it clear of such a gap


@dataclass(frozen=True)
class Diffusion:
    """The symmetric operator matrix + factor.T @ factor, where matrix is D^-1/2 W D^-1/2.

    root : the square roots of the degrees; the rows of `factor` are orthogonal to it
    factor : may be in single precision, which stays in cache, if the tolerance is 1e-5 or more
    gap : a guess at how far below 1 the first eigenvalues lie
    """

    matrix: Sparse
    root: Array
    gap: float
    factor: Array | None = None
    tolerance: float = 1e-9

    def eigenpairs(self, k: int, deflate: Linear, rng: np.random.Generator) -> tuple[Array, Array]:
        """The k largest eigenpairs, descending, among the vectors that `deflate` projects on."""
        xp, n = namespace(self.root), len(self.root)
        if n <= max(DENSE_ROWS, 4 * k):
            keep, dense = deflate(xp.eye(n)), self.matrix.toarray() + 2 * xp.eye(n)
            dense = dense if self.factor is None else dense + self.factor.T @ self.factor
            values, vectors = xp.linalg.eigh(keep @ dense @ keep)
            values, vectors = values[::-1][:k] - 2, vectors[:, ::-1][:, :k]
        else:
            values, vectors = self.iterate(k, deflate, rng)
        return values, vectors * orientation(vectors / self.root[:, None])

    def iterate(self, k: int, deflate: Linear, rng: np.random.Generator) -> tuple[Array, Array]:
        """The same by `eigsh`, with no rule for the signs."""
        xp, gap = namespace(self.root), min(0.5, self.gap * max(4, k))
        boosts = np.zeros(1) if self.factor is None else squared_norms(deflate(self.factor.T).T)
        strong = int((boosts > STRONG).sum())
        if self.factor is None or self.gap > TINY_GAP or k <= strong:
            wide = max(gap, 1e-2) if k <= strong else gap
            return largest(
                self.matrix, self.factor, deflate, k, wide, boosts[-1], self.tolerance, rng
            )
        # No filter could serve both the few eigenvalues far above 1 and a crowd just below it.
        # On such a manifold the low-rank term is negligible once its strong vectors are out.
        values, found = (
            self.iterate(strong, deflate, rng)
            if strong
            else (xp.ones(0), self.root[:, None][:, :0])
        )
        more, vectors = replace(self, factor=None).iterate(
            k - strong, lambda v: deflate(v) - found @ (found.T @ v), rng
        )
        return xp.concatenate([values, more]), xp.concatenate([found, vectors], axis=1)

    def without_constant(self, vectors: Array) -> Array:
        """Project the trivial eigenvector out of the columns of (n, m)."""
        return vectors - self.root[:, None] * (self.root @ vectors / (self.root @ self.root))

    def eigenpairs_by_piece(self, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The k largest non-trivial eigenpairs of a graph that may be in pieces.

        eigsh misses copies of a repeated eigenvalue, so the pieces' are written down.
        """
        xp, (count, piece) = namespace(self.root), backend(self.root).components(self.matrix)
        if count == 1:
            return self.eigenpairs(k, self.without_constant, rng)
        mass = sum_by(piece, self.root[:, None] ** 2, count)[:, 0]
        unit, known = (self.root / xp.sqrt(mass)[piece])[:, None], min(k, count - 1)
        basis = xp.zeros((count, known + 1))
        basis[:, 0], basis[xp.argsort(-mass)[:known], xp.arange(1, known + 1)] = xp.sqrt(mass), 1
        vectors = unit * xp.linalg.qr(basis)[0][piece, 1:]
        vectors *= orientation(vectors / self.root[:, None])
        if k == known:
            return xp.ones(k), vectors
        values, more = self.eigenpairs(
            k - known, lambda v: v - unit * sum_by(piece, unit * v, count)[piece], rng
        )
        return xp.concatenate([xp.ones(known), values]), xp.concatenate([vectors, more], axis=1)


def squared_norms(factor: Array) -> np.ndarray:
    """The squared singular values of a factor, ascending."""
    return np.linalg.eigvalsh(to_host(factor @ factor.T))


def diffusion_eigenpairs(
    laplacian: Any,
    degrees: ArrayLike,
    n_components: int,
    random_state: int | None = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The leading non-trivial eigenpairs of I - L.

    Parameters
    ----------
    laplacian : sparse matrix of shape (n_samples, n_samples)
    degrees : array of shape (n_samples,)
        Both as `normalized_laplacian` returns them.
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

    Examples
    --------
    >>> from gdmaps import normalized_laplacian
    >>> path = np.eye(4, k=1) + np.eye(4, k=-1)
    >>> diffusion_eigenpairs(*normalized_laplacian(path), 2)[0].round(2)
    array([ 0.5, -0.5])
    """
    with blaming("degrees"):
        degrees = np.asarray(degrees, dtype=np.float64)
    if degrees.ndim != 1 or np.shape(laplacian) != degrees.shape * 2 or not (degrees > 0).all():
        raise InputError(
            Parameter("degrees"), " must be positive, one for each row of a square Laplacian."
        )
    check_component_count(n_components, len(degrees))
    matrix = sp.eye_array(len(degrees), format="csr") - sp.csr_array(laplacian)
    with threads(-1):
        rng = np.random.default_rng(random_state)
        return Diffusion(matrix, np.sqrt(degrees), gap=2e-3).eigenpairs_by_piece(n_components, rng)


def check_component_count(n_components: int, n: int) -> None:
    """A graph on n rows has n - 1 non-trivial eigenvectors."""
    if not 0 < n_components < n:
        raise InputError(
            Parameter("n_components", n_components),
            f" must be at least 1 and less than the number of distinct rows, n_samples={n}. "
            "Ask for fewer components.",
        )
