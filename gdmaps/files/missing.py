"""Words and numbers that stand for a missing entry."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from gdmaps.errors import InputError
from gdmaps.files.options import ReadOptions

# In lower case. The first set is missing anywhere, the second only among numbers and dates.
NEVER_LABELS = frozenset(
    ["", "?", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
)
MISSING_WORDS = NEVER_LABELS | {"na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", r"\n"}
MISSING_WORDS |= {"-", "--", ".", "..", "\N{EN DASH}", "\N{EM DASH}"}


def settle_markers(
    frame: pd.DataFrame, rows: np.ndarray, options: ReadOptions, notes: list[str]
) -> None:
    """Blank the numbers given as missing, in place, and report others that look like markers."""
    spelled = pd.Series([word.replace(",", ".") for word in options.missing], dtype=object)
    given = pd.to_numeric(spelled, errors="coerce").dropna().to_numpy()
    suspects = defaultdict(list)
    for name in frame.select_dtypes(["integer", "floating"]):
        values = frame[name].to_numpy(dtype=np.float64, na_value=np.nan)
        if given.size and (marked := np.isin(values, given)).any():
            frame[name] = values = np.where(marked, np.nan, values)
        if (marker := _suspect(values)) is not None:
            suspects[marker].append((name, rows[np.argmax(values == marker)]))

    for marker, places in suspects.items():
        (name, row), others = places[0], len(places) - 1
        finding = f"{marker} in column {name!r}, row {row}"
        finding += f" (and in {others} more columns)" if others else ""
        finding += " lies far from the other values and may mark missing entries"
        if not options.missing and (others or _is_nines(marker)):
            raise InputError(
                f"{finding}. Give --missing={marker}, or --missing='' if it is real.",
                column=name,
                row=row,
                parameter="missing",
            )
        notes.append(f"{finding}; it was kept (--missing={marker}).")


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-99+|999+", f"{value:.0f}"))


def _suspect(values: np.ndarray) -> int | None:
    """Find a whole number at either end of a column that stands apart from the rest."""
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not (end.is_integer() and (end <= -9 or _is_nines(end))):
            continue
        rest = np.unique(values[np.isfinite(values) & (values != end)])
        if len(rest) < 3 or not (_is_nines(end) or (values == end).sum() > 1):
            continue
        gap = np.abs(rest - end).min()
        only_negative = end < 0 <= rest[0] and gap > 5 * np.median(np.diff(rest))
        if only_negative or gap > 2 * (rest[-1] - rest[0]):
            return int(end)
    return None
