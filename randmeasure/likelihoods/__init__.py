"""Mixture kernels, each with the prior on its own parameters."""

from randmeasure.likelihoods.base import ConjugateLikelihood, Likelihood
from randmeasure.likelihoods.multivariate_normal import MultivariateNormal
from randmeasure.likelihoods.normal import Normal
from randmeasure.likelihoods.normal_location import NormalLocation

__all__ = ["ConjugateLikelihood", "Likelihood", "MultivariateNormal", "Normal", "NormalLocation"]
