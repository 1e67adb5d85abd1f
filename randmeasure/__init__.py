"""Bayesian nonparametric priors through interchangeable representations."""

from randmeasure import datasets
from randmeasure._limits import LimitError, limits
from randmeasure._parameters import parameter

__all__ = ["LimitError", "datasets", "limits", "parameter"]
