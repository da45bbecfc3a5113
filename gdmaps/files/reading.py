"""From a file to a data frame."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gdmaps.errors import InputError
from gdmaps.files.columns import type_columns
from gdmaps.files.extent import find_table
from gdmaps.files.grid import sheet_grid, text_grid
from gdmaps.files.missing import settle_markers
from gdmaps.files.options import ReadOptions

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True, eq=False)
class Table:
    """A table read from a file.

    Attributes
    ----------
    path : Path
    frame : pandas.DataFrame
        Typed columns with distinct names, indexed from 0.
    rows : ndarray of shape (n_rows,)
        The file row of each row of the frame, counting from 1 as a spreadsheet does.
    notes : list of str
        What was skipped, assumed or converted, a sentence each, for the user to check.
    """

    path: Path
    frame: pd.DataFrame
    rows: np.ndarray
    notes: list[str]

    def locate(self, position: int, column: str | None = None) -> str:
        """Name a row of the frame for a message: ``birds.csv: column 'mass', row 7``."""
        where = "" if column is None else f"column {column!r}, "
        return f"{self.path}: {where}row {self.rows[position]}"


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a workbook or a Parquet file, by its extension, or else delimited text.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous. The message is one line that names the file,
        the cause and the option that settles it.
    """
    path, options = Path(path), options or ReadOptions()
    notes: list[str] = []
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            frame = _read_parquet(path, options)
            rows = np.arange(1, len(frame) + 1)
        else:
            read = sheet_grid if path.suffix.lower() in _WORKBOOKS else text_grid
            extent = find_table(read(path, options, notes), options, notes)
            frame, rows = type_columns(extent, options, notes), extent.rows
        if unknown := [name for name in options.text if name not in frame]:
            raise InputError(
                f"--text names {unknown[0]!r}, which is not a column.",
                column=unknown[0],
                parameter="text",
            )
        settle_markers(frame, rows, options, notes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or str(error).splitlines()[0]}.") from error
    except InputError as error:
        raise error.restated(f"{path}: {' '.join(str(error).splitlines())}") from error
    except ValueError as error:  # pyarrow's, for a file that is not Parquet
        raise InputError(f"{path}: {' '.join(str(error).splitlines())}") from error
    return Table(path, frame, rows, notes)


def _read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    path.stat()  # For a plain "No such file", which pyarrow does not give.
    frame = pd.read_parquet(path)
    if frame.empty:
        raise InputError("it is empty.")
    # A named or non-integer index is data that pandas stored; row numbers are not.
    is_data = any(frame.index.names) or frame.index.dtype.kind not in "iu"
    frame = frame.reset_index(drop=not is_data).rename(columns=str)
    for name, column in frame.items():
        if options.missing and column.dtype.kind == "O":
            frame[name] = column = column.mask(column.astype(str).isin(options.missing))
        if name in options.text:
            frame[name] = column.astype("category")
    return frame
