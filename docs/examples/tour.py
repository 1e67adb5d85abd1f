"""A tour: compare the representations of two priors, fit the galaxy velocities, and save the figures."""

from pathlib import Path

from matplotlib import pyplot
from scipy import stats

import randmeasure as rm

folder = Path("figures")
folder.mkdir(exist_ok=True)

dp = rm.DirichletProcess(concentration=5.0, base=stats.norm())
py = rm.PitmanYorProcess(concentration=1.0, discount=0.5, base=stats.norm())
for name, process in {"dirichlet": dp, "pitman_yor": py}.items():
    report = rm.compare(process, draws=2000, rng=0)
    print(report, end="\n\n")
    report.plot().figure.savefig(folder / f"compare_{name}.png")

measure = dp.sample_measure(rng=1)
figure, axes = pyplot.subplots(2, 2, figsize=(10, 6.5), layout="constrained")
rm.plot.sticks(measure, ax=axes[0, 0]).set_title("DP(5): the first sticks")
rm.plot.spikes(measure, ax=axes[0, 1]).set_title("DP(5): the draw")
rm.plot.cdf(measure, ax=axes[1, 0]).set_title("DP(5): its cdf")
concentrated = rm.DirichletProcess(1e5, stats.norm()).sample_measure(rng=0)
rm.plot.histogram(concentrated, ax=axes[1, 1]).set_title("DP(100,000): a draw follows the base")
figure.savefig(folder / "measures.png")

velocities = rm.datasets.galaxies() / 1000
fit = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal()).fit(velocities, rng=0)
print(fit)
figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
rm.plot.spikes(measure, ax=left).set_title("A draw of a Dirichlet process")
rm.plot.density(fit, ax=right).set(title="A mixture fitted to 82 galaxies", xlabel="velocity (1,000 km/s)")
figure.savefig(folder / "galaxies.png")
print(f"The figures are in {folder.resolve()}")
