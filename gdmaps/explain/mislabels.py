"""Fitted rows whose label disagrees with the prediction that was made without it."""

from typing import Any

import numpy as np
import pandas as pd

from gdmaps.compute.threads import slices
from gdmaps.explain.label_noise import wrong_classes, wrong_numbers
from gdmaps.explain.opening import opened
from gdmaps.model.fitted import FittedModel


class Mislabels(pd.DataFrame):
    """A data frame of labelled rows, the most doubtful first, indexed by position in the fitted X.

    Its columns are `given`, `predicted` and `score`. With several outputs, the first two are
    `given_1`, `predicted_1` and so on.

    Attributes
    ----------
    wrong : int
        An estimate of how many of all the labels are wrong, from how often the surest predictions
        are contradicted. It takes mistakes to fall at random. Numbers count only if far off.
    wrong_interval : (int, int)
        A 95% interval for that. It is wide if no prediction is sure.
    labelled : int
        How many rows have a label.
    """

    _metadata = ["wrong", "wrong_interval", "labelled"]  # noqa: RUF012
    wrong = labelled = 0
    wrong_interval = (0, 0)

    @property
    def rows(self) -> np.ndarray:
        """Positions in the fitted X."""
        return self.index.to_numpy()

    @property
    def given(self) -> np.ndarray:
        """The labels."""
        return self._outputs("given")

    @property
    def predicted(self) -> np.ndarray:
        """The predictions that were made without them."""
        return self._outputs("predicted")

    @property
    def score(self) -> np.ndarray:
        """The doubt. For classes, the best other class's probability less the given one's, so that
        above 0 they disagree. For numbers, the error over the root-mean-square error."""
        return self["score"].to_numpy()

    def _outputs(self, name: str) -> np.ndarray:
        return (self[name] if name in self else self.filter(like=name)).to_numpy()

    def __repr__(self) -> str:
        return f"{self.estimate}\n{super().__repr__()}" if len(self) else self.estimate

    @property
    def estimate(self) -> str:
        """`wrong` and its interval in words."""
        low, high = self.wrong_interval
        if high == self.labelled and not low:
            return "The predictions are too unsure to tell how many labels are wrong."
        return (
            f"About {self.wrong:,} of the {self.labelled:,} labels look wrong "
            f"(95% interval: {low:,} to {high:,})."
        )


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
        predicted, score = doubts(fitted, rows)
        shares = _share_wrong(fitted, rows, predicted)
    given, n = target.y[rows], len(rows)
    predicted = predicted.round(12) if target.kind == "multilabel" else predicted
    order = np.argsort(-score, kind="stable")[: count if fitted.predictable else 0]
    columns: dict[str, Any] = {}
    for name, values in (("given", given[order]), ("predicted", predicted[order])):
        if target.classes is not None or target.width == 1:
            columns[name] = values[:, 0] if target.classes is None else target.classes[values]
        else:
            columns |= {f"{name}_{k + 1}": output for k, output in enumerate(values.T)}
    table = Mislabels({**columns, "score": score[order]}, pd.Index(rows[order], name="row"))
    table.wrong, low, high = (n * shares).round().astype(int).tolist()
    table.wrong_interval, table.labelled = (low, high), n
    return table


def doubts(fitted: FittedModel[Any], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some labelled rows' left-out classes or outputs, and their scores."""
    target = fitted.supervised().target
    if target.classes is None:
        response = fitted.left_out(rows)
        errors = (response - target.y[rows]) ** 2
        return response, np.sqrt((errors / (errors.mean(axis=0) + 1e-300)).mean(axis=1))
    chosen, score = np.empty(len(rows), int), np.empty(len(rows))
    for part in slices(len(rows), 2**22 // target.width):
        p = fitted.left_out(rows[part])
        chosen[part], given = p.argmax(axis=1), (np.arange(len(p)), target.y[rows[part]])
        own, p[given] = p[given], 0
        score[part] = p.max(axis=1) - own
    return chosen, score


def _share_wrong(fitted: FittedModel[Any], rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Margins are taken before the calibration, which has flattened them to allow for mistakes."""
    target, field = fitted.supervised().target, fitted.supervised().field
    if not fitted.predictable:
        return np.array([0.0, 0.0, 1.0])
    if target.kind == "regression":
        return wrong_numbers(target.y[rows], predicted)
    some = np.argsort(fitted.record.distinct[rows], kind="stable")[: 2**24 // target.width]
    given, predicted = target.y[rows[some]], predicted[some]
    raw = field.link.decode(field.held_out[fitted.record.distinct[rows[some]]])
    if target.classes is None:
        each = wrong_classes(((predicted > 0.5) != given).ravel(), np.abs(raw - 0.5).ravel())
        return 1 - (1 - each) ** target.width
    margins = np.diff(np.partition(raw, -2)[:, -2:])[:, 0]
    return wrong_classes(predicted != given, margins)
