"""What each parameter may be."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gdmaps.errors import InputError, Parameter, blaming
from gdmaps.graph.weights import is_bandwidth
from gdmaps.inputs.metric_names import NAMED, PRECOMPUTED

Rule = tuple[Callable[[Any], bool], str]


def _one_of(*options: Any) -> Rule:
    def check(value: Any) -> bool:
        return isinstance(value, str | bool | np.bool_) and value in options

    return check, "one of " + ", ".join(map(repr, options))


def _number(kind: type, least: float, most: float = np.inf) -> Rule:
    def check(value: Any) -> bool:
        number: Any = value
        return isinstance(value, kind) and least <= number <= most and bool(np.isfinite(number))

    bounds = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
    return check, f"{'an integer' if kind is Integral else 'a number'} {bounds}"


def _or_auto(rule: Rule) -> Rule:
    return lambda v: _one_of("auto")[0](v) or rule[0](v), f"'auto' or {rule[1]}"


RULES: dict[str, Rule] = {
    "n_components": _or_auto(_number(Integral, 1)),
    "n_neighbors": _number(Integral, 1),
    "supervision": _number(Real, 0),
    "target_type": _one_of("auto", "classification", "regression"),
    "metric": _one_of(*NAMED, PRECOMPUTED),
    "scale": _one_of("auto", True, False),
    "kernel": _one_of("adaptive", "published"),
    "bandwidth": _or_auto((is_bandwidth, "two positive numbers")),
    "alpha": _number(Real, 0, 1),
    "diffusion_time": _or_auto(_number(Real, 0)),
    "neighbor_search": _one_of("auto", "exact", "cells", "pynndescent"),
    "device": _one_of("auto", "cpu", "cuda"),
    "projection": _one_of("metric", "plain"),
    "tightness": _number(Real, 0.1, 100),
    "n_jobs": (lambda v: v is None or (isinstance(v, Integral) and v != 0), "a non-zero integer"),
    "gradient_estimator": (
        lambda v: v is None or callable(v) or hasattr(v, "fit"),
        "None, a GradientEstimator, a scikit-learn model or a function",
    ),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Refuse the first parameter that breaks its rule."""
    if callable(parameters.get("metric")):
        raise InputError(
            Parameter("metric"), " takes a name. For a function of your own, pass its "
            "pairwise_distances as X, with ", Parameter("metric", PRECOMPUTED), ".",
        )  # fmt: skip
    for name, value in parameters.items():
        if name in RULES and not RULES[name][0](value):
            raise InputError(Parameter(name), f" must be {RULES[name][1]}, not {value!r}.")
    if parameters.get("kernel") == "adaptive" and not isinstance(parameters["bandwidth"], str):
        raise InputError(
            "The adaptive kernel chooses a ", Parameter("bandwidth"), " for each row. To give "
            "(σ1, σ2), set ", Parameter("kernel", "published"), ".",
        )  # fmt: skip


def draw_seed(random_state: Any) -> int:
    """One integer from any kind of `random_state`. None leaves NumPy's global state alone."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    with blaming("random_state"):
        return int(check_random_state(random_state).randint(2**31))
