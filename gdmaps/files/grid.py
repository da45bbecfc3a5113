"""What the readers of text and of worksheets are told, and what they hand on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gdmaps.inputs.column_type import Hints


@dataclass(frozen=True)
class ReadOptions(Hints):
    """The choices that settle an ambiguous file. The command's help describes them."""

    sheet: str | None = None
    separator: str | None = None
    header_row: int | None = None
    no_header: bool = False
    encoding: str | None = None


class Grid(NamedTuple):
    """Columns of text, and how many fields each row had before it was padded with ""."""

    columns: list[pa.Array]
    n_fields: np.ndarray

    def row(self, number: int) -> list[str]:
        """One row's entries."""
        return [column[number].as_py() for column in self.columns]
