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
    """A column's values under each decimal mark, NaN where a cell does not fit, and its unit."""

    point: np.ndarray
    comma: np.ndarray
    unit: str = ""


def only_where(cells: pa.Array, wanted: pa.Array) -> pa.Array:
    """The cells, with the others null. In pyarrow 17, `if_else` garbles a sliced text array."""
    return cells.filter(pc.if_else(wanted, True, None), null_selection_behavior="emit_null")


def read_numbers(cells: pa.Array) -> Readings:
    """Read text cells with a decimal point and with a decimal comma."""
    try:
        # A cast that fails is slow, so a few cells go first.
        cells[:50].cast(pa.float64())
        point = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        pass
    else:
        # One cell such as 0.5 or 2.25 shows that points do not mark thousands.
        if any(_PROVES_POINT.search(cell or "") for cell in cells[:10].to_pylist()):
            return Readings(point, np.full(len(cells), np.nan))
        has_point = pc.any(pc.match_substring(cells, ".")).as_py()
        return Readings(point, _read(cells, ",") if has_point else point)

    cells = pc.utf8_normalize(cells, "NFKC")
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.replace_substring_regex(cells, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    cells, unit = _without_unit(cells)
    return Readings(_read(cells, "."), _read(cells, ","), unit)


def _without_unit(cells: pa.Array) -> tuple[pa.Array, str]:
    """Remove the first cell's unit, if it has one. Cells in another unit then fail to be read."""
    first = pc.extract_regex(cells.drop_null()[:1], _UNIT).drop_null().to_pylist()
    before, after = (first[0]["before"], first[0]["after"]) if first else ("", "")
    if before or after:
        cells = pc.replace_substring_regex(cells, rf"^(-?)\Q{before}\E(.*)\Q{after}\E$", r"\1\2")
    return cells, (before + after).strip()


def _read(cells: pa.Array, mark: str) -> np.ndarray:
    group = "," if mark == "." else "."
    fits = pc.match_substring_regex(cells, _NUMBER.format(mark=mark, group=group))
    cells = only_where(cells, fits)
    if cells.null_count < len(cells):
        for old, new in ((group, ""), ("'", ""), (" ", ""), (",", ".")):
            cells = pc.replace_substring(cells, old, new)
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
