"""A plain map of a Swiss roll runs along the roll. A supervised one runs along the target."""

from pathlib import Path

import matplotlib.pyplot as plt
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

from gdmaps import GradientDiffusionMap, plot

X, along = make_swiss_roll(5000, random_state=0)
across = X[:, 1]

figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, supervision in zip(axes, (0, 1), strict=True):
    model = GradientDiffusionMap(2, supervision=supervision, random_state=0).fit(X, across)
    plot.embedding(model, across, ax=ax).set_title(f"supervision={supervision}")
    follows = [abs(spearmanr(model.embedding_[:, 0], t).statistic) for t in (along, across)]
    print(f"supervision={supervision}: the first coordinate's rank correlation is")
    print(f"  {follows[0]:.2f} along the roll and {follows[1]:.2f} across it")

Path("out").mkdir(exist_ok=True)
figure.savefig("out/swiss_roll.png")
