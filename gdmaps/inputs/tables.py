"""Data frames, pandas or Polars, as matrices of numbers.

pandas is optional, so it is imported only once a frame is in hand.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.errors import InputError


def is_table(X: Any) -> bool:
    """Tell whether X is a pandas or Polars data frame, without importing either."""
    return _is_frame_of("pandas", X) or _is_frame_of("polars", X)


def named(X: Any) -> Any:
    """X, or for a Polars frame its header in pandas: older scikit-learn cannot read its names."""
    if not _is_frame_of("polars", X):
        return X
    import pandas as pd

    return pd.DataFrame(np.empty((1, X.width)), columns=X.columns)


def _is_frame_of(library: str, X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "DataFrame", ()))


@dataclass(frozen=True, eq=False)
class TableEncoding:
    """How the columns of a data frame become columns of numbers.

    Numbers and booleans pass through, dates and durations become seconds, and a missing
    entry among them is NaN. Labels become one-hot columns: the 32 commonest, ``(other)`` if
    there were more, and ``(missing)`` if some were missing. A label that has no column
    gives zeros, equally far from every known label.

    Attributes
    ----------
    columns : tuple of str
        Names of the original columns.
    kinds : tuple of str
        For each original column: "number", "date", "duration", "label" or "left out".
    labels : tuple of tuple of str
        For each original column, the labels of its one-hot columns.
    source : ndarray of shape (width,)
        Position of the original column behind each encoded column.
    names : tuple of str
        Name of each encoded column.
    indicator : ndarray of bool of shape (width,)
        True for one-hot columns.
    left_out : dict of str to str
        The columns that cannot help, each with the reason.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"tag": ["a", "b", "c"], "kg": [3.5, 4, 5], "sex": ["f", "m", "f"]})
    >>> encoding = TableEncoding.fit(frame)
    >>> encoding.names, encoding.left_out
    (('kg', 'sex=f', 'sex=m'), {'tag': 'an ID'})
    >>> encoding.encode(frame[:1])
    array([[3.5, 1. , 0. ]])
    """

    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]
    source: np.ndarray
    names: tuple[str, ...]
    indicator: np.ndarray
    left_out: dict[str, str]

    @classmethod
    def fit(cls, frame: Any) -> TableEncoding:
        """Choose an encoding for each column of a pandas or Polars frame."""
        if 0 in frame.shape:
            raise InputError(f"The table is empty: its shape is {frame.shape}.", parameter="X")
        frame = _to_pandas(frame)
        from gdmaps.inputs.column_kinds import choose_encodings

        columns = tuple(map(str, frame.columns))
        encodings = choose_encodings(frame)
        left_out = {
            name: chosen.reason
            for name, chosen in zip(columns, encodings, strict=True)
            if chosen.reason
        }
        if all(chosen.reason for chosen in encodings):
            reasons = [f"{name!r} is {reason}" for name, reason in list(left_out.items())[:5]]
            raise InputError(
                f"No column of the table can be used: {', '.join(reasons)}.", parameter="X"
            )
        kinds, labels, _ = zip(*encodings, strict=True)
        return cls.of(columns, kinds, labels, left_out)

    @classmethod
    def of(
        cls,
        columns: tuple[str, ...],
        kinds: tuple[str, ...],
        labels: tuple[tuple[str, ...], ...],
        left_out: dict[str, str],
    ) -> TableEncoding:
        """The encoding that follows from each column's kind and labels."""
        spread = [
            [] if kind == "left out" else [f"{name}={label}" for label in own] or [name]
            for name, kind, own in zip(columns, kinds, labels, strict=True)
        ]
        source = np.repeat(np.arange(len(columns)), list(map(len, spread)))
        names = tuple(name for own in spread for name in own)
        return cls(
            columns, kinds, labels, source, names, np.equal(kinds, "label")[source], left_out
        )

    def encode(self, frame: Any) -> np.ndarray:
        """Encode a frame whose columns are in the fitted order.

        Returns
        -------
        ndarray of shape (n_rows, width)
            float32 if every column of the frame is, else float64. It may share memory with
            the frame, so do not write to it.
        """
        if frame.shape[1] != len(self.columns):
            raise InputError(
                f"The table has {frame.shape[1]} columns, but {len(self.columns)} were fitted.",
                parameter="X",
            )
        only_numbers = set(self.kinds) <= {"number", "left out"}
        if only_numbers and _is_frame_of("polars", frame):
            dtypes = {str(dtype) for dtype in set(frame.dtypes)}
            if dtypes <= {"Float64", "Int64"} or dtypes == {"Float32"}:
                values = (frame[:, self.source] if self.left_out else frame).to_numpy()
                return values if values.dtype.kind == "f" else values.astype(np.float64)

        frame = _to_pandas(frame)
        from gdmaps.inputs.column_values import as_floats, numeric_mask, one_hot

        is_float32 = all(str(d).lower() in ("float32", "float[pyarrow]") for d in set(frame.dtypes))
        dtype = np.float32 if is_float32 else np.float64
        # Columns that are numbers already move as one block; a loop over 20,000 would be slow.
        ready = numeric_mask(frame)[self.source]
        if not only_numbers:
            ready &= np.array([self.kinds[position] == "number" for position in self.source])
        block = frame if ready.sum() == frame.shape[1] else frame.take(self.source[ready], axis=1)
        numbers = block.to_numpy(dtype=dtype)
        if ready.all():
            return numbers

        encoded = np.empty((len(frame), len(self.source)), dtype=dtype, order="F")
        encoded[:, ready] = numbers
        for position in np.unique(self.source[~ready]):
            start = np.searchsorted(self.source, position)
            column, labels = frame.iloc[:, position], self.labels[position]
            if labels:
                encoded[:, start : start + len(labels)] = one_hot(column, labels)
            else:
                encoded[:, start] = as_floats(column, self.kinds[position])
        return encoded


def _to_pandas(frame: Any) -> Any:
    if _is_frame_of("pandas", frame):
        return frame
    try:
        return frame.to_pandas()
    except ImportError as error:
        raise ImportError(
            "Polars frames need pandas and pyarrow: pip install 'gdmaps[tables]'."
        ) from error
