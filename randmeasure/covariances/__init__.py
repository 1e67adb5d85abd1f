"""Covariances of Gaussian processes over a covariate."""

from randmeasure.covariances.base import Covariance, Custom, White
from randmeasure.covariances.stationary import Exponential, Matern, SquaredExponential, Stationary

__all__ = ["Covariance", "Custom", "Exponential", "Matern", "SquaredExponential", "Stationary", "White"]
