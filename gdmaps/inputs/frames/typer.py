"""Giving each column its type, or reading new rows by the types that a fit gave."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gdmaps.errors import Column, InputError, listed
from gdmaps.inputs.column_type import MISSING_WORDS, ColumnType, Hints, numbers_in
from gdmaps.inputs.frames.labels import Note, as_known, distinct_text, labels_of, merged
from gdmaps.inputs.frames.stored import as_stored, stored_kind

_QUANTITY = re.compile(r"(?i)([a-z]{0,9}\W+)?\d|(true|false)$")


class Typed(NamedTuple):
    """Each column's type; by position, the columns that had to be converted; notes for the user."""

    types: tuple[ColumnType, ...]
    converted: dict[int, Any]
    notes: list[str]


def type_columns(frame: pd.DataFrame, hints: Hints, known: Sequence[ColumnType] = ()) -> Typed:
    """Numbers, dates, durations or labels from each column, however it is stored."""
    types = list(known) or [ColumnType("number")] * frame.shape[1]
    if hints.missing:
        types = [replace(read, missing=read.missing + hints.missing) for read in types]
    converted, findings, declared = {}, defaultdict(list), frame.columns.isin(hints.text)

    def note(j: int) -> Note:
        return lambda finding: findings[finding].append(frame.columns[j])

    # A table of counts can have thousands of columns, too many to take out one by one.
    dtypes = frame.dtypes.tolist()
    plain = {d for d in set(dtypes) if isinstance(d, np.dtype) and d.kind in "biuf"}
    for j, start in enumerate(types):
        ready = dtypes[j] in plain and start.kind == "number" and not declared[j]
        ready = ready and not (start.missing and numbers_in(start.missing))
        if not ready and start.kind != "left out":
            types[j], converted[j] = _read(frame.iloc[:, j], start, bool(known), hints, note(j))
    # One column's 53,9 shows how another's 8.666 is meant, so all are seen before any is settled.
    unsettled = {j: found for j, found in converted.items() if hasattr(found, "settled")}
    proofs = {(r.type.kind, r.proven) for r in unsettled.values() if r.proven is not None}
    for j, readings in unsettled.items():
        shown = {way for kind, way in proofs if kind == readings.type.kind}
        types[j], converted[j] = readings.settled(hints, shown, note(j))
    notes = [f"{listed(names, 3)}: {finding}." for finding, names in findings.items()]
    return Typed(tuple(types), converted, notes)


def _read(column: Any, start: ColumnType, new: bool, hints: Hints, note: Note) -> tuple[Any, Any]:
    """The type, and the values or, for a quantity in text, its readings."""
    declared = column.name in hints.text or isinstance(column.dtype, pd.CategoricalDtype)
    is_label = start.kind == "label" if new else declared
    kind = None if is_label else stored_kind(column)
    if kind and (kind == start.kind or not new):
        return (start := replace(start, kind=kind)), as_stored(column, start)
    # A file's column may be a million numbers, whose repeats are not worth finding.
    stored = isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "U"
    quick = stored and not is_label and (new or _shows_quantity(column.array[:20]))
    try:
        codes, entries = (np.empty(0, int), []) if quick else distinct_text(column)
    except (TypeError, NotImplementedError) as error:
        if not new:
            return ColumnType("left out"), column
        raise InputError(Column(column.name), " holds nested values.", parameter="X") from error
    if not is_label and (new or MISSING_WORDS.issuperset(entries) or _shows_quantity(entries)):
        from gdmaps.inputs.frames.readings import read_quantity  # the rest needs no pyarrow

        text = column.array if stored else np.array([*entries, ""], object)[codes]
        if readings := read_quantity(column.name, text, start, new, note):
            return start, readings
    labels = labels_of(*(distinct_text(column) if quick else (codes, entries)), start, note)
    if new:
        return start, as_known(labels, start.labels, note)
    if hints.ignore_case or (hints.ignore_case is None and not declared):
        labels = merged(labels, column.name, bool(hints.ignore_case), note)
    return replace(start, kind="label"), labels


def _shows_quantity(entries: Any) -> bool:
    return any(isinstance(entry, str) and _QUANTITY.match(entry) for entry in entries[:1000])
