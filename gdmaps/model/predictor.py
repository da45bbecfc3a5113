"""What the field tells, in the caller's rows and columns: predictions, gradients, importances."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import backend, batches, in_batches, namespace, to_host
from gdmaps.compute.threads import slices
from gdmaps.gradients.field import Field
from gdmaps.gradients.importance import damping, shares, squared_gradients
from gdmaps.gradients.outputs import Outputs
from gdmaps.gradients.recall import without_own
from gdmaps.graph.geometry import blend
from gdmaps.inputs.record import Record
from gdmaps.inputs.roles import gaps_in
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import Target
from gdmaps.model.reading import Input
from gdmaps.model.space import InputSpace
from gdmaps.novelty.outside import Distant, Outside

LIKELIEST = 3  # classes of each row whose gradients count towards the importances


@dataclass(frozen=True)
class Predictor:
    """The field over an input space. A matrix is what that space's `read` returns.

    damping : a factor for the squared gradients along each column of the matrix
    importances : of the caller's columns, over a sample of the fitted rows
    """

    space: InputSpace
    field: Field
    target: Target
    damping: Array
    importances: np.ndarray

    @classmethod
    def fit(
        cls, space: InputSpace, field: Field, target: Target, rows: Rows, data: Input, most: int
    ) -> "Predictor":
        """Measure the importances on the first `most` distinct rows, which are a random sample."""
        source = rows.source[: max(64, min(most, 2**23 // data.X.shape[1]))]
        ones = namespace(space.spread).ones_like(space.spread)
        undamped = cls(space, field, target, ones, np.empty(0))
        total = data.weights[source] @ to_host(undamped.squares(data.matrix[source]))
        factors = damping(field, rows, total)
        return cls(space, field, target, factors, undamped.shares(total * to_host(factors)))

    def final(self) -> "Predictor":
        """Without the models that left folds out, which only fitting needs."""
        return replace(self, field=self.field.final())

    def respond(self, matrix: Matrix, outside: Outside | Distant | None = None) -> Array:
        """Probabilities or outputs (n, width). A fitted row gets its left-out response.

        Given `outside`, a row that lies far out gets probabilities nearer to the classes' shares.
        """
        field, geometry = self.field, self.space.geometry

        def batch(part: Matrix) -> Array:
            rows = self.space.locate(part)
            response = field.link.response(values := field.values(rows.X))
            if isinstance(outside, Outside) and self.target.kind != "regression":
                p, lost = self.target.bounded(response), self._lost(part)
                response = outside.doubted(p, geometry, field, rows, values, lost)
            response = blend(response, field.fitted_response(rows.twins), rows.share)
            return self.target.bounded(response)

        return in_batches(batch, matrix)

    def left_out(self, record: Record, rows: np.ndarray) -> Array:
        """The response at some input rows, with no help from their own labels."""
        field, distinct, means = self.field, record.distinct[rows], None
        if record.own is not None:
            own, y = record.own[rows], np.nan_to_num(self.target.y[rows])
            y = self.target.as_response(y) if isinstance(field.link, Outputs) else y
            means = without_own(field.means[distinct], field.link.encode(y), own)
        return self.target.bounded(field.fitted_response(distinct, means))

    def choose(self, matrix: Matrix) -> Array:
        """Class indices or outputs, without every class's probability for all rows at once."""
        parts = slices(matrix.shape[0], 2**24 // self.target.width)
        chosen = [self.target.choose(self.respond(matrix[rows])) for rows in parts]
        return namespace(matrix).concatenate(chosen)

    def gradients(self, matrix: Matrix) -> Array:
        """Jacobians (n, outputs, d) along the expanded columns; (n, d) for one output."""
        outputs = self.target.width
        size = 16.0 * matrix.shape[0] * matrix.shape[1] * outputs
        backend(matrix).require_memory({"ask for the gradients of fewer rows at a time": size})
        jacobians = self.space.schema.expand(in_batches(self._jacobians, matrix, outputs))
        return jacobians[:, 0] if outputs == 1 else jacobians

    def weighted_gradients(self, matrix: Matrix, weights: Array, most: int) -> Iterator[Array]:
        """Batches B of gradients per deviation, whose BᵀB add up to the weighted sum of JᵀJ.

        Only each row's `most` likeliest classes count.
        """
        spread = self.space.spread[: self.space.schema.shown]
        for rows in batches(matrix, self._outputs(min(self.target.width, most))):
            jacobians = self._jacobians(matrix[rows], most) * spread
            yield (jacobians * weights[rows, None, None] ** 0.5).reshape(-1, len(spread))

    def squares(self, matrix: Matrix) -> Array:
        """Each row's squared gradients per deviation, along the columns of the matrix."""
        outputs = self._outputs(LIKELIEST + 1)
        return in_batches(lambda rows: self._squares(rows, LIKELIEST).sum(axis=1), matrix, outputs)

    def squares_by_column(self, matrix: Matrix) -> np.ndarray:
        """The same, summed under the caller's columns."""
        gather, outputs = self.space.schema.gather, self._outputs(LIKELIEST + 1)
        return in_batches(lambda rows: gather(to_host(self.squares(rows))), matrix, outputs)

    def importances_over(self, matrix: Matrix) -> np.ndarray:
        """The importances of the caller's columns over these rows."""
        parts = batches(matrix, self._outputs(LIKELIEST + 1))
        return self.shares(np.sum([to_host(self.squares(matrix[r]).sum(axis=0)) for r in parts], 0))

    def importances_by_output(self, matrix: Matrix) -> np.ndarray:
        """The same for each class or output, as (width, columns)."""
        total = np.zeros((self.target.width, matrix.shape[1]))
        for rows in batches(matrix, self.target.width):
            total += to_host(self._squares(matrix[rows], None).sum(axis=0))
        return self.shares(total)

    def shares(self, squares: np.ndarray) -> np.ndarray:
        """Squared gradients along the matrix's columns, as importances of the caller's.

        Without skill the gradients are noise, and the columns that vary share equally.
        """
        squares = squares * self.field.verdict.predictable
        return self.space.schema.gather(shares(squares, to_host(self.space.spread) > 0))

    def _lost(self, matrix: Matrix) -> Array:
        """The importance of each row's gaps, in the columns that had too few to learn from."""
        xp, schema = namespace(matrix), self.space.schema
        shares = np.r_[self.importances[schema.source], np.zeros(matrix.shape[1] - schema.shown)]
        shares[list(schema.flagged)] = 0
        rows, columns = gaps_in(matrix)
        if not len(rows):
            return xp.zeros(matrix.shape[0])
        return xp.bincount(rows, xp.asarray(shares)[columns], matrix.shape[0]).clip(0, 1)

    def _outputs(self, classes: int) -> int:
        """Outputs in a row's Jacobian, if cut to so many classes. Numbers cannot be cut."""
        return self.target.width if self.target.classes is None else classes

    def _jacobians(self, matrix: Matrix, most: int | None = None) -> Array:
        schema = self.space.schema
        return schema.pull_back(self.field.jacobians(schema.metric_rows(matrix), most=most), matrix)

    def _squares(self, matrix: Matrix, most: int | None) -> Array:
        X = self.space.schema.metric_rows(matrix)
        return squared_gradients(self.field, X, self.space.spread, most) * self.damping
