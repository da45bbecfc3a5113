"""The linear half of the method."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute import memory
from gdmaps.compute.transfer import in_kind, on_host
from gdmaps.errors import InputError, Parameter, Row, blaming
from gdmaps.estimators.base import FieldEstimator
from gdmaps.estimators.learned import OfColumns
from gdmaps.gradients.wild import warn_of_wild
from gdmaps.model.fitted import FittedModel
from gdmaps.model.reading import Arguments
from gdmaps.model.settings import Settings
from gdmaps.model.stages import fit_model
from gdmaps.model.subspace import Subspace


class GradientOuterProduct(FieldEstimator):
    """Supervised principal components: the eigenvectors of G = E[JᵀJ].

    J is the Jacobian of the target, or of the class probabilities, so vᵀGv is the target's mean
    squared rate of change along v.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" keeps the fewest that hold 99% of the data's variance under G.
    projection : {"metric", "plain"}, default="metric"
        "metric" scales each coordinate by the root of its eigenvalue, so that Euclidean distance
        after `transform` is distance under G. "plain" projects on the unit eigenvectors.
    target_type : {"auto", "classification", "regression"}, default="auto"
        Under "auto", text, booleans and categoricals are classes, fractions are a regression,
        and whole numbers are a regression if near rows have near values.
    unlabeled : object, default="auto"
        The value of y that marks a row without a label, besides missing values. None means that
        there is none; "auto" also refuses a -1 among other class codes as ambiguous.
    metric : str, default="euclidean"
        One of scikit-learn's pairwise metrics, such as "cosine", "jaccard" or "braycurtis". Under
        "precomputed", X holds each row's distances to the fitted rows.
        Here a metric only says what of a row counts: its direction, or which entries are present.
    scale : bool or "auto", default="auto"
        Whether to standardise the columns. "auto" does unless they seem to share a unit.
    gradient_estimator : GradientEstimator, scikit-learn model or callable, optional
        What estimates the target and its gradient. By default, kernel ridge models on cells.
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
    components_ : ndarray of shape (n_components_, n_features)
        Unit eigenvectors, in the units of X, along `gradient_columns_`.
    eigenvalues_ : ndarray of shape (n_components_,)
        Of G, descending.
    mean_ : ndarray of shape (n_features,)
        The point that `transform` sends to the origin.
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

    References
    ----------
    Wu, Guinney, Maggioni and Mukherjee, "Learning gradients", JMLR, 2010.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 4))
    >>> model = GradientOuterProduct(random_state=0).fit(X, X[:, 1] ** 2)
    >>> abs(model.components_).round(1)
    array([[0., 1., 0., 0.]])
    """

    fitted_: FittedModel[Subspace]

    components_ = OfColumns(lambda m: m.view.components(m.space))
    mean_ = OfColumns(lambda m: m.view.centre(m.space))

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        projection: str = "metric",
        target_type: str = "auto",
        unlabeled: Any = "auto",
        metric: str = "euclidean",
        scale: bool | str = "auto",
        gradient_estimator: Any = None,
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.projection = projection
        self.target_type = target_type
        self.unlabeled = unlabeled
        self.metric = metric
        self.scale = scale
        self.gradient_estimator = gradient_estimator
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None) -> Self:
        """Estimate G.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            NaN marks a missing entry.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            A missing value marks a row without a label. y may be left out if the gradient
            estimator is a known function.
        sample_weight : array of shape (n_samples,), optional
            Weights in the field and in the mean that G is. Whole numbers act as repeated rows do.
        groups : array of shape (n_samples,), optional
            Rows that share a source, such as a donor, and are left out together.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If an argument or a parameter cannot be used. The estimator stays as it was.
        MemoryError
            If free memory cannot hold the fit.
        """
        self.fitted_ = fit_model(Arguments(X, y, sample_weight, groups), Settings.of(vars(self)))
        warn_of_wild(self.fitted_.record.target, self.wild_rows_)
        return self

    def inverse_transform(self, X: Any) -> Any:
        """The points of the fitted subspace, through `mean_`, that have these coordinates.

        Parameters
        ----------
        X : array of shape (n_samples, n_components_)

        Returns
        -------
        array of shape (n_samples, n_features)
        """
        coordinates = _rows_of(X, self.n_components_, "X")
        self.fitted_.space.schema.require_columns("inverse_transform")
        return in_kind(self.fitted_.view.inverse_transform(coordinates, self.fitted_.space), X)

    def get_mahalanobis_matrix(self) -> np.ndarray:
        """G itself, of full rank.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        root = self._root()
        memory.require({"use components_ and eigenvalues_": 8.0 * len(root) ** 2})
        return root @ root.T

    def variation(self, directions: Any) -> np.ndarray:
        """The target's mean squared rate of change along each direction.

        Parameters
        ----------
        directions : array of shape (n_directions, n_features) or (n_features,)
            Their lengths are ignored.

        Returns
        -------
        ndarray of shape (n_directions,), or one number
        """
        root = self._root()
        unit = _rows_of(directions, len(root), "directions")
        if not (lengths := np.linalg.norm(unit, axis=1, keepdims=True)).all():
            raise InputError(
                Parameter("directions"), " has length 0 in ", Row(int(lengths.argmin())),
                ", which points nowhere.",
            )  # fmt: skip
        result = ((unit / lengths @ root) ** 2).sum(axis=1)
        return result[0] if np.ndim(directions) == 1 else result

    def inner_products(self, A: Any, B: Any = None) -> np.ndarray:
        """aᵀGb for each vector a in A and b in B.

        Parameters
        ----------
        A : array of shape (n_a, n_features)
        B : array of shape (n_b, n_features), optional
            By default A.

        Returns
        -------
        ndarray of shape (n_a, n_b)
        """
        root = self._root()
        a = _rows_of(A, len(root), "A") @ root
        return a @ (a if B is None else _rows_of(B, len(root), "B") @ root).T

    def distances(self, X: Any, Y: Any = None) -> np.ndarray:
        """Distances under G between the rows of X and of Y.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_x, n_features)
        Y : the same, of shape (n_y, n_features), optional
            By default X.

        Returns
        -------
        ndarray of shape (n_x, n_y)
        """
        from scipy.spatial.distance import cdist

        check_is_fitted(self)
        space, subspace = self.fitted_.space, self.fitted_.view
        x = subspace.isometric(space.read(X), space)
        return cdist(x, x if Y is None else subspace.isometric(space.read(Y), space))

    def local_metric(self, X: Any) -> np.ndarray:
        """JᵀJ at each row.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_features)
        """
        jacobians = on_host(self.gradients(X))
        n, d = len(jacobians), jacobians.shape[-1]
        memory.require({"ask for fewer rows, or use gradients": 8.0 * n * d * d})
        jacobians = jacobians.reshape(n, -1, d)
        return jacobians.swapaxes(1, 2) @ jacobians

    def _root(self) -> np.ndarray:
        check_is_fitted(self)
        self.fitted_.space.schema.require_columns("G")
        return self.fitted_.view.root(self.fitted_.space)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _rows_of(values: Any, width: int, name: str) -> np.ndarray:
    with blaming(name):
        rows = np.atleast_2d(np.asarray(on_host(values), dtype=np.float64))
    if rows.ndim != 2 or rows.shape[1] != width:
        raise InputError(Parameter(name), f" has shape {rows.shape}, but needs {width} columns.")
    return rows
