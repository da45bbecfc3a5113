"""Where the table lies in a grid of entries: its header, its rows and its columns."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gdmaps.errors import InputError
from gdmaps.files.grid import Grid
from gdmaps.files.missing import MISSING_WORDS
from gdmaps.files.options import ReadOptions

# Numbers, dates and times in any spelling: the things a column is seldom named.
_QUANTITY = re.compile(r"\W{0,2}\d(?:[\d\WTZ]|[eE](?=[-+]?\d))*")
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


class Extent(NamedTuple):
    """Columns of text by name, and the file row of each of their entries, counting from 1."""

    columns: dict[str, pa.Array]
    rows: np.ndarray


def find_table(grid: Grid, options: ReadOptions, notes: list[str]) -> Extent:
    """Cut the table out of the grid, with a note for everything that is left behind."""
    filled = np.array([pc.binary_length(column).to_numpy() > 0 for column in grid.columns]).T
    if not filled.any():
        raise InputError("it is empty.")
    used = np.flatnonzero(filled.any(axis=1))
    header, first = _find_header(grid, used, options, notes)
    _note_skipped(grid, used[used < (first if header is None else header)], "above", notes)
    rows = used[used >= first]
    names = [""] * len(grid.columns) if header is None else _row(grid, header)
    if rows.size:
        rows = _without_remarks(grid, filled, rows, names, notes)
    if not rows.size:
        raise InputError("it has column names but no rows of data. If that is data, --no-header.")

    _check_field_counts(grid, filled, rows, names)
    if header is not None:
        names = _align_short_header(grid, filled, rows, names, header, notes)
    positions = _table_columns(filled[rows], names, notes)
    rows = rows[filled[np.ix_(rows, positions)].any(axis=1)]
    if rows[-1] - rows[0] + 1 == len(rows):
        columns = [grid.columns[p].slice(rows[0], len(rows)) for p in positions]
    else:
        columns = [grid.columns[p].take(rows) for p in positions]
    names = [names[position] for position in positions]
    if header is not None:
        names = _complete_names(names, columns[0], notes)
    else:
        names = [f"column_{number}" for number in range(1, len(names) + 1)]
        notes.append(f"No header: the columns are column_1 to {names[-1]} (--header-row).")
    return Extent(dict(zip(names, columns, strict=True)), rows + 1)


def _row(grid: Grid, row: int) -> list[str]:
    return [column[row].as_py() for column in grid.columns]


def _note_skipped(grid: Grid, rows: np.ndarray, where: str, notes: list[str]) -> None:
    if rows.size:
        text = " ".join(filter(None, _row(grid, rows[0])))[:40]
        more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        notes.append(f"Skipped row {rows[0] + 1} ({text!r}){more} {where} the data.")


def _find_header(
    grid: Grid, used: np.ndarray, options: ReadOptions, notes: list[str]
) -> tuple[int | None, int]:
    """Give the row of names, if there is one, and the row where the data start."""
    if options.header_row:
        if options.header_row - 1 not in used:
            raise InputError(
                f"--header-row {options.header_row} is empty or beyond the end.",
                parameter="header_row",
            )
        return options.header_row - 1, options.header_row

    used = used[: int(np.clip(200_000 // len(grid.columns), 20, 200))]
    top = np.array([column.take(used).to_pylist() for column in grid.columns], dtype=object).T
    number = np.vectorize(lambda entry: bool(_QUANTITY.fullmatch(entry)))(top)
    word = ~number & np.vectorize(lambda entry: entry.lower() not in MISSING_WORDS)(top)
    word &= ~np.isin(top, options.missing)
    n_filled = (top != "").sum(axis=1)
    lower = slice(len(top) // 2, None)
    typical = np.median(n_filled[lower])
    numeric = number[lower].sum(axis=0) > word[lower].sum(axis=0)
    n_words, n_numbers = word[:, numeric].sum(axis=1), number[:, numeric].sum(axis=1)
    is_names = n_words > n_numbers

    start = int(np.argmax((n_filled >= min(2, typical)) | number.any(axis=1)))
    if options.no_header:
        return None, used[start]
    # Titles, export details and group names are narrower than the names below them,
    # or are a block of key-value pairs that an empty row sets apart, or are comments.
    for row in range(start + 1, min(len(top) - 1, 50)):
        widest = n_filled[:row].max()
        set_apart = widest <= 2 <= n_filled[row] and used[row] > used[row - 1] + 1
        if numeric.any():
            is_comment = top[start, 0].startswith(("# ", "##"))
            follows = is_names[row] and (widest < n_filled[row] or set_apart or is_comment)
        else:
            follows = widest <= 2 and (widest < typical <= n_filled[row])
        if follows:
            start = row
        elif n_filled[row] >= max(3, typical):
            break

    head, body = top[start], top[start + 1 :]
    body = body[(body != head).any(axis=1)]
    recurs = (body == head).any(axis=0) & word[start]
    if is_names[start] or not (len(body) or number[start].any()):
        units = start + 1
        if (
            units + 1 < len(top)
            and n_words[units] >= (1 if n_words[units] == word[units].sum() else 2)
            and numeric.sum() >= 2
            and not number[units].any()
        ):
            seen_below = (top[units + 1 :] == top[units]).any(axis=0) & word[units]
            if not seen_below.any() and (top[units] != head).any():
                _note_skipped(grid, used[[units]], "as units (--header-row keeps it) above", notes)
                return used[start], used[units] + 1
        return used[start], used[start] + 1
    if not numeric.any() and not recurs.any():
        notes.append(f"Took row {used[start] + 1} for the column names (--no-header).")
        return used[start], used[start] + 1

    # Names can be numbers (years, wavelengths, 0 1 2), and then only the user knows.
    new_label = any(
        len(set(body[:, position])) <= len(body) / 4
        for position in np.flatnonzero(word[start] & ~recurs & ~numeric)
    )
    if not numeric.any() or n_words[start] or new_label or _is_series(head[numeric]):
        raise InputError(
            f"row {used[start] + 1} could be column names or data. "
            f"Give --header-row {used[start] + 1} or --no-header.",
            row=used[start] + 1,
            parameter="header_row",
        )
    return None, used[start]


def _is_series(entries: np.ndarray) -> bool:
    try:
        values = entries[entries != ""].astype(float)
    except ValueError:
        return False
    steps = np.diff(values)
    if len(steps) >= 10:
        return bool((steps > 0).all() or (steps < 0).all())
    return bool(len(steps) and steps[0] > 0 and (steps == steps[0]).all()) and (
        len(steps) >= 2 or (values[0] == 0 and steps[0] == 1)
    )


def _without_remarks(
    grid: Grid, filled: np.ndarray, rows: np.ndarray, names: list[str], notes: list[str]
) -> np.ndarray:
    """Drop repeated headers, section titles, comments, footnotes and a row of totals."""
    repeats = rows if any(names) else rows[:0]
    for column, name in zip(grid.columns, names, strict=True):
        if repeats.size:
            repeats = repeats[np.asarray(pc.equal(column.take(repeats), name))]
    _note_skipped(grid, repeats, "as a repeat of the header in", notes)

    n_filled = filled[rows].sum(axis=1)
    lone = (n_filled == 1) & (np.median(n_filled) >= 2)
    is_repeat = np.isin(rows, repeats)
    last_full = np.flatnonzero(~lone)[-1]
    remark = np.zeros(len(rows), dtype=bool)
    for at in np.flatnonzero(lone):
        text = grid.columns[filled[rows[at]].argmax()][rows[at]].as_py()
        is_footnote = at > last_full and rows[at] - rows[last_full] > at - last_full
        is_line = grid.n_fields[rows[at]] == 1 and (" " in text or not text[0].isalnum())
        is_title = is_repeat[at + 1 : at + 2].any()
        remark[at] = (is_footnote or is_line or is_title) and not _QUANTITY.fullmatch(text)
    _note_skipped(grid, rows[remark], "as remarks in", notes)
    rows = rows[~remark & ~is_repeat]

    if len(rows) > 2:
        column = grid.columns[filled[rows[-1]].argmax()]
        label = column[rows[-1]].as_py()
        if _TOTAL.fullmatch(label) and pc.index(column, label, start=rows[0]).as_py() == rows[-1]:
            _note_skipped(grid, rows[-1:], "as totals below", notes)
            return rows[:-1]
    return rows


def _check_field_counts(grid: Grid, filled: np.ndarray, rows: np.ndarray, names: list[str]) -> None:
    """A lost or extra separator moves values into the wrong columns, so it is never padded."""
    counts = grid.n_fields[rows]
    n_names = max((position + 1 for position, name in enumerate(names) if name), default=0)
    usual = max(n_names, np.bincount(counts).argmax())
    needed = max(n_names, filled[rows[counts == usual]].any(axis=0).nonzero()[0].max(initial=0) + 1)
    wrong = (counts < needed) | filled[rows, usual:].any(axis=1)
    if wrong.any():
        raise InputError(
            f"row {rows[wrong][0] + 1} has {counts[wrong][0]} fields, but the table has {needed} "
            "columns. Correct that row, or give --separator or --header-row.",
            row=rows[wrong][0] + 1,
        )


def _align_short_header(
    grid: Grid,
    filled: np.ndarray,
    rows: np.ndarray,
    names: list[str],
    header: int,
    notes: list[str],
) -> list[str]:
    """R and others write no name, not even an empty one, over a first column of row labels."""
    n_names = grid.n_fields[header]
    if filled[rows, n_names + 1 :].any():
        raise InputError(
            f"row {header + 1} has {n_names} names, but the rows below have "
            f"{grid.n_fields[rows].max()} fields. Give --separator, --header-row or --no-header.",
            row=header + 1,
        )
    if not filled[rows, n_names:].any():
        return names
    first = grid.columns[0].take(rows)
    numbered = pc.all(pc.utf8_is_digit(first)).as_py() and len(first.unique()) == len(first)
    shift = numbered or not _QUANTITY.fullmatch(first[0].as_py())
    notes.append(f"The header is one name short: the {'first' if shift else 'last'} column's.")
    return ["", *names[:-1]] if shift else names


def _table_columns(filled: np.ndarray, names: list[str], notes: list[str]) -> np.ndarray:
    """Give the positions of the table's columns, without margins or notes beside it."""
    named, share = np.array(names) != "", filled.mean(axis=0)
    blank = ~named & (share == 0)
    dense = np.flatnonzero(share > 0.5)
    position = np.arange(len(names))
    if not named.any() or not dense.size:
        # Without names, an empty column within the table still takes its number.
        used = np.flatnonzero(~blank)
        return np.arange(used[0], used[-1] + 1)
    beyond = position > dense[-1]
    aside = ~blank & (beyond | (position < dense[0])) & (~named | (np.cumsum(blank & beyond) > 0))
    if aside.any():
        numbers = ", ".join(map(str, np.flatnonzero(aside)[:10] + 1))
        notes.append(f"Skipped notes beside the table, in column {numbers} of the file.")
    return np.flatnonzero(~blank & ~aside)


def _complete_names(names: list[str], first: pa.Array, notes: list[str]) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]
    taken = set(names)
    seen: Counter[str] = Counter()
    for position, given in enumerate(names):
        seen[given] += 1
        if given and seen[given] == 1:
            continue
        name = f"{given}_{seen[given]}" if given else f"column_{position + 1}"
        if position == 0 and len(first.unique()) == len(first):
            name = "row_id"
        while name in taken:
            name += "_"
        taken.add(name)
        names[position] = name
        fault = f"repeats the name {given!r}" if given else "has no name"
        notes.append(f"Column {position + 1} {fault}; it is called {name!r}.")
    return names
