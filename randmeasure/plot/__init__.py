"""Plots, with matplotlib. Each takes ``ax=`` or makes a figure, and returns the Axes."""

from randmeasure.plot.comparisons import comparison
from randmeasure.plot.measures import cdf, histogram, spikes, sticks

__all__ = ["cdf", "comparison", "histogram", "spikes", "sticks"]
