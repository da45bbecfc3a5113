"""The entries of one pandas column as floats or as one-hot labels."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.errors import Column, InputError, Row

MISSING = "(missing)"
OTHER = "(other)"
# These are missing only among numbers and dates. Among labels, NA may be North America.
MISSING_WORDS = ("", "?", "-", ".", "na", "n/a", "nan", "nat", "null", "none", "#n/a")
ISO_DATE = r"\d{4}-\d\d-\d\d"


def numeric_mask(frame: pd.DataFrame) -> np.ndarray:
    """Mark the columns that NumPy already stores as real numbers or booleans."""
    dtypes = frame.dtypes.tolist()
    plain = {d: isinstance(d, np.dtype) and d.kind in "biuf" for d in set(dtypes)}
    if len(plain) == 1:
        return np.full(len(dtypes), plain[dtypes[0]])
    return np.array([plain[dtype] for dtype in dtypes])


def as_floats(column: pd.Series, kind: str) -> np.ndarray:
    """Give numbers as they are, and dates and durations in seconds; missing entries are NaN."""
    values, unread = try_floats(column, kind)
    if unread.any():
        row = int(unread.argmax())
        raise InputError(
            Column(column.name),
            f" should hold {kind}s, but ",
            Row(row),
            f" holds {column.astype(object).iloc[row]!r}. Correct that entry or make it missing.",
            parameter="X",
        )
    return values


def try_floats(column: pd.Series, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Give the values, and a mask of the entries that are neither of this kind nor missing."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in {"number": "biuf", "date": "M", "duration": "m"}[kind]:
        return _floats(column, kind), np.zeros(len(column), dtype=bool)

    entries = column.astype(object)
    if kind == "number":
        parsed = pd.to_numeric(entries, errors="coerce")
        if parsed.dtype.kind == "c":
            parsed = pd.to_numeric(entries.astype(str), errors="coerce")
    elif kind == "date":
        # pandas would take a bare number for a year or for nanoseconds.
        text = entries.astype(str)
        text = text.where(text.str.match(ISO_DATE))
        parsed = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
    else:
        parsed = pd.to_timedelta(entries.map(_duration), errors="coerce")
    values = _floats(parsed, kind)
    unread = np.isnan(values) & entries.notna().to_numpy()
    if unread.any():
        unread[unread] = ~entries[unread].astype(str).str.strip().str.lower().isin(MISSING_WORDS)
    return values, unread


def _duration(entry: Any) -> Any:
    if isinstance(entry, datetime.time):
        return entry.replace(tzinfo=None).isoformat()
    return entry if isinstance(entry, datetime.timedelta | np.timedelta64) else None


def _floats(column: pd.Series, kind: str) -> np.ndarray:
    if kind == "number":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pd.Series(column.array.__arrow_array__().to_pandas(date_as_object=False))
    # Microseconds reach the year 9999, and one unit gives one rounding whatever the dtype.
    ticks = column.to_numpy(dtype="datetime64[us]" if kind == "date" else "timedelta64[us]")
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def factorize_labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Give codes and the labels they index; the last label, for code -1, is MISSING."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            Column(column.name),
            " should hold labels, but holds lists or other nested values.",
            parameter="X",
        ) from error
    return codes, [*map(_label, distinct.tolist()), MISSING]


def _label(entry: Any) -> str:
    # One missing entry turns a batch's 3 into 3.0, which is still the same label.
    if isinstance(entry, float | np.floating) and entry.is_integer():
        return str(int(entry))
    return str(entry).strip() or MISSING


def one_hot(column: pd.Series, labels: tuple[str, ...]) -> np.ndarray:
    """Give a (n_rows, n_labels) mask. A label with no place counts as OTHER, if that has one."""
    codes, found = factorize_labels(column)
    places = {MISSING: -1} | {label: place for place, label in enumerate(labels)}
    other = places.get(OTHER, -1)
    place = np.array([places.get(label, other) for label in found])[codes]
    return (np.arange(len(labels))[:, None] == place).T
