"""The command line's options."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from gdmaps import __version__
from gdmaps.inputs.metric_names import NAMED

_MANY: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "COLUMN"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gdmaps: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    """The parser of both commands."""
    top = _Parser(prog="gdmaps", description="See a table in the light of one of its columns.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True)
    formats = "CSV, TSV, Excel, Parquet or h5ad"

    embed = commands.add_parser("embed", help="fit a picture to a file's rows")
    add = embed.add_argument
    add("file", type=Path, help=formats)
    add("--target", required=True, help="the column to explain, or several numeric ones", **_MANY)
    _add_shared(embed)
    add("--report", type=Path, metavar="OUT.html", help="write an interactive report")
    add("--save", type=Path, metavar="MODEL", help="write the model, for gdmaps apply")
    add("--diffusion", type=int, metavar="K", help="also write K diffusion coordinates")
    add("--no-picture", action="store_true", help="write, and save, only the diffusion map")

    add = embed.add_argument_group("columns").add_argument
    add("--drop", help="columns to ignore", **_MANY)
    add("--keep", help="the only columns to use", **_MANY)
    add("--group", metavar="COLUMN", help="rows that share a source, such as a donor")
    add("--layer", help="of an h5ad file: the layer to use in place of X")
    add("--use-rep", metavar="KEY", help="of an h5ad file: the obsm entry to use in place of X")
    add(
        "--mask-var",
        default="auto",
        metavar="COLUMN",
        help="of an h5ad file: what marks the genes to use (highly_variable), or None for all",
    )

    add = embed.add_argument_group("method").add_argument
    add("--target-type", choices=["auto", "classification", "regression"], default="auto")
    add("--unlabeled", default="auto", metavar="VALUE", help="the mark of no label, or None")
    add(
        "--metric",
        type=str.lower,
        choices=NAMED,
        default="euclidean",
        metavar="NAME",
        help=f"the distance between rows (euclidean): {', '.join(NAMED)}",
    )
    add(
        "--scale",
        type=str.lower,
        choices=["auto", "yes", "no", "true", "false"],
        default="auto",
        metavar="{auto,yes,no}",
        help="whether to standardise the columns (unless they share a unit)",
    )
    add("--n-neighbors", type=int, default=15, metavar="K")
    add("--supervision", type=float, default=1.0, help="how far to lean on the target (1)")
    add("--tightness", type=float, default=1.0, help="how tight groups are in the picture (1)")
    add("--random-state", type=int, default=0, metavar="SEED")
    _add_reading(embed)

    apply = commands.add_parser("apply", help="place a file's rows in a saved model")
    apply.add_argument("model", type=Path, help="a file from gdmaps embed --save")
    apply.add_argument("file", type=Path, help=f"{formats}; columns are matched by name")
    _add_shared(apply)
    _add_reading(apply)
    return top


def _separator(given: str) -> str:
    mark = {"tab": "\t", r"\t": "\t", "space": " "}.get(given, given)
    if not re.fullmatch(r"[\t !#-~]", mark):
        raise argparse.ArgumentTypeError(f"give one character, tab or space, not {given!r}")
    return mark


def _count(given: str) -> int:
    if not re.fullmatch(r"[0-9]{1,2}", given):
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to 99, not {given!r}")
    return int(given)


def _add_shared(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--out", type=Path, required=True, metavar="OUT.csv", help="coordinates and predictions")
    add("--png", type=Path, metavar="OUT.png", help="write the picture")
    add("--reasons", type=_count, default=3, metavar="N", help="to write for each row (3)")
    add("--batch", help="columns whose differences are not to shape the picture", **_MANY)
    add("--id", metavar="COLUMN", help="a column that names the rows")
    add("--n-jobs", type=int, default=-1, metavar="N", help="threads (all cores)")
    add("--quiet", action="store_true", help="show no progress on the terminal")


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading, for files that are ambiguous").add_argument
    add("--sheet", help="a worksheet's name, or its number from 1")
    add("--separator", type=_separator, help="one character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header-row", type=int, metavar="N", help="the row of column names, from 1")
    add("--no-header", action="store_true", help="call the columns column_1, column_2, ...")
    add("--missing", action="append", default=[], metavar="VALUE", help="marks a missing entry")
    add("--text", help="columns to read as labels", **_MANY)
    add("--encoding", help="of text that is not UTF-8, UTF-16 or Windows-1252")
    add("--day-first", action="store_const", const=True, help="01/02/2024 is in February")
    add("--month-first", action="store_const", const=False, dest="day_first")
    add("--ignore-case", action="store_const", const=True, help="Yes and yes are one label")
    add("--match-case", action="store_const", const=False, dest="ignore_case", help="they are two")
