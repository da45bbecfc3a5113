"""Dates and times as people write them, in seconds. An entry that does not fit gives NaN."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH += r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
# Something like 1.2.10 is a version, and 1234-05 a code.
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d[-/]\d\d|\d\d/(?:19|20)\d\d|\d\d?\.\d\d\.\d\d|"
    rf"\d\d?[-/]\d\d?[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}|[-\d./ ]*{_MONTH}[-\d.,/ ]*\d"
)
_CLOCK = (
    r"(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?:z|utc|(?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?"
)
# By the parts of a date, where Y is four digits, n fewer and b a month: its format with the month
# first, and with the day first if that differs.
_FORMATS = {
    "Ynn": ["%Y%m%d"], "Yn": ["%Y%m"], "nY": ["%m%Y"], "Ybn": ["%Y%b%d"], "bY": ["%b%Y"],
    "nbY": ["%d%b%Y"], "nbn": ["%d%b%y"], "bnY": ["%b%d%Y"], "bnn": ["%b%d%y"],
    "nnY": ["%m%d%Y", "%d%m%Y"], "nnn": ["%m%d%y", "%d%m%y"],
}  # fmt: skip


def read_dates(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since 1970 with the month first, and with the day first. An offset gives UTC."""
    parts = pc.extract_regex(text, rf"(?i)^(?P<date>{_DATE})(?:[t, ]+{_CLOCK})?$")
    days = pc.struct_field(parts, "date").dictionary_encode()
    midnights = np.array([*map(_midnights, days.dictionary.to_pylist()), (np.nan, np.nan)])
    month_first, day_first = midnights[days.indices.fill_null(-1).to_numpy()].T + _seconds(parts)
    return month_first, day_first


def read_durations(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Times of day or spans, such as 3:05 PM, 26:30 or 18.00.00. Both agree."""
    text = pc.replace_substring_regex(text, r"^([0-2]?\d)\.(\d\d)\.(\d\d)$", r"\1:\2:\3")
    return (seconds := _seconds(pc.extract_regex(text, rf"(?i)^{_CLOCK}$"))), seconds


def _midnights(date: str) -> tuple[float, float]:
    parts = [part[:3] if part.isalpha() else part for part in re.findall(r"(?i)\d+|[a-z]+", date)]
    shape = "".join("b" if p.isalpha() else "Y" if len(p) == 4 else "n" for p in parts)
    seconds = []
    for form in _FORMATS.get(shape, [""]):
        try:
            day = datetime.strptime(" " + " ".join(parts), form.replace("%", " %"))
            seconds.append(day.replace(tzinfo=UTC).timestamp())
        except ValueError:
            seconds.append(np.nan)
    return seconds[0], seconds[-1]


def _seconds(parts: pa.Array) -> np.ndarray:
    def number(name: str) -> np.ndarray:
        digits = pc.utf8_lpad(pc.struct_field(parts, name), 1, "0")
        return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def says(name: str, *words: str) -> np.ndarray:
        return np.asarray(pc.is_in(pc.struct_field(parts, name), pa.array(words)))

    hours, afternoon = number("h"), says("half", "p", "P")
    hours = np.where(afternoon | says("half", "a", "A"), hours % 12 + 12 * afternoon, hours)
    offset = (60 * number("zone_h") + number("zone_m")) * np.where(says("sign", "-"), -1, 1)
    return 60 * (60 * hours + number("m") - offset) + number("s")
