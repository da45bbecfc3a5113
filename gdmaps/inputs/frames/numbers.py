"""Numbers as people write them: either decimal mark, thousands marks, signs and units."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SCALES = ("%", "k", "K", "M", "B", "bn")  # units that a bare number cannot be taken to be in
_MONEY = r"[A-Z]{0,2}[$€£¥₹]"
_AFTER = rf"{_MONEY}|%|(?![eE]\d)[^\W\d][\w/]*|°\w"
_UNIT = re.compile(rf"[-+(]?(?:({_MONEY})[-\d.,' (]+|[\d.,' ]*\d ?({_AFTER}))\)?")
_DIGITS = r"(\d+|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)"
_NUMBER = rf"(?i)^[-+]?(({_DIGITS}([{{mark}}]\d*)?|[{{mark}}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def read_plain(text: pa.Array) -> tuple[np.ndarray, np.ndarray] | None:
    """The usual case, quickly: bare numbers that have no point, or show it to be a decimal one."""
    try:
        text[:50].cast(pa.float64())  # a cast that fails is slow
        point = _floats(text)
    except pa.ArrowInvalid:
        return None
    if pc.any(pc.match_substring_regex(text[:200], r"^-?0\.|\.(\d\d?|\d{4,})$")).as_py():
        return point, np.broadcast_to(np.nan, len(text))
    return None if pc.any(pc.match_substring(text, ".")).as_py() else (point, point)


def read_numbers(text: pa.Array, unit: str | None, new: bool) -> tuple[np.ndarray, np.ndarray, str]:
    """The values under a decimal point and a comma, NaN where an entry does not fit; the unit.

    New rows must be bare or in the given unit, unless that is not known.
    """
    if unit in SCALES or pc.any(pc.match_substring_regex(text, r"[^-\d.,]|-$")).as_py():
        # Full-width digits become plain ones, but a power must not: 10² is not 102.
        text = pc.utf8_normalize(pc.replace_substring_regex(text, r"(\d)[²³¹⁰-⁹]", r"\1^"), "NFKC")
        text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
        found = next((m[1] or m[2] for m in map(_UNIT.fullmatch, text[:200].to_pylist()) if m), "")
        # A currency's sign does not change a number, so a fit without a unit takes any.
        unit = found if not new or unit is None or (not unit and re.match(_MONEY, found)) else unit
        sign, steps = rf" ?\Q{unit}\E ?", [("(?i)^true$", "1"), ("(?i)^false$", "0")]
        if re.match(_MONEY, unit):  # in accounts, a dash is 0
            steps += [(rf"^{sign} *-$|^-{sign}$", "0"), (rf"^([-+(]?){sign} *", r"\1")]
        elif unit in SCALES or (unit and not new):  # a bare number, other than 0, does not fit
            steps += [(r"^[-\d.,]*[1-9][\d.,]*$", "")]
        steps += [(rf"{sign}(\)?)$", r"\1"), (r"^\((.+)\)$|^(.+)-$", r"-\1\2")]
        for old, replacement in steps:
            text = pc.replace_substring_regex(text, old, replacement)
    return _read(text, ".", ","), _read(text, ",", "."), unit or ""


def _read(text: pa.Array, mark: str, group: str) -> np.ndarray:
    fits = pc.match_substring_regex(text, _NUMBER.format(mark=mark, group=group))
    values, text = np.full(len(text), np.nan), text.filter(fits)
    for old, new in ((group, ""), ("'", ""), (" ", ""), (",", ".")):
        text = pc.replace_substring(text, old, new)
    values[np.asarray(fits)] = _floats(text)
    return values


def _floats(text: pa.Array) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
