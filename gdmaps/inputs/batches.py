"""The caller's batches, and whether they can be told from the target."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdmaps.errors import InputError, Parameter
from gdmaps.inputs.annotated import is_annotated
from gdmaps.inputs.labels import read_key
from gdmaps.inputs.tables import is_table
from gdmaps.inputs.targets import Target, as_column_array

MOST_BATCHES = 10_000
NESTED = 0.9  # the share of the target's variation, beyond chance, that the batches account for
_BATCH = Parameter("batch")


@dataclass(frozen=True)
class Batches:
    """Each combination of the keys is a batch. In main memory.

    names : (batches, keys) as text, sorted; codes : (n,) each input row's batch
    nested : whether the target hardly varies within them
    """

    names: np.ndarray
    codes: np.ndarray
    nested: bool = False

    @classmethod
    def read(cls, batch: Any, n: int) -> Batches:
        """From a column, a table or a list of columns."""
        if np.isscalar(batch):
            raise InputError(_BATCH, f" needs a value for each row, not only {batch!r}.")
        several = isinstance(batch, list | tuple) and all(np.shape(k) == (n,) for k in batch or [0])
        parts = [as_column_array(key, n, "batch") for key in (batch if several else [batch])]
        names, codes = list[np.ndarray](), np.zeros(n, int)
        for key in (key for part in parts for key in part.T):
            values, own = read_key(key, "batch", "batch")
            pairs, codes = np.unique(codes * len(values) + own, return_inverse=True)
            earlier, latest = np.divmod(pairs, len(values))
            if len(pairs) > MOST_BATCHES:
                raise InputError(_BATCH, f" has {len(pairs):,} values, over {MOST_BATCHES:,}.")
            names = [*(name[earlier] for name in names), _as_text(values[latest])]
        return cls(np.stack(names, axis=1), codes)

    @property
    def labels(self) -> np.ndarray:
        """One text for each batch."""
        return np.array([", ".join(name) for name in self.names.tolist()])

    def of_distinct(self, distinct: np.ndarray) -> np.ndarray:
        """Each distinct row's batch. Copies that are in several go to the first."""
        found, used = np.full(distinct.max() + 1, len(self.names)), distinct >= 0
        np.minimum.at(found, distinct[used], self.codes[used])
        return found

    def refuse_single_rows(self) -> None:
        """An ID or a measurement is no batch."""
        if 2 * int((np.bincount(self.codes) == 1).sum()) > len(self.codes):
            raise InputError(
                _BATCH, f" has {len(self.names):,} values in {len(self.codes):,} rows, and one row "
                "cannot show its batch's offset. Name what rows share, such as a run or a site.",
            )  # fmt: skip

    def against(
        self, target: Target, used: np.ndarray
    ) -> tuple[Batches, tuple[np.ndarray, np.ndarray] | None]:
        """These, knowing if they are nested; and then the coarsest key that is, as groups."""
        keys = [np.unique(key, return_inverse=True) for key in (*self.names.T, self.labels)]
        rows = np.flatnonzero(target.labelled & used)
        for names, codes in sorted(keys, key=lambda key: len(key[0])):
            if _explained(target, rows, codes[self.codes[rows]]) >= NESTED:
                return replace(self, nested=True), (names, codes[self.codes])
        return self, None


def for_each_row(batch: Any, X: Any, n: int) -> Any:
    """For n new rows X, one name stands for X's column of that name, or else for all the rows."""
    if not np.isscalar(batch):
        return batch
    table = X.obs if is_annotated(X) else X
    return table[batch] if is_table(table) and batch in table.columns else np.full(n, batch)


def warn_of_nesting(batches: Batches | None, predictable: bool) -> None:
    """Say what was done about batches that the target is constant in."""
    if batches is not None and batches.nested:
        outcome = "an effect holds" if predictable else "no effect is shown, though one may exist"
        warnings.warn(
            "The batches are nested in the target: each has one value of it, so removing their "
            "differences could erase its effect, and keeping them could fake one. It was tested "
            f"on left-out groups, which are the batches unless others were given: {outcome}.",
            stacklevel=3,
        )


def _as_text(values: np.ndarray) -> np.ndarray:
    """A batch is the same one whether it is written 1, 1.0 or "1"."""
    whole = values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any()
    return (values.astype(np.int64) if whole else values).astype(str)


def _explained(target: Target, rows: np.ndarray, batches: np.ndarray) -> float:
    """1 less the target's variance within the batches over its whole variance."""
    _, batches, sizes = np.unique(batches, return_inverse=True, return_counts=True)
    y, n = target.y[rows], len(rows)
    if len(sizes) < 2 or n < 2 * len(sizes):
        return 0.0
    if target.classes is None:
        y = y[:, np.ptp(y, axis=0) > 0]
        y = (y - y.mean(axis=0)) / y.std(axis=0)
        total = float(y.size)
        within = total - sum(float(np.bincount(batches, each) ** 2 @ (1 / sizes)) for each in y.T)
    else:
        pairs, counts = np.unique(batches * target.width + y, return_counts=True)
        total = n - float((np.bincount(y) ** 2).sum()) / n
        within = n - float((counts**2 / sizes[pairs // target.width]).sum())
    return 1 - within / (n - len(sizes)) * (n - 1) / total
