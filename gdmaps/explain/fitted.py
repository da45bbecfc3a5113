"""The explanations' one view of a fitted model's insides, as arrays in main memory."""

import copy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.threads import threads
from gdmaps.estimators.base import FieldEstimator
from gdmaps.explain.colours import Colouring


class Fitted:
    """A fitted model, with what it knows about the rows that it was fitted on."""

    def __init__(self, model: FieldEstimator) -> None:
        check_is_fitted(model)
        self.model: Any = copy.copy(model)  # a copy of a GPU model is in main memory
        self.schema, self.record = model._schema, model._record

    @property
    def embedding(self) -> np.ndarray:
        """The fitted rows' positions."""
        if not hasattr(self.model, "embedding_"):
            raise ValueError("This needs a picture: a GradientLayout or a GradientDiffusionMap.")
        return self.model.embedding_

    def labelled_rows(self) -> np.ndarray:
        """The input rows that had a label and a weight."""
        return np.flatnonzero(self.model._target().labelled & (self.record.nodes >= 0))

    @property
    def supervised(self) -> bool:
        """Whether the model was fitted with a target."""
        return self.record.target is not None

    def labels(self) -> np.ndarray:
        """Each fitted row's class, or None if it has none; or its outputs."""
        target = self.record.target
        if target is None or target.classes is None:
            return np.full(len(self.record.nodes), None) if target is None else target.y
        return np.array([*target.classes.tolist(), None], dtype=object)[target.y]

    def colouring(self) -> Colouring:
        """Colours by class, or by the first output."""
        target = self.record.target
        if target is None:
            return Colouring(np.full(len(self.record.nodes), -1), ())
        if target.classes is None:
            return Colouring(target.y[:, 0], None)
        return Colouring(target.y, tuple(map(str, target.classes)))

    def held_out(self, rows: np.ndarray) -> np.ndarray:
        """The response at some input rows, from the field that left them out."""
        response = self.model._fitted_field().fitted_response(self.record.nodes[rows])
        return self.model._target().bounded(response)

    def squares(self, X: Any) -> np.ndarray:
        """Squared gradients per deviation (n, columns) at the rows of X."""
        model = self.model
        return model._in_blocks(
            lambda rows: self.schema.gather(model._squared_gradients(rows)), model._read_new(X), 4
        )

    def total(self, task: Any, X: Any, outputs: int) -> Any:
        """The sum of task(block of X) over blocks, each small enough for dense Jacobians."""
        matrix = self.model._read_new(X)
        with threads(self.model.n_jobs):
            return sum(task(matrix[rows]) for rows in self.model._row_blocks(matrix, outputs))
