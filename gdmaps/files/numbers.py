"""Numbers as people write them: either decimal mark, thousands marks, signs and units."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PROVES_POINT = re.compile(r"^-?0\.|\.(\d\d?|\d{4,})$")
_CURRENCY = "[$€£¥]"
_UNIT = rf"^(?P<before>{_CURRENCY} ?)?[-+]?[\d.,' ]*\d(?P<after> ?%| ?{_CURRENCY}| [\pL°/]+\d?)?$"
_DIGITS = r"(\d+|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)"
_NUMBER = rf"(?i)^[-+]?(({_DIGITS}([{{mark}}]\d*)?|[{{mark}}]\d+)(e[-+]?\d+)?|inf|infinity)$"


class Readings(NamedTuple):
    """A column's values under each decimal mark, NaN where an entry does not fit, and its unit."""

    point: np.ndarray
    comma: np.ndarray
    unit: str = ""


def only_where(entries: pa.Array, wanted: pa.Array) -> pa.Array:
    """The entries, with the others null. In pyarrow 17, `if_else` garbles a sliced text array."""
    return entries.filter(pc.if_else(wanted, True, None), null_selection_behavior="emit_null")


def read_numbers(entries: pa.Array) -> Readings:
    """Read text entries with a decimal point and with a decimal comma."""
    try:
        # A cast that fails is slow, so a few entries go first.
        entries[:50].cast(pa.float64())
        point = entries.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        pass
    else:
        # One entry such as 0.5 or 2.25 shows that points do not mark thousands.
        if any(_PROVES_POINT.search(entry or "") for entry in entries[:10].to_pylist()):
            return Readings(point, np.full(len(entries), np.nan))
        has_point = pc.any(pc.match_substring(entries, ".")).as_py()
        return Readings(point, _read(entries, ",") if has_point else point)

    entries = pc.utf8_normalize(entries, "NFKC")
    entries = pc.replace_substring(entries, "\N{MINUS SIGN}", "-")
    entries = pc.replace_substring_regex(entries, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    entries, unit = _without_unit(entries)
    return Readings(_read(entries, "."), _read(entries, ","), unit)


def _without_unit(entries: pa.Array) -> tuple[pa.Array, str]:
    """Remove the first entry's unit, if it has one. Grid in another unit then fail to be read."""
    first = pc.extract_regex(entries.drop_null()[:1], _UNIT).drop_null().to_pylist()
    before, after = (first[0]["before"], first[0]["after"]) if first else ("", "")
    if before or after:
        entries = pc.replace_substring_regex(
            entries, rf"^(-?)\Q{before}\E(.*)\Q{after}\E$", r"\1\2"
        )
    return entries, (before + after).strip()


def _read(entries: pa.Array, mark: str) -> np.ndarray:
    group = "," if mark == "." else "."
    fits = pc.match_substring_regex(entries, _NUMBER.format(mark=mark, group=group))
    entries = only_where(entries, fits)
    if entries.null_count < len(entries):
        for old, new in ((group, ""), ("'", ""), (" ", ""), (",", ".")):
            entries = pc.replace_substring(entries, old, new)
    return entries.cast(pa.float64()).to_numpy(zero_copy_only=False)
