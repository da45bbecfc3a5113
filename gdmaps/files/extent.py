"""Where the table lies in a grid: which rows and columns are data."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdmaps.errors import InputError
from gdmaps.files.grid import Grid, ReadOptions
from gdmaps.files.header import QUANTITY, distinct_names, find_header, read_names

_PADDING = " \t\n\r\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_SUMMARY = r"(?i)^((.* )?(sub-?)?totals?|subtotal .*|sum|average|avg|mean|median):?$"

Columns = dict[str, pa.Array]


def find_table(grid: Grid, options: ReadOptions, notes: list[str]) -> tuple[Columns, np.ndarray]:
    """The columns by name, and their rows from 1. Everything that is left behind gets a note."""
    for j, column in enumerate(grid.columns):
        grid.columns[j] = pc.utf8_trim(column.combine_chunks(), _PADDING)
    filled = np.array([pc.binary_length(column).to_numpy() > 0 for column in grid.columns]).T
    if not filled.any():
        raise InputError("it is empty.")

    def without(rows: np.ndarray, skipped: np.ndarray, why: str) -> np.ndarray:
        if skipped.any():
            row, *rest = rows[skipped]
            text, more = " ".join(filter(None, grid.row(row)))[:40], f" and {len(rest)} more"
            notes.append(f"Skipped row {row + 1} ({text!r}){more if rest else ''} {why} the data.")
        if skipped.all():
            raise InputError("it has names but no rows of data. If those are data, --no-header.")
        return rows[~skipped]

    rows = np.flatnonzero(filled.any(axis=1))
    header, first = find_header(grid, rows, options)
    names = [""] * len(grid.columns) if header is None else read_names(grid, header)
    rows = without(rows := rows[rows != header], rows < first, "above")
    rows = without(rows, _remarks(grid, filled, rows, header), "as remarks or headers in")
    rows = without(rows, _summaries(grid, rows, names, options), "as totals or averages in")
    _check_field_counts(grid, filled, rows, names)
    if header is not None and filled[rows, grid.n_fields[header] :].any():
        lead = grid.columns[0].take(rows)
        amount = re.fullmatch(r"-?\d*([.,]?)\d+", lead[0].as_py())
        is_data = amount and (amount[1] or len(lead.unique()) < len(rows))
        if is_data or filled[rows, grid.n_fields[header] + 1 :].any():
            cause = "has fewer names than the rows have fields. Add them, or give --separator."
            raise InputError(f"row {header + 1} {cause}", row=header + 1)
        names = ["", *names[:-1]]  # R writes no name, not even an empty one, over its row names

    positions = _table_columns(filled[rows], np.array(names) != "", notes)
    rows = rows[filled[np.ix_(rows, positions)].any(axis=1)]
    whole = rows[-1] - rows[0] + 1 == len(rows)
    columns = [grid.columns[p] for p in positions]
    columns = [c.slice(rows[0], len(rows)) if whole else c.take(rows) for c in columns]
    if header is None:
        names = [f"column_{j + 1}" for j in range(len(columns))]
        notes.append(f"No header: the columns are column_1 to {names[-1]} (--header-row).")
    else:
        indexed = not names[positions[0]] and len(columns[0].unique()) == len(rows)
        names = distinct_names([names[p] for p in positions], indexed, notes)
    return dict(zip(names, columns, strict=True)), rows + 1


def _remarks(grid: Grid, filled: np.ndarray, rows: np.ndarray, header: int | None) -> np.ndarray:
    """Which rows repeat the header, or are section titles, comments or footnotes."""
    repeats = rows[:0] if header is None else rows
    for column in grid.columns:
        if repeats.size:
            repeats = repeats[np.asarray(pc.equal(column.take(repeats), column[header]))]
    remark, counts = np.isin(rows, repeats), filled[rows].sum(axis=1)
    lone = (counts == 1) & (np.median(counts) >= 2)
    last = np.flatnonzero(~lone)[-1]
    for at in np.flatnonzero(lone):
        text = grid.columns[filled[rows[at]].argmax()][rows[at]].as_py()
        footnote = at > last and rows[at] - rows[last] > at - last
        line = grid.n_fields[rows[at]] == 1 and (" " in text or not text[0].isalnum())
        title = remark[at + 1 : at + 2].any()
        remark[at] = (footnote or line or title) and not QUANTITY.fullmatch(text)
    return remark


def _summaries(grid: Grid, rows: np.ndarray, names: list[str], options: ReadOptions) -> np.ndarray:
    """Which rows add up or average others. A word that many rows share is a label."""
    summary = np.zeros(len(rows), bool)
    for column, name in zip(grid.columns, names, strict=True):
        if column is not grid.columns[0] and QUANTITY.fullmatch(column[rows[0]].as_py()):
            continue
        found = np.flatnonzero(np.asarray(pc.match_substring_regex(column, _SUMMARY))[rows])
        if name in options.text or not 0 < len(found) <= len(rows) / 3:
            continue
        words = pd.Series(column.take(rows[found]).to_pylist()).str.lower()
        once = ~words.duplicated(keep=False)
        last = once & (found - np.arange(len(found)) == len(rows) - len(found))
        inner = words.str.match("sub|total") | (once & words.str.contains("total"))
        if inner.any() and not last.any():
            row = rows[found[inner][0]] + 1
            cause = f"may add up other rows. Delete such rows, or keep them with --text {name!r}."
            raise InputError(f"row {row} {cause}", row=row, column=name)
        summary[found[last | inner]] = True
    return summary


def _check_field_counts(grid: Grid, filled: np.ndarray, rows: np.ndarray, names: list[str]) -> None:
    """A lost or extra separator moves values into the wrong columns, so it is never padded."""
    counts, n_names = grid.n_fields[rows], np.flatnonzero(names).max(initial=-1) + 1
    usual = max(n_names, np.bincount(counts).argmax())
    needed = max(n_names, filled[rows[counts == usual]].any(axis=0).nonzero()[0].max(initial=0) + 1)
    if (wrong := (counts < needed) | filled[rows, usual:].any(axis=1)).any():
        row, cause = rows[wrong][0] + 1, "Correct that row, or give --separator or --header-row."
        raise InputError(f"row {row} has {counts[wrong][0]} fields, not {needed}. {cause}", row=row)


def _table_columns(filled: np.ndarray, named: np.ndarray, notes: list[str]) -> np.ndarray:
    """The positions of the table's columns, without margins or notes beside it."""
    position, share = np.arange(len(named)), filled.mean(axis=0)
    blank, dense = ~named & (share == 0), position[share > 0.5]
    if not named.any() or not dense.size:  # an empty column within the table keeps its number
        return np.arange(position[~blank][0], position[~blank][-1] + 1)
    beyond = position > dense[-1]
    aside = ~blank & (beyond | (position < dense[0])) & (~named | (np.cumsum(blank & beyond) > 0))
    if aside.any():
        notes.append(f"Skipped notes beside the table, from column {aside.argmax() + 1}.")
    return position[~blank & ~aside]
