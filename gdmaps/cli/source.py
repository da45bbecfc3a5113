"""An input file as the commands see it: named columns, and messages that point into it."""

import dataclasses
import difflib
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.errors import InputError, Parameter, Part, listed
from gdmaps.files import ReadOptions, Table, read_table

_RENAMED = {"n_components": "diffusion"}  # parameters whose option has another name


def opened(options: Namespace) -> tuple[Table, ReadOptions, Any]:
    """The file's table, not yet typed, and how to type it. For h5ad, `obs` and the AnnData."""
    given: dict[str, Any] = {
        f.name: vars(options).get(f.name) for f in dataclasses.fields(ReadOptions)
    }
    given |= {"missing": tuple(options.missing), "text": tuple(options.text)}
    reading = ReadOptions(**given)
    if options.file.suffix.lower() != ".h5ad":
        table = read_table(options.file, reading)
        text = tuple(find(table, options.text, "which --text names"))
        return table, dataclasses.replace(reading, text=text), None
    try:
        from anndata import read_h5ad
    except ImportError as error:
        raise ImportError("Reading h5ad needs anndata: install gdmaps[anndata].") from error
    try:
        adata = read_h5ad(options.file)
    except (OSError, KeyError, TypeError) as error:
        raise InputError(f"{options.file}: not a readable h5ad file ({error}).") from error
    obs = pd.DataFrame(adata.obs).reset_index(drop=True)
    return Table(options.file, obs, np.arange(1, len(obs) + 1), []), reading, adata


def find(table: Table, names: Sequence[str], why: str) -> list[str]:
    """The table's columns with these names, letter case and word breaks aside."""
    columns, alike = list(table.frame.columns), dict[str, list[str]]()
    for column in columns:
        alike.setdefault(_key(column), []).append(column)
    matches = [[name] if name in table.frame else alike.get(_key(name), []) for name in names]
    if absent := [name for name, found in zip(names, matches, strict=True) if len(found) != 1]:
        close = difflib.get_close_matches(absent[0], columns, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(columns)}."
        if columns and table.frame.iloc[:, 0].astype(str).eq(absent[0]).any():
            hint = "A row has that name. Transpose the file, so that each sample is a row."
        message = f"{table.path}: there is no column {listed(absent)}, {why}. {hint}"
        raise InputError(message, column=absent[0])
    return [found[0] for found in matches]


def _key(name: str) -> str:
    return re.sub(r"^# ?|[\s_]", "", name).casefold()


def row_names(table: Table, adata: Any, column: str | None) -> pd.Series:
    """As written: the ID column, or else the cells' names, the index column or the row numbers."""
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
            case Parameter("X"):
                return "the table"
            case Parameter(name) if name in columns:
                return f"column {listed(columns[name])}"
            case Parameter(name, value) if (option := _RENAMED.get(name, name)) in options:
                return f"--{option.replace('_', '-')}" + ("" if value is ... else f"={value}")
        return table.word(part)

    try:
        yield
    except InputError as error:
        raise error.restated(f"{table.path}: {error.worded(word)}") from error
