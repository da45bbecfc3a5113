"""Signed reasons for each row's prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import backend
from gdmaps.compute.threads import parallel, slices
from gdmaps.errors import InputError, Parameter
from gdmaps.explain.opening import background, opened_by_column, output_of, read_rows
from gdmaps.explain.values import Column, index_of
from gdmaps.gradients.attribution import Attribution, completed
from gdmaps.gradients.field import Field
from gdmaps.inputs.sample import Sample
from gdmaps.model.fitted import FittedModel

BATCH_ROWS, BATCH_ENTRIES = 1280, 2**20  # or up to six times as many, which suits many cells
MOST_AVERAGED = 2**16  # rows
DOUBLE_ENTRIES = 2**24
SLIGHT = 0.03  # of a row's largest contribution; a smaller one is no reason


class Contributions(pd.DataFrame):
    """A data frame of signed contributions, with a row for each row and a column for each column.

    Each row's sum, plus `baseline`, is its `prediction`.

    Attributes
    ----------
    baseline : float or Series
        The mean prediction over the fitted rows. A Series if each row has its own class.
    prediction : Series
        What `predict` gives for numbers, and `predict_proba` for a class.
    output : class, int or Series
        The class or output that is explained.
    """

    _metadata = ["baseline", "prediction", "output"]  # noqa: RUF012
    baseline: Any = None
    prediction: Any = None
    output: Any = None

    def __repr__(self) -> str:
        start = "its class's baseline" if np.ndim(self.baseline) else f"{self.baseline:.4g}"
        return f"Each row adds up from {start} to its prediction.\n{super().__repr__()}"


@dataclass(frozen=True)
class Reasoner:
    """Contributions against one sample, of which the mean responses are the `baselines`."""

    fitted: FittedModel[Any]
    sample: Sample
    baselines: np.ndarray
    known: dict[int, Attribution] = field(default_factory=dict)

    @classmethod
    def of(cls, fitted: FittedModel[Any], matrix: Matrix | None) -> Reasoner:
        """Against the model's `background`."""
        predictor, record = fitted.supervised(), fitted.record
        used = record.distinct >= 0
        weights = np.bincount(record.distinct[used], record.weights[used])
        distinct = np.arange(min(len(weights), max(1024, 2**22 // predictor.target.width)))
        responses = predictor.target.bounded(predictor.field.fitted_response(distinct))
        means = np.average(responses, axis=0, weights=weights[distinct])
        return cls(fitted, background(fitted, matrix), means)

    def batches(
        self, matrix: Matrix, outputs: np.ndarray | int | None
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """Rows, their outputs, predictions and contributions. None asks for each one's class."""
        width = max(matrix.shape[1], self.fitted.supervised().target.width)
        most, n = int(np.clip(BATCH_ENTRIES // width, 64, BATCH_ROWS)), matrix.shape[0]
        parts = slices(n, most * int(np.clip(n // 10_000, 1, 6)))
        if self.fitted.predictable and not (own := self.fitted.supervised().field).apart:
            self._attribution(own)

        def batch(rows: slice) -> tuple[slice, np.ndarray, np.ndarray, np.ndarray]:
            asked = outputs[rows] if isinstance(outputs, np.ndarray) else outputs
            return rows, *self._explained(matrix[rows], asked)

        return parallel(batch, parts)

    def sums(
        self, matrix: Matrix, outputs: np.ndarray, sets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The weighted sums (sets, columns) of the contributions of each set's rows."""
        total = np.zeros((sets.max(initial=0) + 1, self.fitted.space.schema.count))
        for rows, _, _, parts in self.batches(matrix, outputs):
            np.add.at(total, sets[rows], parts * weights[rows, None])
        return total

    def _explained(
        self, matrix: Matrix, asked: np.ndarray | int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fitted, predictor = self.fitted, self.fitted.supervised()
        rows, schema = fitted.space.locate(matrix), fitted.space.schema
        response, values = predictor.respond_at(matrix, rows, fitted.outside)
        n, whole = len(response), predictor.field
        outputs = np.broadcast_to(response.argmax(axis=1) if asked is None else asked, n)
        prediction, parts = response[np.arange(n), outputs], np.zeros((n, schema.count))

        def served(own: Field, some: Any, folds: np.ndarray | None) -> np.ndarray:
            return self._attribution(own).parts(rows.X[some], values[some], folds, outputs[some])

        if fitted.predictable:
            parts = schema.gather(whole.by_fold(served, whole.folds_at(rows.X, rows.distinct)))
        # What is left is the link's bend, a row's recalled copies, or a cap on its confidence.
        total = prediction - self.baselines[outputs]
        left = np.abs(total - parts.sum(axis=1))[:, None] + 1e-300
        weights = np.abs(parts) + left * predictor.importances.shares
        return outputs, prediction, completed(parts, total, weights)

    def _attribution(self, own: Field) -> Attribution:
        if id(own) not in self.known:
            sample = self.fitted.space.schema.metric_rows(self.sample.matrix)
            values = self.fitted.supervised().field.held_out[:MOST_AVERAGED]
            self.known[id(own)] = Attribution.of(own, sample, values.mean(axis=0, dtype=float))
        return self.known[id(own)]


def contributions(model: Any, X: Any, output: Any = None) -> Contributions:
    """How much each column raises or lowers each row's prediction, from the mean prediction.

    A fitted row is explained by the model that left it out. If the target cannot be predicted, the
    columns share equally.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Fitted rows or new ones. No row's result depends on the others.
    output : class or int, optional
        The class whose probability is explained, or the position of an output. By default the
        second of two classes, each row's predicted one of more, or the first output.

    Returns
    -------
    Contributions of shape (n_samples, n_features)
        In y's units, or as probabilities. Above 16 million entries it is float32.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, 2 * X[:, 0] - X[:, 1] + 10)
    >>> parts = contributions(model, X)
    >>> np.allclose(parts.sum(axis=1) + parts.baseline, model.predict(X))
    True
    """
    with opened_by_column(model) as fitted:
        target, matrix = fitted.supervised().target, read_rows(fitted, X)
        shape, asked = (matrix.shape[0], fitted.space.schema.count), _asked(fitted, output)
        backend(matrix).require_memory(
            {"pass fewer rows, or ask explain.reasons for each row's largest": 4.0 * np.prod(shape)}
        )
        values = np.empty(shape, np.float32 if np.prod(shape) > DOUBLE_ENTRIES else np.float64)
        outputs, predictions = np.empty(len(values), int), np.empty(len(values))
        reasoner = Reasoner.of(fitted, matrix)
        for rows, *found in reasoner.batches(matrix, asked):
            outputs[rows], predictions[rows], values[rows] = found
    index, names = (
        index_of(X),
        np.arange(target.width) if target.classes is None else target.classes,
    )
    result = Contributions(values, index, pd.Index(fitted.space.schema.columns), copy=False)
    result.prediction = pd.Series(predictions, index, name="prediction")
    if asked is None:
        result.baseline = pd.Series(reasoner.baselines[outputs], index, name="baseline")
        result.output = pd.Series(names[outputs], index, name="output")
    else:
        result.baseline, result.output = float(reasoner.baselines[asked]), names.tolist()[asked]
    return result


def reasons(model: Any, X: Any, count: int = 3, output: Any = None) -> pd.DataFrame:
    """Each row's largest contributions in words, such as "tenure = 2 (+0.18)".

    It never holds every column's for all the rows, so it suits wide data.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    count : int, default=3
        How many for each row.
    output : class or int, optional
        As in `contributions`.

    Returns
    -------
    DataFrame of shape (n_samples, count)
        With the columns `reason_1` and so on. An entry is missing if the row has no more reasons
        worth telling, or if the target cannot be predicted.

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, 2 * X[:, 0])
    >>> reasons(model, [[1.5, 0, 0]], 1).iloc[0, 0][:12]
    'x0 = 1.5 (+3'
    """
    if not isinstance(count, int | np.integer) or count < 0:
        raise InputError(Parameter("count"), f" must be a whole number from 0 up, not {count!r}.")
    with opened_by_column(model) as fitted:
        matrix, asked, schema = read_rows(fitted, X), _asked(fitted, output), fitted.space.schema
        texts = np.full((matrix.shape[0], count), None)
        if fitted.predictable and count:
            for rows, _, _, parts in Reasoner.of(fitted, matrix).batches(matrix, asked):
                columns, sizes = largest(parts, count)
                part, told = matrix[rows], texts[rows]
                for j in np.unique(columns[sizes != 0]).tolist():
                    row, place = np.nonzero((columns == j) & (sizes != 0))
                    column = Column.of(schema, part[row], j)
                    pairs = zip(
                        column.words(column.values), sizes[row, place].tolist(), strict=True
                    )
                    told[row, place] = [f"{column.name} = {v} ({signed(c)})" for v, c in pairs]
    return pd.DataFrame(texts, index_of(X), [f"reason_{k + 1}" for k in range(count)])


def largest(parts: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and sizes of each row's largest contributions. A slight one has size 0."""
    sizes, count = -np.abs(parts), min(count, parts.shape[1])
    columns = np.argpartition(sizes, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(sizes, columns, axis=1), axis=1, kind="stable")
    columns = np.take_along_axis(columns, order, axis=1)
    found = np.take_along_axis(parts, columns, axis=1)
    return columns, found * (np.abs(found) >= SLIGHT * np.abs(found[:, :1]))


def signed(size: float) -> str:
    """With its sign, to two digits."""
    return f"{float(f'{size:.2g}'):+.15g}"


def what_is_explained(fitted: FittedModel[Any]) -> str:
    """What reasons are changes in, by default."""
    target, asked = fitted.supervised().target, _asked(fitted, None)
    if target.classes is None:
        return "the prediction" if target.width == 1 else "the first prediction"
    name = "the predicted class" if asked is None else repr(target.classes.tolist()[asked])
    return f"the probability of {name}"


def _asked(fitted: FittedModel[Any], output: Any) -> int | None:
    target = fitted.supervised().target
    asked = output_of(target, output)
    return 0 if asked is None and target.classes is None else asked
