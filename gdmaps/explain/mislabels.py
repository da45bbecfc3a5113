"""Fitted rows whose label disagrees with the prediction that was made without it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.explain.opening import opened


@dataclass(frozen=True, eq=False)
class Mislabels:
    """Labelled rows, the most doubtful first.

    Attributes
    ----------
    rows : ndarray of int
        Positions in the fitted X.
    given, predicted : ndarray
        The label, and the prediction that was made without it.
    score : ndarray
        For classes, the best other class's probability less the given one's: above 0, they
        disagree. For numbers, the error over the root-mean-square error.
    """

    rows: np.ndarray
    given: np.ndarray
    predicted: np.ndarray
    score: np.ndarray


def likely_mislabels(model: Any, count: int | None = None) -> Mislabels:
    """Rank the labelled rows by doubt. If the target cannot be predicted, no row is listed.

    Parameters
    ----------
    model : fitted gdmaps estimator
    count : int, optional
        How many to return. By default all.

    Returns
    -------
    Mislabels

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> y = X[:, 0] + 5 * (np.arange(300) == 17)
    >>> likely_mislabels(GradientLayout(random_state=0).fit(X, y), 1).rows
    array([17])
    """
    with opened(model) as fitted:
        target, rows = fitted.supervised().target, fitted.record.labelled_rows()
        given, response = target.y[rows], fitted.left_out(rows)
    if target.classes is None:
        errors = (response - given) ** 2
        score = np.sqrt((errors / (errors.mean(axis=0) + 1e-300)).mean(axis=1))
        given, predicted = (a[:, 0] if target.width == 1 else a for a in (given, response))
    else:
        each, predicted = np.arange(len(rows)), target.classes[response.argmax(axis=1)]
        own, response[each, given] = response[each, given], 0
        score, given = response.max(axis=1) - own, target.classes[given]
    order = np.argsort(-score, kind="stable")[: count if fitted.predictable else 0]
    return Mislabels(rows[order], given[order], predicted[order], score[order])
