"""From a file to a data frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import ArrowException, parquet
from python_calamine import CalamineError

from gdmaps.errors import InputError, InPython, OnCommandLine, Part, Row
from gdmaps.files.delimited import text_grid
from gdmaps.files.extent import find_table
from gdmaps.files.grid import ReadOptions
from gdmaps.files.markers import suspect_markers
from gdmaps.files.workbook import sheet_grid
from gdmaps.inputs.column_type import NEVER_LABELS, ColumnType
from gdmaps.inputs.frames.typer import type_columns

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = {".dta": "Stata", ".sav": "SPSS", ".arff": "ARFF", ".sas7bdat": "SAS", ".rds": "R"}
_UNREAD |= {".mat": "MATLAB", ".json": "JSON", ".npz": "NumPy", ".zip": "zip", ".xz": "xz"}


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, the file's number for each row, notes for the user, and the columns' types."""

    path: Path
    frame: pd.DataFrame
    rows: np.ndarray
    notes: list[str]
    types: tuple[ColumnType, ...] = ()

    def typed(self, options: ReadOptions, known: Sequence[ColumnType] = ()) -> Table:
        """The same with its text read: by a fit's types, if they are known."""
        declared = {*options.missing, *(word for t in known for word in t.missing)} - {
            *NEVER_LABELS
        }
        hints = options if known else replace(options, missing=(*options.missing, *NEVER_LABELS))
        try:
            types, converted, notes = type_columns(self.frame, hints, known)
            names = enumerate(self.frame)
            columns = {n: converted[j] if j in converted else self.frame[n] for j, n in names}
            notes += suspect_markers(columns, bool(declared))
        except InputError as error:
            raise error.restated(f"{self.path}: {error.worded(self.word)}") from error
        return replace(self, frame=pd.DataFrame(columns), notes=self.notes + notes, types=types)

    def word(self, part: Part) -> str:
        """A piece of an error's message, for someone who has the file before them."""
        if isinstance(part, InPython | OnCommandLine):
            return part.text * isinstance(part, OnCommandLine)
        return f"row {self.rows[part.position]}" if isinstance(part, Row) else str(part)


def read_table(path: Path, options: ReadOptions) -> Table:
    """A workbook or a Parquet file, by its extension, or else delimited text. Text stays text."""
    suffix, notes = path.suffix.lower(), list[str]()
    try:
        path.stat()  # for a plain "No such file"
        if suffix in _UNREAD:
            raise InputError(
                f"gdmaps does not read {_UNREAD[suffix]} files. Save the table as CSV."
            )
        if suffix in (".parquet", ".pq"):
            return Table(path, frame := _read_parquet(path), np.arange(len(frame)) + 1, notes)
        grid = (sheet_grid if suffix in WORKBOOKS else text_grid)(path, options, notes)
        columns, rows = find_table(grid, options, notes)
    except InputError as error:
        raise error.restated(f"{path}: {error}") from error
    except (OSError, ArrowException, CalamineError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(".")
        raise InputError(f"{path}: it cannot be read as a {suffix} file ({cause}).") from error
    except (UnicodeError, LookupError) as error:
        cause = f"it is not {options.encoding or 'known'} text. Give the right --encoding."
        raise InputError(f"{path}: {cause}", parameter="encoding") from error
    frame = pd.DataFrame({name: pd.arrays.ArrowExtensionArray(c) for name, c in columns.items()})
    return Table(path, frame, rows, notes)


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = parquet.read_table(path).to_pandas(integer_object_nulls=True)  # long IDs stay exact
    # A named or non-integer index is data that pandas stored; row numbers are not.
    is_data = any(frame.index.names) or frame.index.dtype.kind not in "iu"
    frame = frame.reset_index(drop=not is_data, allow_duplicates=True).rename(columns=str)
    if frame.empty:
        raise InputError("it is empty.")
    return frame.loc[:, ~frame.columns.duplicated(keep="last")]
