"""A fit on a collection: the stages on landmarks, around a field that saw every labelled row."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np

from gdmaps.compute.lazy import is_lazy
from gdmaps.dask.blocks import Block, aligned, draw_landmarks
from gdmaps.dask.regions import fit_regions
from gdmaps.dask.routing import Handle, RegionalModel
from gdmaps.dask.shuffle import each_group
from gdmaps.dask.store import Store
from gdmaps.errors import InputError, Parameter
from gdmaps.gradients.outer_product import MOST_SQUARE, factor_of_sum
from gdmaps.inputs.metric_names import PRECOMPUTED
from gdmaps.model.parameters import draw_seed
from gdmaps.model.reading import Arguments
from gdmaps.model.settings import Settings
from gdmaps.model.stages import fit_model
from gdmaps.model.subspace import Subspace


def fit_collection(
    given: Arguments, settings: Settings, landmarks: int, storage: Any
) -> RegionalModel:
    """Fit on about so many landmarks, and keep in `storage` what the workers will need."""
    if not is_lazy(given.X):
        raise InputError(
            Parameter("X"), " is not a Dask collection. Use the estimators at gdmaps' top level."
        )
    if settings.metric == PRECOMPUTED:
        raise InputError("On Dask, give a ", Parameter("metric"), " by name, and the columns.")
    if not landmarks >= 100:
        raise InputError(Parameter("landmarks"), f" must be at least 100, not {landmarks}.")
    y = given.y if settings.reads_target else None
    blocks, store = aligned(given.X, y, given.sample_weight, given.groups), Store.inside(storage)
    seed = draw_seed(settings.random_state)
    sample, labelled = draw_landmarks(blocks, landmarks, settings.unlabeled, seed)
    regions = partial(fit_regions, blocks, labelled, settings.unlabeled, store)
    model = fit_model(
        Arguments(sample.X, sample.y, sample.weights, sample.groups), settings, regions
    )
    handle = Handle.of(model, store)
    if isinstance(model.view, Subspace) and model.space.schema.shown <= MOST_SQUARE:
        root, matrix = _factor_of_g(handle, blocks, settings.unlabeled), model.space.read(sample.X)
        weights = sample.weights / sample.weights.sum()
        model = replace(model, view=Subspace.of(root, model.space, matrix, weights, settings))
        handle = Handle.of(model, store)
    return RegionalModel(**vars(model), handle=handle, rows=given.X)


def _factor_of_g(handle: Handle, blocks: list[Block], unlabeled: Any) -> np.ndarray:
    """A factor of G per deviation, from a pass over every labelled row."""
    d, rows = handle.model().space.schema.shown, handle.by_region(blocks, np.float64, unlabeled)
    sums = each_group(rows, handle.gram, d * d + 1, np.float64).to_delayed()
    total = np.sum(dask.compute(*map(dask.delayed(_total), sums)), axis=0)
    return factor_of_sum(total[:-1].reshape(d, d) / total[-1])


def _total(part: Any) -> np.ndarray:
    return part.drop(columns=["key", "tag"]).to_numpy().sum(axis=0)
