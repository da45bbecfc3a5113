"""Fitted rows whose label disagrees with the prediction that was made without it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.explain.fitted import Fitted


@dataclass(frozen=True, eq=False)
class Mislabels:
    """Labelled rows, the most doubtful first.

    Attributes
    ----------
    rows : ndarray of int
        Positions in the fitted X.
    given, predicted : ndarray
    score : ndarray
        For classes, the best other class's probability less the given one's: above 0, they
        disagree. For numbers, the error over the root-mean-square error.
    """

    rows: np.ndarray
    given: np.ndarray
    predicted: np.ndarray
    score: np.ndarray


def likely_mislabels(model: Any, count: int | None = None) -> Mislabels:
    """Rank the labelled rows by doubt, and return the first `count` (by default all)."""
    fitted = Fitted(model)
    rows, target = fitted.labelled_rows(), fitted.model._target()
    given, response = target.y[rows], fitted.held_out(rows)
    if target.classes is None:
        errors = (response - given) ** 2
        score = np.sqrt((errors / (errors.mean(axis=0) + 1e-300)).mean(axis=1))
        given, predicted = (a[:, 0] if target.width == 1 else a for a in (given, response))
    else:
        each, predicted = np.arange(len(rows)), target.classes[response.argmax(axis=1)]
        own, response[each, given] = response[each, given], 0
        score, given = response.max(axis=1) - own, target.classes[given]
    order = np.argsort(-score, kind="stable")[:count]
    return Mislabels(rows[order], given[order], predicted[order], score[order])
