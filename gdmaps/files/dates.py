"""Dates and times of day as people write them."""

import pandas as pd

from gdmaps.errors import InputError
from gdmaps.files.options import ReadOptions

_TIME = r"(?:[T, ]+\d\d?:\d\d[\d:.]* ?(?:[AaPp][Mm]|Z|UTC|[-+][\d:]+)?)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"^(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED = rf"(?:\d\d?[-. ]+{_MONTH}|{_MONTH} \d\d?)[-, ]+(?:\d{{4}}|\d\d){_TIME}"
_CLOCK = r"^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"


def read_dates(text: pd.Series, options: ReadOptions) -> tuple[pd.Series, str]:
    """Read dates (in UTC, if they have offsets) or times of day, NaT where an entry is neither.

    The second result says how an unclear spelling was read. `text` is named for its column
    and indexed by file row.
    """
    # 18.00.00 cannot be a date, which shows that its column holds times.
    dotted = text.str.fullmatch(r"[0-2]?\d\.[0-5]\d\.[0-5]\d")
    dotted_times = dotted.all() and not text.str.contains(r"\.(?:0[1-9]|1[0-2])\.").all()
    clock = (text.str.replace(".", ":") if dotted_times else text).str.extract(_CLOCK).astype(float)
    if clock[0].notna().mean() > 0.5:
        seconds = clock[0] * 3600 + clock[1] * 60 + clock[2].fillna(0)
        return pd.to_timedelta(seconds, unit="s"), "hours and minutes"

    clear = text.where(text.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED}"))
    parts = text.str.extract(_YEAR_LAST).dropna()
    # Something like 1.2.10 is a version or a section.
    parts = parts[(parts[1] != ".") | (parts[3].str.len() == 4) | (parts[2].str.len() == 2)]
    how = ""
    if len(parts) + clear.count() > len(text) / 2 and len(parts):
        day_first = _is_day_first(parts, text, options)
        day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
        # Two-digit years follow POSIX: 69 to 99 are in the 1900s.
        year = parts[3].map(lambda y: y if len(y) == 4 else ("19" if y >= "69" else "20") + y)
        iso = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
        clear.loc[parts.index] = iso.where(month.astype(int) <= 12)
        how = f"dates with the {'day' if day_first else 'month'} first"
    dates = pd.to_datetime(clear, format="mixed", errors="coerce", utc=True)
    return dates.dt.tz_localize(None).dt.as_unit("us"), how


def _is_day_first(parts: pd.DataFrame, text: pd.Series, options: ReadOptions) -> bool:
    if options.day_first is not None:
        return options.day_first
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() or (second > 12).any() or (first == second).all():
        return bool((first > 12).sum() >= (second > 12).sum())
    row = (first != second).idxmax()
    raise InputError(
        f"column {text.name!r}, row {row}: {text[row]!r} can be read as two different dates. "
        "Give --day-first or --month-first.",
        column=text.name,
        row=row,
        parameter="day_first",
    )
