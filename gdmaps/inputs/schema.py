"""The caller's columns: how they become a matrix, and how results return to them."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import dense, namespace
from gdmaps.errors import InputError
from gdmaps.inputs.matrix import as_matrix, row_lengths, unit_rows
from gdmaps.inputs.roles import Roles, columns_with_gaps, first_columns, with_flags
from gdmaps.inputs.tables import TableEncoding, as_frame, is_table, named


@dataclass(frozen=True)
class AnnDataSource:
    """Where in an AnnData the matrix was. Neither key means its X."""

    layer: str | None
    use_rep: str | None


class Model(BaseEstimator):
    """What scikit-learn's check of the columns reads, and names in its messages."""


@dataclass(frozen=True)
class Schema:
    """The number of columns given, their encoding if they came in a frame, and the metric.

    by_name : whether they came in a frame with text for names, which new rows must then repeat
    names, anndata : the names of an array's columns and its place, if it came from an AnnData
    flagged, coded : the matrix's columns that have a flag, and the caller's that have a code; see
        `Roles`
    """

    count: int
    table: TableEncoding | None
    cosine: bool
    by_name: bool = False
    names: tuple[str, ...] = ()
    anndata: AnnDataSource | None = None
    flagged: tuple[int, ...] = ()
    coded: tuple[int, ...] = ()

    @classmethod
    def fit(cls, X: Any, cosine: bool, hidden: bool) -> tuple["Schema", Matrix]:
        """The schema of X, and X as checked numbers: if `hidden`, with flags and codes."""
        if is_table(X) and len(X) > 1:
            table, header = TableEncoding.fit(X), Model()
            try:
                validate_data(header, named(X), skip_check_array=True)
            except (TypeError, ValueError) as error:
                raise InputError(str(error), parameter="X") from error
            coded, by_name = tuple(table.rare) * hidden, hasattr(header, "feature_names_in_")
            schema = cls(X.shape[1], table, cosine, by_name, coded=coded)
            matrix = as_matrix(table.encode(X, coded), table.names, 2)
        else:
            matrix = as_matrix(X, None, 2)
            schema = cls(matrix.shape[1], None, cosine)
        schema = replace(schema, flagged=columns_with_gaps(matrix) if hidden else ())
        return schema, with_flags(matrix, schema.flagged, schema.shown)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the caller's columns."""
        if self.table:
            return self.table.columns
        return self.names or tuple(f"x{j}" for j in range(self.count))

    @property
    def feature_names(self) -> np.ndarray | None:
        """What scikit-learn calls `feature_names_in_`."""
        return np.array(self.columns, dtype=object) if self.by_name else None

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that are not used, each with the reason."""
        return dict(self.table.left_out) if self.table else {}

    @property
    def source(self) -> np.ndarray:
        """The caller's column behind each shown column of the matrix."""
        return self.table.source if self.table else np.arange(self.count)

    @property
    def behind(self) -> np.ndarray:
        """The caller's column behind every column of the matrix, flags and codes too."""
        return np.r_[self.source, self.source[list(self.flagged)], self.coded].astype(int)

    @property
    def shown(self) -> int:
        """How many leading columns of the matrix are the caller's, and not flags or codes."""
        return len(self.table.source) if self.table else self.count

    @property
    def roles(self) -> Roles:
        """What each column of the matrix stands for."""
        flags, codes = len(self.flagged), len(self.coded)
        owners = np.r_[self.source, self.count + np.arange(flags), self.coded].astype(int)
        one_hot = self.table.indicator if self.table else np.zeros(self.count, bool)
        indicator = np.r_[one_hot, np.ones(flags, bool), np.zeros(codes, bool)]
        return Roles(owners, indicator, self.shown, codes, bool(self.table and self.table.mixed))

    @property
    def slots(self) -> np.ndarray:
        """Where each shown column of the matrix stands among `expanded`."""
        absent = np.bincount(self.source, minlength=self.count) == 0
        return np.arange(len(self.source)) + np.cumsum(absent)[self.source]

    @property
    def expanded(self) -> tuple[str, ...]:
        """The caller's columns, with a column of labels spread over one for each label."""
        if self.table is None:
            return self.columns
        names = list(self.table.names)
        for j in np.setdiff1d(np.arange(self.count), self.source)[::-1]:
            names.insert(int(np.searchsorted(self.source, j)), self.table.columns[j])
        return tuple(names)

    def check_columns(self, X: Any) -> None:
        """Refuse rows whose columns differ from the fitted ones in number, name or order."""
        header = Model()
        header.n_features_in_ = self.count
        if self.by_name:
            header.feature_names_in_ = self.feature_names
        try:
            validate_data(header, named(X), skip_check_array=True, reset=False)
        except (TypeError, ValueError) as error:
            pairs = zip_longest(self.columns, X.columns) if self.by_name and is_table(X) else ()
            column = next((fitted or given for fitted, given in pairs if fitted != given), None)
            raise InputError(str(error), column=column, parameter="X") from error

    def matrix(self, X: Any) -> Matrix:
        """New rows as checked numbers, in the caller's units."""
        if self.table is None:
            matrix = as_matrix(X, None, 1)
            self.check_columns(X)
            return with_flags(matrix, self.flagged, self.shown)
        if len(getattr(X, "shape", None) or np.shape(X)) != 2:
            raise InputError(
                "Expected a 2D array. Reshape your data to one row per sample.", parameter="X"
            )
        self.check_columns(X)
        matrix = as_matrix(self.table.encode(as_frame(X), self.coded), self.table.names, 1)
        return with_flags(matrix, self.flagged, self.shown)

    def metric_rows(self, matrix: Matrix) -> Matrix:
        """The rows between which distance is Euclidean."""
        return unit_rows(matrix, self.shown) if self.cosine else matrix

    def pull_back(self, gradients: Array, matrix: Matrix) -> Array:
        """Gradients (n, q, d) with respect to `metric_rows`, along the matrix's shown columns."""
        gradients, matrix = gradients[:, :, : self.shown], first_columns(matrix, self.shown)
        if not self.cosine:
            return gradients
        lengths = row_lengths(matrix)
        rows = namespace(gradients).nan_to_num(dense(matrix) / lengths)[:, None]
        return (gradients - (gradients * rows).sum(axis=2, keepdims=True) * rows) / lengths[:, None]

    def expand(self, values: Array) -> Array:
        """Values along the matrix's columns, along `expanded` with 0 for a column left out."""
        values = values[..., : self.shown]
        if self.table is None or not self.table.left_out:
            return values
        xp = namespace(values)
        result = xp.zeros((*values.shape[:-1], len(self.expanded)))
        result[..., xp.asarray(self.slots)] = values
        return result

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Values along the matrix's columns, summed under the caller's columns."""
        if self.table is None and not self.flagged:
            return values
        sums = sum_by(self.behind, values.reshape(-1, values.shape[-1]).T, self.count)
        return sums.T.reshape(*values.shape[:-1], self.count)
