"""CSV files that are safe to open in a spreadsheet."""

import os
import re
from typing import Any

import pandas as pd

from gdmaps.atomic import replacing

# A spreadsheet set to another separator starts new entries inside a field, so those count too.
_FORMULA = re.compile(
    r"(?:^|(?<=[;\t\r\n]))"
    r"(?![-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)"
    r"(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])"
)


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, as UTF-8. The file appears whole or not at all.

    Text that a spreadsheet would run as a formula, in an entry or a column name, gets an
    apostrophe in front. Numbers, negative ones too, are written as they are.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_defuse))
    safe.columns = [_defuse(str(name)) for name in frame.columns]

    with replacing(path) as partial:
        # With this line end the csv module quotes both kinds of line break inside an entry.
        safe.to_csv(partial, index=False, lineterminator="\r\n")


def _defuse(entry: Any) -> str | None:
    if pd.api.types.is_scalar(entry) and pd.isna(entry):
        return None
    return _FORMULA.sub("'", str(entry))
