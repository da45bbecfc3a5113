"""From the user's columns to a few dense coordinates, and gradients back again."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from gdmaps.compute.arrays import Array, Matrix, entries_per_row, is_sparse
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import dense, map_rows, namespace, to_host
from gdmaps.compute.sparse_rows import times
from gdmaps.inputs.columns import head
from gdmaps.inputs.warp import Warp, filled


@dataclass(frozen=True)
class Projection:
    """z = warp(x[columns]) @ basis. No columns means all, and no basis the identity."""

    warp: Warp
    basis: Array | None = None
    columns: Array | None = None

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return len(self.warp.fill) if self.basis is None else self.basis.shape[1]

    def __call__(self, X: Matrix, dtype: DTypeLike = np.float64) -> Array:
        """Coordinates of the rows of a dense or sparse X, worked out in float64."""
        d = len(self.warp.fill)
        if (basis := self.basis) is None:
            return map_rows(lambda r: self.warp(dense(self.picked(X[r]))).astype(dtype), X, d)
        offset: Array | int = 0
        work = d // (1 + d // 8192)
        if is_sparse(X):
            offset, work = self.warp.origin() @ basis, entries_per_row(X) + self.width
        return map_rows(
            lambda r: (times(self.warp(self.picked(X[r])), basis) + offset).astype(dtype), X, work
        )

    def picked(self, X: Matrix) -> Matrix:
        """The columns that are mapped."""
        return X if self.columns is None else X[:, self.columns]

    def pull_back(self, gradients: Array, X: Matrix) -> Array:
        """Gradients (n, q, width) at the rows of X, as gradients (n, q, d) in X's units."""
        slopes = self.warp.slope(dense(self.picked(X)))[:, None]
        return self.placed(self.unmixed(gradients) * slopes, X.shape[1])

    def mapped(self, X: Matrix) -> Array:
        """The dense columns that the basis mixes."""
        rows = self.warp(self.picked(X))
        return rows.toarray() + self.warp.origin() if is_sparse(rows) else rows

    def mixed(self, mapped: Array) -> Array:
        """The coordinates of mapped columns."""
        return mapped if self.basis is None else mapped @ self.basis

    def unmixed(self, gradients: Array) -> Array:
        """Gradients along the coordinates, along the mapped columns."""
        if self.basis is None:
            return gradients
        flat = gradients.reshape(-1, self.width) @ self.basis.T
        return flat.reshape(*gradients.shape[:-1], -1)

    def placed(self, values: Array, count: int) -> Array:
        """Values along the mapped columns, summed under the `count` columns of X."""
        if self.columns is None:
            return values
        flat = sum_by(self.columns, values.reshape(-1, len(self.columns)).T, count)
        return flat.T.reshape(*values.shape[:-1], -1)

    def then(self, matrix: Array) -> Projection:
        """This projection followed by a linear map."""
        return replace(self, basis=matrix if self.basis is None else self.basis @ matrix)

    def narrowed(self, X: Matrix, most: int, rng: np.random.Generator) -> Projection:
        """This projection, cut to at most `most` principal components of X's image."""
        if self.width <= most:
            return self
        stays_sparse = self.basis is None and is_sparse(X)
        sample = self.warp(self.picked(head(X))) if stays_sparse else self(head(X))
        return self.then(principal_axes(sample, most, rng))


@dataclass(frozen=True)
class Joined:
    """The coordinates of several projections, side by side."""

    parts: tuple[Projection, ...]

    @classmethod
    def of(cls, *parts: Projection | None) -> Joined:
        """Of those that give any."""
        return cls(tuple(part for part in parts if part is not None and part.width))

    def __call__(self, X: Matrix, dtype: DTypeLike = np.float64) -> Array:
        """As `Projection` gives them."""
        return namespace(X).concatenate([part(X, dtype) for part in self.parts], axis=1)

    def pull_back(self, gradients: Array, X: Matrix) -> Array:
        """As `Projection.pull_back`."""
        total, stop = self.parts[0].pull_back(gradients[:, :, : self.parts[0].width], X), 0
        for before, part in pairwise(self.parts):
            stop += before.width
            total += part.pull_back(gradients[:, :, stop : stop + part.width], X)
        return total


@dataclass(frozen=True)
class Verbatim:
    """The columns as they are, with missing entries filled: coordinates for the caller's models."""

    fill: Array

    def __call__(self, X: Matrix, dtype: DTypeLike = np.float64) -> Array:
        """Dense rows, always in float64, since their offsets are unknown."""
        return filled(X, self.fill)

    def pull_back(self, gradients: Array, X: Matrix) -> Array:
        """The gradients are in X's units already."""
        return gradients


def principal_axes(rows: Matrix, most: int, rng: np.random.Generator) -> Array:
    """Up to `most` leading principal axes of dense or sparse rows, by subspace iteration.

    Centring is implicit, so sparse rows stay sparse. The result is (n_columns, n_axes).
    """
    xp = namespace(rows)
    n, d = rows.shape
    rows = rows.astype(np.float64 if n <= 512 else np.float32)
    mean = xp.asarray(rows.mean(axis=0)).ravel()
    columns = rows.T.tocsr() if is_sparse(rows) else rows.T

    def scores(axes: Array) -> Array:
        return _product(rows, axes) - mean @ axes

    mix = xp.asarray(rng.standard_normal((n, min(most + 10, n, d)), dtype=np.float32))
    mix = mix - mix.mean(axis=0, dtype=rows.dtype)
    for _ in range(3):
        axes = _product(columns, mix) - xp.outer(mean, mix.sum(axis=0))
        values, vectors = gram_eigenpairs(axes)
        axes = axes @ (vectors / xp.sqrt(values)).astype(rows.dtype)
        mix = scores(axes)
    axes = axes @ gram_eigenpairs(mix)[1][:, :most]
    return xp.ascontiguousarray(axes * orientation(axes))


def gram_eigenpairs(rows: Array) -> tuple[Array, Array]:
    """Eigenpairs of rows.T @ rows, descending, without those that are rounding error."""
    rows = rows.astype(np.float64)
    xp = namespace(rows)
    values, vectors = np.linalg.eigh(to_host(rows.T @ rows))  # small: faster on the host
    rank = max(1, int((values > 1e-12 * values[-1]).sum()))
    return xp.asarray(values[::-1][:rank].copy()), xp.asarray(vectors[:, ::-1][:, :rank].copy())


def orientation(vectors: Array) -> Array:
    """Signs that make each column's entry of greatest magnitude positive."""
    xp = namespace(vectors)
    largest = vectors[xp.abs(vectors).argmax(axis=0), xp.arange(vectors.shape[1])]
    return xp.where(largest < 0, -1.0, 1.0)


def _product(rows: Matrix, matrix: Array) -> Array:
    work = (
        entries_per_row(rows) + matrix.shape[1] if is_sparse(rows) else min(2 * rows.shape[1], 8192)
    )
    return map_rows(lambda r: times(rows[r], matrix), rows, work)
