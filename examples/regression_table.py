"""Explain how diabetes progressed in 442 patients (Efron, Hastie, Johnstone and Tibshirani)."""

from pathlib import Path

from sklearn.datasets import load_diabetes

from gdmaps import GradientLayout, explain, plot

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = GradientLayout(random_state=0).fit(X, y)
print(explain.quality(model, X, permutations=19))

for name, rows in {"everyone": X, "BMI over 30": X[X.bmi > 30]}.items():
    shares = explain.importances(model, rows).top(3)
    print(f"{name}:", ", ".join(f"{column} {share:.0%}" for column, share in shares.items()))
print(explain.segments(model))
print(explain.reasons(model, X[:3]))

Path("out").mkdir(exist_ok=True)
plot.overview(model, X).savefig("out/regression_table.png")
explain.report(model, X, title="Progression of diabetes").save("out/regression_table.html")
