"""What is kept of each input row."""

from dataclasses import dataclass

import numpy as np

from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Record:
    """The input rows, in main memory.

    distinct : (n,) each one's distinct row, or -1 if its weight is 0
    groups : (n,) each one's index among `group_names`
    wild : the rows whose target was set aside
    """

    distinct: np.ndarray
    weights: np.ndarray
    target: Target | None
    group_names: np.ndarray | None
    groups: np.ndarray | None
    wild: np.ndarray

    def labelled_rows(self) -> np.ndarray:
        """The rows that had a label and a weight."""
        return np.flatnonzero(
            self.target is not None and self.target.labelled & (self.distinct >= 0)
        )
