"""Numbers such as -999, which a file may use for a gap without saying so."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from gdmaps.errors import Column, InputError, Row
from gdmaps.inputs.frames.stored import as_floats


def suspect_markers(columns: dict[str, Any], declared: bool) -> list[str]:
    """Notes on numbers that look like markers. Unless some are declared, plain ones are refused."""
    suspects, notes = defaultdict(list), []
    for name, values in columns.items():
        if values.dtype.kind in "iuf" and (marker := _suspect(as_floats(values))) is not None:
            suspects[marker].append(name)
    for marker, (name, *others) in suspects.items():
        finding = f" (and in {len(others)} more columns)" * bool(others)
        finding += " lies far from the other values and may mark missing entries"
        if not declared and (others or _is_nines(marker)):
            advice = f"{finding}. Give --missing={marker}, or --missing='' if it is real."
            row = Row(int(np.argmax(as_floats(columns[name]) == marker)))
            raise InputError(f"{marker} in ", Column(name), ", ", row, advice, parameter="missing")
        notes.append(f"{marker} in column {name!r}{finding}; it was kept (--missing={marker}).")
    return notes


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
