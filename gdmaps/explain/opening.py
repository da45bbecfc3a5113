"""From an estimator to its fitted model, in main memory, where the explanations work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.state import moved
from gdmaps.compute.threads import threads
from gdmaps.compute.transfer import on_host
from gdmaps.estimators.base import FieldEstimator
from gdmaps.model.fitted import FittedModel


def on_cpu(model: FieldEstimator) -> FittedModel[Any]:
    """The estimator's fitted model, copied from the GPU if it is there."""
    check_is_fitted(model)
    return moved(model.fitted_, "cpu")


@contextmanager
def opened(model: FieldEstimator) -> Iterator[FittedModel[Any]]:
    """The same, for a block that may use the estimator's threads."""
    with threads(model.n_jobs):
        yield on_cpu(model)


def rows_of(X: Any, rows: np.ndarray) -> Any:
    """Some of the caller's rows, in the same kind of container."""
    return _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else on_host(X), rows)
