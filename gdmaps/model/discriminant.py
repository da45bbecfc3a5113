"""A second opinion on a new batch's classes, from all the columns at once.

The field may rest on the few columns that sufficed for the fitted rows, and a batch that disturbs
one of them sways it. A linear discriminant in the input geometry rests on them all.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from gdmaps.compute.clusters import sum_by
from gdmaps.gradients.field import Field
from gdmaps.gradients.softmax import Softmax

DISCRIMINANT_ROWS, FEWEST_DISCRIMINATED = 8192, 40
SHRINKAGE = 0.1  # of the covariance within classes, towards a sphere
MOST_SAY = 0.4


@dataclass(frozen=True)
class Discriminant:
    """Its probabilities are softmax(points @ weights + bias), and count for the share `say`."""

    weights: np.ndarray
    bias: np.ndarray
    say: float

    @classmethod
    def of(cls, points: np.ndarray, field: Field) -> Discriminant | None:
        """From the distinct rows' points. Its say falls fast as its skill lags the field's."""
        rows = np.flatnonzero(field.labelled)[:DISCRIMINANT_ROWS]
        if not isinstance(field.link, Softmax) or len(rows) < FEWEST_DISCRIMINATED:
            return None
        x, truth = points[rows].astype(np.float64), field.link.decode(field.means[rows])
        y, held = truth.argmax(axis=1), np.arange(len(rows)) % 3 == 0
        guesses = cls._fitted(x[~held], y[~held], field.width).probabilities(x[held])
        errors = ((guesses - truth[held]) ** 2).sum(axis=1).mean()
        skill = max(0.0, 1 - float(errors / (truth.var(axis=0).sum() + 1e-30)))
        say = field.trust * MOST_SAY * min(1, skill / (field.skill + 1e-9)) ** 4
        return replace(cls._fitted(x, y, field.width), say=say)

    @classmethod
    def _fitted(cls, x: np.ndarray, y: np.ndarray, count: int) -> Discriminant:
        sizes = np.bincount(y, minlength=count)
        means = sum_by(y, x, count) / sizes.clip(1)[:, None]
        within = (x - means[y]).T @ (x - means[y]) / len(x)
        sphere = (within.diagonal().mean() + 1e-9 * x.var()) * np.eye(len(within))
        weights = np.linalg.solve((1 - SHRINKAGE) * within + SHRINKAGE * sphere, means.T)
        prior = np.where(sizes > 0, np.log(sizes.clip(1)), -np.inf)
        return cls(weights, prior - (means.T * weights).sum(axis=0) / 2, 1.0)

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """Its own."""
        return softmax(points @ self.weights + self.bias, axis=1)

    def beside(self, p: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The field's probabilities at these points, with its own mixed in."""
        return (1 - self.say) * p + self.say * self.probabilities(points)
