"""What the field tells, in the caller's rows and columns: predictions and gradients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import backend, batches, in_batches, namespace
from gdmaps.compute.threads import slices
from gdmaps.gradients.field import Field
from gdmaps.gradients.outputs import Outputs
from gdmaps.gradients.recall import without_own
from gdmaps.graph.geometry import Located, blend
from gdmaps.inputs.record import Record
from gdmaps.inputs.roles import gaps_in
from gdmaps.inputs.targets import Target
from gdmaps.model.discriminant import Discriminant
from gdmaps.model.importance import Importances
from gdmaps.model.space import InputSpace
from gdmaps.novelty.outside import Distant, Outside


@dataclass(frozen=True)
class Predictor:
    """The field over an input space. A matrix is what that space's `read` returns.

    second : for the rows of a new batch, an opinion beside the field's
    """

    space: InputSpace
    field: Field
    target: Target
    importances: Importances
    second: Discriminant | None = None

    def lean(self) -> Predictor:
        """Without what only fitting needs."""
        return replace(self, field=self.field.lean())

    def respond(self, matrix: Matrix, outside: Outside | Distant | None = None) -> Array:
        """Probabilities or outputs (n, width). A fitted row gets its left-out response.

        Given `outside`, a row that lies far out gets probabilities nearer to the classes' shares.
        """
        return in_batches(
            lambda part: self.respond_at(part, self.space.locate(part), outside)[0], matrix
        )

    def respond_at(
        self,
        matrix: Matrix,
        rows: Located,
        outside: Outside | Distant | None,
        values: Array | None = None,
    ) -> tuple[Array, Array]:
        """The same for one batch of located rows, and the regressor's values behind it.

        values : the field's at the rows, if those are known already
        """
        field = self.field
        fitted, held_out = field.fitted_response(rows.twins), field.held_out[rows.twins]
        if (rows.share == 1).all():
            return self.target.bounded(fitted.astype(np.float64)), held_out.astype(np.float64)
        values = field.values(rows.X) if values is None else values
        response = field.link.response(values)
        if self.second is not None:
            response = self.second.beside(response, rows.points)
        if isinstance(outside, Outside) and self.target.kind != "regression":
            p, lost = self.target.bounded(response), self._lost(matrix)
            response = outside.doubted(p, self.space.geometry, field, rows, values, lost)
        response = self.target.bounded(blend(response, fitted, rows.share))
        return response, blend(values, held_out, rows.distinct >= 0)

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

    def _lost(self, matrix: Matrix) -> Array:
        """The importance of each row's gaps, in the columns that had too few to learn from."""
        xp, schema = namespace(matrix), self.space.schema
        shares = np.r_[
            self.importances.shares[schema.source], np.zeros(matrix.shape[1] - schema.shown)
        ]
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
