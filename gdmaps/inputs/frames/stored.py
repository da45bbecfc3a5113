"""Numbers, dates and durations as pandas stores them, and as floats."""

from typing import Any

import numpy as np
import pandas as pd

from gdmaps.errors import Column, InputError
from gdmaps.inputs.column_type import ColumnType, numbers_in

_KINDS = dict.fromkeys(
    ["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "number"
)
_KINDS |= {
    "datetime64": "date",
    "period": "date",
    "timedelta64": "duration",
    "timedelta": "duration",
}
_DTYPES = {"date": "datetime64[us]", "duration": "timedelta64[us]"}  # which reach the year 9999


def stored_kind(column: pd.Series) -> Any:
    """The kind of a column that needs no parsing, or None."""
    if (inferred := pd.api.types.infer_dtype(column, skipna=True)) == "complex":
        cause = " holds complex numbers. Split it into its real and imaginary parts."
        raise InputError(Column(column.name), cause, parameter="X")
    return _KINDS.get(inferred)


def as_stored(column: pd.Series, read: ColumnType) -> Any:
    """Such a column's values."""
    if read.kind == "number":
        return from_floats(as_floats(column), read) if numbers_in(read.missing) else column.array
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pd.Series(column.array.__arrow_array__().to_pandas())
    column = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
    return (column if read.kind == "date" else pd.to_timedelta(column)).to_numpy(_DTYPES[read.kind])


def as_floats(values: Any) -> np.ndarray:
    """Typed values as numbers, with dates and durations in seconds and NaN for a gap."""
    if values.dtype.kind in "mM":
        return np.where(np.isnat(values), np.nan, values.view(np.int64) / 1e6)
    if isinstance(values, np.ndarray):
        return values.astype(np.float64, copy=False)
    return values.to_numpy(np.float64, na_value=np.nan)


def from_floats(values: np.ndarray, read: ColumnType) -> Any:
    """The reverse, less the markers of gaps. A workbook cannot tell 3 from 3.0: both are 3."""
    if read.kind != "number":
        return np.round(values * 1e6).astype("timedelta64[us]").view(_DTYPES[read.kind])
    if markers := numbers_in(read.missing):
        values = np.where(np.isin(values, markers), np.nan, values)
    whole = (values == np.floor(values)).all() and np.abs(values).max(initial=0) < 2**53
    return values.astype(np.int64) if whole else values
