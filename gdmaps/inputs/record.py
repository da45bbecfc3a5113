"""What is kept of each input row."""

from dataclasses import dataclass

import numpy as np

from gdmaps.inputs.batches import Batches
from gdmaps.inputs.column_type import ColumnType
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Record:
    """The input rows, in main memory.

    distinct : (n,) each one's distinct row, or -1 if its weight is 0
    groups : (n,) each one's index among `group_names`
    wild : the rows whose target was set aside
    own : as in `Evidence`, where a row recalls its copies
    target_columns : how to find and read y in a table of new rows, if its columns had names
    batches : None unless the caller gave them
    """

    distinct: np.ndarray
    weights: np.ndarray
    target: Target | None
    group_names: np.ndarray | None
    groups: np.ndarray | None
    wild: np.ndarray
    own: np.ndarray | None
    target_columns: dict[str, ColumnType]
    batches: Batches | None

    def in_order(self) -> np.ndarray:
        """The rows that had a weight, in an order that owes nothing to the input's."""
        labels = () if self.target is None else self.target.y.reshape(len(self.distinct), -1).T
        order = np.lexsort((self.weights, *labels, self.distinct))
        return order[self.distinct[order] >= 0]

    def labelled_rows(self) -> np.ndarray:
        """The rows that had a label and a weight."""
        return np.flatnonzero(
            self.target is not None and self.target.labelled & (self.distinct >= 0)
        )
