"""What the diffusion map and the layout share: the graph, and the arguments that shape it."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from gdmaps.estimators.base import FieldEstimator
from gdmaps.estimators.learned import Learned
from gdmaps.gradients.wild import warn_of_wild
from gdmaps.inputs.batches import warn_of_nesting
from gdmaps.model.embeddings import Embedding
from gdmaps.model.fitted import FittedModel
from gdmaps.model.reading import Arguments
from gdmaps.model.settings import Settings
from gdmaps.model.stages import fit_model


class GraphEstimator(FieldEstimator):
    """A transformer that embeds the weighted neighbour graph."""

    fitted_: FittedModel[Embedding]

    affinity_matrix_ = Learned(lambda m: m.view.kernel.graph.between_input_rows())
    bandwidth_ = Learned(lambda m: m.view.kernel.bandwidth)

    @property
    def embedding_(self) -> Any:
        """The fitted rows' coordinates."""
        check_is_fitted(self)
        return self.fitted_.embedding

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        batch: Any = None,
        gradients: Any = None,
        neighbors: Any = None,
    ) -> Self:
        """Learn an embedding of X that follows y.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            NaN marks a missing entry.
        y : array of shape (n_samples,) or (n_samples, n_outputs), optional
            A missing value marks a row without a label.
        sample_weight : array of shape (n_samples,), optional
            Weights in the field, where whole numbers act as repeated rows do. A row of weight 0 is
            left out of the fit, then placed.
        groups : array of shape (n_samples,), optional
            Rows that share a source, such as a donor, and are left out together.
        batch : array of shape (n_samples,) or (n_samples, n_keys), optional
            Runs, sites or donors whose differences are not to shape the embedding. Each
            combination of several keys is a batch. If each has one value of y, they also serve as
            `groups` by default, and a warning says so.
        gradients : array of shape (n_samples, n_features) or (n_samples, n_outputs, n_features)
            Gradients to weigh the fitted rows' edges with, in place of the field's.
        neighbors : integer array of shape (n_samples, k), or sparse matrix of distances
            Each row's neighbours, nearest first, in place of the search.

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
        given = Arguments(X, y, sample_weight, groups, gradients, neighbors, batch)
        self.fitted_ = fit_model(given, Settings.of(vars(self)))
        warn_of_wild(self.fitted_.record.target, self.wild_rows_)
        warn_of_nesting(self.fitted_.record.batches, self.fitted_.predictable)
        return self
