"""What is known of how a column is to be read: what the caller says, and what a fit found."""

import re
from dataclasses import dataclass
from functools import lru_cache

# The first mark a gap anywhere in a file, and the rest among numbers and dates: among labels, NA
# may be North America.
NEVER_LABELS = ("?", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")
_WORDS = ("", "-", "--", ".", "..", "\u2013", "\u2014", r"\N", "NaN", "NaT", "<NA>", "na", "n/a")
MISSING_WORDS = frozenset(
    spelt
    for word in (*NEVER_LABELS, *_WORDS, "n.a.", "null", "none")
    for spelt in (word, word.lower(), word.upper(), word.title())
)


@dataclass(frozen=True)
class Hints:
    """What settles 1,234 and 01/02/2024, words and numbers for a gap, and columns of labels.

    ignore_case : whether labels such as Yes and yes are one; None refuses them
    """

    decimal: str | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    ignore_case: bool | None = False


@dataclass(frozen=True)
class ColumnType:
    """How one column was read, and so how new rows are. None is what the fit did not show.

    kind : "number", "date", "duration", "label" or "left out"; labels : all, commonest first
    """

    kind: str
    decimal: str | None = None
    day_first: bool | None = None
    unit: str | None = ""
    missing: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


@lru_cache(64)
def numbers_in(missing: tuple[str, ...]) -> list[float]:
    """The markers that are numbers, which mark a gap however they are spelt or stored."""
    return [float(w.replace(",", ".")) for w in missing if re.fullmatch(r"-?\d+([.,]\d*)?", w)]
