"""From an estimator to its fitted model, in main memory, where the explanations work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.lazy import is_lazy
from gdmaps.compute.state import moved
from gdmaps.compute.threads import slices, threads
from gdmaps.compute.transfer import on_host
from gdmaps.errors import InputError, Parameter, listed
from gdmaps.estimators.base import FieldEstimator
from gdmaps.inputs.annotated import is_annotated
from gdmaps.inputs.sample import Sample, most_rows
from gdmaps.inputs.targets import Target
from gdmaps.model.fitted import FittedModel
from gdmaps.model.query import Query


def on_cpu(model: FieldEstimator) -> FittedModel[Any]:
    """The estimator's fitted model, copied from the GPU if it is there."""
    check_is_fitted(model)
    return moved(model.fitted_, "cpu")


@contextmanager
def opened(model: FieldEstimator) -> Iterator[FittedModel[Any]]:
    """The same, for a block that may use the estimator's threads."""
    with threads(model.n_jobs):
        yield on_cpu(model)


@contextmanager
def opened_by_column(model: FieldEstimator) -> Iterator[FittedModel[Any]]:
    """The same, for an explanation in terms of the caller's columns."""
    with opened(model) as fitted:
        fitted.space.schema.require_columns("This explanation")
        yield fitted


def rows_of(X: Any, rows: np.ndarray) -> Any:
    """Some of the caller's rows, in the same kind of container."""
    if is_annotated(X):
        return X[rows]
    return _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else on_host(X), rows)


def read_rows(fitted: FittedModel[Any], X: Any) -> Matrix:
    """The caller's rows as the model's matrix."""
    return fitted.read(_in_memory(X))


def read_query(fitted: FittedModel[Any], X: Any, batch: Any = None) -> Query:
    """The same, for rows that are to be placed."""
    return Query.read(fitted, _in_memory(X), batch)


def _in_memory(X: Any) -> Any:
    if is_lazy(X):
        raise InputError(
            Parameter("X"), " is a Dask collection. Pass a computed sample of its rows."
        )
    return X


def as_sample(fitted: FittedModel[Any], matrix: Matrix, most: int | None = None) -> Sample:
    """A random sample of these rows, which may be fitted or new."""
    rows = np.random.default_rng(0).permutation(matrix.shape[0])[: most or most_rows(matrix)]
    return Sample(matrix[rows], fitted.space.locate(matrix[rows]).distinct, len(rows))


def background(fitted: FittedModel[Any], matrix: Matrix | None) -> Sample:
    """The fitted rows that the model keeps. One from format version 1 goes by the given rows."""
    if fitted.space.sample is not None:
        return fitted.space.sample
    if matrix is None:
        raise InputError(
            "A model saved by gdmaps 0.1 keeps no rows. Pass the fitted ones as ",
            Parameter("X"), ".",
        )  # fmt: skip
    return as_sample(fitted, matrix)


def output_of(target: Target, output: Any) -> int | None:
    """The position of the class or output that the caller asks about.

    By default it is the second of two classes, or the only output; and otherwise None.
    """
    names = list(range(target.width)) if target.classes is None else target.classes.tolist()
    if output is None:
        return target.width - 1 if target.width == 1 + (target.classes is not None) else None
    if output not in names:
        raise InputError(Parameter("output", output), f" is not one of {listed(names, 8)}.")
    return names.index(output)


def are_fitted(fitted: FittedModel[Any], matrix: Matrix) -> bool:
    """Whether these are all the fitted rows, in their order."""
    distinct = fitted.record.distinct
    if matrix.shape[0] != len(distinct):
        return False
    used = np.flatnonzero(distinct >= 0)
    parts = (used[part] for part in slices(len(used), 16_384))
    return all(
        (fitted.space.locate(matrix[rows]).distinct == distinct[rows]).all() for rows in parts
    )
