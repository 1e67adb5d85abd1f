"""Mixture kernels, each with the prior on its own parameters."""

from randmeasure.likelihoods.base import ConjugateLikelihood, Likelihood
from randmeasure.likelihoods.beta import Beta
from randmeasure.likelihoods.binomial import Bernoulli, Binomial
from randmeasure.likelihoods.categorical import Categorical
from randmeasure.likelihoods.censored import Censored
from randmeasure.likelihoods.diagonal_normal import DiagonalNormal
from randmeasure.likelihoods.multinomial import Multinomial
from randmeasure.likelihoods.multivariate_normal import MultivariateNormal
from randmeasure.likelihoods.normal import Normal
from randmeasure.likelihoods.normal_location import NormalLocation
from randmeasure.likelihoods.poisson import Poisson
from randmeasure.likelihoods.product import Product
from randmeasure.likelihoods.regression import LinearRegression
from randmeasure.likelihoods.student_t import StudentT
from randmeasure.likelihoods.weibull import Weibull

__all__ = [
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Censored",
    "ConjugateLikelihood",
    "DiagonalNormal",
    "Likelihood",
    "LinearRegression",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "NormalLocation",
    "Poisson",
    "Product",
    "StudentT",
    "Weibull",
]
