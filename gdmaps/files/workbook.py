"""A worksheet as a grid, so that it is read by the same rules as text."""

import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CellError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from gdmaps.errors import InputError, listed
from gdmaps.files.grid import Grid, ReadOptions


def sheet_grid(path: Path, options: ReadOptions, notes: list[str]) -> Grid:
    """The chosen worksheet, or the only visible one that holds a table."""
    merges = path.suffix.lower() != ".ods"  # which calamine cannot give for that format
    with path.open("rb") as file, load_workbook(file) as book:
        every = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        names = [s.name for s in every if s.visible == SheetVisibleEnum.Visible]
        if options.sheet:
            names = [s.name for s in every if s.name == options.sheet]
            names = names or [s.name for at, s in enumerate(every, 1) if str(at) == options.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in names}
    rows = {name: sheet.to_python(False, preserve_errors=True) for name, sheet in sheets.items()}
    used = [name for name in names if rows[name]] or names[:1]
    if len(tables := [name for name in used if _holds_table(rows[name])] or used) != 1:
        choices = listed(tables or [s.name for s in every])
        raise InputError(
            f"it has the sheets {choices}. Choose one with --sheet.", parameter="sheet"
        )
    name, merged = tables[0], merges and sheets[tables[0]].merged_cell_ranges
    others = listed([s.name for s in every if s.name != name and rows.get(s.name, True)])
    notes.append(f"Read sheet {name!r}{f', not {others} (--sheet)' * bool(others)}.")
    table = np.array(
        [[_spelt(e, options.decimal or ".") for e in row] for row in rows[name]], object
    )
    if tall := [(top, end, at) for (top, at), (end, _) in merged or () if top < end < len(table)]:
        notes.append(f"Repeated merged entries down their rows, from row {min(tall)[0] + 1}.")
    for top, end, at in tall:
        table[top : end + 1, at : at + 1] = table[top, at : at + 1]
    return Grid(
        [pa.chunked_array([c], pa.string()) for c in table.T], np.full(len(table), table.shape[-1])
    )


def _holds_table(rows: list[list[Any]]) -> bool:
    wide = [row for row in rows[:200] if len(row) - row.count("") > 1]
    return len(wide) >= 20 or sum(any(isinstance(e, float | int) for e in r) for r in wide) >= 2


def _spelt(entry: Any, decimal: str) -> str:
    if isinstance(entry, float):
        text = repr(entry).removesuffix(".0")
        # A fourth decimal keeps a stored 1.234 from ever being taken for 1,234.
        return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", decimal)
    if isinstance(entry, datetime.timedelta):
        minutes, seconds = divmod(entry.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return entry.value if isinstance(entry, CellError) else str(entry)
