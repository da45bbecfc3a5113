"""Delimited text, which may be compressed, as a grid."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv

from gdmaps.compute import memory
from gdmaps.errors import InputError
from gdmaps.files.grid import Grid, ReadOptions

# Where two fit equally well, the first is the less likely to be part of the text.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_COPIES = 6  # of a file's text that are in memory at the peak


def text_grid(path: Path, options: ReadOptions, notes: list[str]) -> Grid:
    """Split a file into entries."""
    text = _text(path, options.encoding, notes)
    lines = re.findall(r"[^\r\n]+", re.sub(r'"[^"]*"', "x", text[: 2**20]))[:200]
    fits = {each: _fit(lines, each) for each in options.separator or _SEPARATORS}
    mark = max(fits, key=lambda each: fits[each][0])
    mark, width = mark if options.separator or fits[mark][0] else ",", fits[mark][1]
    if mark != ",":
        notes.append(f"Fields are separated by {_SEPARATORS.get(mark, repr(mark))}.")
    if mark == " ":
        text = re.sub(r'((?:"[^"\n]*"|\S)++)[ \t]*', r"\1 ", text)
        text = re.sub(r"(?m)^[ \t]+| (?=\r|$)|(?<=^#) ", "", text)
    elif '"' in text and f'{mark} "' in text:
        text = re.sub(rf'("[^"]*")|({re.escape(mark)}) +(?=")', r"\1\2", text)
    grid, ends = _split(text, width, mark), rf"[{re.escape(mark)}\r\n]"
    # An entry may span lines, but one whose quote is never closed has swallowed rows.
    if '"' in text and len(grid.n_fields) <= text.count("\n", 0, -1):
        for field in re.finditer(rf'(?:^|(?<={ends}))"((?:[^"]+|"")*+)(" *(?={ends}|\Z))?', text):
            if "\n" in field[1] and not field[2]:
                row = text.count("\n", 0, field.start()) + 1
                raise InputError(f"row {row} has a quote that is not closed. Correct it.", row=row)
    return grid


def _text(path: Path, encoding: str | None, notes: list[str]) -> str:
    parts = []
    with pa.input_stream(path, compression="detect") as stream:
        while part := stream.read(2**26):
            parts.append(part)
            memory.require({f"split {path}": _COPIES * sum(map(len, parts))})
    data, parts = b"".join(parts), []
    if encoding or not data:
        return data.decode(encoding or "ascii").removeprefix("\ufeff")
    read = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    if not read.unicode_markup or "\0" in read.unicode_markup[:4]:
        raise UnicodeError("not text")
    if not str(read.original_encoding).startswith("utf"):
        notes.append(f"It is not UTF-8, and was read as {read.original_encoding} (--encoding).")
    return read.unicode_markup


def _fit(lines: list[str], mark: str) -> tuple[float, int]:
    """How many lines a separator cuts into the usual number of fields, and that number."""
    widths = Counter(len(line.split(None if mark == " " else mark)) for line in lines)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 1))
    aligned = mark == "\t" and sum(bool(re.search(r"\d  +[-.\d]", x)) for x in lines) > count / 2
    # Beside another separator that fits, spaces are padding or text.
    return (width > 1 and not aligned) * count / (1 + (mark == " ")), max(width, 1)


def _split(text: str, width: int, mark: str) -> Grid:
    """Arrow reads rows of one width at a time, and hands back the others for their turn."""
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    def read(text: str, width: int) -> pa.Table:
        types = dict.fromkeys(map(str, range(width)), pa.string())
        whole_rows = {"ignore_empty_lines": False, "newlines_in_values": True}
        return csv.read_csv(
            pa.BufferReader(text.encode() or b"\n"),
            # One thread numbers the rows. Small blocks would cut a wide table into tiny arrays.
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2**25),
            csv.ParseOptions(delimiter=mark, invalid_row_handler=set_aside, **whole_rows),
            csv.ConvertOptions(column_types=types, check_utf8=False),
        )

    table = read(text, width)
    n_fields = np.full(len(table) + sum(map(len, others.values())), width)
    if others:
        parts = [table, *(read("\n".join(rows.values()), each) for each, rows in others.items())]
        for each, rows in others.items():
            n_fields[list(rows)] = each
        order = np.concatenate([np.flatnonzero(n_fields == each) for each in (width, *others)])
        table = pa.concat_tables(parts, promote_options="default").take(np.argsort(order))
    return Grid([c.fill_null("") if c.null_count else c for c in table.columns], n_fields)
