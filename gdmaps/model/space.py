"""The input as a fitted model sees it, before any target: its columns and its geometry."""

from dataclasses import dataclass
from typing import Any

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import device_of, in_batches
from gdmaps.compute.transfer import received
from gdmaps.graph.geometry import Geometry
from gdmaps.inputs.matrix import on_device
from gdmaps.inputs.schema import Schema


@dataclass(frozen=True)
class InputSpace:
    """Reads new rows, and locates them among the fitted ones.

    spread : the deviation of each column of the matrix; 0 for a constant one
    scaled : whether the graph was built on standardised columns
    """

    schema: Schema
    geometry: Geometry
    spread: Array
    scaled: bool

    @property
    def fill(self) -> Array:
        """What stands in for a missing entry in each column of the matrix: its median."""
        return self.geometry.projection.warp.fill

    def read(self, X: Any) -> Matrix:
        """Check rows against the fitted columns, and put them where the model is."""
        return on_device(self.schema.matrix(received(X)), device_of(self.spread))

    def locate(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """The rows in the metric's units, and their points in the input geometry."""
        X = self.schema.metric_rows(matrix)
        return X, self.geometry.projection(X)

    def scaled_columns(self, matrix: Matrix) -> Matrix:
        """The columns as the input geometry scales them, before it cuts them to components."""
        return self.geometry.projection.warp(self.schema.metric_rows(matrix))

    def outside_score(self, matrix: Matrix) -> Array:
        """How far each row lies from the fitted ones."""
        return in_batches(lambda rows: self.geometry.outside(*self.locate(rows)), matrix)
