"""What the three estimators share: reading the input, the field, and what the field tells."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from gdmaps.compute.device import Array, backend, kernels, namespace, to_host
from gdmaps.compute.lazy import assemble, is_lazy, row_blocks
from gdmaps.compute.progress import progress, stage
from gdmaps.compute.state import device_of, moved
from gdmaps.compute.threads import slices, threads
from gdmaps.compute.transfer import in_kind, on_host, received
from gdmaps.estimators.parameters import check_parameters, draw_seed
from gdmaps.gradients.cell_field import CellField
from gdmaps.gradients.field import Field, Model
from gdmaps.gradients.fitting import fit_field
from gdmaps.gradients.importance import damping, shares, squared_gradients
from gdmaps.gradients.links import MOST_CODES
from gdmaps.graph.geometry import Geometry, blend
from gdmaps.inputs.arguments import Input, Record
from gdmaps.inputs.labels import read_groups
from gdmaps.inputs.matrix import as_matrix, as_weights, refuse_wide_sparse
from gdmaps.inputs.ordering import settle
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.tables import TableEncoding, is_table, named
from gdmaps.inputs.targets import Target, check_variation, is_auto, known_outputs, read_target


def _as_it_is(result: Array) -> Array:
    return result


def _has_probabilities(model: Any) -> bool:
    return getattr(model, "target_type_", model.target_type) != "regression"


class FieldEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer built on an estimate of the target and its gradient."""

    n_components: Any
    target_type: str
    unlabeled: Any
    metric: str
    scale: Any
    gradient_estimator: Any
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: bool
    n_components_: int
    _field: Field | None
    _learned: tuple[str, ...]
    _fit_cells: Callable[..., Model] | None = None  # how gdmaps.dask fits on all its rows

    def transform(self, X: Any) -> Any:
        """The coordinates of any rows, as (n_samples, n_components).

        A fitted row gets what `fit_transform` gave it, and no row's result depends on the others.
        """
        return self._apply("_transform", X)

    def predict(self, X: Any) -> Any:
        """The field's prediction for each row: a class, or numbers in y's units.

        A fitted row gets the prediction that was made without its label.
        """
        return self._apply("_choose", X, then=self._target().without_rows().named)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`, or of each label, as (n_samples, n_classes)."""
        return self._apply("_respond", X)

    def gradients(self, X: Any) -> Any:
        """The field's gradients, in the units of X and y, along `gradient_columns_`.

        The shape is (n_samples, n_features) for a regression on one output, and otherwise
        (n_samples, n_outputs, n_features), with one output for each class's probability.
        """
        return self._apply("_gradients", X)

    def outside_score(self, X: Any) -> Any:
        """How far each row lies from the fitted data. Above 1 is farther than 99% of fitted rows.

        A row is always placed among the fitted ones, however unlike them it is: this tells when
        not to believe its position.
        """
        return self._apply("_outside", X)

    @property
    def gradient_columns_(self) -> np.ndarray:
        """The columns along which gradients run: X's, with one for each label of a text column."""
        check_is_fitted(self)
        return np.array(self._schema.expanded, dtype=object)

    @property
    def _outside_estimator(self) -> Any:
        """The gradient estimator, unless it is the default, which the stages hold themselves."""
        return None if isinstance(self.gradient_estimator, CellField) else self.gradient_estimator

    @contextmanager
    def _fitting(self, stages: int) -> Iterator[tuple[Self, list[np.random.Generator]]]:
        """A blank copy to fit, which becomes this estimator only if the block completes.

        Each stage has its own random stream, so that none depends on whether another ran.
        """
        parameters = self.get_params(deep=False)
        check_parameters(parameters)
        draft = copy.copy(self)
        for name in vars(self).keys() & {*getattr(self, "_learned", ()), "_learned"}:
            delattr(draft, name)
        blank, seed = set(vars(draft)), draw_seed(self.random_state)
        with threads(self.n_jobs), progress(stages, bool(self.verbose)):
            yield draft, np.random.default_rng(seed).spawn(4)
        draft._field = draft._field and draft._field.final()
        draft._learned = tuple(sorted(vars(draft).keys() - blank))
        self.__dict__ = draft.__dict__

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Input:
        """Check every argument of `fit`, before any long work."""
        name, X = type(self).__name__, received(X)
        if self.device == "cuda":
            backend("cuda")
        table = TableEncoding.fit(X) if is_table(X) and len(X) > 1 else None
        X = X if table else as_matrix(X, None, 2, name)
        validate_data(self, named(X), skip_check_array=True)
        self._schema = Schema(X.shape[1], table, self.metric == "cosine")
        self.left_out_ = dict(table.left_out) if table else {}
        matrix = self._schema.matrix(X, name) if table else X
        if self._outside_estimator is not None:
            refuse_wide_sparse(matrix, "A gradient_estimator")
        matrix = self._on_device(matrix, device_of(X) if self.device == "auto" else self.device)
        n, target = matrix.shape[0], None
        weights = as_weights(on_host(sample_weight), n)
        if y is not None:
            target = read_target(on_host(y), n, self.target_type, self.unlabeled)
            check_variation(target, weights > 0)
        grouping = (None, None) if groups is None else read_groups(on_host(groups), n)
        kernels(matrix).require_memory(self._memory_needs(matrix, target))
        return Input(matrix, self._schema.metric_rows(matrix), weights, target, *grouping)

    def _on_device(self, matrix: Array, device: str) -> Array:
        if device == "cuda" and (sp.issparse(matrix) or self._outside_estimator is not None):
            raise ValueError(
                "The GPU takes dense input and the default gradient estimator. Set device='cpu'."
            )
        return moved(matrix, device)

    def _memory_needs(self, X: Array, target: Target | None) -> dict[str, float]:
        """Bytes at the peak of a fit, under the change that would lessen them."""
        n, d = X.shape
        cells = 3 * X.nnz if sp.issparse(X) else n * d
        outputs = known_outputs(target)
        if target is not None and target.classes is not None:
            outputs = min(outputs, MOST_CODES)
        per_row = 300 + 16 * min(d, 128) + 130 * outputs
        return {"fit on fewer rows, or use gdmaps.dask": cells * X.dtype.itemsize + n * per_row}

    def _fit_field(
        self, data: Input, search: str, rngs: list[np.random.Generator]
    ) -> tuple[Rows, Array]:
        """Merge copies, then stages 1 and 2. Returns the rows and their field coordinates."""
        target, table, z = data.target, self._schema.table, None
        with stage("input"):
            indicator = None if table is None else table.indicator
            scale = False if self._schema.cosine and self.scale == "auto" else self.scale
            rows = Rows.of(data.X, data.weights > 0, scale, target is None, indicator, rngs[0])
            self._check_size(len(rows.points), len(data.weights))
            self._geometry, self._spread = Geometry.of(rows, search), rows.columns.spread
            if target is not None and target.kind == "whole numbers":
                target = settle(
                    target, rows.source, self._geometry.near_pairs, is_auto(self.unlabeled)
                )
                kernels(data.X).require_memory(self._memory_needs(data.X, target))
        self._record = Record(rows.nodes, data.weights, target, data.group_names, data.groups)
        self.scaled_, self._field, self.skill_, self.target_type_ = rows.scaled, None, 0.0, None
        if target is not None:
            estimator, rescale = self._outside_estimator, scale is not False
            fit_cells = self._fit_cells and partial(self._fit_cells, self._schema)
            self._field, z = fit_field(
                rows, target, data.weights, data.groups, estimator, rescale, rngs[1], fit_cells
            )
            self.skill_, self.target_type_ = self._field.skill, target.kind
            if target.classes is not None:
                self.classes_ = target.classes
        return rows, z

    def _check_size(self, distinct: int, n: int) -> None:
        """Refuse parameters that the number of distinct rows rules out."""

    def _fit_importances(self, rows: Rows, data: Input, most: int) -> None:
        """Importances from the first `most` distinct rows, which are a random sample."""
        source = rows.source[: max(64, min(most, 2**23 // data.X.shape[1]))]
        self._damping: Array = 1.0
        squares = self._in_blocks(self._squared_gradients, data.matrix[source], 4)
        total = data.weights[source] @ to_host(squares)
        self._damping = damping(self._fitted_field(), rows.X, self._spread, total)
        self.feature_importances_ = self._shares(total * to_host(self._damping))

    def _squares_by_output(self, matrix: Array, most: int | None = None) -> Array:
        X = self._schema.metric_rows(matrix)
        return squared_gradients(self._fitted_field(), X, self._spread, most) * self._damping

    def _squared_gradients(self, matrix: Array) -> Array:
        """Each row's squared gradients per deviation, over the outputs or 3 likeliest classes."""
        return self._squares_by_output(matrix, most=3).sum(axis=1)

    def _shares(self, squares: np.ndarray) -> np.ndarray:
        """Squared gradients as importances of the caller's columns."""
        return self._schema.gather(shares(squares, to_host(self._spread) > 0))

    def _jacobians(self, matrix: Array, most: int | None = None) -> Array:
        jacobians = self._fitted_field().jacobians(self._schema.metric_rows(matrix), most=most)
        return self._schema.pull_back(jacobians, matrix)

    def _target(self) -> Target:
        self._fitted_field()
        assert self._record.target is not None
        return self._record.target

    def _fitted_field(self) -> Field:
        check_is_fitted(self)
        if self._field is None:
            raise ValueError(
                "This model was fitted without a target, so it has no predictions or gradients. "
                "Fit it with y, and with supervision above 0."
            )
        return self._field

    def _read_new(self, X: Any) -> Array:
        """Check rows against the fitted columns, and put them where the model is."""
        check_is_fitted(self)
        name, X = type(self).__name__, received(X)
        if self._schema.table is None:
            matrix = self._schema.matrix(X, name)
            validate_data(self, named(X), skip_check_array=True, reset=False)
        else:
            if not is_table(X) and len(getattr(X, "shape", None) or np.shape(X)) != 2:
                raise ValueError("Expected a 2D array. Reshape your data to one row per sample.")
            validate_data(self, named(X), skip_check_array=True, reset=False)
            matrix = self._schema.matrix(X, name)
        return self._on_device(matrix, device_of(self._spread))

    def _row_blocks(self, matrix: Array, outputs: int = 0) -> list[slice]:
        """Blocks of rows, small enough to hold dense Jacobians of that many outputs."""
        most, target = kernels(matrix).BATCH_ROWS, self._record.target
        if outputs and target is not None and target.classes is None:
            outputs = target.width  # only classes can be cut to the likeliest
        if outputs:
            most = min(most, 64 * most // (outputs * max(matrix.shape[1], min(outputs, 256))))
        return slices(matrix.shape[0], most)

    def _in_blocks(self, task: Callable[[Array], Array], matrix: Array, outputs: int = 0) -> Array:
        """Stack the task's results for blocks of rows."""
        with threads(self.n_jobs):
            parts = [task(matrix[rows]) for rows in self._row_blocks(matrix, outputs)]
        return namespace(parts[0]).concatenate(parts)

    def _locate(self, matrix: Array) -> tuple[Array, Array]:
        """The rows in the metric's units, and their points in the input geometry."""
        X = self._schema.metric_rows(matrix)
        return X, self._geometry.projection(X)

    def _apply(self, task: str, X: Any, then: Callable[[Array], Array] = _as_it_is) -> Any:
        """Run the named method on X's checked rows, and answer in X's kind of array."""
        check_is_fitted(self)
        if not is_lazy(X):
            return in_kind(then(getattr(self, task)(self._read_new(X))), X)
        from dask import delayed

        validate_data(self, X._meta if is_table(X._meta) else X, skip_check_array=True, reset=False)
        like = to_host(getattr(self, task)(self._geometry.projection.warp.fill[None]))
        results = [delayed(then)(result) for result in self._block_results(task, X, like)]
        names = list(self.get_feature_names_out()) if task == "_transform" else None
        return assemble(X, results, then(like), names)

    def _block_results(self, task: str, X: Any, like: np.ndarray) -> list[Any]:
        """The delayed result of the named method for each block of a Dask collection."""
        from dask import delayed

        model = delayed(copy.copy(self).set_params(n_jobs=1), traverse=False)
        return [delayed(_run_on_block)(model, task, block, like) for block in row_blocks(X)]

    def _transform(self, matrix: Array) -> Array:
        raise NotImplementedError

    def _respond(self, matrix: Array) -> Array:
        field = self._fitted_field()

        def respond(rows: Array) -> Array:
            X, points = self._locate(rows)
            twins, share = self._geometry.twins(points)
            response = blend(field.respond(X), field.fitted_response(twins), share)
            return self._target().bounded(response)

        return self._in_blocks(respond, matrix)

    def _choose(self, matrix: Array) -> Array:
        """Class indices or outputs, without every class's probability for all rows at once."""
        target = self._target()
        parts = slices(matrix.shape[0], 2**24 // target.width)
        return namespace(matrix).concatenate(
            [target.choose(self._respond(matrix[r])) for r in parts]
        )

    def _gradients(self, matrix: Array) -> Array:
        outputs = self._target().width
        size = 16.0 * matrix.shape[0] * matrix.shape[1] * outputs
        kernels(matrix).require_memory({"ask for the gradients of fewer rows at a time": size})
        jacobians = self._schema.expand(self._in_blocks(self._jacobians, matrix, outputs))
        return jacobians[:, 0] if outputs == 1 else jacobians

    def _outside(self, matrix: Array) -> Array:
        return self._in_blocks(lambda rows: self._geometry.outside(self._locate(rows)[1]), matrix)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __getstate__(self) -> dict[str, Any]:
        return {name: moved(value, "cpu") for name, value in super().__getstate__().items()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        tags.classifier_tags = ClassifierTags()  # read by scikit-learn wherever predict_proba is
        return tags


def _run_on_block(model: FieldEstimator, task: str, block: Any, like: np.ndarray) -> np.ndarray:
    return getattr(model, task)(model._read_new(block)) if block.shape[0] else like[:0]
