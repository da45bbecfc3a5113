"""CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from gdmaps.atomic import replacing

# A spreadsheet set to another separator starts new entries inside a field, so those count too.
_FORMULA = re.compile(
    r"(?:^|(?<=[;\t\r\n]))"
    r"(?![-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)"
    r"(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])"
)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write UTF-8, with tabs to a .tsv. Text that would run as a formula gets an apostrophe."""
    safe = frame.rename(columns=_defuse)
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(j, frame.iloc[:, j].astype(object).map(_defuse, na_action="ignore"))
    with replacing(path) as partial:
        # With this line end the csv module quotes both kinds of line break inside an entry.
        mark = "\t" if path.suffix.lower() == ".tsv" else ","
        safe.to_csv(partial, sep=mark, index=False, lineterminator="\r\n")


def _defuse(entry: object) -> str:
    return _FORMULA.sub("'", str(entry))
