"""Normal clusters on the line that share one known standard deviation."""

import math
from typing import Self

import attrs
import numpy as np

from randmeasure._parameters import parameter
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods._data import centre_and_spread, require_one_column
from randmeasure.likelihoods._table import LEAST_REMAINDER, ClusterTable
from randmeasure.likelihoods.base import ConjugateLikelihood


@attrs.frozen
class NormalLocation(ConjugateLikelihood):
    """x ~ N(μ, sd²), with μ ~ N(prior_mean, prior_sd²).

    Parameters
    ----------
    sd : float, optional
        By default a quarter of the standard deviation of the data.
    prior_mean : float, optional
        By default the mean of the data.
    prior_sd : float, optional
        By default the standard deviation of the data.

    Examples
    --------
    >>> rm.likelihoods.NormalLocation(sd=0.5).for_data(np.array([[0.0], [8.0]]))
    NormalLocation(sd=0.5, prior_mean=4.0, prior_sd=4.0)
    """

    sd: float = parameter(above=0, default=None)
    prior_mean: float = parameter(default=None)
    prior_sd: float = parameter(above=0, default=None)

    def for_data(self, x: Floats) -> Self:
        require_one_column(x, self)
        (centre,), (spread,) = centre_and_spread(x)
        return self._with_defaults(sd=spread / 4, prior_mean=centre, prior_sd=spread)

    def statistics(self, x: Floats) -> Floats:
        return np.hstack([self._points(x), self._points(x) ** 2])

    def log_marginal(self, size: int, sums: Floats) -> float:
        weight = (self.sd / self.prior_sd) ** 2
        squares: float = sums[1] - sums[0] ** 2 / (weight + size)
        return -(squares + math.log1p(size / weight) + size * math.log(math.tau)) / 2 - size * math.log(self.sd)

    def _points(self, x: Floats) -> Floats:
        return (x - self.prior_mean) / self.sd

    def _table(self, points: Floats, capacity: int) -> ClusterTable:
        mean_variances = 1 / ((self.sd / self.prior_sd) ** 2 + np.arange(len(points) + 1))
        log_peaks = -(np.log1p(mean_variances) + math.log(math.tau)) / 2 - math.log(self.sd)
        return _LocationTable(mean_variances, 0.5 / (1 + mean_variances), log_peaks, np.empty(capacity))


@attrs.frozen(eq=False)
class _LocationTable(ClusterTable):
    """In units of sd from the prior mean, the predictive is N(v Σx, 1 + v), where v is the variance of μ."""

    mean_variances: Floats  # v; this and the next two are by size
    half_precisions: Floats
    log_peaks: Floats
    sums: Floats

    def clear(self, slot: int) -> None:
        self.sums[slot] = 0.0

    def add(self, slot: int, size: int, point: Floats) -> None:
        self.sums[slot] += point[0]

    def remove(self, slot: int, size: int, point: Floats) -> None:
        self.sums[slot] -= point[0]

    def log_predictive(self, sizes: Ints, count: int, point: Floats, out: Floats) -> None:
        for slot in range(count):
            out[slot] = self._log_density(sizes[slot], self.sums[slot], point[0])

    def log_predictive_without(self, slot: int, size: int, point: Floats) -> float:
        rest = self.sums[slot] - point[0]
        if abs(rest) < LEAST_REMAINDER * abs(point[0]):
            return math.nan
        return self._log_density(size, rest, point[0])

    def _log_density(self, size: int, total: float, value: float) -> float:
        deviation = value - self.mean_variances[size] * total
        return float(self.log_peaks[size] - self.half_precisions[size] * deviation**2)
