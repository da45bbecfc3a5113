"""The one value that a fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import in_batches, namespace, to_host
from gdmaps.compute.lazy import Collection
from gdmaps.compute.state import moved
from gdmaps.compute.threads import threads
from gdmaps.errors import InputError, Parameter
from gdmaps.inputs.annotated import AnnDataSource, is_annotated
from gdmaps.inputs.record import Record
from gdmaps.inputs.schema import Schema
from gdmaps.model.embeddings import Embedding
from gdmaps.model.predictor import Predictor
from gdmaps.model.space import InputSpace
from gdmaps.model.subspace import Subspace
from gdmaps.model.timeline import Timeline
from gdmaps.novelty.outside import Distant, Outside

MOST_MARKED = 1000  # important genes whose absence from a sparse query lowers its confidence

type Question = Callable[[FittedModel[Any], Matrix], Array]  # such as FittedModel.transform


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel[View: Embedding | Subspace]:
    """Everything that a fit learned. A matrix is what `space.read` returns.

    predictor : None without a target
    outside : scores how unlike the fitted rows a row is
    timeline : None unless a date matters
    view : what gives rows their coordinates
    embedding : the input rows' coordinates, if the view is of a graph
    """

    space: InputSpace
    record: Record
    predictor: Predictor | None
    outside: Outside | Distant
    timeline: Timeline | None
    view: View
    embedding: Array | None = None

    @property
    def skill(self) -> float:
        """The share of the target's variation that is explained on left-out rows."""
        return 0.0 if self.predictor is None else self.predictor.field.skill

    @property
    def predictable(self) -> bool:
        """Whether that skill is beyond chance."""
        return self.predictor is not None and self.predictor.field.verdict.predictable

    def supervised(self) -> Predictor:
        """The predictor, for a question that needs one."""
        if self.predictor is None:
            raise InputError(
                "This model was fitted without a target, so it has no predictions or gradients. "
                "Fit it with ", Parameter("y"), ", and ", Parameter("supervision"), " above 0.",
            )  # fmt: skip
        return self.predictor

    def picture(self) -> Array:
        """The embedding, for a question that needs one."""
        if self.embedding is None:
            raise InputError(
                "This needs a picture: a GradientLayout or a GradientDiffusionMap.",
                parameter="model",
            )
        return self.embedding

    def read(self, X: Any) -> Matrix:
        """The caller's rows as a matrix."""
        return self.space.read(self.matched(X))

    def matched(self, X: Any) -> Any:
        """An AnnData's values in the fitted columns, and any other rows as they are."""
        if not is_annotated(X):
            return X
        schema = self.space.schema
        if schema.anndata is None:
            return X.to_df() if schema.by_name else AnnDataSource(None, None).matrix(X)
        if schema.table is not None:
            return schema.anndata.matched(X, schema.columns, None)
        # A gap reads as the median, so in a sparse matrix it may be left as 0 unless it matters.
        marked = to_host(self.space.fill)[: schema.count] != 0
        if self.predictor is not None:
            shares = self.predictor.importances.shares
            leading = np.argsort(-shares, kind="stable")[:MOST_MARKED]
            marked[leading] |= shares[leading] > 0
        return schema.anndata.matched(X, schema.columns, marked)

    def transform(self, matrix: Matrix, distances: Matrix | None = None) -> Array:
        """The rows' coordinates. `distances` is what `space.distances` gives for them."""
        if isinstance(self.view, Subspace):
            return self.view.transform(matrix, self.space)
        return self.view.transform(matrix, distances, self.space, self.predictor)

    def respond(self, matrix: Matrix) -> Array:
        """The rows' probabilities or outputs."""
        return self.supervised().respond(matrix, self.outside)

    def choose(self, matrix: Matrix) -> Array:
        """The rows' class indices or outputs."""
        return self.supervised().choose(matrix)

    def gradients(self, matrix: Matrix) -> Array:
        """The field's gradients at the rows."""
        self.space.schema.require_columns("A gradient")
        return self.supervised().gradients(matrix)

    def outside_score(self, matrix: Matrix) -> Array:
        """How far the rows lie from the fitted ones."""
        field = None if self.predictor is None else self.predictor.field

        def batch(part: Matrix) -> Array:
            rows = self.space.locate(part)
            values = None if field is None else field.values(rows.X)
            return self.outside.score(self.space.geometry, field, rows, values)

        return in_batches(batch, matrix)

    def judge(self, matrix: Matrix) -> Array:
        """From one pass, what `respond` gives, and `outside_score` in a last column."""
        if (predictor := self.predictor) is None:
            return self.outside_score(matrix)[:, None]

        def batch(part: Matrix) -> Array:
            rows = self.space.locate(part)
            values = predictor.field.values(rows.X)
            response = predictor.respond_at(part, rows, self.outside, values)[0]
            score = self.outside.score(self.space.geometry, predictor.field, rows, values)
            return namespace(part).concatenate([response, score[:, None]], axis=1)

        return in_batches(batch, matrix)

    def left_out(self, rows: np.ndarray) -> Array:
        """The response at some input rows, from the models that left them out."""
        return self.supervised().left_out(self.record, rows)

    def answer_lazily(
        self, question: Question, X: Any, then: Callable[[Array], Array], names: Any
    ) -> Any:
        """then(the answer) for a Dask collection's rows, as one; in a frame, under `names`."""
        from dask import delayed

        self.space.schema.require_columns("A Dask collection")
        collection = Collection.of(X)
        self.space.schema.check_columns(collection.header)
        like = to_host(question(self, self.space.fill[None]))
        answers = [
            delayed(then)(answer) for answer in self.answer_blocks(question, collection, like)
        ]
        return collection.assemble(answers, then(like), names)

    def answer_blocks(self, question: Question, X: Collection, like: np.ndarray) -> list[Any]:
        """A delayed answer for each of X's blocks. `like` is the answer for one row."""
        from dask import delayed

        model = delayed(moved(self, "cpu"), traverse=False)
        return [delayed(FittedModel.answer_block)(model, question, b, like) for b in X.blocks]

    def answer_block(self, question: Question, block: Any, like: np.ndarray) -> Array:
        """The answer for one block of the caller's rows, which may be empty, on one thread."""
        with threads(1):
            return question(self, self.space.read(block)) if block.shape[0] else like[:0]

    def embedded(self, device: str, unused: Array | None = None) -> Self:
        """With each input row at its vertex, and those of weight 0 at the positions `unused`."""
        if not isinstance(self.view, Embedding):
            return self
        vertices = self.view.kernel.graph.vertices
        embedding = self.view.positions[vertices]
        if unused is not None:
            embedding[vertices < 0] = namespace(vertices).asarray(unused)
        return replace(self, embedding=moved(embedding, device))

    def with_schema(self, schema: Schema) -> Self:
        """The same model, knowing more of where its columns came from."""
        space = replace(self.space, schema=schema)
        return replace(
            self, space=space, predictor=self.predictor and replace(self.predictor, space=space)
        )
