"""What the three estimators share: they hand a fit to the stages, and questions to its result."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.arrays import Array
from gdmaps.compute.lazy import is_lazy
from gdmaps.compute.state import moved
from gdmaps.compute.threads import threads
from gdmaps.compute.transfer import in_kind
from gdmaps.errors import InputError, Parameter
from gdmaps.estimators.learned import Learned, OfColumns
from gdmaps.inputs.metric_names import PRECOMPUTED
from gdmaps.model.fitted import FittedModel, Question
from gdmaps.model.query import Query


def _as_it_is(result: Array) -> Array:
    return result


def _has_probabilities(estimator: Any) -> bool:
    return getattr(estimator, "target_type_", estimator.target_type) != "regression"


class _InMemory(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The two methods whose results `set_output` puts in a frame, which would compute lazy ones."""

    metric: str
    n_jobs: int | None
    fitted_: FittedModel[Any]

    def transform(self, X: Any, *, batch: Any = None) -> Any:
        return self._ask(FittedModel.transform, X, batch)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the coordinates of the fitted rows.

        Parameters
        ----------
        X, y, **fit_params
            The arguments of `fit`.

        Returns
        -------
        array of shape (n_samples, n_components_)
            What `transform(X)` gives.
        """
        embedding = self.fit(X, y, **fit_params).fitted_.embedding
        if embedding is None:
            return self._ask(FittedModel.transform, X)
        return in_kind(embedding.copy(), X)

    def _ask(
        self,
        question: Question,
        X: Any,
        batch: Any = None,
        then: Callable[[Array], Array] = _as_it_is,
    ) -> Any:
        """Put a question about X's rows to the fitted model, and answer in X's kind of array."""
        check_is_fitted(self)
        placing = question is FittedModel.transform
        if is_lazy(X):
            if batch is not None:
                raise InputError(Parameter("batch"), " needs rows in memory. Compute X first.")
            names = self.get_feature_names_out() if placing else None
            return self.fitted_.answer_lazily(question, X, then, names)
        with threads(self.n_jobs):
            query = Query.read(self.fitted_, X, batch)
            return in_kind(then(query.coordinates if placing else query.ask(question)), X)


class FieldEstimator(_InMemory, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer built on an estimate of the target and its gradient."""

    n_features_in_ = Learned(lambda m: m.space.schema.count)
    feature_names_in_ = Learned(lambda m: m.space.schema.feature_names)
    gradient_columns_ = OfColumns(lambda m: np.array(m.space.schema.expanded, dtype=object))
    left_out_ = Learned(lambda m: m.space.schema.left_out)
    scaled_ = Learned(lambda m: m.space.scaled)
    classes_ = Learned(lambda m: m.record.target and m.record.target.classes)
    wild_rows_ = Learned(lambda m: m.record.wild)
    skill_ = Learned(lambda m: m.skill)
    feature_importances_ = OfColumns(lambda m: m.predictor and m.predictor.importances.shares)
    eigenvalues_ = Learned(lambda m: m.view.eigenvalues)
    n_components_ = Learned(lambda m: len(m.view.eigenvalues))
    _n_features_out = Learned(lambda m: len(m.view.eigenvalues))

    @property
    def target_type_(self) -> str | None:
        """How the target was read; None if there was none."""
        check_is_fitted(self)
        target = self.fitted_.record.target
        return None if target is None else target.kind

    def transform(self, X: Any, *, batch: Any = None) -> Any:
        """The coordinates of any rows.

        A fitted row gets what `fit_transform` gave it. No row's result depends on the others,
        except within a new batch.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_samples, n_features)
        batch : array of shape (n_samples,) or (n_samples, n_keys), or one name, optional
            A name is that of a column of X or of its `obs`, or else of one batch of all the rows.
            A batch that was fitted loses its fitted offset. A new one's is found from its rows,
            which takes 20 or more, and works on a model fitted without batches too. By default a
            row loses the offset of the nearest fitted row's batch.

        Returns
        -------
        array of shape (n_samples, n_components_)
            On X's device. For a Dask collection it is a lazy one, whatever `set_output` says.
        """
        if is_lazy(X):
            return self._ask(FittedModel.transform, X, batch)
        return super().transform(X, batch=batch)

    def predict(self, X: Any, *, batch: Any = None) -> Any:
        """The field's prediction for each row.

        A fitted row gets the prediction that was made without its label.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_samples, n_features)
        batch : as in `transform`, optional

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            Classes, or the estimated mean of y in its own units.
        """
        check_is_fitted(self)
        named = self.fitted_.supervised().target.without_rows().named
        return self._ask(FittedModel.choose, X, batch, named)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, *, batch: Any = None) -> Any:
        """The probability of each of `classes_`, or of each label. A regression has none.

        As a row's `outside_score` rises past 1, or with two classes past about 2, its confidence is
        capped ever nearer to the class's overall share.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_samples, n_features)
        batch : as in `transform`, optional

        Returns
        -------
        array of shape (n_samples, n_classes)
        """
        return self._ask(FittedModel.respond, X, batch)

    def gradients(self, X: Any) -> Any:
        """The field's gradients, in the units of X and y, along `gradient_columns_`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_samples, n_features)

        Returns
        -------
        array of shape (n_samples, n_outputs, n_columns)
            Each class's probability is one output. A regression on one output drops that axis.
        """
        return self._ask(FittedModel.gradients, X)

    def outside_score(self, X: Any, *, batch: Any = None) -> Any:
        """How unlike the fitted rows each row is.

        A row is always placed among the fitted ones, however unlike them it is: this tells when
        not to believe its position.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_samples, n_features)
        batch : as in `transform`, optional

        Returns
        -------
        array of shape (n_samples,)
            Of new rows that are like the fitted ones, or of new groups' rows, 5% score above 1.
        """
        return self._ask(FittedModel.outside_score, X, batch)

    def output_container(self) -> str | None:
        """What `set_output` was last given, which scikit-learn has no way to ask.

        Returns
        -------
        str or None
        """
        return getattr(self, "_sklearn_output_config", {}).get("transform")

    def __getstate__(self) -> dict[str, Any]:
        return {name: moved(value, "cpu") for name, value in super().__getstate__().items()}

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given, pairwise = tags.input_tags, self.metric == PRECOMPUTED
        given.pairwise = given.positive_only = pairwise
        given.sparse = given.allow_nan = not pairwise
        tags.target_tags.multi_output = True
        tags.classifier_tags = ClassifierTags()  # read by scikit-learn wherever predict_proba is
        # Scorers take probabilities only from a classifier, and only a fit tells if this is one.
        target = self.fitted_.record.target if self.__sklearn_is_fitted__() else None
        if target is not None and target.classes is not None:
            tags.estimator_type = "classifier"
        return tags
