"""Delimited text and worksheets as one kind of grid, so that both are read by the same rules."""

import contextlib
import csv
import datetime
import io
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError, SheetTypeEnum, load_workbook

from gdmaps.errors import InputError
from gdmaps.files.options import ReadOptions

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_PADDING = " \t\n\r\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


class Grid(NamedTuple):
    """Columns of trimmed text, and how many fields each row had before it was padded with ""."""

    columns: list[pa.Array]
    n_fields: np.ndarray


def _from_rows(rows: list[list[str]]) -> Grid:
    columns = [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]
    return Grid([pc.utf8_trim(c, _PADDING) for c in columns], np.array(list(map(len, rows))))


def text_grid(path: Path, options: ReadOptions, notes: list[str]) -> Grid:
    """Split a text file into entries."""
    try:
        text = path.read_text(options.encoding).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"it cannot be read as {options.encoding} text. Give its encoding, such as "
            "--encoding cp1252 (Excel on Windows) or --encoding utf-16 (Unicode Text).",
            parameter="encoding",
        ) from error

    separator, quote = _dialect(text, options)
    if separator != ",":
        notes.append(f"Fields are separated by {_SEPARATORS.get(separator, repr(separator))}.")
    if separator == " ":
        text = re.sub(r"(?m) +$", "", text)
    elif quote not in text or f"{separator} {quote}" not in text:
        with contextlib.suppress(pa.ArrowInvalid):
            grid = _split_regular(text, separator, quote)
            if len(grid.n_fields) == text.count("\n") + (not text.endswith("\n")):
                return grid
    return _from_rows(_split_irregular(text, separator, quote))


def _dialect(text: str, options: ReadOptions) -> tuple[str, str]:
    sample = "\n".join(text[:100_000].split("\n")[:200])
    if len(sample) < len(text):
        sample = sample.rpartition("\n")[0] or sample
    given = options.separator
    if given is None and (declared := re.match(r"sep=(.)\n", sample)):
        given = declared[1]
    given = {"tab": "\t", r"\t": "\t", "space": " "}.get(given or "", given)
    # Spaces come last: in a file with another separator they are padding or part of the text.
    for candidates in [given] if given else [",;\t|", " "]:
        dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(candidates))
        if dialect and dialect.delimiter:
            return given or dialect.delimiter, "'" if dialect.quotechar == "'" else '"'
    return given or ",", '"'


def _split_regular(text: str, separator: str, quote: str) -> Grid:
    """Split quickly, provided that every row has as many fields as the first."""
    first = text[: text.find("\n") + 1]
    width = len(next(csv.reader([first], delimiter=separator, quotechar=quote)))
    names = [str(position) for position in range(width or 1)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        # Small blocks would cut a wide table into a great many tiny arrays.
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 25),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quote, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    columns = [pc.utf8_trim(column, _PADDING).combine_chunks() for column in table.columns]
    return Grid(columns, np.full(len(table), width))


def _split_irregular(text: str, separator: str, quote: str) -> list[list[str]]:
    # A stray quote swallows the rows after it. Strict reading notices, but also refuses
    # harmless padding after a closing quote, so it is kept for entries that span lines.
    for strict in (False, True):
        reader = csv.reader(
            io.StringIO(text),
            delimiter=separator,
            quotechar=quote,
            skipinitialspace=True,
            strict=strict,
        )
        rows: list[list[str]] = []
        try:
            rows.extend(reader)
        except csv.Error as error:
            raise InputError(
                f"row {len(rows) + 1} has a quote that is not closed properly ({error}). "
                "Correct it, or give --separator.",
                row=len(rows) + 1,
            ) from error
        if reader.line_num == len(rows):
            break
    return rows


def sheet_grid(path: Path, options: ReadOptions, notes: list[str]) -> Grid:
    """Give the entries of the chosen worksheet, or of the only one that holds a table."""
    try:
        with path.open("rb") as file, load_workbook(file) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in ([_named_sheet(names, options.sheet)] if options.sheet else names)
            }
    except CalamineError as error:
        raise InputError(
            f"it cannot be read as a workbook ({error}). If it is text, rename it to .csv."
        ) from error

    used = [name for name, rows in sheets.items() if rows] or list(sheets)[:1]
    tables = [name for name in used if _holds_table(sheets[name])] or used
    if len(tables) != 1:
        raise InputError(
            f"it has {len(tables)} sheets of data: {', '.join(map(repr, tables))}. "
            "Choose one with --sheet.",
            parameter="sheet",
        )
    others = ", ".join(repr(name) for name in used if name not in tables)
    notes.append(f"Read sheet {tables[0]!r}" + (f", not {others} (--sheet)." if others else "."))
    decimal = options.decimal or "."
    return _from_rows([[_spell(entry, decimal) for entry in row] for row in sheets[tables[0]]])


def _named_sheet(names: list[str], sheet: str) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)} | {n: n for n in names}
    if sheet not in known:
        raise InputError(
            f"--sheet {sheet!r} is not among {', '.join(map(repr, names))}.", parameter="sheet"
        )
    return known[sheet]


def _holds_table(rows: list[list[Any]]) -> bool:
    wide = [row for row in rows[:200] if len(row) - row.count("") > 1]
    with_numbers = sum(any(isinstance(entry, float | int) for entry in row) for row in wide)
    return len(wide) >= 20 or with_numbers >= 2


def _spell(entry: Any, decimal: str) -> str:
    if isinstance(entry, float):
        text = repr(entry).removesuffix(".0")
        # A fourth decimal keeps a stored 1.234 from ever being taken for 1,234.
        return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", decimal)
    if isinstance(entry, datetime.timedelta):
        minutes, seconds = divmod(entry.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(entry)
