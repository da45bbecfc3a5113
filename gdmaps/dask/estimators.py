"""The three estimators, with a `fit` that takes Dask collections."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

import gdmaps.estimators.diffusion_map as one_machine_map
import gdmaps.estimators.layout as one_machine_layout
import gdmaps.estimators.outer_product as one_machine_product
from gdmaps.dask.fitting import fit_collection
from gdmaps.estimators.base import FieldEstimator
from gdmaps.model.reading import Arguments
from gdmaps.model.settings import Settings

LANDMARKS = 50_000


class _OnDask(FieldEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    _one_machine: type[FieldEstimator]
    fitted_: Any  # a RegionalModel

    @property
    def landmark_model_(self) -> FieldEstimator:
        """The one-machine estimator of the landmark rows."""
        check_is_fitted(self)
        model = self._one_machine(**self.get_params(deep=False))
        model.fitted_ = self.fitted_.landmarks()
        return model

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
        y, sample_weight, groups : Dask collections or arrays, optional
            As on one machine.
        landmarks : int, default=50_000
            About how many rows the client fits the metric, the graph and the spectrum on.
        storage : path or fsspec URL, optional
            Where the fitted field is kept, for as long as the model is used. Every worker must
            reach it. By default, a temporary folder on this machine that lasts until exit.

        Returns
        -------
        self
        """
        given, settings = Arguments(X, y, sample_weight, groups), Settings.of(vars(self))
        self.fitted_ = fit_collection(given, settings, landmarks, storage)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the coordinates of the fitted rows.

        Parameters
        ----------
        X, y, **fit_params
            The arguments of `fit`.

        Returns
        -------
        Dask array or data frame of shape (n_samples, n_components_)
        """
        return self.fit(X, y, **fit_params).transform(X)


class _LazyEmbedding:
    fitted_: Any
    transform: Any

    @property
    def embedding_(self) -> Any:
        """The fitted rows' coordinates, as a lazy collection."""
        check_is_fitted(self)
        return self.transform(self.fitted_.rows)


class GradientDiffusionMap(_LazyEmbedding, _OnDask, one_machine_map.GradientDiffusionMap):  # type: ignore[misc]
    """`gdmaps.GradientDiffusionMap`, with its parameters and methods, on Dask collections.

    Attributes
    ----------
    embedding_ : Dask array or data frame of shape (n_samples, n_components_)
        The fitted rows' coordinates, which are lazy as every result is.
    landmark_model_ : gdmaps.GradientDiffusionMap
        The model of the landmark rows, for plots and explanations. The other attributes are its.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).normal(size=(600, 4), chunks=(200, 4))
    >>> GradientDiffusionMap(3).fit(X, X[:, 0] > 0).embedding_.compute().shape
    (600, 3)
    """

    _one_machine = one_machine_map.GradientDiffusionMap


class GradientLayout(_LazyEmbedding, _OnDask, one_machine_layout.GradientLayout):  # type: ignore[misc]
    """`gdmaps.GradientLayout`, with its parameters and methods, on Dask collections.

    Attributes
    ----------
    embedding_ : Dask array or data frame of shape (n_samples, n_components_)
        The fitted rows' coordinates, which are lazy as every result is.
    landmark_model_ : gdmaps.GradientLayout
        The model of the landmark rows, for plots and explanations. The other attributes are its.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).normal(size=(600, 4), chunks=(200, 4))
    >>> GradientLayout().fit(X, X[:, 0] > 0).embedding_.compute().shape
    (600, 2)
    """

    _one_machine = one_machine_layout.GradientLayout


class GradientOuterProduct(_OnDask, one_machine_product.GradientOuterProduct):
    """`gdmaps.GradientOuterProduct`, with its parameters and methods, on Dask collections.

    G is summed over every labelled row.

    Attributes
    ----------
    landmark_model_ : gdmaps.GradientOuterProduct
        The model of the landmark rows, for explanations. The other attributes are its.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).normal(size=(600, 4), chunks=(200, 4))
    >>> abs(GradientOuterProduct(1).fit(X, X[:, 1] ** 2).components_).round(1)
    array([[0., 1., 0., 0.]])
    """

    _one_machine = one_machine_product.GradientOuterProduct
