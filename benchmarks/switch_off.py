"""What each correction buys: the scores without it, over the scores with it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean
from tqdm import tqdm

from benchmarks.data import Split, mixed, tables
from benchmarks.measure import header, neighbour_loss, row
from benchmarks.switches import SWITCHES, switched_off
from benchmarks.tables import SMOOTHING, kept
from gdmaps import GradientDiffusionMap, GradientLayout

SEED = ("", "nothing, but another seed")
SHUFFLED_COLUMNS = 40  # sets with more are not scored on their importances
REUSABLE = {
    "gradients.fitting.learn_metric": "metric",
    "gradients.scales.Scales.broad": "field",
    "gradients.cells.Cells.fit": "field",
}


@dataclass(frozen=True)
class Scores:
    """Losses on new rows of the field, the picture and the features; then the rest.

    shown : the picture's loss among fitted rows; importances : what `shuffled_shares` judges
    """

    losses: tuple[float, float, float]
    shown: float
    kept: float
    importances: tuple[float, ...]


def run(numeric: Path, frames: Path, cap: int, only: list[str] | None = None) -> None:
    """One row for each switch. The first changes only the seed, to show what chance does."""
    chosen = [SEED] + [
        (stage, name)
        for stage, listed in SWITCHES.items()
        for name in listed
        if only is None or any(word in f"{stage} {name}" for word in only)
    ]
    results: dict[tuple[str, str], list[tuple[Any, ...]]] = defaultdict(list)
    failures: dict[tuple[str, str], list[str]] = defaultdict(list)
    sets = chain(tables(numeric, cap), mixed(frames, cap))
    done = Parallel(-1, return_as="generator")(delayed(_each_switch)(s, chosen) for s in sets)
    for name, base, truth, found in tqdm(done, unit=" sets"):
        for key in chosen:
            if key in found:
                results[key].append((name, base, found[key], truth))
            else:
                failures[key].append(name)
    header("stage", "without", "sets changed", "field", "picture", "features", "kept", "optimism",
           "importances", "worst field or picture")  # fmt: skip
    for key in chosen:
        *scores, worst = _summary(results[key])
        row(*key, *scores, f"fails on {', '.join(failures[key])}" if failures[key] else worst)


def _each_switch(data: Split, chosen: list[tuple[str, str]]) -> tuple[Any, ...]:
    """A set's name, its usual scores, its `shuffled_shares`, and the scores under each switch."""
    memory: dict[str, Any] = {}
    with switched_off(_reusing(memory, "importances")):
        model, base = score(data, 0)
    found = {}
    for stage, name in chosen:
        switch = SWITCHES[stage][name] if stage else {}
        failing = suppress(ArithmeticError, RuntimeError, ValueError)
        with failing, switched_off(switch), switched_off(_reusing(memory, stage)):
            found[stage, name] = score(data, 0 if switch else 1)[1]
    return data.name, base, shuffled_shares(model, data), found


def score(data: Split, seed: int) -> tuple[Any, Scores]:
    """The diffusion map, and the scores of it and of its layout."""
    model = GradientDiffusionMap(10, target_type=data.task, random_state=seed, n_jobs=1)
    layout = GradientLayout.from_map(model.fit(data.X, data.y))
    picture, features = (
        neighbour_loss(data, m.embedding_, m.transform(data.X_new)) for m in (layout, model)
    )
    fitted, truth = (_as_numbers(y, model) for y in (data.y, data.y_new))
    errors = (_respond(model, data.X_new) - truth) ** 2
    field = errors.sum() / ((fitted.mean(axis=0) - truth) ** 2).sum()
    return model, Scores(
        (float(field), picture, features),
        neighbour_loss(data, layout.embedding_, None),
        kept(replace(data, X=_standardised(data.X)), layout.embedding_),
        tuple(model.feature_importances_),
    )


def shuffled_shares(model: Any, data: Split) -> np.ndarray | None:
    """Each column's share of the squared change in predictions when it is shuffled."""
    if data.X.shape[1] > SHUFFLED_COLUMNS:
        return None
    new, rng = pd.DataFrame(data.X_new), np.random.default_rng(0)
    before, changes = _respond(model, new), []
    for name in new:
        shuffled = new.copy()
        shuffled[name] = new[name].array.take(rng.permutation(len(new)))
        changes.append(((_respond(model, shuffled) - before) ** 2).sum())
    return np.array(changes) / sum(changes)


def _reusing(memory: dict[str, Any], stage: str) -> dict[str, Any]:
    """A switch under which the slow stages before this one run once for a set."""

    def once(name: str) -> Any:
        calls = count()  # of few rows, each fold has a fit of its own

        def call(original: Any, *arguments: Any) -> Any:
            if (key := f"{name} {next(calls)}") not in memory:
                memory[key] = original(*arguments)
            return memory[key]

        return call

    before = list(SWITCHES)[: list(SWITCHES).index(stage)] if stage else []
    return {name: once(name) for name, earlier in REUSABLE.items() if earlier in before}


def _summary(sets: list[tuple[Any, ...]]) -> list[str]:
    names, base, off, truths = zip(*sets, strict=True)
    ratios = np.divide(*([np.add(s.losses, SMOOTHING) for s in side] for side in (off, base)))
    kept_ratio = np.sum([s.kept for s in off]) / np.sum([s.kept for s in base])
    optimism = [np.mean([s.losses[1] - s.shown for s in side]) for side in (off, base)]
    agreement = [
        np.mean(
            [
                np.minimum(s.importances, t).sum()
                for s, t in zip(side, truths, strict=True)
                if t is not None
            ]
        )
        for side in (off, base)
    ]
    worst = ratios[:, :2].max(axis=1)
    return [
        str(sum(a != b for a, b in zip(base, off, strict=True))),
        *(f"{ratio:.3f}" for ratio in (*gmean(ratios), kept_ratio)),
        *(f"{without - usual:+.3f}" for without, usual in (optimism, agreement)),
        f"{worst.max():.2f} on {names[worst.argmax()]}" if worst.max() >= 1.005 else "",
    ]


def _respond(model: Any, X: Any) -> np.ndarray:
    if model.target_type_ == "classification":
        return model.predict_proba(X)
    return model.predict(X).reshape(len(X), -1)


def _as_numbers(y: np.ndarray, model: Any) -> np.ndarray:
    if model.target_type_ == "classification":
        return 1.0 * (y[:, None] == model.classes_)
    return y.reshape(len(y), -1)


def _standardised(X: Any) -> np.ndarray:
    """Numbers in deviations and labels as 0 or 1, by a rule that no switch changes."""
    frame = pd.DataFrame(X)
    numbers = frame.select_dtypes("number").astype(float)
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    labels = frame.select_dtypes(exclude=["number", "datetime"]).astype(str)
    return np.hstack([numbers, *(pd.get_dummies(labels[name]) for name in labels)], dtype="f4")
