"""The type of each column of text: numbers, booleans, dates or labels."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdmaps.errors import InputError
from gdmaps.files.dates import read_dates
from gdmaps.files.extent import Extent
from gdmaps.files.missing import MISSING_WORDS, NEVER_LABELS
from gdmaps.files.numbers import Readings, only_where, read_numbers
from gdmaps.files.options import ReadOptions

_LONG = pa.scalar(5, pa.int32())


def type_columns(extent: Extent, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Give each column its type. A column that almost fits one is an error, not a set of labels."""
    return _Typing(extent, options).frame(notes)


def _without(entries: pa.Array, words: Any) -> pa.Array:
    if not len(words):
        return entries
    return only_where(entries, pc.invert(pc.is_in(entries, pa.array(words, entries.type))))


class _Typing:
    def __init__(self, extent: Extent, options: ReadOptions) -> None:
        self.rows, self.options = extent.rows, options
        self.entries = {name: _without(c, options.missing) for name, c in extent.columns.items()}
        # Each note with the columns it is about, so that a wide table gets one line.
        self.findings: dict[str, list[str]] = defaultdict(list)
        # The decimal marks that columns have proved, and the columns that fit either.
        self.marks: set[str] = set()
        self.undecided: dict[str, Readings] = {}

    def frame(self, notes: list[str]) -> pd.DataFrame:
        columns = {name: self.column(name) for name in self.entries}
        columns |= {name: self.decide(name) for name in self.undecided}
        for finding, names in self.findings.items():
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            notes.append(f"{', '.join(map(repr, names[:3]))}{more}: {finding}.")
        return pd.DataFrame(columns)

    def column(self, name: str) -> Any:
        if name in self.options.text:
            return pd.Categorical(self.labels(name))
        entries = self.entries[name]
        lengths = pc.binary_length(entries)
        # Markers are short or start with #, which spares lowering every entry of a large file.
        short = entries.filter(
            pc.or_(pc.less(lengths, _LONG), pc.starts_with(entries, "#"))
        ).unique()
        markers = [word for word in short.to_pylist() if word.lower() in MISSING_WORDS]
        entries = _without(entries, markers)
        if entries.null_count == len(entries):
            return np.full(len(entries), np.nan)

        for read in (self.numbers, self.booleans, self.dates):
            if (values := read(name, entries)) is not None:
                for marker in filter(None, markers):
                    self.findings[f"{marker!r} is read as missing"].append(name)
                return values
        return self.labels(name)

    def numbers(self, name: str, entries: pa.Array) -> np.ndarray | None:
        readings = read_numbers(entries)
        point, comma = readings.point, readings.comma
        n_point, n_comma = np.count_nonzero(point == point), np.count_nonzero(comma == comma)
        values = comma if n_comma > n_point else point
        if not n_point + n_comma:
            return None
        whole = np.array_equal(values, np.floor(values), equal_nan=True)
        if whole and pc.any(pc.match_substring_regex(entries, r"^(0\d{2,}|\d{16,})$")).as_py():
            self.findings["kept as text, to preserve leading zeros or long codes"].append(name)
            return None
        if not self.fits(name, entries, ~np.isnan(values), "number"):
            return None
        if readings.unit:
            self.findings[f"read as numbers in {readings.unit}"].append(name)
        if n_point != n_comma:
            self.marks.add("," if n_comma > n_point else ".")
        elif not np.array_equal(point, comma, equal_nan=True):
            self.undecided[name] = readings
        if n_comma > n_point:
            self.findings["read with a decimal comma"].append(name)
        return _narrow(values)

    def decide(self, name: str) -> np.ndarray:
        """Read a column such as 1,234 or 1.234 by the option, or as the other columns are read."""
        point, comma, _ = self.undecided[name]
        at = int(np.argmax(np.abs(point - comma) > 0))
        entry = self.entries[name][at].as_py()
        marks = {self.options.decimal} if self.options.decimal else self.marks
        if not marks and "." in entry:
            marks = {"."}
        if len(marks) != 1:
            raise InputError(
                f"column {name!r}, row {self.rows[at]}: {entry!r} can be {point[at]:g} or "
                f"{comma[at]:g}. Give --decimal . or --decimal ,",
                column=name,
                row=self.rows[at],
                parameter="decimal",
            )
        values = comma if marks == {","} else point
        if marks != self.marks or marks == {","}:
            mark = "comma" if marks == {","} else "point"
            self.findings[f"read with a decimal {mark} (--decimal)"].append(name)
        return _narrow(values)

    def booleans(self, name: str, entries: pa.Array) -> Any:
        if not pc.all(pc.match_substring_regex(entries, "(?i)^(true|false)$")).as_py():
            return None
        values = pd.array(entries.cast(pa.bool_()).to_numpy(zero_copy_only=False), dtype="boolean")
        return values if entries.null_count else values.to_numpy(dtype=bool)

    def dates(self, name: str, entries: pa.Array) -> Any:
        if pc.mean(pc.match_substring_regex(entries, r"\d[-/.:, ].*\d\d")).as_py() <= 0.5:
            return None
        text = pd.Series(entries.to_numpy(zero_copy_only=False), self.rows, object, name)
        distinct = text.dropna().drop_duplicates()
        dates, how = read_dates(distinct, self.options)
        dates = dates.set_axis(distinct).reindex(text)
        if not self.fits(name, entries, dates.notna().to_numpy(), "date"):
            return None
        if how:
            self.findings[f"read as {how}"].append(name)
        return dates.to_numpy()

    def fits(self, name: str, entries: pa.Array, read: np.ndarray, kind: str) -> bool:
        """Tell whether every entry was read, and refuse a column in which only strays were not."""
        stray = ~read & np.asarray(entries.is_valid())
        n_read, n_stray = read.sum(), stray.sum()
        if not n_stray:
            return True
        n_values, n_words = len(entries.filter(read).unique()), len(entries.filter(stray).unique())
        if n_read >= 9 * n_stray or n_values > 5 * n_words or n_stray == 1 < n_read:
            at = int(stray.argmax())
            entry = self.entries[name][at].as_py()[:60]
            raise InputError(
                f"column {name!r}, row {self.rows[at]}: {entry!r} is not a {kind}, though {n_read} "
                f"of {n_read + n_stray} entries are. Correct it, or give --missing={entry!r} or "
                f"--text {name!r}.",
                column=name,
                row=self.rows[at],
            )
        if n_read >= n_stray:
            self.findings[f"a mix of {kind}s and text, read as labels"].append(name)
        return False

    def labels(self, name: str) -> np.ndarray:
        encoded = self.entries[name].dictionary_encode()
        text = pc.replace_substring(encoded.dictionary, "\N{NO-BREAK SPACE}", " ")
        labels = pd.Series(text.to_numpy(zero_copy_only=False), dtype=object).str.normalize("NFC")
        codes = encoded.indices.fill_null(-1).to_numpy()
        lowered = labels.str.lower()
        for label in labels[lowered.isin(MISSING_WORDS - {""})]:
            kept = f"is kept as a label (--missing={label!r})"
            verdict = "is read as missing" if label.lower() in NEVER_LABELS else kept
            self.findings[f"{label!r} {verdict}"].append(name)

        counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(labels)))
        commonest = labels
        folded = lowered.str.normalize("NFKC").str.rstrip(".")
        if folded.duplicated().any():
            commonest = labels[counts.groupby(folded).transform("idxmax")].set_axis(labels.index)
        if (differs := labels != commonest).any():
            pair = f"{commonest[differs].iloc[0]!r} and {labels[differs].iloc[0]!r}"
            verdict = "merged" if self.options.ignore_case else "kept apart (--ignore-case)"
            self.findings[f"look-alike labels, such as {pair}, are {verdict}"].append(name)
            labels = commonest if self.options.ignore_case else labels
        return np.append(np.where(lowered.isin(NEVER_LABELS), np.nan, labels), np.nan)[codes]


def _narrow(values: np.ndarray) -> np.ndarray:
    """Whole numbers are integers however they are spelled, as a workbook cannot tell 3 from 3.0."""
    whole = (values == np.floor(values)).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values
