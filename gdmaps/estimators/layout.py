"""The same graph, laid out for the eye."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import Array, map_rows, namespace, to_host
from gdmaps.compute.progress import stage
from gdmaps.compute.transfer import on_host
from gdmaps.embedding.layout import descend, place
from gdmaps.estimators.diffusion_map import GradientDiffusionMap
from gdmaps.estimators.graph_base import GraphEstimator

MOST_DIMENSIONS = 16


class GradientLayout(GraphEstimator):
    """A picture of X in the light of y, which claims only what holds on new rows.

    It builds the graph of `GradientDiffusionMap`, then moves the diffusion coordinates so that
    neighbours lie together and everything else spreads out. The parameters, attributes and
    methods are the map's, but for `diffusion_time` and these.

    Parameters
    ----------
    n_components : int, default=2
        Up to 16.
    init : "diffusion" or array of shape (n_samples, n_components), default="diffusion"
        Where the rows start. Pass one run's `embedding_` to make another comparable with it.
    tightness : float, default=1.0
        Larger values draw groups tighter and leave more room between them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> GradientLayout(random_state=0).fit_transform(X, y).shape
    (178, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        init: Any = "diffusion",
        tightness: float = 1.0,
        n_neighbors: int = 15,
        supervision: float = 1.0,
        target_type: str = "auto",
        unlabeled: Any = "auto",
        metric: str = "euclidean",
        scale: bool | str = "auto",
        kernel: str = "adaptive",
        bandwidth: tuple[float, float] | str = "auto",
        alpha: float = 0.0,
        gradient_estimator: Any = None,
        neighbor_search: str = "auto",
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.tightness = tightness
        self.n_neighbors = n_neighbors
        self.supervision = supervision
        self.target_type = target_type
        self.unlabeled = unlabeled
        self.metric = metric
        self.scale = scale
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.alpha = alpha
        self.gradient_estimator = gradient_estimator
        self.neighbor_search = neighbor_search
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        gradients: Any = None,
        neighbors: Any = None,
    ) -> Self:
        """Learn a picture of X that follows y. The arguments are `GradientDiffusionMap.fit`'s."""
        with self._fitting(stages=7) as (model, rngs):
            data = model._read(X, y if self.supervision else None, sample_weight, groups)
            start = model._read_start(len(data.weights))
            model._fit_graph(data, gradients, neighbors, rngs)
            model._finish(model._lay_out(start, rngs[3]), data.matrix, X)
        return self

    @classmethod
    def from_map(cls, fitted: GradientDiffusionMap, **parameters: Any) -> Self:
        """Lay out a fitted map's graph, without fitting it again.

        `parameters` may set n_components, init, tightness, n_jobs, random_state and verbose.
        """
        check_is_fitted(fitted)
        free = {"n_components", "init", "tightness", "n_jobs", "random_state", "verbose"}
        if fixed := parameters.keys() - free:
            raise ValueError(f"{sorted(fixed)} would change the graph. Fit a new GradientLayout.")
        if (fitted._record.nodes < 0).any():
            raise ValueError("A map keeps no rows of weight 0. Fit a GradientLayout to place them.")
        shared = fitted.get_params(deep=False)
        del shared["n_components"], shared["diffusion_time"]
        layout = cls(**(shared | parameters))
        with layout._fitting(stages=2) as (model, rngs):
            for name in set(fitted._learned) - {"_spectrum"}:
                setattr(model, name, getattr(fitted, name))
            start = model._read_start(len(fitted.embedding_))
            model._check_size(*[model._graph.weights.shape[0]] * 2)
            model._finish(model._lay_out(start, rngs[3]), None, fitted.embedding_)
        return layout

    def _read_start(self, n: int) -> np.ndarray | None:
        if isinstance(self.n_components, str) or self.n_components > MOST_DIMENSIONS:
            raise ValueError(
                f"A layout has from 1 to {MOST_DIMENSIONS} components, not "
                f"n_components={self.n_components!r}. For features, use GradientDiffusionMap."
            )
        if isinstance(self.init, str) and self.init == "diffusion":
            return None
        start = np.asarray(np.nan if isinstance(self.init, str) else on_host(self.init), float)
        if start.shape != (n, self.n_components) or not np.isfinite(start).all():
            raise ValueError(
                f"init must be 'diffusion' or finite numbers of shape ({n}, {self.n_components})."
            )
        return start

    def _lay_out(self, given: np.ndarray | None, rng: np.random.Generator) -> Array:
        """Stages 5 and 6."""
        with stage("spectrum"):
            spectrum = self._solve(self.n_components, None, rng)
            self.eigenvalues_, start = to_host(spectrum.eigenvalues), spectrum.coordinates
        if given is not None:
            vertices = to_host(self._graph.vertices)
            used = vertices >= 0
            sums = sum_by(vertices[used], given[used], len(start))
            start = namespace(start).asarray(sums / np.bincount(vertices[used])[:, None])
        with stage("layout"):
            return descend(self._graph.weights, start, self.tightness, rng)

    def _extend(self, index: Array, weights: Array, points: Array) -> Array:
        return map_rows(
            lambda rows: place(self._positions, index[rows], weights[rows]),
            index,
            4 * index.shape[1] ** 2,
        )
