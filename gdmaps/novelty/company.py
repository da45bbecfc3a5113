"""A row of a new batch is judged with its neighbours there, as new kinds come in groups."""

from dataclasses import dataclass

import numpy as np

from gdmaps.graph.neighbors import NeighborIndex

COMPANIONS = 10
THEIR_SAY = 0.5


@dataclass(frozen=True)
class Company:
    """Some rows of a batch, and a score for each. In main memory."""

    index: NeighborIndex
    scores: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, scores: np.ndarray) -> Company:
        """Of rows at these points."""
        return cls(NeighborIndex.build(np.ascontiguousarray(points), "exact"), scores)

    def __call__(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Rows' scores, drawn towards the median of their companions'."""
        near = self.index.query(points, min(COMPANIONS, len(self.scores) // 4))[0]
        return scores + THEIR_SAY * (np.median(self.scores[near], axis=1) - scores)
