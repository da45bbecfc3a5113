"""Text as labels: when fitting, and against those of a fit."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.errors import Column, InputError, listed
from gdmaps.inputs.column_type import MISSING_WORDS, ColumnType

FEW_LABELS = 32  # more words than this are no choice from a list
Note = Callable[[str], None]  # takes a finding about one column


def distinct_text(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index, or -1, among the column's values as text."""
    codes, values = pd.factorize(column.values)
    # One gap turns a batch's 3 into 3.0, which is still the same label.
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values.tolist())
    return codes, [str(x).strip() for x in whole]


def labels_of(codes: np.ndarray, entries: list[str], read: ColumnType, note: Note) -> Any:
    """That text as sorted labels. A letter that Unicode can store in two ways is stored in one."""
    names = [unicodedata.normalize("NFC", entry).replace("\xa0", " ") for entry in entries]
    for word in sorted(MISSING_WORDS.union(read.missing).intersection(names) - {""}):
        if word in read.missing or not read.labels:
            kept = f"kept as a label (--missing={word!r})"
            note(f"{word!r} is {'read as missing' if word in read.missing else kept}")
    return _relabelled(codes, [None if name in ("", *read.missing) else name for name in names])


def _relabelled(codes: np.ndarray, names: list[Any]) -> pd.Categorical:
    """Rows by their codes into names, of which some may be equal, or None for a gap."""
    merged, labels = pd.factorize(np.array(names, dtype=object), sort=True)
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], labels, validate=False)


def commonest_first(labels: pd.Categorical) -> list[str]:
    """The labels that occur. Equally common ones stay sorted."""
    counts = labels.value_counts()
    return counts[counts > 0].sort_values(ascending=False, kind="stable").index.tolist()


def merged(labels: pd.Categorical, name: Any, merge: bool, note: Note) -> Any:
    """Labels that look alike as the commonest of them; unless told to merge, a few are refused."""
    found = commonest_first(labels)
    usual = {_folded(label): label for label in reversed(found)}
    if len(usual) == len(found) or (not merge and len(found) > FEW_LABELS):
        return labels
    pair = next(f"{x!r} as {usual[_folded(x)]!r}" for x in found if usual[_folded(x)] != x)
    if not merge:
        cause = f" may have a label in two spellings. To read {pair}, give --ignore-case; "
        raise InputError(Column(name), cause, "otherwise --match-case.", parameter="ignore_case")
    note(f"look-alike labels are merged, such as {pair}")
    return _relabelled(labels.codes, [usual.get(_folded(x)) for x in labels.categories])


def as_known(labels: pd.Categorical, known: tuple[str, ...], note: Note) -> Any:
    """A label that the fit never saw is the one known label that it looks like, or else stays."""
    alike, read = defaultdict(list), dict[str, str | None]()
    if not (unknown := sorted(set(labels.categories) - set(known))):
        return labels
    for label in known:
        alike[_folded(label)].append(label)
    for label in unknown:
        if len(same := alike[_folded(label)]) == 1 or label in MISSING_WORDS:
            read[label] = same[0] if len(same) == 1 else None
            note(f"{label!r} is read as {repr(read[label]) if read[label] else 'missing'}")
    if unseen := [label for label in unknown if label not in read]:
        note(f"the fit never saw {listed(unseen, 5)}, in {labels.isin(unseen).sum():,} row(s)")
    return _relabelled(labels.codes, [read.get(x, x) for x in labels.categories])


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")
