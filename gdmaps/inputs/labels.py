"""The target as the stages see it: one mean value and one weight for each distinct row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.clusters import sum_by
from gdmaps.errors import InputError, Parameter, Row
from gdmaps.inputs.targets import as_column_array, is_missing, plain_dtype

N_FOLDS = 5


@dataclass(frozen=True)
class Labels:
    """Encoded targets of the distinct rows.

    values : (n, c) class codes or scaled outputs, averaged over a row's copies
    weights : (n,) with mean 1 over the labelled rows, and 0 for an unlabelled row
    folds : (n,) below N_FOLDS; a group lies in one fold. An unlabelled row outside any group
        has N_FOLDS, which stands for the model that left nothing out.
    groups : (n,) group codes, or None
    """

    values: Array
    weights: Array
    folds: Array
    groups: Array | None = None


@dataclass(frozen=True)
class Observations:
    """The labelled input rows, sorted by distinct row, with equal ones added up.

    distinct : the distinct row of each; y : its class index, or its outputs
    weights : summed sample weights; counts : how many rows it stands for. A whole-number weight
        is so many rows, but a table that is entered twice is no more rows than once.
    """

    distinct: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(
        cls, distinct: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> tuple["Observations", np.ndarray]:
        """Merge the rows that have the same distinct row and target; and each row's place."""
        columns = y.reshape(len(y), -1)
        repeats = np.bincount(distinct).max() > 1
        order = np.lexsort((*columns.T, distinct)) if repeats else np.argsort(distinct)
        distinct, columns = distinct[order], columns[order]
        changes = (np.diff(distinct) != 0) | (np.diff(columns, axis=0) != 0).any(axis=1)
        starts, of_row = np.flatnonzero(np.r_[True, changes]), np.empty_like(order)
        of_row[order] = np.r_[0, np.cumsum(changes)]
        totals = np.add.reduceat(weights[order], starts)
        whole = (weights == np.round(weights)).all() and totals.sum() < 2**53
        counts = totals.astype(np.int64) if whole else np.bincount(of_row)
        counts //= np.gcd.reduce(counts)
        return cls(distinct[starts], y[order[starts]], totals, counts), of_row

    def only(self, kept: np.ndarray) -> "Observations":
        """Some of them."""
        return Observations(
            self.distinct[kept], self.y[kept], self.weights[kept], self.counts[kept]
        )

    def labels(self, encoded: np.ndarray, n: int, groups: np.ndarray | None) -> Labels:
        """Labels of n distinct rows, from one encoded value for each observation."""
        totals = np.bincount(self.distinct, self.weights, n)
        shares = (self.weights / totals[self.distinct]).astype(encoded.dtype)
        values = sum_by(self.distinct, encoded * shares[:, None], n)
        return Labels(values, totals / totals[totals > 0].mean(), self.folds(n, groups), groups)

    def folds(self, n: int, groups: np.ndarray | None) -> np.ndarray:
        """The fold of each of n distinct rows."""
        folds = np.full(n, N_FOLDS, np.int8)
        if groups is None:
            # Dealing each class out in turn gives every fold the same mix of classes.
            first = np.r_[True, np.diff(self.distinct) != 0]
            dealt = self.distinct[first]
            if self.y.ndim == 1:
                dealt = dealt[np.argsort(self.y[first], kind="stable")]
            folds[dealt] = np.arange(len(dealt)) % N_FOLDS
        else:
            folds[:] = _fold_of_group(
                np.bincount(groups[self.distinct], minlength=groups.max() + 1)
            )[groups]
        return folds


def _fold_of_group(sizes: np.ndarray) -> np.ndarray:
    """Deal groups to folds, largest first and back and forth, to even out their sizes."""
    if (sizes > 0).sum() < 2:
        raise InputError(
            Parameter("groups"),
            " puts every labelled row in one group, which leaves no rows to test on. "
            "Pass at least two groups, or none.",
        )
    turn = np.argsort(np.argsort(-sizes, kind="stable")) % (2 * N_FOLDS)
    return np.minimum(turn, 2 * N_FOLDS - 1 - turn)


def read_groups(groups: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups' names, and each row's index among them."""
    values = as_column_array(groups, n_rows, "groups")
    if values.shape[1] != 1:
        raise InputError(
            Parameter("groups"), f" has {values.shape[1]} columns. Pass one name for each row."
        )
    if (missing := is_missing(values)).any():
        raise InputError(
            Parameter("groups"),
            " is missing in ",
            Row(int(missing.argmax())),
            ". Give every row a group.",
        )
    return np.unique(plain_dtype(values)[:, 0], return_inverse=True)
