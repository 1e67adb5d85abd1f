"""Normal clusters on the line, each with its own mean and variance."""

import math
from typing import Self

import attrs
import numpy as np

from randmeasure._parameters import parameter
from randmeasure._types import Floats
from randmeasure.likelihoods._data import centre_and_spread, require_one_column
from randmeasure.likelihoods._student import StudentTable
from randmeasure.likelihoods.base import ConjugateLikelihood


@attrs.frozen
class Normal(ConjugateLikelihood):
    """x ~ N(μ, v), with v ~ InvGamma(variance_shape, variance_scale), μ ~ N(prior_mean, v / mean_precision).

    Parameters
    ----------
    prior_mean : float, optional
        By default the mean of the data.
    mean_precision : float, optional
        The weight of `prior_mean`, in observations. By default 0.1.
    variance_shape : float, optional
        By default 1.5.
    variance_scale : float, optional
        By default ``variance_shape / 12`` times the variance of the data. At the default shape, a cluster's
        expected variance is then a quarter of the data's.

    Examples
    --------
    >>> rm.likelihoods.Normal(mean_precision=1).for_data(np.array([[0.0], [8.0]]))
    Normal(prior_mean=4.0, mean_precision=1.0, variance_shape=1.5, variance_scale=2.0)
    """

    prior_mean: float = parameter(default=None)
    mean_precision: float = parameter(above=0, default=0.1)
    variance_shape: float = parameter(above=0, default=1.5)
    variance_scale: float = parameter(above=0, default=None)

    def for_data(self, x: Floats) -> Self:
        require_one_column(x, self)
        (centre,), (spread,) = centre_and_spread(x)
        return self._with_defaults(prior_mean=centre, variance_scale=self.variance_shape * spread**2 / 12)

    def statistics(self, x: Floats) -> Floats:
        return np.hstack([self._points(x), self._points(x) ** 2])

    def log_marginal(self, size: int, sums: Floats) -> float:
        precision = self.mean_precision + size
        shape = self.variance_shape + size / 2
        scale = self.variance_scale + (sums[1] - sums[0] ** 2 / precision) / 2
        prior = self.variance_shape * math.log(self.variance_scale) - math.lgamma(self.variance_shape)
        posterior = shape * math.log(scale) - math.lgamma(shape)
        return prior - posterior + (math.log(self.mean_precision / precision) - size * math.log(math.tau)) / 2

    def sample_prior(self, rng: np.random.Generator) -> tuple[float, float]:
        variance = self.variance_scale / rng.standard_gamma(self.variance_shape)
        return rng.normal(self.prior_mean, math.sqrt(variance / self.mean_precision)), variance

    def sample(self, parameters: Floats, rng: np.random.Generator) -> float:
        return float(rng.normal(parameters[0], math.sqrt(parameters[1])))

    def _points(self, x: Floats) -> Floats:
        return x - self.prior_mean

    def _table(self, points: Floats, capacity: int) -> StudentTable:
        # InvGamma(a, b) is the inverse Wishart of one dimension with 2a degrees of freedom and scale 2b.
        dof, scale = 2 * self.variance_shape, np.array([[2 * self.variance_scale]])
        return StudentTable.allocate(self.mean_precision, dof, scale, len(points), capacity)
