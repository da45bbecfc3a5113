"""Each correction of the method, and how to run without it.

A switch maps names under `gdmaps` to what replaces them. A function is given the original first.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from inspect import ismethod
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np

NEVER = 1e30


def _always(value: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: value


def _uniform_sample(original: Any, seen: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(original(seen, count)[0]))
    return rows, seen.weights[rows] / seen.weights[rows].sum()


def _change_in_value(original: Any, heads: Any, tails: Any, index: np.ndarray) -> np.ndarray:
    return ((tails[1][index] - heads[1][:, None]) ** 2).sum(axis=2)


def _mean_of_neighbours(original: Any, positions: Any, index: Any, weights: Any) -> np.ndarray:
    return (weights[:, :, None] * positions[index]).sum(axis=1) / weights.sum(axis=1)[:, None]


# By the first stage that each one changes, in the order of the stages.
SWITCHES: dict[str, dict[str, dict[str, Any]]] = {
    "input": {
        "fences around each column and output": {"inputs.columns.FENCE": NEVER},
        "a shared fence for many columns": {"inputs.columns.SHARED_FENCE": NEVER},
        "logarithmic tails": {"inputs.warp.TAIL_WIDTH": 1e6},
        "a floor under a column's deviation": {"inputs.columns.WIDEST": NEVER},
        "guessing a shared unit": {"inputs.columns.Columns.share_a_unit": _always(False)},
        "one deviation for all labels": {
            "inputs.rows.Rows.of": lambda of, X, used, scale, plain, roles, rng: of(
                X, used, scale, plain, replace(roles, indicator=roles.indicator & False), rng
            )
        },
        "the cut to 32 one-hot labels (256)": {"inputs.tables.MAX_LABELS": 256},
        "flags for gaps": {"inputs.roles.FEWEST_GAPS": NEVER},
        "setting wild targets aside": {"gradients.wild.LEAP": NEVER},
        "recalling a row's copies": {"gradients.evidence.chance_shares": _always(np.zeros(1))},
        "near copies left out together": {"graph.near_copies.CLOSE": 0},
        "the cut to 50 components (200)": {"inputs.rows.GEOMETRY_WIDTH": 200},
    },
    "metric": {
        "ranks for a long-tailed target": {"gradients.outputs.RANK_RISE": 0},
        "rare classes: folds dealt by class": {
            "inputs.labels.Observations.folds": lambda folds, seen, n, kin: folds(
                replace(seen, y=seen.y.reshape(len(seen.y), -1)), n, kin
            )
        },
        "other scalings as starts": {
            "gradients.starts.Starts.of": lambda of, rows, X, _, *rest: of(rows, X, False, *rest)
        },
        "learning the covariance": {
            "gradients.search.Search.next_covariance": lambda _, search, now: now.covariance
        },
        "a ridge for a rough covariance": {"gradients.search.ROUGH_RIDGE": 0},
        "column rounds": {"gradients.search.Search.column_rounds": _always(())},
        "a bar for them before a cut": {"gradients.metric.WORTH_TILTING": 0},
        "full rounds": {"gradients.search.Search.full_rounds": _always(())},
        "their floor for near-copies": {"gradients.search.LEAST_COST": 1e-12},
        "a round's standard error": {"gradients.search.Search.standard_error": _always(0)},
        "a round's penalty for seen rows": {"gradients.search.Search.leak": _always(0)},
        "each pilot cell's own noise": {
            "gradients.pilot._precisions": lambda _, each: 1 / (0 * each + each.mean() + 1e-30)
        },
        "bends": {"gradients.metric.BEND_SHARES": ()},
        "few labels: unsupervised starts": {"gradients.metric.FEW_LABELS": 0},
        "gate: 20 labels": {"gradients.metric.FEWEST_LABELS": 0},
        "gate: 2,048 weighed columns (8,192)": {"gradients.starts.MOST_WEIGHED": 8192},
        "gate: 64 ranked columns (256)": {"gradients.starts.MOST_RANKED": 256},
        "gate: 128 coordinates (256)": {
            "gradients.metric.MOST_COORDINATES": 256,
            "gradients.starts.MOST_COORDINATES": 256,
            "gradients.pilot.WIDE": 256,
        },
        "fading the slope at a cusp": {"gradients.covariance.CUSP": 1e-9},
    },
    "field": {
        "the trend": {"gradients.trend.Trend.fit": _always(None)},
        "its fine steps": {"gradients.steps.MOST_STEPS": 0},
        "their lesser first claim": {"gradients.shrinkage.FIRST_CLAIM": (1, 1, 1)},
        "steps earning their place": {"gradients.shrinkage.EARNED": -NEVER},
        "levels for rare labels": {"gradients.trend.shrunk_means": _always(0.0)},
        "the smooth term": {"gradients.smooth.RIDGES": np.array([NEVER])},
        "the penalty on effects that cancel": {
            "gradients.shrinkage.STEADY": 0,
            "gradients.smooth.STEADY": 0,
        },
        "steps back towards the plain fit": {"gradients.steadying.MOST_MOVES": 1},
        "the cells": {"gradients.stacking.NEEDED": NEVER},
        "cells earning their share": {"gradients.stacking.NEEDED": -NEVER},
        "a prior on the shares": {"gradients.stacking.DOUBT": 0},
        "half the ridge in the cells": {"gradients.fitting.RIDGE_SHARE": 1},
        "one cell up to 1,600 rows": {"gradients.cells.SINGLE_CELL_ROWS": 850},
        "blending cells": {"gradients.cells.BLENDED": 1},
        "sparing faint cells": {"gradients.cells.FAINT": 0},
        "few rows: a whole fit for each fold": {"gradients.nesting.MOST_RESPONSES": 0},
        "a broad cell for groups": {"gradients.cells.FEWEST_OTHERS": 0},
    },
    "lift": {
        "the bend in the softmax": {"gradients.softmax.KNEE": 1e3},
        "a sharpened lift of classes": {"gradients.softmax.TEMPER": 1},
        "rare classes: all in the calibration": {
            "gradients.softmax._class_sample": _uniform_sample
        },
        "rare classes: a balanced lift": {
            "gradients.softmax.Softmax.response": lambda respond, link, values, balanced=False: (
                respond(link, values)
            )
        },
        "gain: one for classes, one for numbers": {
            "graph.lift.CLASS_GAIN": 1.0,
            "graph.lift.OUTPUT_GAIN": 1.0,
        },
        "gain: none by chance": {
            "gradients.field.DOUBTED": -2 * NEVER,
            "gradients.field.TRUSTED": -NEVER,
        },
        "gain: more for a weak signal": {"graph.lift.SPAN": 0},
        "gain: a floor under the noise": {"gradients.field.LEAST_NOISE": 1e-6},
        "gain: emphasis with few labels": {"graph.lift._emphasis": _always(1.0)},
        "fading idle yes-or-no columns": {"kernels.adaptive.faded": _always(None)},
    },
    "weights": {
        "gradients in the weights": {"kernels.adaptive._rises": _change_in_value},
        "any weights": {"kernels.adaptive.adaptive_weights": lambda _, costs: np.ones_like(costs)},
        "a floor under the weights": {"graph.weights.WEAKEST": 80.0},
        "bridges between pieces": {
            "kernels.adaptive.join_pieces": lambda _, graph, points, radius: (graph, 1)
        },
    },
    "spectrum": {
        "the long-range term": {"embedding.long_range.TARGET_STRENGTH": 1e-12},
        "its axes within the target": {"embedding.long_range.WITHIN_SHARE": 0},
        "their fading on a manifold": {"embedding.long_range.MANIFOLD": 1 / NEVER},
        "its detail within classes": {"embedding.long_range.DETAIL": 0},
        "projecting out harmonics": {
            "kernels.adaptive.informative_pairs": lambda pairs, operator, k, _, *rest: pairs(
                operator, k, False, *rest
            )
        },
        "passing over islands": {"embedding.selection.SPARE": 0},
        "passing over a restated target": {"embedding.selection.RESTATED": NEVER},
        "a floor under 1 - λ": {"kernels.adaptive.RATE_FLOOR": 1e-12},
        "a floor under λ in the extension": {"kernels.adaptive.LEAST_EIGENVALUE": 1e-12},
    },
    "layout": {
        "drawing in a start's far rows": {"embedding.layout.BULK": 1e6},
        "early attraction": {"embedding.layout.EARLY_ATTRACTION": 1},
        "more attraction among more rows": {"embedding.layout.LOOSE_ROWS": NEVER},
        "momentum": {"embedding.layout.MOMENTUM": 0},
        "a longest step": {"embedding.layout.LONGEST_STEP": NEVER},
        "new rows among their like": {"embedding.placing.LEEWAY": NEVER},
        "new rows set apart": {"model.embeddings.SCATTER": 0},
        "without changing the value shown": {"embedding.placing.HELD_BACK": 0},
        "new rows at the densest group": {"model.embeddings.place": _mean_of_neighbours},
    },
    "importances": {
        "trying changes, beyond the slopes": {"model.importance.MOST_CHANGED": 1},
    },
}

# The stages' other numbers have no "off" that these sets could show.
NOT_SWITCHED = {
    "limits on the input": "CLASS_LIMIT OUTPUT_LIMIT LARGEST MOST_DENSE_COLUMNS MOST_DIMENSIONS "
    "MOST_WHITENED MOST_CODED MOST_ONE_HOT ROUNDING "
    "LONG_LABEL MOST_CODES MOST_CLASSES FEWEST_AUTO MOST_AUTO EXPLAINED",
    "sizes of samples and models": "SAMPLE_ROWS SAMPLE_ENTRIES QUANTILES N_FOLDS CELL_ROWS OVERLAP "
    "LISTED FEWEST_CELLS MOST_CELLS FITTED_SHARE CALIBRATION_ENTRIES LIKELIEST "
    "FEWEST_KEPT MOST_KEPT KEPT_ENTRIES FEWEST_CHANGES MOST_CHANGES CHANGES_PER_ROW PAIRS "
    "SWAPS MOST_SWAPPED FEWEST_EACH CHANGED_ENTRIES MOST_ROWS WINDOW_ROWS SMALL "
    "MOST_PICKED MOST_COLUMNS FEWEST_FUNCTIONS MOST_FUNCTIONS ROWS_PER_FUNCTION KNOT_ROWS ROUNDS "
    "ANCHORS ROWS_PER_ANCHOR READOUT_KNOTS EFFECT_ROWS LEVEL_ROWS PROBED TESTED_ENTRIES "
    "FEWEST_DATED MOST_DATED",
    "exact or fast": "SAME_POINT DOUBLE_ROWS NARROW MOST_SQUARE EXACT_ROWS LIST_ROWS RECALL "
    "DENSE_ROWS TINY_GAP STRONG MOST_DEGREE NARROW_GAP TOLERANCE SNAP FREE FEWEST_POINTS FAR "
    "JITTER UNSEEN KEYS UNCHANGED CHANGED",
    "go off with a switch": "PER_FUNCTION PER_ROW HEAVY_TAIL "
    "CANDIDATES SPANS WITHIN_AXES MOST_KNOTS ROWS_PER_KNOT ISLAND EARLY_SHARE LIGHT_TAIL "
    "STAGE_ROWS MOST_STAGES "
    "BESIDE_ONE_HOT SURPRISE TAIL_VALUES MOST_WILD BY_CHANCE LEADING CLEARLY "
    "RAMPS MOST_BENT EVENNESS COARSE_STEPS BOW LINE_WIDTH BY_ROWS BY_VALUES POOLED WIDTH CAUTION "
    "FULL_EFFECT FAINTEST AROUND FEW_LEVELS WELL_COVERED LEAST_SHARE LARGEST_FAMILY "
    "FEWEST_FAMILIES TELLING FEW_ROWS BEYOND_DOUBT",
    "claims, which benchmarks/claims.py measures": "LEVEL TWICE REFITTING LEARNING_ROWS "
    "UNMET_ERRORS WORSE_THAN_GUESSING MATTERS",
    "explanations, which benchmarks/reasons.py measures": "MISFIT BIAS SHARING ROOM "
    "NODES LINK_NODES "
    "CENTRING_ROWS FEWEST_CENTRING PIXELS BLUR BLURRED_ROWS SHARPER_ROWS "
    " NEAR_BORDER WINDOW DIP DEEP",
    "other metrics, which benchmarks/distances.py measures": "MOSTLY_ZEROS HUGE MOST_LANDMARKS "
    "FAINT_MIX PROBES PROBED_NEIGHBOURS ALWAYS_EXACT EXACT_WORK PAIR_WORK LEAST_RISE BEAM STRIDE "
    "START START_LISTS TRIED OWN_BEAM FAN MOST_PASSES SETTLED",
    "batches, which benchmarks/cells.py measures": "MOST_BATCHES NESTED LEAST_SHARED MOST_MARKED "
    "BLOCK_ROWS ALIGNED_ROWS FEWEST_ALIGNED BROAD_CLUSTERS BROAD_ROUNDS BROAD_HEAT MOST_CLUSTERS "
    "CLUSTER_ROWS PART_ROWS LOCAL_ROUNDS HOTTEST COOLEST SHARPER BALANCE BALANCE_STEPS SCARCE "
    "SPREAD_ROWS MOST_SHIFTED SHIFTED_ENTRIES WILD "
    "DISCRIMINANT_ROWS FEWEST_DISCRIMINATED SHRINKAGE "
    "MOST_SAY FEWEST_SHOWING MATCHED_ROWS MATCHED_VERTICES BLIND_ROUNDS MATCHING_ROUNDS ODD "
    "FAMILIAR HOME_ROWS VARIED",
    "only without a target, or to guess its type": "UNEVEN THIN HARMONIC CROSS_MODES NEARLY_EQUAL "
    "FEWEST_LEVELS SHUFFLES SHARED",
}


@contextmanager
def switched_off(switch: dict[str, Any]) -> Iterator[None]:
    """Inside the block, gdmaps runs with the switch's replacements."""
    with ExitStack() as stack:
        for name, value in switch.items():
            original = resolve_name(f"gdmaps.{name}")
            if callable(value):
                value = _around(original, value)
            stack.enter_context(patch(f"gdmaps.{name}", value))
        yield


def _around(original: Any, replacement: Callable[..., Any]) -> Any:
    def call(*arguments: Any, **options: Any) -> Any:
        return replacement(original, *arguments, **options)

    return staticmethod(call) if ismethod(original) else call
