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
    groups, families : as in `Kin`
    """

    values: Array
    weights: Array
    folds: Array
    groups: Array | None = None
    families: Array | None = None


@dataclass(frozen=True)
class Kin:
    """Which distinct rows are left out together. In main memory.

    groups : (n,) the caller's groups, or None
    families : (n,) each row's first near copy, or itself; None if there are no near copies
    """

    groups: np.ndarray | None = None
    families: np.ndarray | None = None

    @classmethod
    def of(
        cls, distinct: np.ndarray, families: np.ndarray | None, groups: np.ndarray | None
    ) -> Kin:
        """From each input row's distinct row and group.

        Copies that are in several groups go to one. The groups take turns, in no order of the rows.
        """
        if groups is None:
            return cls(None, families)
        first = np.arange(distinct.max() + 1) if families is None else families
        count, used = groups.max() + 1, distinct >= 0
        family, group = np.divmod(np.unique(first[distinct[used]] * count + groups[used]), count)
        leading, starts, sizes = np.unique(family, return_index=True, return_counts=True)
        chosen = group[starts + leading % sizes]
        return cls(chosen[np.searchsorted(leading, first)], families)

    @property
    def units(self) -> np.ndarray | None:
        """A number that rows share if they are left out together; None if each goes alone."""
        return self.families if self.groups is None else self.groups


@dataclass(frozen=True)
class Observations:
    """The labelled input rows, sorted by distinct row, with equal ones added up.

    distinct : the distinct row of each; y : its class index, or its outputs
    weights : summed sample weights; counts : how many rows it stands for. A whole-number weight
        is so many rows, unless equal rows were also listed one by one, as they are under a survey's
        weights. A table that is entered twice is no more rows than once.
    """

    distinct: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(
        cls, distinct: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> tuple[Observations, np.ndarray]:
        """Merge the rows that have the same distinct row and target; and each row's place."""
        columns = y.reshape(len(y), -1)
        repeats = np.bincount(distinct).max() > 1
        order = np.lexsort((*columns.T, distinct)) if repeats else np.argsort(distinct)
        distinct, columns = distinct[order], columns[order]
        changes = (np.diff(distinct) != 0) | (np.diff(columns, axis=0) != 0).any(axis=1)
        starts, of_row = np.flatnonzero(np.r_[True, changes]), np.empty_like(order)
        of_row[order] = np.r_[0, np.cumsum(changes)]
        totals = np.add.reduceat(weights[order], starts)
        whole = len(starts) == len(y) and (weights % 1 == 0).all() and totals.sum() < 2**53
        counts = totals.astype(np.int64) if whole else np.bincount(of_row)
        counts //= np.gcd.reduce(counts)
        return cls(distinct[starts], y[order[starts]], totals, counts), of_row

    def only(self, kept: np.ndarray) -> Observations:
        """Some of them."""
        return Observations(
            self.distinct[kept], self.y[kept], self.weights[kept], self.counts[kept]
        )

    def own_shares(self) -> np.ndarray:
        """The share of its distinct row's weight that one of each one's `counts` rows has."""
        totals = np.bincount(self.distinct, self.weights)[self.distinct]
        return self.weights / self.counts / (totals + 1e-300)

    def labels(self, encoded: np.ndarray, n: int, kin: Kin) -> Labels:
        """Labels of n distinct rows, from one encoded value for each observation."""
        totals = np.bincount(self.distinct, self.weights, n)
        shares = (self.weights / totals[self.distinct]).astype(encoded.dtype)
        values = sum_by(self.distinct, encoded * shares[:, None], n)
        weights = totals / totals[totals > 0].mean()
        return Labels(values, weights, self.folds(n, kin), kin.groups, kin.families)

    def folds(self, n: int, kin: Kin) -> np.ndarray:
        """The fold of each of n distinct rows."""
        if (groups := kin.groups) is not None:
            sizes = np.bincount(groups[self.distinct], minlength=groups.max() + 1)
            if (sizes > 0).sum() < 2:
                raise InputError(
                    Parameter("groups"),
                    " puts every labelled row in one group, which leaves no rows to test on. "
                    "Pass at least two groups, or none.",
                )
            return fold_of_group(sizes)[groups]
        families = np.arange(n) if kin.families is None else kin.families
        dealt, first = np.unique(families[self.distinct], return_index=True)
        if self.y.ndim == 1:  # dealing each class out in turn gives every fold the same mix
            dealt = dealt[np.argsort(self.y[first], kind="stable")]
        folds = np.full(n, N_FOLDS, np.int8)
        folds[dealt] = np.arange(len(dealt)) % N_FOLDS
        return folds[families]


def truncated(totals: np.ndarray) -> np.ndarray:
    """Weights under which no distinct row counts for more than √n mean rows (Ionides, 2008).

    However much a row matters, it was observed once, and cannot speak for all the others.
    """
    present, most = totals[totals > 0], np.inf
    for _ in range(20):
        most = np.minimum(present, most).sum() / np.sqrt(len(present))
    return np.minimum(totals, most)


def fold_of_group(sizes: np.ndarray) -> np.ndarray:
    """Deal groups to folds, largest first and back and forth, to even out their sizes."""
    turn = np.argsort(np.argsort(-sizes, kind="stable")) % (2 * N_FOLDS)
    return np.minimum(turn, 2 * N_FOLDS - 1 - turn).astype(np.int8)


def read_groups(groups: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups' names, and each row's index among them."""
    values = as_column_array(groups, n_rows, "groups")
    if values.shape[1] != 1:
        raise InputError(
            Parameter("groups"), f" has {values.shape[1]} columns. Pass one name for each row."
        )
    return read_key(values[:, 0], "groups", "group")


def read_key(values: np.ndarray, parameter: str, noun: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a column that may have no gap, and each row's index among them."""
    if (missing := is_missing(values)).any():
        row = Row(int(missing.argmax()))
        raise InputError(
            Parameter(parameter), " is missing in ", row, f". Give every row a {noun}."
        )
    return np.unique(plain_dtype(values), return_inverse=True)
