"""How far a fitted model and its picture can be believed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.errors import InputError, Parameter
from gdmaps.estimators.outer_product import GradientOuterProduct
from gdmaps.explain.opening import opened
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.model.fitted import FittedModel

SAMPLE_ROWS = 5000
VOTERS, NEAR, WIDER = 10, 10, 30
NO_SKILL, WEAK = 0.02, 0.2


@dataclass(frozen=True)
class Scores:
    """Losses over some labelled rows: the error rate for classes, and 1 - R² for numbers.

    Attributes
    ----------
    rows : int
        How many rows were scored.
    loss : float
        Of the field, on rows (or groups) that it was fitted without.
    shown : float or None
        Of each row's 10 nearest labelled rows in the picture: what the eye would conclude.
    baseline : float
        Of always guessing the commonest class, or the mean.
    kept : float or None
        The share of a row's 10 nearest input neighbours among its 30 nearest in the picture.
    """

    rows: int
    loss: float
    shown: float | None
    baseline: float
    kept: float | None


@dataclass(frozen=True)
class Quality:
    """A model's quality. Print it for a summary in words.

    Attributes
    ----------
    skill : float
        The model's `skill_`.
    overall : Scores
        Over all the scored rows.
    by_group : dict of Scores
        Empty unless groups were given.
    p_value : float or None
        The chance of this much skill from shuffled labels, if asked for.
    measure : str
        The name of the loss.
    """

    skill: float
    overall: Scores
    by_group: dict[Any, Scores]
    p_value: float | None
    measure: str

    @property
    def verdict(self) -> str:
        """Whether the target can be predicted, and whether the picture claims more."""
        scores, units = self.overall, "groups" if self.by_group else "rows"
        if self.skill < NO_SKILL or (self.p_value is not None and self.p_value > 0.05):
            text = f"The target cannot be predicted from these columns for new {units}."
        else:
            strength = "only weakly " if self.skill < WEAK else ""
            text = f"The target can {strength}be predicted for new {units}."
        if scores.shown is not None and scores.shown < 0.8 * scores.loss - 0.03:
            cause = "of one group" if self.by_group else "that repeat"
            text += f" The picture looks better than that, because rows {cause} lie together."
        return text

    def __str__(self) -> str:
        scores, units = self.overall, "groups" if self.by_group else "rows"
        lines = [
            self.verdict,
            f"Skill on left-out {units}: {self.skill:.2f} (0 is none, 1 is perfect).",
            f"{self.measure} on left-out {units}: {scores.loss:.3f} "
            f"({scores.baseline:.3f} by guessing).",
        ]
        if scores.shown is not None:
            lines.append(f"{self.measure} that the picture shows: {scores.shown:.3f}.")
            lines.append(f"Input neighbours that stay near in the picture: {scores.kept:.0%}.")
        if self.by_group:
            losses = [group.loss for group in self.by_group.values()]
            lines.append(
                f"Over {len(losses)} groups it runs from {min(losses):.3f} to {max(losses):.3f}."
            )
            lines.insert(3, lines.pop())
        if self.p_value is not None:
            lines.append(f"Permutation test: p = {self.p_value:.3g}.")
        return "\n".join(lines)


def quality(model: Any, X: Any = None, *, permutations: int = 0, random_state: int = 0) -> Quality:
    """Summarise a fitted model, from up to 5,000 of its labelled rows.

    Parameters
    ----------
    model : fitted gdmaps estimator
    X : the fitted rows
        Needed only for the permutation test.
    permutations : int, default=0
        How many times to refit the field on shuffled labels; at least 19 can reach p = 0.05.
        If groups were given, whole groups exchange their labels.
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
        overall, by_group = _scores(fitted, rng)
    p_value = _permutation_test(model, X, permutations, rng) if permutations else None
    measure = "Error rate" if model.target_type_ == "classification" else "Unexplained variance"
    return Quality(fitted.skill, overall, by_group, p_value, measure)


def _scores(fitted: FittedModel[Any], rng: np.random.Generator) -> tuple[Scores, dict[Any, Scores]]:
    target, record = fitted.supervised().target, fitted.record
    # Shuffled, so that ties in the picture do not follow the order of the rows.
    labelled = rng.permutation(np.setdiff1d(record.labelled_rows(), record.wild))
    rows, y = labelled[:SAMPLE_ROWS], target.y[labelled]

    def losses(response: np.ndarray) -> np.ndarray:
        if target.classes is not None:
            return 1.0 * (response.argmax(axis=1) != y[: len(rows)])
        variance = y.var(axis=0)
        return ((response - y[: len(rows)]) ** 2 / np.where(variance > 0, variance, np.inf)).mean(1)

    guess = y.mean(axis=0) if target.classes is None else np.bincount(y)
    columns = [losses(fitted.left_out(rows)), None, losses(guess[None]), None]
    if fitted.embedding is not None:
        near = y[_nearest(fitted.embedding[labelled], len(rows), VOTERS)]
        columns[3] = _kept(fitted, rows)
        if target.classes is not None:
            near = np.array([np.bincount(votes, minlength=target.width) for votes in near])[:, None]
        columns[1] = losses(near.mean(axis=1))

    def scores(chosen: np.ndarray) -> Scores:
        weights = record.weights[rows[chosen]]
        means: list[Any] = [
            c if c is None else float(np.average(c[chosen], weights=weights)) for c in columns
        ]
        return Scores(len(weights), *means)

    by_group = {}
    if record.groups is not None and record.group_names is not None:
        groups = record.groups[rows]
        names = record.group_names.tolist()
        by_group = {names[g]: scores(groups == g) for g in np.unique(groups)}
    return scores(np.arange(len(rows))), by_group


def _nearest(points: np.ndarray, rows: int | np.ndarray, k: int) -> np.ndarray:
    rows = np.arange(rows) if isinstance(rows, int) else rows
    index = NeighborIndex.build(np.ascontiguousarray(points, dtype=np.float32))
    return index.own_neighbors(min(k, len(points) - 1), rows, probes=12)[0]


def _kept(fitted: FittedModel[Any], rows: np.ndarray) -> np.ndarray:
    distinct, geometry = fitted.record.distinct, fitted.space.geometry.index
    positions = np.empty((len(geometry.points), fitted.picture().shape[1]))
    positions[distinct[distinct >= 0]] = fitted.picture()[distinct >= 0]
    before = geometry.own_neighbors(min(NEAR, len(positions) - 1), distinct[rows], probes=12)[0]
    after = _nearest(positions, distinct[rows], WIDER)
    return (before[:, :, None] == after[:, None]).any(axis=2).mean(axis=1)


def _permutation_test(model: Any, X: Any, count: int, rng: np.random.Generator) -> float:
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
    as_good = 0
    for _ in range(count):
        donor, shuffled = np.repeat(rng.permutation(len(sizes)), sizes), y.copy()
        shuffled[ordered] = y[ordered[starts[donor] + rank % sizes[donor]]]
        field.fit(X, shuffled, sample_weight=record.weights, groups=record.groups)
        as_good += field.skill_ >= model.skill_
    return (1 + as_good) / (1 + count)
