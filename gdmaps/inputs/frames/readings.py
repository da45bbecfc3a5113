"""A column of text as numbers, dates or durations, which may have two readings."""

import re
import warnings
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdmaps.errors import Column, InputError, InPython, OnCommandLine, Part, Row
from gdmaps.inputs.column_type import MISSING_WORDS, ColumnType, Hints
from gdmaps.inputs.frames.dates import read_dates, read_durations
from gdmaps.inputs.frames.labels import FEW_LABELS, Note
from gdmaps.inputs.frames.numbers import SCALES, read_numbers, read_plain
from gdmaps.inputs.frames.stored import from_floats

_OPTIONS = {"number": "--decimal . or --decimal ,", "date": "--day-first or --month-first."}
_words = cache(lambda missing: pa.array([*MISSING_WORDS, *missing]))


def read_quantity(name: Any, entries: Any, start: ColumnType, new: bool, note: Note) -> Any:
    """The `Readings` that fit all of a column, or None. One that almost fits may be refused."""
    chunks = pa.chunked_array(pa.array(entries)).cast(pa.string()).chunks
    text = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    gaps, markers = pc.is_in(text, _words(start.missing)), []
    if gaps.true_count:  # in pyarrow 17, `if_else` would garble a slice of text
        markers = text.filter(gaps).unique().to_pylist()
        text = text.filter(pc.if_else(gaps, None, True), null_selection_behavior="emit_null")
    best = Readings.of(name, text, start, new)
    for kind in () if new else ("date", "duration"):
        if best.strays.any():
            other = Readings.of(name, text, replace(start, kind=kind), new)
            best = min(best, other, key=lambda found: found.strays.sum())
    whole = not new and not (np.floor(best.both[0]) < best.both[0]).any()
    if whole and pc.any(pc.match_substring_regex(text, r"^(0\d{2,}|\d{16,})$")).as_py():
        note("kept as labels, for their leading zeros or many digits")
    elif best.strays.any():
        best.refuse_strays(new)
    else:
        for word in filter(None, markers):
            note(f"{word!r} is read as missing")
        return best
    return None


@dataclass(frozen=True)
class Readings:
    """Each row's value with a point or the month first, and with a comma or the day first."""

    name: Any
    text: pa.Array
    type: ColumnType
    both: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, name: Any, text: pa.Array, read: ColumnType, new: bool) -> Readings:
        """Read as one kind, with NaN where a row does not fit."""
        if read.kind == "number" and read.unit not in SCALES and (plain := read_plain(text)):
            return cls(name, text, read, plain)
        distinct = text.dictionary_encode()
        if read.kind == "number":
            *both, unit = read_numbers(distinct.dictionary, read.unit, new)
            read = replace(read, unit=unit)
        else:
            both = [*(read_dates if read.kind == "date" else read_durations)(distinct.dictionary)]
        codes = distinct.indices.fill_null(-1).to_numpy()
        return cls(name, text, read, tuple(np.append(values, np.nan)[codes] for values in both))

    @cached_property
    def proven(self) -> int | None:
        """Which reading fits more of the rows."""
        first, second = (np.count_nonzero(np.isnan(values)) for values in self.both)
        return None if first == second else int(second < first)

    @cached_property
    def strays(self) -> np.ndarray:
        """The rows that are neither gaps nor read."""
        return np.isnan(self.both[self.proven or 0]) & np.asarray(self.text.is_valid())

    def refuse_strays(self, new: bool) -> None:
        """Refuse them in new rows, or where labels would be the wrong reading of the rest."""
        stray, read = self.text.filter(self.strays), self.text.filter(~self.strays).drop_null()
        values, entry, kind = len(read.unique()), stray[0].as_py()[:60], self.type.kind
        rare = len(stray) <= max(1, len(read) / 50) and values > max(1, min(10, len(read) / 2))
        if not (new or rare or values > max(FEW_LABELS, 10 * len(stray.unique()))):
            if len(read) >= len(stray) and (values > 5 or not self.type.unit):  # not 1st and 2nd
                mix = f"Column {self.name!r} has {kind}s and text such as {entry!r}"
                warnings.warn(f"{mix}, so is read as labels.", stacklevel=2)
            return
        if re.match(r"[<>≤≥]=? ?[\d.,]+$", entry):  # as a gap, it would pass for a typical value
            raise self._refusal(self.strays, "is a limit. Replace such entries with the limit.")
        like = "the fitted ones" if new else f"{len(read):,} others"
        raise self._refusal(
            self.strays,
            f"is not a {kind}{f' in {self.type.unit}' if self.type.unit else ''} like {like}. ",
            InPython("Correct it" + ("." if new else "; for labels, use astype('category').")),
            OnCommandLine(f"Correct it, or give --missing={entry!r}"),
            OnCommandLine("." if new else f" or --text {self.name!r}."),
        )

    def settled(self, hints: Hints, shown: set[int], note: Note) -> tuple[ColumnType, Any]:
        """The type and the values. `shown` is the readings that the table's like columns prove."""
        number, read = self.type.kind == "number", self.type
        said = (hints.decimal, read.decimal) if number else (hints.day_first, read.day_first)
        expected = [int(way in (",", True)) for way in said if way is not None][:1]
        ways = {self.proven} if self.proven is not None else shown if said[0] is None else set()
        if (doubtful := (self.both[0] < self.both[1]) | (self.both[0] > self.both[1])).any():
            # With nothing to say otherwise, 1.234 has a decimal point.
            pointed = number and "." in self.text[doubtful.argmax()].as_py()
            if len(ways := {*ways, *expected} or ({0} if pointed else set())) != 1:
                raise self._refusal(
                    doubtful,
                    f"can be two different {read.kind}s",
                    "" if said[1] is None else ", and the fitted rows were written in another way",
                    InPython(". Convert the column, or for labels use astype('category')."),
                    OnCommandLine(f". Give {_OPTIONS[read.kind]}"),
                )
        way = min(ways) if len(ways) == 1 else min(expected, default=None)
        if self.proven == 1 or (doubtful.any() and (way or not number or not shown)):
            names = ("a decimal point", "a decimal comma", "the month first", "the day first")
            note(f"read with {names[(way or 0) + (0 if number else 2)]}")
        if read.unit:
            note(f"read as numbers in {read.unit}")
        if way is not None:
            read = replace(read, decimal=".,"[way]) if number else replace(read, day_first=way > 0)
        values = from_floats(self.both[way or 0], read)
        words = {str(entry).lower() for entry in self.text[:20].to_pylist()} - {"none"}
        boolean = words and words <= {"true", "false"} and np.nanmax(np.abs(values - 0.5)) == 0.5
        return read, pd.array(values, "boolean") if boolean else values

    def _refusal(self, rows: np.ndarray, *cause: Part) -> InputError:
        row = int(rows.argmax())
        where = Column(self.name), ", ", Row(row), f": {self.text[row].as_py()[:60]!r} "
        return InputError(*where, *cause, parameter="X")
