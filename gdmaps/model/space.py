"""The input as a fitted model sees it, before any target: its columns and its geometry."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import device_of, to_host
from gdmaps.compute.transfer import received
from gdmaps.graph.geometry import Geometry, Located
from gdmaps.inputs.matrix import on_device
from gdmaps.inputs.sample import Sample
from gdmaps.inputs.schema import Schema


@dataclass(frozen=True)
class InputSpace:
    """Reads new rows, and locates them among the fitted ones.

    spread : the deviation of each column of the matrix; 0 for a constant one
    scaled : whether the graph was built on standardised columns
    sample : None in a model from format version 1
    """

    schema: Schema
    geometry: Geometry
    spread: Array
    scaled: bool
    sample: Sample | None

    @property
    def fill(self) -> Array:
        """What stands in for a missing entry in each column of the matrix: its median."""
        return self.geometry.projection.warp.fill

    @property
    def varying(self) -> np.ndarray:
        """Which of the caller's columns are in use and not constant."""
        return self.schema.gather(1.0 * (to_host(self.spread) > 0)) > 0

    def read(self, X: Any) -> Matrix:
        """Check rows against the fitted columns, and put them where the model is."""
        return on_device(self.schema.matrix(received(X)), device_of(self.spread))

    def distances(self, X: Any) -> Matrix | None:
        """Under "precomputed", X itself, by which its rows find their neighbours."""
        if self.schema.has_columns:
            return None
        return on_device(self.schema.distances(received(X)), device_of(self.spread))

    def locate(self, matrix: Matrix) -> Located:
        """Where the rows lie among the fitted ones."""
        return self.geometry.locate(self.schema.metric_rows(matrix))

    def scaled_columns(self, matrix: Matrix) -> Matrix:
        """The columns as the input geometry scales them, before it cuts them to components."""
        return self.geometry.projection.warp(self.schema.metric_rows(matrix))
