"""Spoil 40 labels of handwritten digits (Alpaydin and Kaynak), and find them again."""

import numpy as np
from sklearn.datasets import load_digits

from gdmaps import GradientLayout, explain

X, truth = load_digits(return_X_y=True)
rng, y = np.random.default_rng(0), truth.copy()
spoilt = rng.choice(len(y), 40, replace=False)
y[spoilt] = (y[spoilt] + rng.integers(1, 10, 40)) % 10

doubts = explain.likely_mislabels(GradientLayout(random_state=0).fit(X, y), 40)
print(f"{np.isin(doubts.rows, spoilt).sum()} of the 40 most doubtful labels are spoilt ones")
print(doubts.estimate)
print(doubts.assign(truth=truth[doubts.rows]).head())
