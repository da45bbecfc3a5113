"""What the labels say of the distinct rows: which of them count, and for how much."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.gradients.wild import wild_observations
from gdmaps.inputs.copies import ties_arise_by_chance
from gdmaps.inputs.labels import Observations
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Evidence:
    """The observations, and how they relate.

    groups : each distinct row's group, or None
    chance_ties : whether equal rows are separate observations
    wild : the input rows whose target is set aside
    """

    target: Target
    seen: Observations
    groups: np.ndarray | None
    chance_ties: bool
    wild: np.ndarray

    @classmethod
    def of(
        cls, rows: Rows, target: Target, weights: np.ndarray, groups: np.ndarray | None
    ) -> "Evidence":
        """Gather the target, weights and groups of the input rows."""
        used = np.flatnonzero(target.labelled & (rows.distinct >= 0))
        seen, of_row = Observations.of(rows.distinct[used], target.y[used], weights[used])
        groups = None if groups is None else groups[rows.source]
        distinct = 1 + int(np.count_nonzero(np.diff(seen.distinct)))
        ties = ties_arise_by_chance(rows.X, distinct, int(seen.counts.sum()))
        seen = seen if ties else replace(seen, weights=_truncated(seen))
        wild = np.zeros(len(seen.y), bool)
        if target.kind == "regression":
            wild = wild_observations(rows, seen, groups)
        return cls(target, seen.only(~wild), groups, ties, used[wild[of_row]])


def _truncated(seen: Observations) -> np.ndarray:
    """Weights under which no distinct row counts for more than √n mean rows (Ionides, 2008).

    However much a row matters, it was observed once, and cannot speak for all the others.
    """
    totals = np.bincount(seen.distinct, seen.weights)
    present, most = totals[totals > 0], np.inf
    for _ in range(20):
        most = np.minimum(present, most).sum() / np.sqrt(len(present))
    return seen.weights * np.minimum(1, most / totals[seen.distinct])
