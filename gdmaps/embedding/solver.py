"""`eigsh`, behind a filter that pulls apart eigenvalues which crowd just below 1."""

import numpy as np
from scipy.sparse.linalg import ArpackError

from gdmaps.compute.arrays import Array, Sparse
from gdmaps.compute.backend import Linear
from gdmaps.compute.device import backend, namespace

MOST_DEGREE = 151
NARROW_GAP = 0.02  # below this, a factorisation pays if the graph is thin enough to have one


def largest(
    matrix: Sparse,
    factor: Array | None,
    deflate: Linear,
    k: int,
    gap: float,
    excess: float,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The k largest eigenpairs of matrix + factor.T @ factor on the range of `deflate`.

    They are guessed to lie above 1 - gap, and known to lie below 1 + excess.
    """
    xp, device, n = namespace(matrix), backend(matrix), matrix.shape[0]
    multiply = device.multiplier(matrix)

    def product(v: Array) -> Array:
        if factor is None:
            return multiply(v)
        return multiply(v) + (factor @ v.astype(factor.dtype, copy=False)) @ factor

    def project(v: Array) -> Array:
        return deflate(v[:, None])[:, 0]

    def solve(operator: Linear, count: int, tolerance: float) -> tuple[Array, Array]:
        start = operator(xp.asarray(rng.standard_normal(n)))
        return device.largest_eigenpairs(operator, count, start, tolerance, gap < 1)

    inverse = device.resolvent(matrix, gap / 100) if factor is None and gap < NARROW_GAP else None

    def inverted(v: Array) -> Array:
        assert inverse is not None
        return project(inverse(project(v)))

    while True:
        filtered = _chebyshev(product, project, gap, excess) if inverse is None else inverted
        try:
            heights, vectors = solve(filtered, k, tolerance)
            if heights.min() > 1 + 1e-3 or gap >= 1 or inverse is not None:
                break
        except ArpackError as error:
            if gap >= 1:
                raise RuntimeError(
                    "The eigensolver did not converge. Raise n_neighbors or lower n_components."
                ) from error
        gap, inverse = 6 * gap, None  # some wanted eigenvalue was among the damped ones

    def rest(v: Array) -> Array:
        v = filtered(v - vectors @ (v @ vectors))
        return v - vectors @ (v @ vectors)

    # Symmetric data has repeated eigenvalues: look for copies that the solver passed over.
    # Such data is thin, so a loose solve across a wide gap goes without.
    exacting = tolerance < 1e-6 or gap < 5 * NARROW_GAP
    for _ in range(k if factor is None and exacting else 0):
        if solve(rest, 1, 1e-2)[0][0] < heights.min() * (1 + 1e-7):
            break
        (height,), vector = solve(rest, 1, tolerance)
        lowest = int(heights.argmin())
        heights[lowest], vectors[:, lowest] = height, vector[:, 0]
    values = xp.stack([v @ product(v) for v in xp.ascontiguousarray(vectors.T)])
    order = xp.argsort(-values)
    return values[order], vectors[:, order]


def _chebyshev(product: Linear, project: Linear, gap: float, excess: float) -> Linear:
    """A polynomial within ±1 on [-1, 1 - gap] that rises above it; for a wide gap, x + 2."""
    if gap >= 1:
        return lambda v: project(product(project(v)) + 2 * v)
    # The second bound keeps the largest eigenvalue from drowning the others.
    degree = min(MOST_DEGREE, 2 * int(min(0.75 / gap**0.5, 3 / (gap + excess) ** 0.5)) + 1)
    scale, shift = 2 / (2 - gap), gap / (2 - gap)

    def filtered(v: Array) -> Array:
        previous = project(v)
        current = scale * project(product(previous)) + shift * previous
        for _ in range(degree - 1):
            following = 2 * scale * project(product(current))
            following += 2 * shift * current - previous
            previous, current = current, following
        return current

    return filtered
