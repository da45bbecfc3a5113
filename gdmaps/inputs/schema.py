"""The caller's columns: how they become a matrix, and how results return to them."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import dense, namespace
from gdmaps.compute.transfer import on_host
from gdmaps.errors import InputError
from gdmaps.inputs.annotated import AnnDataSource
from gdmaps.inputs.codes import columns_of_codes, labels_in
from gdmaps.inputs.matrix import as_matrix
from gdmaps.inputs.metric_names import PRECOMPUTED
from gdmaps.inputs.metrics import Metric
from gdmaps.inputs.precomputed import METRIC, Landmarks, as_distances
from gdmaps.inputs.roles import Roles, columns_with_gaps, first_columns, with_flags
from gdmaps.inputs.tables import TableEncoding, as_frame, is_table

MOSTLY_ZEROS = 1 / 8  # the share of other entries up to which distances are faster found sparse
HUGE = 2**28  # entries, from which that saves gibibytes under any metric


class Model(BaseEstimator):
    """What scikit-learn's check of the columns reads, and names in its messages."""


@dataclass(frozen=True)
class Schema:
    """The number of columns given, their encoding if they came in a frame, and the metric.

    by_name : whether they came in a frame with text for names, which new rows must then repeat
    names, anndata : the names of an array's columns and its place, if it came from an AnnData
    flagged, coded : the matrix's columns that have a flag, and the caller's that have a code; see
        `Roles`
    landmarks : under "precomputed", what makes the matrix of the caller's distances
    """

    count: int
    table: TableEncoding | None
    metric: Metric
    by_name: bool = False
    names: tuple[str, ...] = ()
    anndata: AnnDataSource | None = None
    flagged: tuple[int, ...] = ()
    coded: tuple[int, ...] = ()
    landmarks: Landmarks | None = None

    @classmethod
    def fit(cls, X: Any, metric: str, hidden: bool, thin: bool) -> tuple[Schema, Matrix]:
        """The schema of X, and X as checked numbers.

        hidden : whether to add flags and codes; thin : whether they may be made sparse
        """
        schema = cls(0, None, Metric(metric), _is_by_name(X))
        if metric == PRECOMPUTED:
            distances = as_distances(X, 2)
            landmarks, names = Landmarks.of(distances), tuple(X.columns) if schema.by_name else ()
            schema = replace(schema, count=len(distances), names=names, landmarks=landmarks)
            return schema, landmarks.columns(distances)
        if not (is_table(X) and len(X) > 1):
            thin = thin and (schema.metric.measured or getattr(X, "size", 0) >= HUGE)
            matrix = as_matrix(X, None, 2, MOSTLY_ZEROS * thin)
            sparse = schema.metric.measured and is_sparse(matrix)
            schema = replace(schema, count=matrix.shape[1], metric=Metric(metric, sparse))
            if metric == "hamming" and not sparse and len(columns_of_codes(matrix)):
                X = as_frame(on_host(matrix)).set_axis(list(schema.columns), axis=1)
        if is_table(X):
            table = TableEncoding.fit(X, labels_in(X) if metric == "hamming" else ())
            coded = tuple(table.rare) * (hidden or metric == "hamming")
            schema = replace(schema, count=X.shape[1], table=table, coded=coded)
            matrix = as_matrix(table.encode(X, coded), table.names, 2)
        schema = replace(schema, flagged=columns_with_gaps(matrix) if hidden else ())
        return schema, schema.completed(matrix)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the caller's columns."""
        if self.table:
            return self.table.columns
        return self.names or tuple(f"x{j}" for j in range(self.count))

    @property
    def has_columns(self) -> bool:
        """Whether the caller gave columns, and not precomputed distances."""
        return self.landmarks is None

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
        if self.landmarks is not None:
            return self.landmarks.source
        return self.table.source if self.table else np.arange(self.count)

    @property
    def behind(self) -> np.ndarray:
        """The caller's column behind every column of the matrix, flags and codes too."""
        return np.r_[self.source, self.source[list(self.flagged)], self.coded].astype(int)

    @property
    def shown(self) -> int:
        """How many leading columns of the matrix are the caller's, and not flags or codes."""
        return len(self.source) if self.table or self.landmarks else self.count

    @property
    def roles(self) -> Roles:
        """What each column of the matrix stands for."""
        flags, codes = len(self.flagged), len(self.coded)
        owners = np.r_[self.source, self.count + np.arange(flags), self.coded].astype(int)
        one_hot = self.table.indicator if self.table else np.zeros(self.shown, bool)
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

    def from_anndata(self, names: tuple[str, ...], source: AnnDataSource) -> Schema:
        """The same, knowing the array's place and its columns' names."""
        if (table := self.table) is None:
            return replace(self, names=names, anndata=source)
        renamed = dict(zip(table.columns, names, strict=True))  # codes under "hamming"
        left_out = {renamed[name]: reason for name, reason in table.left_out.items()}
        return replace(self, table=replace(table, columns=names, left_out=left_out), anndata=source)

    def check_columns(self, X: Any) -> None:
        """Refuse rows whose columns differ from the fitted ones in number, name or order."""
        header = Model()
        header.n_features_in_ = self.count
        if self.by_name:
            header.feature_names_in_ = self.feature_names
        try:
            validate_data(header, X, skip_check_array=True, reset=False)
        except (TypeError, ValueError) as error:
            pairs = zip_longest(self.columns, X.columns) if self.by_name and is_table(X) else ()
            column = next((fitted or given for fitted, given in pairs if fitted != given), None)
            raise InputError(str(error), column=column, parameter="X") from error

    def matrix(self, X: Any) -> Matrix:
        """New rows as checked numbers, in the caller's units."""
        if self.landmarks is not None:
            return self.landmarks.columns(self.distances(X))
        if self.table is None:
            matrix = as_matrix(X, None, 1, 1.0 * self.metric.sparse)
            self.check_columns(X)
            centred = self.metric.name == "correlation" and not self.metric.sparse
            return self.completed(dense(matrix) if centred else matrix)
        if len(getattr(X, "shape", None) or np.shape(X)) != 2:
            raise InputError(
                "Expected a 2D array. Reshape your data to one row per sample.", parameter="X"
            )
        self.check_columns(X)
        encoded = self.table.encode(as_frame(on_host(X)), self.coded)
        return self.completed(as_matrix(encoded, self.table.names, 1))

    def distances(self, X: Any) -> Array:
        """Under "precomputed", X as checked distances to the fitted rows."""
        distances = as_distances(X, 1)
        if distances.shape[1] != self.count:
            raise InputError(
                f"X has {distances.shape[1]} features, but Model is expecting {self.count} "
                "features as input: under ", METRIC, ", a row's distance to every fitted row.",
                parameter="X",
            )  # fmt: skip
        self.check_columns(X)
        return distances

    def require_columns(self, what: str) -> None:
        """Refuse what a matrix of distances cannot give."""
        if not self.has_columns:
            raise InputError(
                f"{what} needs columns, and under ", METRIC, " there are only distances. Fit on "
                "the columns, with a metric by name.",
            )  # fmt: skip

    def metric_rows(self, matrix: Matrix) -> Matrix:
        """The rows as the stages take them."""
        return self.metric.rows(matrix, self.shown)

    def pull_back(self, gradients: Array, matrix: Matrix) -> Array:
        """Gradients (n, q, d) with respect to `metric_rows`, along the matrix's shown columns."""
        shown = self.shown
        return self.metric.pull_back(gradients[:, :, :shown], first_columns(matrix, shown))

    def completed(self, matrix: Matrix) -> Matrix:
        """Numbers with their flags put in, if the metric can take them."""
        self.metric.check(matrix, self.shown)
        return with_flags(matrix, self.flagged, self.shown)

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
        if not (self.table or self.flagged or self.landmarks):
            return values
        sums = sum_by(self.behind, values.reshape(-1, values.shape[-1]).T, self.count)
        return sums.T.reshape(*values.shape[:-1], self.count)


def _is_by_name(X: Any) -> bool:
    if not is_table(X) or 0 in X.shape:
        return False
    header = Model()
    try:
        validate_data(header, X, skip_check_array=True)
    except (TypeError, ValueError) as error:
        raise InputError(str(error), parameter="X") from error
    return hasattr(header, "feature_names_in_")
