"""The choices that settle an ambiguous file."""

import re
from dataclasses import dataclass

from gdmaps.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Messages name each field by its flag, such as ``--header-row``.

    Attributes
    ----------
    sheet : str, optional
        Name of the worksheet, or its number counting from 1.
    separator : str, optional
        One character, "tab", or "space" for runs of spaces.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1,234 that can be read either way.
    header_row : int, optional
        The row of column names, counting from 1 as a spreadsheet does.
    no_header : bool
        There are no column names; call the columns column_1, column_2 and so on.
    missing : tuple of str
        Words and numbers that mark a missing entry in any column. Once there is one, even "",
        other numbers that look like markers get a note instead of an error.
    text : tuple of str
        Columns to keep as labels, whatever they look like.
    encoding : str
        Encoding of a text file.
    day_first : bool, optional
        Whether 01/02/2024 is in February (``--day-first``) or January (``--month-first``).
    ignore_case : bool
        Merge labels that differ only in letter case, letter width or a final period into
        their commonest spelling.
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    no_header: bool = False
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    encoding: str = "utf-8"
    day_first: bool | None = None
    ignore_case: bool = False

    def __post_init__(self) -> None:
        if self.separator is not None and not re.fullmatch(
            r"tab|\\t|space|[\t !#-~]", self.separator
        ):
            raise InputError(
                f"--separator is one character, tab or space, not {self.separator!r}.",
                parameter="separator",
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.", parameter="decimal")
        if self.header_row is not None and self.header_row < 1:
            raise InputError(
                f"--header-row counts from 1, so it cannot be {self.header_row}.",
                parameter="header_row",
            )
        if self.header_row and self.no_header:
            raise InputError("Give --header-row or --no-header, not both.", parameter="header_row")
