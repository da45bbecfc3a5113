"""The two embeddings of a graph, each of which can place new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import batches, map_rows, namespace, to_host
from gdmaps.compute.transfer import on_host
from gdmaps.embedding.layout import descend
from gdmaps.embedding.placing import SCATTER, agreement, place, set_apart, shown_around
from gdmaps.embedding.spectrum import Spectrum
from gdmaps.errors import InputError, Parameter, blaming
from gdmaps.graph.geometry import blend
from gdmaps.graph.weights import Edges
from gdmaps.inputs.targets import Target
from gdmaps.kernels.base import Kernel
from gdmaps.model.predictor import Predictor
from gdmaps.model.space import InputSpace

FEWEST_AUTO, MOST_AUTO = 10, 64
MOST_DIMENSIONS = 16


@dataclass(frozen=True)
class Embedding(ABC):
    """Positions (vertices, n_components) for a kernel's graph, and the eigenvalues behind them."""

    kernel: Kernel
    positions: Array
    eigenvalues: np.ndarray

    def transform(
        self,
        matrix: Matrix,
        distances: Matrix | None,
        space: InputSpace,
        predictor: Predictor | None,
    ) -> Array:
        """Place rows by their edges. One that nears a fitted row blends into its position."""
        field, outputs = (predictor.field, predictor.target.width) if predictor else (None, 1)

        def batch(rows: slice) -> Array:
            at = space.locate(matrix[rows])
            edges = self.kernel.connect(at, field, at.X if distances is None else distances[rows])
            fitted = self.positions[self.kernel.graph.of_distinct[at.twins]]
            return blend(self.extend(edges), fitted, at.share)

        parts = [batch(rows) for rows in batches(matrix, outputs if self.kernel.AS_GIVEN else 0)]
        return namespace(matrix).concatenate(parts)

    @abstractmethod
    def extend(self, edges: Edges) -> Array:
        """The positions of new rows with these edges."""


@dataclass(frozen=True)
class DiffusionMap(Embedding):
    """The spectrum's coordinates, with the Nyström extension."""

    spectrum: Spectrum

    @classmethod
    def of(cls, kernel: Kernel, spectrum: Spectrum) -> DiffusionMap:
        """The map that a spectrum gives."""
        return cls(kernel, spectrum.coordinates, to_host(spectrum.eigenvalues), spectrum)

    def extend(self, edges: Edges) -> Array:
        index, weights, points = edges
        return map_rows(
            lambda rows: self.spectrum.extend(index[rows], weights[rows], points[rows]),
            index,
            index.shape[1] * len(self.eigenvalues),
        )


@dataclass(frozen=True)
class Layout(Embedding):
    """Positions for the eye. A new row joins the densest group of its neighbours.

    shown : (vertices, f) the mean lifted value around each vertex in the picture, if rows have one.
        A new row favours the neighbours around which that is its own.
    scatter : the `most` of `set_apart`
    diffusion : the spectrum of the map that it was laid out from, if it was
    """

    shown: Array | None
    scatter: float
    diffusion: Spectrum | None = None

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        spectrum: Spectrum,
        given: np.ndarray | None,
        tightness: float,
        rng: np.random.Generator,
    ) -> Layout:
        """Descend from the spectrum's coordinates, or from those given for the input rows."""
        start = spectrum.coordinates
        if given is not None:
            vertices = to_host(kernel.graph.vertices)
            used = vertices >= 0
            sums = sum_by(vertices[used], given[used], len(start))
            start = namespace(start).asarray(sums / np.bincount(vertices[used])[:, None])
        positions = descend(kernel.graph.weights, start, tightness, rng)
        values = kernel.lifted_values(None)
        shown = None if values is None else shown_around(positions, values)
        return cls(kernel, positions, to_host(spectrum.eigenvalues), shown, SCATTER)

    def extend(self, edges: Edges) -> Array:
        index, weights, points = edges
        if self.shown is not None and (values := self.kernel.lifted_values(points)) is not None:
            weights = weights * agreement(values, self.shown, index)

        def block(rows: slice) -> Array:
            own = Edges(index[rows], weights[rows], points[rows])
            placed = place(self.positions, own.neighbors, own.weights)
            return set_apart(
                placed, self.positions, self.kernel.points, self.shown, own, self.scatter
            )

        return map_rows(block, index, 4 * index.shape[1] * (index.shape[1] + points.shape[1]))


@dataclass(frozen=True)
class SideBySide(Embedding):
    """The coordinates of two embeddings of one graph, which find a new row's edges once."""

    parts: tuple[Embedding, Embedding]

    @classmethod
    def of(cls, first: Embedding, second: Embedding) -> SideBySide:
        """With the first's columns first."""
        both = namespace(first.positions).concatenate([first.positions, second.positions], axis=1)
        return cls(first.kernel, both, first.eigenvalues, (first, second))

    def extend(self, edges: Edges) -> Array:
        placed = [part.extend(edges) for part in self.parts]
        return namespace(placed[0]).concatenate(placed, axis=1)


def auto_components(target: Target | None, vertices: int) -> int:
    """What n_components="auto" means for a diffusion map."""
    return min(max(FEWEST_AUTO, 0 if target is None else target.width + 2), MOST_AUTO, vertices - 1)


def read_start(init: Any, n: int, dimensions: int | None) -> np.ndarray | None:
    """Where the caller wants a layout's n input rows to start, if not at the diffusion map."""
    if dimensions is None or dimensions > MOST_DIMENSIONS:
        raise InputError(
            f"A layout has from 1 to {MOST_DIMENSIONS} components, not ",
            Parameter("n_components", dimensions or "auto"),
            ". For features, use GradientDiffusionMap.",
        )
    if isinstance(init, str) and init == "diffusion":
        return None
    with blaming("init"):
        start = np.asarray(np.nan if isinstance(init, str) else on_host(init), float)
    if start.shape != (n, dimensions) or not np.isfinite(start).all():
        raise InputError(
            Parameter("init"), f" must be 'diffusion' or finite numbers of shape {n, dimensions}."
        )
    return start
