"""Tests of new rows' columns against the fitted ones' profile, with each finding in words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from gdmaps.compute.arrays import Matrix
from gdmaps.errors import listed
from gdmaps.explain.profile import CUTS, Profile
from gdmaps.explain.values import in_words
from gdmaps.inputs.roles import first_columns
from gdmaps.inputs.tables import MISSING, OTHER, TableEncoding, as_frame
from gdmaps.model.space import InputSpace

LEAST_CHANGE = 0.05  # a share of the rows
FALSE_ALARMS = 0.003  # over the number of columns, the bound on the chance of one test's result
MIDDLE = CUTS // 2


class Change(NamedTuple):
    """One way in which one column differs."""

    column: str
    size: float
    description: str


class _Comparison(NamedTuple):
    old: Profile
    new: Profile
    bar: float

    def sizes(self, old: Any, new: Any, present: tuple[Any, Any] = (1, 1)) -> np.ndarray:
        """The differences between shares, or 0 where they are small or may be chance."""
        m, n = self.old.rows * present[0], self.new.rows * present[1]
        both = (m * old + n * new) / (m + n + 1e-300)

        def divergence(share: Any) -> Any:
            return rel_entr(share, both.clip(1e-12)) + rel_entr(1 - share, (1 - both).clip(1e-12))

        evidence = m * divergence(old) + n * divergence(new)  # half of the G-test's statistic
        return (new - old) * ((evidence > self.bar) & (np.abs(new - old) >= LEAST_CHANGE))


def changes(space: InputSpace, X: Any, matrix: Matrix) -> tuple[Change, ...]:
    """How the caller's rows X, which were read as this matrix, differ. The largest come first."""
    sample, schema, table = space.sample, space.schema, space.schema.table
    assert sample is not None
    old = Profile.of(first_columns(sample.matrix, schema.shown), None, sample.worth)
    new = Profile.of(first_columns(matrix, schema.shown), old.cuts, matrix.shape[0])
    test, source = _Comparison(old, new, np.log(schema.shown / FALSE_ALARMS)), schema.source
    gaps = test.sizes(old.gaps, new.gaps)
    shifts = test.sizes(old.shares, new.shares, (1 - old.gaps[:, None], 1 - new.gaps[:, None]))
    shifts[schema.roles.indicator[: schema.shown]] = 0
    found = [
        Change(
            schema.columns[source[j]],
            float(abs(gaps[j])),
            _share("is missing", old.gaps[j], new.gaps[j]),
        )
        for j in np.flatnonzero(gaps)
    ]
    for j in np.flatnonzero(shifts.any(axis=1)).tolist():
        told = _shift(test, j, shifts[j], table.types[source[j]].kind if table else "number")
        found.append(Change(schema.columns[source[j]], float(np.abs(shifts[j]).max()), told))
    if table is not None:
        found += _of_labels(test, table, as_frame(X))
    return tuple(sorted(found, key=lambda change: -change.size))


def _share(what: str, old: float, new: float) -> str:
    return f"{what} in {new:.0%} of the new rows, against {old:.0%} of the fitted ones"


def _shift(test: _Comparison, j: int, shifts: np.ndarray, kind: str) -> str:
    """`shifts` are those of the shares below the cuts, so they fall if the column rises."""
    old, new = test.old.cuts[j], test.new.cuts[j]

    def pair(a: Any, b: Any) -> str:
        shown = _written([*a, *b], kind)
        return f"{' to '.join(shown[: len(a)])}, against {' to '.join(shown[len(a) :])}"

    if min(shifts.max(), -shifts.min()) > 0.5 * np.abs(shifts).max():
        ends, wider = [1, -2], new[-2] - new[1] - (old[-2] - old[1])
        how = "more spread out" if wider > 0 else "less spread out" if wider else "spread otherwise"
        return f"is {how}: its middle 80% runs from {pair(new[ends], old[ends])}"
    rises = -shifts.min() > shifts.max()
    word = (("earlier", "later") if kind == "date" else ("lower", "higher"))[int(rises)]
    name, was, now = "median", old[MIDDLE], new[MIDDLE]
    if now == was or (now > was) != rises or len(np.unique(old)) <= 2:
        name, was, now = "mean", test.old.means[j], test.new.means[j]
    ratio = f" ({now / was - 1:+.0%})" if kind != "date" and old[0] > 0 else ""
    return f"is {word}: its {name} is {pair([now], [was])}{ratio}"


def _written(values: list[float], kind: str) -> list[str]:
    """With as many digits as tell the values apart."""
    span = float(np.ptp(values))
    if kind in ("date", "duration"):
        by_day = kind == "date" and span > 2 * 86_400
        return [in_words(float(v), kind)[: 10 if by_day else None] for v in values]
    largest = float(np.abs(values).max()) + 1e-300
    digits = max(3, np.log10(largest / (span or largest)) + 2.5, np.log10(largest) + 1)
    return [f"{value:,.{int(min(digits, 12))}g}" for value in values]


def _of_labels(test: _Comparison, table: TableEncoding, frame: Any) -> Iterator[Change]:
    """Labels that are new, or spelt in a new way; and otherwise the one whose share moved most."""
    from gdmaps.inputs.frames.labels import as_known, commonest_first, distinct_text, labels_of

    for j in (j for j, own in enumerate(table.one_hot) if own):
        name, read, own = table.columns[j], table.types[j], table.one_hot[j]
        written = labels_of(*distinct_text(frame.iloc[:, j]), read, lambda note: None)
        labels = as_known(written, read.labels, lambda note: None)
        missing, known = labels.isna(), labels.isin(read.labels)
        unseen, respelt = ~missing & ~known, known & ~written.isin(read.labels)
        shares = dict(zip(own, test.old.means[table.source == j], strict=True))
        # As many rows as had a label of their own may be expected to bring a new one.
        usual = np.float64(min(shares.get(OTHER, 0), len(read.labels) / test.old.rows))
        if (size := test.sizes(usual, unseen.mean())) > 0:
            new = listed(commonest_first(labels[unseen])[:3])
            told = f"has labels that the fit never saw, such as {new}, in {unseen.mean():.0%}"
            yield Change(name, float(size), f"{told} of the new rows")
        if respelt.any():
            first = respelt.argmax()
            told = f"is spelt another way in {respelt.mean():.0%} of the new rows: "
            yield Change(
                name,
                float(respelt.mean()),
                f"{told}{written[first]!r} was read as {labels[first]!r}",
            )
        if gaps := test.sizes(was := np.float64(shares.get(MISSING, 0)), missing.mean()):
            yield Change(name, float(abs(gaps)), _share("is missing", was, missing.mean()))
        if size > 0 or gaps:
            continue
        old, new = (profile.means[table.source == j].clip(0, 1) for profile in (test.old, test.new))
        sizes = np.abs(test.sizes(old, new))
        if sizes[at := sizes.argmax()]:
            what = "has a rare label" if own[at] == OTHER else f"is {own[at]!r}"
            yield Change(name, float(sizes[at]), _share(what, old[at], new[at]))
