"""The supervised diffusion map."""

from typing import Any, Self

from gdmaps.compute.device import Array, map_rows, to_host
from gdmaps.compute.progress import stage
from gdmaps.estimators.graph_base import GraphEstimator

FEWEST_AUTO, MOST_AUTO = 10, 64


class GradientDiffusionMap(GraphEstimator):
    """A diffusion map whose edges weaken where the target changes.

    Fitted rows are placed without their own labels, so they look no better placed than new rows
    turn out to be.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" is two more than the number of classes or outputs, from 10 to 64.
    n_neighbors : int, default=15
        Neighbours of each row, the row itself aside.
    supervision : float, default=1.0
        How far to lean on the target. At 0, y is not read and the map is a plain diffusion map.
    target_type : {"auto", "classification", "regression"}, default="auto"
        Under "auto", text, booleans and categoricals are classes, fractions are a regression,
        and whole numbers are a regression if near rows have near values.
    unlabeled : object, default="auto"
        The value of y that marks a row without a label, besides missing values. None means that
        there is none; "auto" also refuses a -1 among other class codes as ambiguous.
    metric : {"euclidean", "cosine"}, default="euclidean"
    scale : bool or "auto", default="auto"
        Whether to standardise the columns. "auto" does unless they seem to share a unit.
    kernel : {"adaptive", "published"}, default="adaptive"
        "published" is the formula of Wu et al. to the letter, on X as given.
    bandwidth : (σ1, σ2) or "auto", default="auto"
        The published kernel's constants.
    alpha : float, default=0.0
        Coifman and Lafon's density normalization, from 0 (none) to 1.
    diffusion_time : float or "auto", default="auto"
        A number t scales each coordinate by λ^t. "auto" is 1 under the published kernel, and
        otherwise scales by 1 / √(1 - λ), which sums over all times.
    gradient_estimator : GradientEstimator, scikit-learn model or callable, optional
        What estimates the target and its gradient. By default, kernel ridge models on cells.
    neighbor_search : {"auto", "exact", "cells", "pynndescent"}, default="auto"
        "auto" is exact up to 12,000 distinct rows, and "cells" above.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to fit. "auto" is where X is.
    n_jobs : int or None, default=-1
        Threads, counted as in scikit-learn. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components_)
    eigenvalues_ : ndarray of shape (n_components_,)
        Of the diffusion operator: descending, without the trivial one.
    affinity_matrix_ : sparse array of shape (n_samples, n_samples)
    n_components_ : int
    skill_ : float
        The share of the target's variation that is explained on left-out rows, from 0 to 1.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Mean squared gradient per standard deviation of each column, as shares of 1.
    target_type_ : {"classification", "regression", "multilabel"} or None
    classes_ : ndarray of shape (n_classes,)
    scaled_ : bool
        Whether the columns were standardised.
    left_out_ : dict
        The columns of a data frame that were not used, each with the reason.
    bandwidth_ : (float, float)
        Under the published kernel, the constants used.

    References
    ----------
    Wu, Guinney, Maggioni and Mukherjee, "Learning gradients", JMLR, 2010.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = GradientDiffusionMap(3, random_state=0).fit(X[::2], y[::2])
    >>> model.transform(X[1::2]).shape
    (89, 3)
    >>> model.skill_ > 0.8
    True
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_neighbors: int = 15,
        supervision: float = 1.0,
        target_type: str = "auto",
        unlabeled: Any = "auto",
        metric: str = "euclidean",
        scale: bool | str = "auto",
        kernel: str = "adaptive",
        bandwidth: tuple[float, float] | str = "auto",
        alpha: float = 0.0,
        diffusion_time: float | str = "auto",
        gradient_estimator: Any = None,
        neighbor_search: str = "auto",
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.supervision = supervision
        self.target_type = target_type
        self.unlabeled = unlabeled
        self.metric = metric
        self.scale = scale
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.alpha = alpha
        self.diffusion_time = diffusion_time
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
        """Learn an embedding of X that follows y.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            NaN marks a missing cell.
        y : array of shape (n_samples,) or (n_samples, n_outputs), optional
            A missing value marks a row without a label.
        sample_weight : array of shape (n_samples,), optional
            Weights in the field. A row of weight 0 is left out of the fit, then placed.
        groups : array of shape (n_samples,), optional
            Rows that share a source, such as a donor, and are left out together.
        gradients : array of shape (n_samples, n_features) or (n_samples, n_outputs, n_features)
            Gradients to weigh the fitted rows' edges with, in place of the field's.
        neighbors : integer array of shape (n_samples, k), or sparse matrix of distances
            Each row's neighbours, nearest first, in place of the search.
        """
        with self._fitting(stages=6) as (model, rngs):
            data = model._read(X, y if self.supervision else None, sample_weight, groups)
            model._fit_graph(data, gradients, neighbors, rngs)
            with stage("spectrum"):
                model._spectrum = model._solve(model._count(), model._time(), rngs[3])
                model.eigenvalues_ = to_host(model._spectrum.eigenvalues)
                model._finish(model._spectrum.coordinates, data.matrix, X)
        return self

    def _count(self) -> int:
        if not isinstance(self.n_components, str):
            return int(self.n_components)
        target = self._record.target
        wanted = max(FEWEST_AUTO, 0 if target is None else target.width + 2)
        return min(wanted, MOST_AUTO, self._graph.weights.shape[0] - 1)

    def _time(self) -> float | None:
        if isinstance(self.diffusion_time, str):
            return 1.0 if self.kernel == "published" else None
        return float(self.diffusion_time)

    def _extend(self, index: Array, weights: Array, points: Array) -> Array:
        return map_rows(
            lambda rows: self._spectrum.extend(index[rows], weights[rows], points[rows]),
            index,
            index.shape[1] * self.n_components_,
        )
