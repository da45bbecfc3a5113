"""Losses and rankings of the fitted rows' left-out predictions, and of the picture."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.model.fitted import FittedModel

SAMPLE_ROWS, RANKED_ENTRIES = 5000, 2**21
VOTERS, NEAR, WIDER = 10, 10, 30


@dataclass(frozen=True)
class Scores:
    """Losses over some labelled rows: the error rate for classes, and 1 - R² for numbers.

    Attributes
    ----------
    rows : int
        How many rows were scored.
    loss : float
        Of the field, on rows (or groups) that it was fitted without.
    shown : float or None
        Of each row's 10 nearest labelled rows in the picture: what the eye would conclude.
    baseline : float
        Of always guessing the commonest class, or the mean.
    kept : float or None
        The share of a row's 10 nearest input neighbours among its 30 nearest in the picture. Under
        a metric other than Euclidean or cosine it is over 256 rows, and a group has none.
    """

    rows: int
    loss: float
    shown: float | None
    baseline: float
    kept: float | None


def losses_of(
    fitted: FittedModel[Any], rng: np.random.Generator
) -> tuple[Scores, dict[Any, Scores]]:
    """Over a sample of the labelled rows, and over each group's part of it."""
    target, record = fitted.supervised().target, fitted.record
    # Shuffled, so that ties in the picture do not follow the order of the rows.
    labelled = rng.permutation(np.setdiff1d(record.labelled_rows(), record.wild))
    rows, y = labelled[:SAMPLE_ROWS], target.y[labelled]

    def losses(response: np.ndarray) -> np.ndarray:
        if target.classes is not None:
            return 1.0 * (response.argmax(axis=1) != y[: len(rows)])
        variance = y.var(axis=0)
        return ((response - y[: len(rows)]) ** 2 / np.where(variance > 0, variance, np.inf)).mean(1)

    guess = y.mean(axis=0) if target.classes is None else np.bincount(y)
    columns = [losses(fitted.left_out(rows)), None, losses(guess[None]), None]
    known = None
    if fitted.embedding is not None:
        near = y[_nearest(fitted.embedding[labelled], len(rows), VOTERS)]
        if (known := fitted.view.kernel.nearest) is None:
            index, distinct = fitted.space.geometry.index, record.distinct[rows]
            before = index.own_neighbors(min(NEAR, len(index.points) - 1), distinct, probes=12)[0]
            columns[3] = _kept(fitted, distinct, before)
        if target.classes is not None:
            near = np.array([np.bincount(votes, minlength=target.width) for votes in near])[:, None]
        columns[1] = losses(near.mean(axis=1))

    def scores(chosen: np.ndarray) -> Scores:
        weights = record.weights[rows[chosen]]
        means: list[Any] = [
            c if c is None else float(np.average(c[chosen], weights=weights)) for c in columns
        ]
        return Scores(len(weights), *means)

    by_group = {}
    if record.groups is not None and record.group_names is not None:
        groups = record.groups[rows]
        names = record.group_names.tolist()
        by_group = {names[g]: scores(groups == g) for g in np.unique(groups)}
    overall = scores(np.arange(len(rows)))
    if known is not None:
        overall = replace(overall, kept=float(_kept(fitted, np.arange(len(known)), known).mean()))
    return overall, by_group


def _nearest(points: np.ndarray, rows: int | np.ndarray, k: int) -> np.ndarray:
    rows = np.arange(rows) if isinstance(rows, int) else rows
    index = NeighborIndex.build(np.ascontiguousarray(points, dtype=np.float32))
    return index.own_neighbors(min(k, len(points) - 1), rows, probes=12)[0]


def _kept(fitted: FittedModel[Any], distinct: np.ndarray, before: np.ndarray) -> np.ndarray:
    """For some distinct rows, the share of their neighbours `before` that stay near."""
    of_rows, picture = fitted.record.distinct, fitted.picture()
    positions = np.empty((of_rows.max() + 1, picture.shape[1]))
    positions[of_rows[of_rows >= 0]] = picture[of_rows >= 0]
    after = _nearest(positions, distinct, WIDER)
    return (before[:, :, None] == after[:, None]).any(axis=2).mean(axis=1)


def rankings_of(
    fitted: FittedModel[Any], rng: np.random.Generator
) -> tuple[float, float, float] | None:
    """The AUC, the average precision, and what that would be by chance. None for numbers.

    They are means over the classes or labels. Of two classes the second counts, unless the first
    is less than half as common.
    """
    target, record = fitted.supervised().target, fitted.record
    if target.kind == "regression":
        return None
    rows = rng.permutation(record.labelled_rows())[
        : max(SAMPLE_ROWS, RANKED_ENTRIES // target.width)
    ]
    truth, p, weights = (
        target.as_response(target.y[rows]),
        fitted.left_out(rows),
        record.weights[rows],
    )
    shares, mixed = weights @ truth / weights.sum(), np.flatnonzero(np.ptp(truth, axis=0))
    if target.classes is not None and len(mixed) == 2:
        mixed = mixed[[int(shares[mixed[0]] >= 1 / 3)]]
    if not len(mixed):
        return None
    auc, precision = (
        float(np.mean([score(truth[:, j], p[:, j], sample_weight=weights) for j in mixed]))
        for score in (roc_auc_score, average_precision_score)
    )
    return auc, precision, float(shares[mixed].mean())
