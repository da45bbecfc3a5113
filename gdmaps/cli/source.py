"""An input file as the commands see it: named columns, and messages that point into it."""

import dataclasses
import difflib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.errors import InputError, InPython, Parameter, Part, Row
from gdmaps.files import ReadOptions, Table, read_table

_RENAMED = {"n_components": "diffusion"}  # parameters whose option has another name


def read(options: Namespace, text: Sequence[str] = ()) -> tuple[Table, Any]:
    """The file's table, with the columns in `text` as labels; for h5ad, `obs` and the AnnData."""
    if options.file.suffix.lower() != ".h5ad":
        settings = {f.name: vars(options)[f.name] for f in dataclasses.fields(ReadOptions)}
        settings |= {"missing": tuple(options.missing), "text": tuple(options.text)}
        table = read_table(options.file, ReadOptions(**settings))
        retyped = [c for c in text if c in table.frame and table.frame[c].dtype.kind in "iufM"]
        if retyped:  # labels such as 007 must stay as they were written
            settings["text"] += tuple(retyped)
            table = read_table(options.file, ReadOptions(**settings))
        return table, None
    try:
        from anndata import read_h5ad
    except ImportError as error:
        raise ImportError("Reading h5ad needs anndata: install gdmaps[anndata].") from error
    try:
        adata = read_h5ad(options.file)
    except (OSError, KeyError, TypeError) as error:
        raise InputError(f"{options.file}: not a readable h5ad file ({error}).") from error
    return Table(
        options.file, adata.obs.reset_index(drop=True), np.arange(1, len(adata) + 1), []
    ), adata


def find(table: Table, names: Sequence[str], why: str) -> list[str]:
    """The table's columns with these names, letter case aside."""
    columns, found, absent = list(table.frame.columns), [], []
    for name in names:
        matches = [name] if name in table.frame else [c for c in columns if _key(c) == _key(name)]
        found += matches[:1]
        absent += [name] * (len(matches) != 1)
    if absent:
        close = difflib.get_close_matches(absent[0], columns, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(columns)}."
        raise InputError(
            f"{table.path}: there is no column {listed(absent)}, {why}. {hint}", column=absent[0]
        )
    return found


def listed(names: Sequence[Any], most: int = 12) -> str:
    """Quoted names, cut short if there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def _key(name: str) -> str:
    return name.strip().casefold()


def row_names(table: Table, adata: Any, column: str | None) -> pd.Series:
    """The ID column, or else the cell names, the file's index column, or its row numbers."""
    if column is not None:
        return table.frame[find(table, [column], "which --id names")[0]]
    if adata is not None:
        return pd.Series(adata.obs_names, name="cell")
    return table.frame["row_id"] if "row_id" in table.frame else pd.Series(table.rows, name="row")


@contextmanager
def in_terms_of(table: Table, options: Namespace, **columns: Sequence[str]) -> Iterator[None]:
    """Word the library's errors with the file's name and row numbers, and the command's options.

    `columns` gives the file's columns behind an argument of `fit`, such as y.
    """

    def word(part: Part) -> str:
        match part:
            case Row(position):
                return f"row {table.rows[position]}"
            case Parameter("X"):
                return "the table"
            case Parameter(name) if name in columns:
                return f"column {listed(columns[name])}"
            case Parameter(name, value) if (option := _RENAMED.get(name, name)) in options:
                return f"--{option.replace('_', '-')}" + ("" if value is ... else f"={value}")
        return "" if isinstance(part, InPython) else str(part)

    try:
        yield
    except InputError as error:
        raise error.restated(f"{table.path}: {error.worded(word)}") from error
