"""Pictures of a fitted mixture."""

import numpy as np

from randmeasure.models import MixtureFit
from randmeasure.plot._axes import Axes, axes_or_new


def density(fit: MixtureFit, *, ax: Axes | None = None) -> Axes:
    """The predictive density: over a histogram of the data on the line, and as contours in the plane.

    Examples
    --------
    >>> model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal())
    >>> ax = rm.plot.density(model.fit(rm.datasets.galaxies(), draws=100, chains=1, rng=0))
    """
    data = fit.data
    if data.shape[1] > 2:
        raise ValueError(f"fit must be of one or two columns to be drawn, got {data.shape[1]}")
    low, high = np.nanmin(data, axis=0), np.nanmax(data, axis=0)
    margin = np.where(high > low, 0.15 * (high - low), 3.0)
    grids = np.linspace(low - margin, high + margin, 401 if data.shape[1] == 1 else 61).T
    ax = axes_or_new(ax)
    if data.shape[1] == 1:
        bins = int(np.clip(3 * np.sqrt(len(data)), 10, 100))
        ax.hist(data[:, 0], bins, density=True, color="0.85", label="data")
        ax.plot(grids[0], fit.density(grids[0]), color="C0", label="predictive density")
        ax.set(xlabel="value", ylabel="density")
        ax.legend()
        return ax
    x, y = np.meshgrid(*grids)
    ax.scatter(data[:, 0], data[:, 1], s=6, color="0.5", linewidths=0)
    ax.contour(x, y, fit.density(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape), levels=10)
    ax.set(xlabel="first column", ylabel="second column")
    return ax
