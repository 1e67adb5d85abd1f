"""Plots, with matplotlib. Each takes ``ax=`` or makes a figure, and returns the Axes."""

from randmeasure.plot.comparisons import comparison
from randmeasure.plot.counts import count_laws, growth_curves, ranked_weights
from randmeasure.plot.fits import density
from randmeasure.plot.measures import cdf, histogram, spikes, sticks

__all__ = [
    "cdf",
    "comparison",
    "count_laws",
    "density",
    "growth_curves",
    "histogram",
    "ranked_weights",
    "spikes",
    "sticks",
]
