"""Short names for sets of rows: a few conditions on the columns, which pick out those rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gdmaps.explain.values import Column, in_words
from gdmaps.inputs.tables import MISSING

MOST_CONDITIONS, MOST_LISTED = 4, 3
MOST_NAMED = 3  # columns
WORTH_SAYING = 0.025  # what a condition must add to the match
LISTING = 0.012  # and each further label that it lists
ROUNDING = 0.005  # what a rounder bound may cost it, beside about one row


class Condition(NamedTuple):
    """`relation` is one of < ≥ = ≠, and `holds` marks the rows that meet it."""

    column: str
    relation: str
    value: str
    holds: np.ndarray


def name_of(members: np.ndarray, columns: list[Column], favour: np.ndarray) -> tuple[str, float]:
    """A name for some rows, and its match: the F1 score of its conditions, as a test of membership.

    favour : for each column, what is added to its conditions' scores when one is chosen
    """
    chosen, kept = list[Condition](), np.ones(len(members), bool)
    ranks = [np.unique(column.values, return_inverse=True) for column in columns]
    for _ in range(MOST_CONDITIONS):
        if chosen and _match(kept, members) > 1 - WORTH_SAYING:
            break
        named = {each.column for each in chosen}
        tried = [
            (_match(kept & each.holds, members) + extra - LISTING * each.value.count(" or "), each)
            for column, own, extra in zip(columns, ranks, favour, strict=True)
            if len(named) < MOST_NAMED or column.name in named
            for each in _conditions(column, *own, members, kept)
        ]
        if not tried:
            break
        best = max(tried, key=lambda pair: pair[0])[1]
        if _match(kept & best.holds, members) < _match(kept, members) + WORTH_SAYING * bool(chosen):
            break
        chosen, kept = [*chosen, best], kept & best.holds
    for each in chosen[:-1]:  # a later condition may have made an earlier one idle
        others = [other for other in chosen if other is not each]
        without = np.all([other.holds for other in others], axis=0)
        if _match(without, members) > _match(kept, members) - WORTH_SAYING / 2:
            chosen, kept = others, without
    return _written(chosen) or "the rest", _match(kept, members)


def _match(picked: np.ndarray, members: np.ndarray) -> float:
    both, *sizes = map(np.count_nonzero, (picked & members, picked, members))
    return 2 * both / max(sum(sizes), 1)


def _conditions(
    column: Column, levels: np.ndarray, ranks: np.ndarray, members: np.ndarray, kept: np.ndarray
) -> Iterator[Condition]:
    """The column's best condition of each kind, among the rows that are kept so far.

    levels : its distinct values, ascending; ranks : each row's among them
    """
    name, values, wanted = column.name, column.values, np.count_nonzero(members)
    sizes, hits = (
        np.bincount(ranks[rows], minlength=len(levels)) for rows in (kept, kept & members)
    )
    seen = (sizes > 0) & ~np.isnan(levels)
    levels, sizes, hits = levels[seen], sizes[seen], hits[seen]
    if column.labels:
        order = levels[np.argsort(-hits / (sizes + 1), kind="stable")]
        for count in range(1, min(MOST_LISTED + 1, len(order))):
            text = " or ".join(sorted(column.words(order[:count])))
            yield Condition(name, "=", text, np.isin(values, order[:count]))
        if len(order) > 2:
            yield Condition(name, "≠", column.labels[order[-1]], values != order[-1])
        return
    if (gaps := np.isnan(values)).any():
        yield Condition(name, "=", MISSING, gaps)
        yield Condition(name, "≠", MISSING, ~gaps)
    if len(levels) < 2:
        return
    below, hits = sizes.cumsum(), hits.cumsum()
    for relation, sizes, found in (("<", below, hits), ("≥", below[-1] - below, hits[-1] - hits)):
        scores = (2 * found / (sizes + wanted))[:-1]
        near, best = scores >= scores.max() - ROUNDING - 0.6 / wanted, int(scores.argmax())
        far = np.flatnonzero(~near)
        first, last = far[far < best].max(initial=-1) + 1, far[far > best].min(initial=len(near))
        bound = _roundest(levels[first], levels[best : best + 2].mean(), levels[last], column.kind)
        holds = values < bound if relation == "<" else values >= bound
        if len(left := levels[levels < bound if relation == "<" else levels >= bound]) == 1:
            yield Condition(name, "=", in_words(left[0], column.kind, 15), values == left[0])
        else:
            yield Condition(name, relation, in_words(bound, column.kind, 15), holds)


def _roundest(low: float, best: float, high: float, kind: str) -> float:
    """The number with fewest digits above low and up to high; for times, a whole day or hour."""
    steps = 10.0 ** (np.ceil(np.log10(max(abs(low), abs(high)))) + 1 - np.arange(18))
    steps = steps[steps > 1e-300]
    for step in (86_400.0, 3600.0, 60.0, *steps[steps <= 1]) if kind != "number" else steps:
        for count in (np.floor(best / step + 0.5), np.floor(high / step)):
            if low < (bound := float(f"{count * step:.15g}")) <= high:
                return bound
    return float(high)


def _written(conditions: list[Condition]) -> str:
    """Two bounds on one column are written as one range."""
    texts = []
    for name in dict.fromkeys(each.column for each in conditions):
        own = {each.relation: each.value for each in conditions if each.column == name}
        if own.keys() == {"<", "≥"}:
            texts.append(f"{own['≥']} ≤ {name} < {own['<']}")
        else:
            texts += [
                f"{name} {each.relation} {each.value}" for each in conditions if each.column == name
            ]
    return ", ".join(texts)
