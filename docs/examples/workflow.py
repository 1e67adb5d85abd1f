"""From a table with gaps to diagnostics, clusters, figures and a saved fit."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from scipy import stats

import randmeasure as rm

table = pd.DataFrame(rm.datasets.old_faithful(), columns=["duration", "wait"])
table = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)  # lose a twentieth of the entries

model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.MultivariateNormal(), {"concentration": stats.gamma(2)})
fit = model.fit(table, rng=0)
print(fit.summary(), fit.clusters(), sep="\n")
print(table.assign(cluster=fit.partition(), imputed_wait=fit.impute()[:, 1])[table["wait"].isna()].head())

Path("figures").mkdir(exist_ok=True)
figure, axes = pyplot.subplots(2, 3, figsize=(13, 7), layout="constrained")
for draw, ax in zip(
    [rm.plot.density, rm.plot.clusters, rm.plot.coclustering, rm.plot.cluster_count], axes.flat, strict=False
):
    draw(fit, ax=ax)
rm.plot.density(fit, "wait", ax=axes[1, 1])
rm.plot.traces(fit, "entropy", ax=axes[1, 2])
figure.savefig("figures/workflow.png")

fit.save("faithful.npz")
print(rm.load("faithful.npz").extend(draws=200))
