"""Data frames, pandas or Polars, as matrices of numbers.

pandas is slow to load, so it is imported only once a frame is in hand.
"""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gdmaps.compute.device import dense
from gdmaps.errors import InputError
from gdmaps.inputs.column_type import ColumnType, Hints

MAX_LABELS = 32
MISSING, OTHER = "(missing)", "(other)"


def is_table(X: Any) -> bool:
    """Tell whether X is a pandas or Polars data frame, without importing either."""
    return _is_frame_of("pandas", X) or _is_frame_of("polars", X)


def as_frame(X: Any) -> Any:
    """A pandas frame of any two-dimensional rows."""
    import pandas as pd

    return _to_pandas(X) if is_table(X) else pd.DataFrame(dense(X))


def _is_frame_of(library: str, X: Any) -> bool:
    return library in sys.modules and isinstance(X, getattr(sys.modules[library], "DataFrame", ()))


@dataclass(frozen=True, eq=False)
class TableEncoding:
    """How the columns of a data frame are read, and become the columns of a matrix.

    Dates and durations become seconds, and a gap among them or among numbers is NaN. A label that
    has no one-hot column gives zeros, equally far from every known label.

    one_hot : for each column of labels, the 32 commonest, OTHER if there were more, and MISSING
        if there were gaps
    gaps : how many entries each column lacked; None in a model from format version 1, whose
        types also list only the labels in `one_hot`
    left_out : the columns that cannot help, each with the reason
    """

    columns: tuple[str, ...]
    types: tuple[ColumnType, ...]
    one_hot: tuple[tuple[str, ...], ...]
    gaps: tuple[int, ...] | None
    left_out: dict[str, str]

    @classmethod
    def fit(cls, frame: Any, as_labels: tuple[Any, ...] = ()) -> TableEncoding:
        """Type the columns of a pandas or Polars frame, and choose those to use."""
        if 0 in frame.shape:
            raise InputError(f"The table is empty: its shape is {frame.shape}.", parameter="X")
        frame = _to_pandas(frame)
        from gdmaps.inputs.frames import labels, typer, usable

        typed = typer.type_columns(frame, Hints(text=as_labels))
        columns = tuple(map(str, frame.columns))
        reasons = usable.left_out_reasons(frame, typed)
        if len(reasons) == len(columns):
            causes = ", ".join(f"{columns[j]!r} is {why}" for j, why in list(reasons.items())[:5])
            raise InputError(f"No column of the table can be used: {causes}.", parameter="X")
        types, one_hot = list(typed.types), [tuple[str, ...]()] * len(columns)
        gaps = frame.isna().to_numpy().sum(axis=0)
        for j, values in typed.converted.items():
            gaps[j] = sys.modules["pandas"].isna(values).sum()
            if types[j].kind == "label" and j not in reasons:
                types[j] = replace(types[j], labels=tuple(labels.commonest_first(values)))
                own = sorted([x for x in types[j].labels if x not in (OTHER, MISSING)][:MAX_LABELS])
                more = [OTHER] * (len(own) < len(types[j].labels))
                one_hot[j] = (*own, *more, *[MISSING] * bool(gaps[j]))
        types = [ColumnType("left out") if j in reasons else t for j, t in enumerate(types)]
        left_out = {columns[j]: reason for j, reason in reasons.items()}
        return cls(columns, tuple(types), tuple(one_hot), tuple(gaps.tolist()), left_out)

    @cached_property
    def source(self) -> np.ndarray:
        """The position of the frame's column behind each column of the matrix."""
        used = np.array([read.kind != "left out" for read in self.types])
        return np.repeat(np.arange(len(used)), used * [len(own) or 1 for own in self.one_hot])

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each column of the matrix."""
        used = ((self.columns[j], self.one_hot[j]) for j in np.unique(self.source))
        return tuple(n for name, own in used for n in [f"{name}={x}" for x in own] or [name])

    @property
    def mixed(self) -> bool:
        """Whether the columns in use are of more than one kind."""
        return len({read.kind for read in self.types} - {"left out"}) > 1

    @property
    def indicator(self) -> np.ndarray:
        """Which columns of the matrix are one-hot."""
        return np.array([bool(own) for own in self.one_hot])[self.source]

    @cached_property
    def rare(self) -> dict[int, dict[str, int]]:
        """For each column whose labels OTHER stands for, their numbers, from 1."""
        lists = (
            [label for label in read.labels if label not in own]
            for read, own in zip(self.types, self.one_hot, strict=True)
        )
        return {j: {x: i for i, x in enumerate(rest, 1)} for j, rest in enumerate(lists) if rest}

    def encode(self, frame: Any, coded: tuple[int, ...] = ()) -> np.ndarray:
        """The matrix of a frame whose columns are in the fitted order, then these columns' codes.

        It is float32 if every column is. It may share memory with the frame, so do not write to it.
        """
        frame = _to_pandas(frame)
        from gdmaps.inputs.frames import stored, typer

        converted = typer.type_columns(frame, Hints(), self.types).converted
        single = all(str(d).lower() in ("float32", "float[pyarrow]") for d in set(frame.dtypes))
        # Columns that are numbers already move as one block; a loop over 20,000 would be slow.
        ready = ~np.isin(self.source, list(converted))
        block = frame if ready.sum() == frame.shape[1] else frame.take(self.source[ready], axis=1)
        numbers = block.to_numpy(np.float32 if single else np.float64)
        if ready.all():
            return numbers
        encoded = np.empty((len(frame), len(self.source) + len(coded)), numbers.dtype, order="F")
        encoded[:, np.flatnonzero(ready)] = numbers
        for at, j in enumerate(coded, len(self.source)):
            found = [self.rare[j].get(label, 0) for label in converted[j].categories]
            encoded[:, at] = np.array([*found, 0])[converted[j].codes]
        for j, values in converted.items():
            own, start = self.one_hot[j], np.searchsorted(self.source, j)
            if own:
                encoded[:, start : start + len(own)] = _one_hot(values, own)
            else:
                encoded[:, start] = stored.as_floats(values)
        return encoded


def _one_hot(labels: Any, own: tuple[str, ...]) -> np.ndarray:
    found, places = [*labels.categories, MISSING], {name: at for at, name in enumerate(own)}
    at = np.array([places.get(x, -1 if x == MISSING else places.get(OTHER, -1)) for x in found])
    return np.equal.outer(np.arange(len(own)), at[labels.codes]).T


def _to_pandas(frame: Any) -> Any:
    try:
        return frame if _is_frame_of("pandas", frame) else frame.to_pandas()
    except ImportError as error:
        raise ImportError("Polars frames need gdmaps[tables].") from error
