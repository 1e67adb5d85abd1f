"""Penguins on three islands: a grouped mixture finds the species, and which islands share them."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy import stats

import randmeasure as rm

birds = rm.datasets.penguins()
x = np.column_stack([birds["bill_length_mm"], birds["flipper_length_mm"]])
model = rm.GroupedMixture(
    rm.HierarchicalDirichletProcess(top_concentration=1.0, group_concentration=1.0),
    rm.likelihoods.MultivariateNormal(),
    hyperpriors={"top_concentration": stats.gamma(2), "group_concentration": stats.gamma(2)},
)
fit = model.fit(x, groups=birds["island"], draws=1500, warmup=300, chains=2, rng=0)
print(fit.summary())
for cluster in range(fit.partition().max() + 1):  # the species were not given to the model
    names, counts = np.unique(birds["species"][fit.partition() == cluster], return_counts=True)
    print(f"cluster {cluster}:", dict(zip(names.tolist(), counts.tolist(), strict=True)))

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
rm.plot.group_densities(fit, column=0, ax=left).set_xlabel("bill length (mm)")
rm.plot.group_weights(fit, ax=right).set_ylabel("island")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/penguins.png", dpi=90)
