"""Give a linear classifier features that follow the target, refitted inside every fold."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gdmaps import GradientDiffusionMap

X, y = load_digits(return_X_y=True)
folds = StratifiedKFold(5, shuffle=True, random_state=0)
for step in (StandardScaler(), GradientDiffusionMap(random_state=0)):
    pipeline = make_pipeline(step, LogisticRegression(max_iter=500))
    error = 1 - cross_val_score(pipeline, X, y, cv=folds, error_score="raise").mean()
    print(f"{type(step).__name__}, then logistic regression: {error:.1%} error")
