"""How far a fitted model and its picture can be believed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.errors import InputError, Parameter
from gdmaps.estimators.outer_product import GradientOuterProduct
from gdmaps.explain.losses import Scores, losses_of, rankings_of
from gdmaps.explain.opening import opened
from gdmaps.gradients.verdict import LEVEL

WEAK = 0.2


@dataclass(frozen=True)
class Quality:
    """A model's quality. Print it for a summary in words.

    Attributes
    ----------
    skill : float
        The model's `skill_`.
    skill_interval : (float, float)
        A 95% interval for the skill on new rows, or on new groups. Below 0 is worse than guessing.
    p_value : float
        The chance that left-out predictions follow the target so well if it owes nothing to X.
    overall : Scores
        Over all the scored rows.
    by_group : dict of Scores
        Empty unless groups were given.
    measure : str
        The name of the loss.
    auc, average_precision, chance_precision : float or None
        For classes, how well left-out probabilities rank the rows, as means over the classes. Of
        two, they are the second's, unless the first is less than half as common.
    forward_skill : float or None
        If a date matters, the skill on the last two tenths of the rows, each predicted from the
        rows before it.
    date : str or None
        That date's column.
    """

    skill: float
    skill_interval: tuple[float, float]
    p_value: float
    overall: Scores
    by_group: dict[Any, Scores]
    measure: str
    auc: float | None
    average_precision: float | None
    chance_precision: float | None
    forward_skill: float | None
    date: str | None

    @property
    def predictable(self) -> bool:
        """Whether `p_value` is at most 0.05, which noise achieves at most one time in twenty."""
        return self.p_value <= LEVEL

    @property
    def verdict(self) -> str:
        """Whether the target can be predicted, and whether the picture claims more."""
        scores, units = self.overall, "groups" if self.by_group else "rows"
        if self.predictable:
            strength = "only weakly " if self.skill < WEAK else ""
            text = f"The target can {strength}be predicted for new {units}."
            if self.forward_skill is not None and 1 - self.forward_skill > 1.5 * (
                1.02 - self.skill
            ):
                text += " For later dates, expect much less skill."
        else:
            text = f"The target cannot be predicted from these columns for new {units}."
            if self.skill >= WEAK:
                text += f" With so few {units}, the skill below may be luck."
        if scores.shown is not None and scores.shown < 0.8 * scores.loss - 0.03:
            cause = "of one group" if self.by_group else "that repeat"
            text += f" The picture looks better than that, because rows {cause} lie together."
        return text

    def __str__(self) -> str:
        scores, units = self.overall, "groups" if self.by_group else "rows"
        low, high = self.skill_interval
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        lines = [
            self.verdict,
            f"Skill on left-out {units}: {self.skill:.2f} (0 is none, 1 is perfect).",
            f"Its 95% interval is {low:.2f} to {high:.2f}; {p}, where {LEVEL} or less counts.",
        ]
        if self.forward_skill is not None:
            lines.append(f"Skill forward in time, by {self.date!r}: {self.forward_skill:.2f}.")
        lines.append(
            f"{self.measure} on left-out {units}: {scores.loss:.3f} "
            f"({scores.baseline:.3f} by guessing)."
        )
        if losses := [group.loss for group in self.by_group.values()]:
            lines.append(
                f"Over {len(losses)} groups it runs from {min(losses):.3f} to {max(losses):.3f}."
            )
        if self.auc is not None:
            lines.append(
                f"AUC: {self.auc:.3f}. Average precision: {self.average_precision:.3f} "
                f"({self.chance_precision:.3f} by guessing)."
            )
        if scores.shown is not None:
            lines.append(f"{self.measure} that the picture shows: {scores.shown:.3f}.")
            lines.append(f"Input neighbours that stay near in the picture: {scores.kept:.0%}.")
        return "\n".join(lines)


def quality(model: Any, X: Any = None, *, permutations: int = 0, random_state: int = 0) -> Quality:
    """Summarise a fitted model. The losses are over up to 5,000 of its labelled rows.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : the fitted rows
        Needed only for the permutation test.
    permutations : int, default=0
        How many times to refit the field on shuffled labels, for a p-value from those. Whole groups
        exchange their labels. Fewer than 19 cannot reach 0.05, so they can only overturn the test
        that needs no refits.
    random_state : int, default=0
        Seeds the choice of rows and the shuffles.

    Returns
    -------
    Quality

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> quality(model).verdict
    'The target can be predicted for new rows.'
    """
    rng = np.random.default_rng(random_state)
    with opened(model) as fitted:
        predictor, timeline, forward = fitted.supervised(), fitted.timeline, None
        overall, by_group = losses_of(fitted, rng)
        ranked: tuple[Any, Any, Any] = rankings_of(fitted, rng) or (None, None, None)
        if timeline is not None:
            forward = timeline.skill(fitted.record, predictor)
    date = (
        fitted.space.schema.columns[timeline.column] if timeline and forward is not None else None
    )
    verdict = predictor.field.verdict
    p_value = verdict.p_value
    if permutations:
        as_good = _as_good_when_shuffled(model, X, permutations, rng)
        found = (1 + as_good) / (1 + permutations)
        p_value = found if as_good or found <= LEVEL else min(found, p_value)
    measure = "Error rate" if model.target_type_ == "classification" else "Unexplained variance"
    interval = verdict.low, verdict.high
    return Quality(
        fitted.skill, interval, p_value, overall, by_group, measure, *ranked, forward, date
    )


def _as_good_when_shuffled(model: Any, X: Any, count: int, rng: np.random.Generator) -> int:
    record, target = model.fitted_.record, model.fitted_.supervised().target
    rows, given = record.labelled_rows(), model.get_params(deep=False)
    if X is None or np.shape(X)[0] != len(record.distinct):
        raise InputError(
            "The permutation test refits the field, so pass the fitted rows as ",
            Parameter("X"),
            ".",
        )
    field = GradientOuterProduct(1)
    shared = field.get_params().keys() - {"n_components", "projection", "verbose"}
    field.set_params(**{name: given[name] for name in shared})
    field.set_params(
        unlabeled=None, target_type="regression" if target.classes is None else "classification"
    )
    y = target.y if target.classes is None else np.where(target.y < 0, np.nan, target.y)
    blocks = rows if record.groups is None else record.groups[rows]
    _, block, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    ordered, starts = rows[np.argsort(block, kind="stable")], np.cumsum(sizes) - sizes
    rank = np.arange(len(rows)) - np.repeat(starts, sizes)
    as_good, X = 0, model.fitted_.matched(X)
    for _ in range(count):
        donor, shuffled = np.repeat(rng.permutation(len(sizes)), sizes), y.copy()
        shuffled[ordered] = y[ordered[starts[donor] + rank % sizes[donor]]]
        field.fit(X, shuffled, sample_weight=record.weights, groups=record.groups)
        as_good += field.skill_ >= model.skill_
    return as_good
