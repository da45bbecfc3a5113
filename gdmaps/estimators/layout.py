"""The same graph, laid out for the eye."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from gdmaps.errors import InputError, Parameter
from gdmaps.estimators.diffusion_map import GradientDiffusionMap
from gdmaps.estimators.graph_base import GraphEstimator
from gdmaps.model.settings import Settings
from gdmaps.model.stages import lay_out

_FREE = {"n_components", "init", "tightness", "n_jobs", "random_state", "verbose"}


class GradientLayout(GraphEstimator):
    """A picture of X in the light of y, which claims only what holds on new rows.

    It builds the graph of `GradientDiffusionMap`, then moves the diffusion coordinates so that
    neighbours lie together and everything else spreads out.

    Parameters
    ----------
    n_components : int, default=2
        Up to 16.
    init : "diffusion" or array of shape (n_samples, n_components), default="diffusion"
        Where the rows start. Pass one run's `embedding_` to make another comparable with it.
    tightness : float, default=1.0
        Larger values draw groups tighter and leave more room between them.
    n_neighbors : int, default=15
        Neighbours of each row, the row itself aside.
    supervision : float, default=1.0
        How far to lean on the target. At 0, y is not read.
    target_type : {"auto", "classification", "regression"}, default="auto"
        Under "auto", text, booleans and categoricals are classes, fractions are a regression,
        and whole numbers are a regression if near rows have near values.
    unlabeled : object, default="auto"
        The value of y that marks a row without a label, besides missing values. None means that
        there is none; "auto" also refuses a -1 among other class codes as ambiguous.
    metric : str, default="euclidean"
        One of scikit-learn's pairwise metrics, such as "cosine", "jaccard" or "braycurtis". Under
        "precomputed", X holds each row's distances to the fitted rows.
    scale : bool or "auto", default="auto"
        Whether to standardise the columns. "auto" does unless they seem to share a unit.
    kernel : {"adaptive", "published"}, default="adaptive"
        "published" is the formula of Wu et al. to the letter, on X as given.
    bandwidth : (σ1, σ2) or "auto", default="auto"
        The published kernel's constants.
    alpha : float, default=0.0
        Coifman and Lafon's density normalization, from 0 (none) to 1.
    gradient_estimator : GradientEstimator, scikit-learn model or callable, optional
        What estimates the target and its gradient. By default, kernel ridge models on cells.
    neighbor_search : {"auto", "exact", "cells", "pynndescent"}, default="auto"
        "auto" is exact up to 12,000 distinct rows, and "cells" above. Under a metric other than
        Euclidean or cosine it changes over at a few thousand.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to fit. "auto" is where X is.
    n_jobs : int or None, default=-1
        Threads, counted as in scikit-learn. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        One integer gives one result, in any order of the rows.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components_)
        The fitted rows' coordinates.
    eigenvalues_ : ndarray of shape (n_components_,)
        Of the diffusion operator: descending, without the trivial one.
    affinity_matrix_ : sparse array of shape (n_samples, n_samples)
        The symmetric edge weights. Under the adaptive kernel the first of a set of equal rows
        holds their edges, and the others are joined to it with weight 1.
    bandwidth_ : (float, float)
        Under the published kernel, the constants used.
    n_components_ : int
        The number of coordinates.
    skill_ : float
        The share of the target's variation that is explained on left-out rows, from 0 to 1.
        For numbers it is R² in y's own units.
    wild_rows_ : ndarray of int
        The rows whose target was set aside as wild. On Dask they number the landmarks.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared change in left-out predictions when it takes another
        row's value.
    target_type_ : {"classification", "regression", "multilabel"} or None
        How y was read.
    classes_ : ndarray of shape (n_classes,)
        For a target of classes, their sorted names.
    scaled_ : bool
        Whether the columns were standardised.
    left_out_ : dict
        The columns of a data frame that were not used, each with the reason.
    gradient_columns_ : ndarray of str
        The columns along which gradients run: X's, with one for each label of a text column.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a data frame.
    fitted_ : FittedModel
        The frozen result of the fit, from which the other attributes are read. Its contents may
        change between releases.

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

    @classmethod
    def from_map(cls, fitted: GradientDiffusionMap, **parameters: Any) -> Self:
        """Lay out a fitted map's graph, without fitting it again.

        Parameters
        ----------
        fitted : GradientDiffusionMap
            Fitted without rows of weight 0.
        **parameters
            Any of n_components, init, tightness, n_jobs, random_state and verbose.

        Returns
        -------
        GradientLayout
            Fitted, with the map's other parameters.
        """
        if not isinstance(fitted, GradientDiffusionMap):
            cause = f" must be a GradientDiffusionMap, not a {type(fitted).__name__}."
            raise InputError(Parameter("fitted"), cause)
        check_is_fitted(fitted)
        if fixed := sorted(parameters.keys() - _FREE):
            raise InputError(
                Parameter(fixed[0]), " would change the graph. Fit a new GradientLayout."
            )
        shared = fitted.get_params(deep=False)
        del shared["n_components"], shared["diffusion_time"]
        layout = cls(**(shared | parameters))
        layout.fitted_ = lay_out(fitted.fitted_, Settings.of(vars(layout)))
        return layout
