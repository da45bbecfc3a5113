"""New rows with their batches: each batch's rows go to the model that suits them."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import in_batches
from gdmaps.compute.state import moved
from gdmaps.compute.threads import parallel
from gdmaps.compute.transfer import on_host
from gdmaps.errors import InputError, Parameter, listed
from gdmaps.graph.offsets import rows_by_batch
from gdmaps.inputs.batches import Batches, for_each_row
from gdmaps.kernels.adaptive import AdaptiveKernel
from gdmaps.model.embeddings import Embedding
from gdmaps.model.fitted import FittedModel, Question
from gdmaps.model.new_batch import FEWEST_SHOWING, Adapted, Match, adapted, with_correction


@dataclass(frozen=True)
class Query:
    """A matrix, any precomputed distances, and which of its rows each adapted model answers for."""

    fitted: FittedModel[Any]
    matrix: Matrix
    distances: Matrix | None
    parts: tuple[tuple[Adapted, np.ndarray], ...] = ()

    @classmethod
    def read(cls, fitted: FittedModel[Any], X: Any, batch: Any = None) -> Query:
        """From the caller's rows, and perhaps their batches."""
        rows = cls(fitted, fitted.read(X), fitted.space.distances(X))
        return rows.in_batches(for_each_row(batch, X, rows.matrix.shape[0]))

    def in_batches(self, batch: Any) -> Query:
        """The same rows, knowing the caller's batches if there are any, and then in main memory."""
        if batch is None:
            return self
        batches = Batches.read(on_host(batch), self.matrix.shape[0])
        fitted, matrix, distances = moved((self.fitted, self.matrix, self.distances), "cpu")
        if not (
            isinstance(fitted.view, Embedding) and isinstance(fitted.view.kernel, AdaptiveKernel)
        ):
            raise InputError(
                Parameter("batch"), " needs a GradientLayout or a GradientDiffusionMap with ",
                Parameter("kernel", "adaptive"), ".",
            )  # fmt: skip
        known, correction, plain = (
            _known(fitted),
            fitted.view.kernel.rule.correction,
            Adapted(fitted),
        )
        members, match = rows_by_batch(batches.codes, len(batches.names)), Match(fitted)
        unshown = []

        def parts_of(batch: int) -> list[tuple[Adapted, np.ndarray]]:
            rows, at = members[batch], known.get(tuple(batches.names[batch].tolist()))
            if at is not None and correction is not None:
                return [(Adapted(with_correction(fitted, correction.for_batch(at))), rows)]
            if at is not None:
                return [(plain, rows)]
            # A fitted row keeps its own answers, whatever its batch is now called.
            seen = in_batches(lambda part: fitted.space.locate(part).share, matrix[rows]) > 0
            found = plain if seen.all() else adapted(match, matrix[rows[~seen]])
            if found is None:
                unshown.append(batch)
            return [(plain, rows[seen]), (found or plain, rows[~seen])]

        parts = [part for each in parallel(parts_of, range(len(members))) for part in each]
        if unshown:
            names = listed(batches.labels[sorted(unshown)].tolist(), 5)
            warnings.warn(
                f"The offset of the new batch {names} cannot be told: that takes {FEWEST_SHOWING} "
                "distinct rows or more, a quarter of them of kinds that were fitted. Its rows are "
                "read as if no batch had been given.",
                stacklevel=4,
            )
        return Query(fitted, matrix, distances, tuple(part for part in parts if len(part[1])))

    @cached_property
    def coordinates(self) -> Array:
        """Where the rows are placed."""
        if (distances := self.distances) is None:
            return self.ask(FittedModel.transform)
        if not self.parts:
            return self.fitted.transform(self.matrix, distances)
        found = [own.model.transform(self.matrix[at], distances[at]) for own, at in self.parts]
        return self._in_order(found)

    @cached_property
    def verdicts(self) -> tuple[Array, Array]:
        """The rows' responses, of which there are none without a target; and outside scores."""
        both = self.ask(FittedModel.judge)
        return both[:, :-1], both[:, -1]

    def ask(self, question: Question) -> Array:
        """The answer for each row."""
        if not self.parts:
            return question(self.fitted, self.matrix)
        return self._in_order([
            question(own.model, own.shifted(self.matrix[rows[block]]))
            for own, rows in self.parts
            for block in (own.shift.blocks(len(rows)) if own.shift else [slice(None)])
        ])  # fmt: skip

    def _in_order(self, answers: list[Array]) -> Array:
        return np.concatenate(answers)[np.argsort(np.concatenate([at for _, at in self.parts]))]


def _known(fitted: FittedModel[Any]) -> dict[tuple[str, ...], int]:
    """The batches that had rows in the fit, by name."""
    if (batches := fitted.record.batches) is None:
        return {}
    present = np.unique(batches.codes[fitted.record.distinct >= 0]).tolist()
    return {tuple(batches.names[at].tolist()): at for at in present}
