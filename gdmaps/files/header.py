"""Which row of a grid holds the names, where the data starts, and what the columns are called."""

import re
import unicodedata
from collections import Counter

import numpy as np

from gdmaps.errors import InputError
from gdmaps.files.grid import Grid, ReadOptions
from gdmaps.inputs.column_type import MISSING_WORDS

# Numbers, dates and times in any spelling: the things a column is seldom named.
QUANTITY = re.compile(r"\W{0,2}\d(?:[\d\WTZ]|[eE](?=[-+]?\d))*")


def find_header(grid: Grid, used: np.ndarray, options: ReadOptions) -> tuple[int | None, int]:
    """Among the rows in use: that of the names, if there is one, and the first of the data."""
    if options.header_row is not None:
        if options.header_row - 1 not in used:
            raise InputError(f"--header-row {options.header_row} is empty.", parameter="header_row")
        return options.header_row - 1, options.header_row
    used = used[: np.clip(200_000 // len(grid.columns), 20, 200)]
    top = np.array([column.take(used).to_pylist() for column in grid.columns], object).T
    number = np.vectorize(lambda entry: bool(QUANTITY.fullmatch(entry)))(top)
    word = ~number & ~np.isin(top, [*MISSING_WORDS, *options.missing])
    filled, lower = (top != "").sum(axis=1), slice(len(top) // 2, None)
    numeric = number[lower].sum(axis=0) > word[lower].sum(axis=0)
    words, numbers = word[:, numeric].sum(axis=1), number[:, numeric].sum(axis=1)
    # Titles and export details have one or two entries, and an empty row may set them apart.
    wide = filled >= min(3, np.median(filled[lower]))
    for row in np.flatnonzero((np.diff(used) > 1) & (wide & (words > numbers))[1:]) + 1:
        wide[:row] &= filled[:row].max() > 2 or row > 20
    start = int(np.argmax(wide | ((numbers > 0) & (words == 0))))
    if options.no_header:
        return None, used[start]

    # The names are the row above the data with most words over numbers; a comment comes last.
    above = np.flatnonzero((words > numbers) & (np.cumsum(wide & (numbers > words)) == 0))
    if len(above := above[wide[above] | (2 * words[above] > max(2, numeric.sum()))]):
        comment = np.array([bool(re.match("#.", entry)) for entry in top[above, 0]])
        rank = np.where(comment, above / len(top), words[above] + filled[above] / top.size)
        first = header = above[rank.argmax()]
        # Units, questions or types may follow, whose words do not come again.
        while first + 2 < len(top) and first < header + 3 and numeric.sum() > 1:
            again = ((top[first + 2 :] == top[first + 1]) & word[first + 1]).any()
            labels_only = word[header + 1].any() and not words[header + 1]
            if again or labels_only or number[first + 1].any():
                break
            first += 1
        return used[header], used[first] + 1

    # Names can be numbers (years, wavelengths, 0 1 2), and then only the user knows.
    head, body = top[start], top[start + 1 :]
    new = word[start] & ~(body[(body != head).any(axis=1)] == head).any(axis=0)
    if not numeric.any() and (new == word[start]).all():
        return used[start], used[start] + 1
    odd_label = any(len(set(body[:, j])) <= len(body) / 4 for j in np.flatnonzero(new))
    if not numeric.any() or words[start] or odd_label or _is_series(head[numeric]):
        row = used[start] + 1
        cause = f"row {row} could be column names or data. Give --header-row {row} or --no-header."
        raise InputError(cause, row=row, parameter="header_row")
    return None, used[start]


def _is_series(entries: np.ndarray) -> bool:
    values = [float(entry) for entry in entries if re.fullmatch(r"\d+(\.\d+)?", entry)]
    steps = np.diff(values)
    even = len(steps) > 1 and steps[0] > 0 and (steps == steps[0]).all()
    return bool(even or values == [0, 1] or abs(np.sign(steps).sum()) == len(steps) >= 10)


def read_names(grid: Grid, header: int) -> list[str]:
    """The names. One that is blank or repeats takes in its group's, from the row above."""
    names, above = grid.row(header), grid.row(header - 1)
    if header and not above[0].startswith("#") and (count := sum(map(bool, above))) > 1:
        group, seen = "", Counter(names)
        for j, name in enumerate(names):
            group = above[j] or group
            if seen[name] > 1 if name else above[j] and count > 2:
                names[j] = f"{group} {name}"
    names[0] = re.sub(r"^# ?(?!of )(?=\w)", "", names[0])  # as NumPy writes a header
    return [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]


def distinct_names(names: list[str], indexed: bool, notes: list[str]) -> list[str]:
    """A name of its own for each column. If `indexed`, an unnamed first one names the rows."""
    taken, seen, result = set(names), Counter[str](), []
    for j, given in enumerate(names):
        seen[given] += 1
        name = given
        if not given or seen[given] > 1:
            name = f"{given}_{seen[given]}" if given else f"column_{j + 1}"
            name = "row_id" if indexed and not j else name
            while name in taken:
                name += "_"
            taken.add(name)
            notes.append(f"Column {j + 1} has no name of its own; it is called {name!r}.")
        result.append(name)
    return result
