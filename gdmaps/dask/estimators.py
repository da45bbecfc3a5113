"""The one-machine estimators, fitted on landmarks around a field that saw every labelled row."""

from functools import partial
from typing import Any, Self

import dask
import numpy as np

import gdmaps.estimators.diffusion_map as one_machine_map
import gdmaps.estimators.layout as one_machine_layout
import gdmaps.estimators.outer_product as one_machine_product
from gdmaps.compute.lazy import is_array, is_lazy, row_blocks
from gdmaps.dask.blocks import Block, aligned, draw_landmarks
from gdmaps.dask.regions import Regions
from gdmaps.dask.routing import Handle
from gdmaps.dask.shuffle import each_group, regroup, unpacked
from gdmaps.dask.store import Store
from gdmaps.estimators.base import FieldEstimator
from gdmaps.estimators.parameters import check_parameters, draw_seed
from gdmaps.gradients.outer_product import MOST_SQUARE, factor_of_sum

LANDMARKS = 50_000


class _OnDask(FieldEstimator):
    _one_machine: type[Any]
    _store: Store | None = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        landmarks: int = LANDMARKS,
        storage: Any = None,
    ) -> Self:
        """Fit on a Dask array or data frame.

        Parameters
        ----------
        X : Dask array or data frame of shape (n_samples, n_features)
        y, sample_weight, groups : Dask collections or arrays, as on one machine
        landmarks : int, default=50_000
            About how many rows the client fits the metric, the graph and the spectrum on.
        storage : path or fsspec URL, optional
            Where the fitted field is kept, for as long as the model is used. Every worker must
            reach it. By default, a temporary folder on this machine that lasts until exit.
        """
        check_parameters(self.get_params(deep=False))
        if not is_lazy(X):
            raise TypeError("X is not a Dask collection. Use the estimators at gdmaps' top level.")
        if landmarks < 100:
            raise ValueError(f"landmarks must be at least 100, not {landmarks}.")
        y = y if getattr(self, "supervision", 1) else None
        blocks, store = aligned(X, y, sample_weight, groups), Store.inside(storage)
        seed = draw_seed(self.random_state)
        sample, labelled = draw_landmarks(blocks, landmarks, self.unlabeled, seed)
        local = self._one_machine(**self.get_params(deep=False))
        local._fit_cells = partial(Regions.fit, blocks, labelled, self.unlabeled, store)
        local.fit(sample.X, sample.y, sample_weight=sample.weights, groups=sample.groups)
        del local._fit_cells
        self._refine(local, blocks, sample, store)
        for name in getattr(self, "_learned", ()):
            delattr(self, name)
        for name in local._learned:
            setattr(self, name, getattr(local, name))
        self.landmark_model_, self._store = local, store
        self._learned = (*local._learned, "landmark_model_", "_store")
        if hasattr(local, "embedding_"):
            self.embedding_ = self.transform(X)
        return self

    def _refine(self, local: Any, blocks: list[Block], sample: Block, store: Store) -> None:
        """Improve the landmarks' model with a pass over all the rows."""

    def _block_results(self, task: str, X: Any, like: np.ndarray) -> list[Any]:
        """Send the rows to their regions and the results back, so that a task reads one region."""
        assert self._store is not None
        blocks, width = [Block(part, None, None, None) for part in row_blocks(X)], like[0].size
        handle = Handle.of(self.landmark_model_, self._store)
        single = is_array(X) and X.dtype == np.float32
        frame = handle.by_region(blocks, np.float32 if single else np.float64)
        frame = each_group(frame, partial(handle.answer, task), width, np.float64)
        groups = regroup(frame, len(blocks)).to_delayed()
        return [dask.delayed(_in_order)(group, like.shape[1:]) for group in groups]


def _in_order(group: Any, shape: tuple[int, ...]) -> np.ndarray:
    return unpacked(group)[1].reshape(-1, *shape)


class GradientDiffusionMap(_OnDask, one_machine_map.GradientDiffusionMap):  # type: ignore[misc]
    """`gdmaps.GradientDiffusionMap` on Dask collections. Its results and `embedding_` are lazy.

    `landmark_model_` is the one-machine model of the landmark rows, for plots and explanations.
    """

    _one_machine = one_machine_map.GradientDiffusionMap


class GradientLayout(_OnDask, one_machine_layout.GradientLayout):  # type: ignore[misc]
    """`gdmaps.GradientLayout` on Dask collections. Its results and `embedding_` are lazy.

    `landmark_model_` is the one-machine model of the landmark rows, for plots and explanations.
    """

    _one_machine = one_machine_layout.GradientLayout


class GradientOuterProduct(_OnDask, one_machine_product.GradientOuterProduct):
    """`gdmaps.GradientOuterProduct` on Dask collections, with G summed over every labelled row."""

    _one_machine = one_machine_product.GradientOuterProduct

    def _refine(self, local: Any, blocks: list[Block], sample: Block, store: Store) -> None:
        if (d := len(local._spread)) > MOST_SQUARE:
            return
        handle = Handle.of(local, store)
        sums = each_group(handle.by_region(blocks, np.float64), handle.gram, d * d + 1, np.float64)
        total = np.sum(
            dask.compute(*(dask.delayed(_total)(part) for part in sums.to_delayed())), axis=0
        )
        factor = factor_of_sum(total[:-1].reshape(d, d) / total[-1])
        local._decompose(factor, local._read_new(sample.X), sample.weights / sample.weights.sum())

    def _block_results(self, task: str, X: Any, like: np.ndarray) -> list[Any]:
        if task == "_transform":  # a linear map needs no region
            return self.landmark_model_._block_results(task, X, like)
        return super()._block_results(task, X, like)


def _total(part: Any) -> np.ndarray:
    return part.drop(columns=["key", "tag"]).to_numpy().sum(axis=0)
