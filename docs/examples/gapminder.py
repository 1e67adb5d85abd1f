"""Countries through time: a tenth of Gapminder is hidden, and filled in three ways.

The runs are short. `python benchmarks/latent_features.py gapminder` makes them at the default length.
"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy import stats

import randmeasure as rm

RUN, NAMES = {"draws": 100, "warmup": 250, "chains": 1, "rng": 0}, ["life expectancy", "log population", "log GDP"]

data = rm.datasets.gapminder()
years, whole = data["year"], np.stack([data["life_expectancy"], np.log(data["population"]), np.log(data["gdp"])], -1)
hidden = np.random.default_rng(0).random(whole.shape) < 0.1
x = np.where(hidden, np.nan, whole)  # (years, countries, indicators)
centre, spread = np.nanmean(x, axis=(0, 1)), np.nanstd(x, axis=(0, 1))
x, whole = (x - centre) / spread, (whole - centre) / spread

dibp = rm.DependentIndianBuffetProcess(3.0, item=rm.covariances.Exponential(1.0, length_scale=100.0))
model = rm.LatentFeatureModel(dibp, hyperpriors={"item.length_scale": stats.loguniform(5, 5000)})
fit = model.fit(x, times=years, **RUN)
pooled = rm.LatentFeatureModel(rm.IndianBuffetProcess(3.0)).fit(x.reshape(-1, 3), **RUN)

filled = {
    "dependent buffet": fit.impute(),
    "one buffet, rows pooled": pooled.impute().reshape(x.shape),
    "linear interpolation": np.apply_along_axis(lambda y: np.interp(years, years[y == y], y[y == y]), 0, x),
}
errors = {name: np.sqrt(np.mean((values - whole)[hidden] ** 2)) for name, values in filled.items()}
for name, error in errors.items():
    print(f"{name:24} RMS error {error:.3f}")
assert errors["dependent buffet"] < errors["one buffet, rows pooled"] / 2
print("The five commonest features have prevalences", fit.prevalence()[:5].round(2))
print("and persist for five years with probabilities", fit.persistence(1952, 1957)[:5].round(2))

figure, axes = pyplot.subplots(2, 2, figsize=(10, 7), layout="constrained")
rm.plot.loadings(fit, ax=axes[0, 0]).set(title="Loadings", xticks=range(3), xticklabels=NAMES, xlabel="")
rm.plot.ownership_over_time(fit, ax=axes[0, 1]).set(title="All countries", xlabel="year")
korea, grid = data["country"].tolist().index("Korea, Rep."), np.arange(1952, 2023, 2.5)
rm.plot.ownership_over_time(fit, item=korea, ax=axes[1, 0]).set(title="South Korea", xlabel="year")
mean, low, high, truth = (
    each[:, korea, 0] * spread[0] + centre[0] for each in (fit.predict(grid), *fit.predict_band(grid), whole)
)
axes[1, 1].fill_between(grid, low, high, alpha=0.25, linewidth=0, label="90% predictive band")
axes[1, 1].plot(grid, mean, label="prediction")
axes[1, 1].plot(years, truth, "k.", label="data")
axes[1, 1].set(title="South Korea", xlabel="year", ylabel="life expectancy")
axes[1, 1].legend(frameon=False, loc="lower right")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/gapminder.png")
