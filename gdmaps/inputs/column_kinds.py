"""What each column of a pandas frame holds, and whether it can help."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from gdmaps.errors import Column, InputError, InPython
from gdmaps.inputs.column_values import (
    MISSING,
    OTHER,
    as_floats,
    factorize_labels,
    numeric_mask,
    try_floats,
)

MAX_LABELS = 32
# A few rows show that a real-valued column is neither a constant nor an ID.
_GLANCE = 32
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|identifier)($|[\W_])|^(index|idx|key|row|no\.?|#|unnamed: \d+|)$)"
    r"|[a-z]I[Dd]$"
)
_KINDS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta", "time"], "duration"),
}


class Encoding(NamedTuple):
    """The encoding of one column, or the reason for leaving it out."""

    kind: str
    labels: tuple[str, ...] = ()
    reason: str = ""


def choose_encodings(frame: pd.DataFrame) -> list[Encoding]:
    """Decide on every column. The decisions do not depend on the order of the rows."""
    numeric = np.flatnonzero(numeric_mask(frame))
    glance = frame.iloc[:: max(1, len(frame) // _GLANCE)].take(numeric, axis=1)
    values = glance.to_numpy(dtype=np.float64)
    varies = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
    fractional = (np.floor(values) < values).any(axis=0)
    settled = np.zeros(frame.shape[1], dtype=bool)
    settled[numeric] = varies & fractional

    # A table of counts can have thousands of columns, too many to look at one by one.
    rest = numeric[~settled[numeric]]
    values = frame.take(rest, axis=1).to_numpy(dtype=np.float64)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    named = np.array([bool(_ID_NAME.search(str(name))) for name in frame.columns[rest]], dtype=bool)
    settled[rest] = (low < high) & (low + len(frame) - 1 != high) & ~named

    encodings = [Encoding("number")] * frame.shape[1]
    for position in np.flatnonzero(~settled):
        encodings[position] = _choose(frame.iloc[:, position])
    return encodings


def _left_out(reason: str) -> Encoding:
    return Encoding("left out", reason=reason)


def _choose(column: pd.Series) -> Encoding:
    if column.isna().to_numpy().all():
        return _left_out("empty")
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred == "complex":
        raise InputError(
            Column(column.name),
            " holds complex numbers. Split it into its real and imaginary parts.",
            parameter="X",
        )
    if kind := _KINDS.get(inferred):
        return _for_quantity(column, kind)
    try:
        codes, labels = factorize_labels(column)
    except ValueError:
        return _left_out("nested values")
    counts = pd.Series(np.bincount(codes % len(labels), minlength=len(labels)), index=labels)
    counts = counts[counts > 0].groupby(level=0).sum()
    if inferred != "categorical" and (kind := _kind_of_text(counts.index, column.name)):
        return _for_quantity(column, kind)
    return _for_labels(counts)


def _kind_of_text(labels: pd.Index, name: object) -> str | None:
    """Recognise numbers and ISO dates that are stored as text or among text."""
    text = pd.Series(labels.drop(MISSING, errors="ignore"), dtype=object)
    # Parsing a million names only to fail is slow, and a few of them tell.
    glance = text.iloc[:: max(1, len(text) // _GLANCE)]
    for kind in ("number", "date"):
        if np.isnan(try_floats(glance, kind)[0]).all():
            continue
        if kind == "number" and text.str.fullmatch(r"0\d{2,}").any():
            return None
        values, unread = try_floats(text, kind)
        if not unread.any():
            return kind
        if np.isfinite(values).sum() > max(MAX_LABELS, 10 * unread.sum()):
            raise InputError(
                Column(name),
                f" holds {kind}s, but also {text[unread].iloc[0]!r}. Correct those entries or "
                "make them missing.",
                InPython(" If it holds labels, use astype('category')."),
                parameter="X",
            )
    return None


def _for_quantity(column: pd.Series, kind: str) -> Encoding:
    values = as_floats(column, kind)
    present = ~np.isnan(values)
    values = values[present]
    if not values.size:
        return _left_out("empty")
    low, high = values.min(), values.max()
    if np.isinf(low) or np.isinf(high):
        return Encoding(kind)
    if kind == "number" and len(values) > 2 and (values == np.floor(values)).all():
        # A short run that starts elsewhere, such as 1990 to 2020, is likelier a measurement.
        counts_rows = high - low + 1 == len(column) >= (10 if low in (0, 1) else 500)
        if (counts_rows or _ID_NAME.search(str(column.name))) and column[present].is_unique:
            return _left_out("an ID")
    return _left_out("a constant") if low == high else Encoding(kind)


def _for_labels(counts: pd.Series) -> Encoding:
    """Choose one-hot columns from the count of each label, sorted by label."""
    present = counts.drop(MISSING, errors="ignore")
    if present.empty:
        return _left_out("empty")
    if len(counts) == 1:
        return _left_out("a constant")
    all_distinct = len(present) == present.sum() > 2
    if all_distinct or len(present) > MAX_LABELS:
        words = np.mean([len(label.split()) for label in present.index[:1000]])
        if words >= 6 or (words >= 3 and len(present) > present.sum() / 2):
            return _left_out("free text")
        if len(present) > present.sum() / 2:
            return _left_out("an ID" if all_distinct else "nearly an ID")
    common = present.drop(OTHER, errors="ignore").sort_values(ascending=False, kind="stable")
    labels = sorted(common.index[:MAX_LABELS])
    labels += [OTHER] * (len(labels) < len(present)) + [MISSING] * (len(present) < len(counts))
    return Encoding("label", tuple(labels))
