"""What a likelihood defines, and what is derived from that."""

import abc
from typing import Any, Self

import attrs
import numpy as np

from randmeasure._compiled import Compilable
from randmeasure._types import Floats
from randmeasure.likelihoods._data import as_observations
from randmeasure.likelihoods._table import ClusterTable, SummedTable


class Likelihood(Compilable):
    """A mixture's kernel together with the prior on its parameters, which is the mixture's base measure.

    Subclasses are frozen attrs classes. To write one that can be fitted, subclass `ConjugateLikelihood`.

    Examples
    --------
    >>> isinstance(rm.likelihoods.Normal(), rm.likelihoods.Likelihood)
    True
    """

    __slots__ = ()

    def for_data(self, x: Floats) -> Self:
        """The likelihood with the arguments that were left out set from `x`, of shape (n, d).

        A fit calls it once. Override it to supply defaults, or to refuse data that do not suit.
        """
        return self

    def sample_prior(self, rng: np.random.Generator) -> Any:
        """One cluster's parameters, as a tuple or a vector of numbers."""
        raise NotImplementedError(f"{type(self).__name__} must define sample_prior")

    def sample(self, parameters: Floats, rng: np.random.Generator) -> Any:
        """One observation from the cluster with these parameters."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Likelihood, method)

    def _with_defaults(self, **defaults: Any) -> Self:
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return attrs.evolve(self, **missing)  # type: ignore[misc]


class ConjugateLikelihood(Likelihood, abc.ABC):
    """A likelihood whose parameters integrate out, leaving a function of sums over a cluster.

    Define `statistics` and `log_marginal`. The second is compiled into the sampler, so it should keep to
    arithmetic, `math` and the NumPy that Numba supports. Otherwise it runs interpreted, with a warning.

    Examples
    --------
    Waiting times with a Gamma(shape, rate) prior on each cluster's rate:

    >>> import attrs, math
    >>> @attrs.frozen
    ... class Exponential(rm.likelihoods.ConjugateLikelihood):
    ...     shape: float = rm.parameter(above=0)
    ...     rate: float = rm.parameter(above=0)
    ...
    ...     def statistics(self, x):
    ...         return np.where(x >= 0, x, np.nan)
    ...
    ...     def log_marginal(self, size, sums):
    ...         prior = self.shape * math.log(self.rate) - math.lgamma(self.shape)
    ...         shape = self.shape + size
    ...         return prior + math.lgamma(shape) - shape * math.log(self.rate + sums[0])
    >>> round(math.exp(Exponential(shape=1, rate=1).log_evidence([1.0])), 6)
    0.25
    """

    __slots__ = ()

    @abc.abstractmethod
    def statistics(self, x: Floats) -> Floats:
        """Additive sufficient statistics, of shape (n, s), for observations of shape (n, d).

        It runs as ordinary Python. A row that is not finite marks an observation outside the support.
        """

    @abc.abstractmethod
    def log_marginal(self, size: int, sums: Floats) -> float:
        """Log joint density of a cluster of `size` ≥ 1 observations whose statistics add up to `sums`."""

    def log_evidence(self, x: Any) -> float:
        """Log joint density of the observations `x` taken as one cluster.

        Arguments that were left out are set from `x`. To compare clusters, use ``fit.likelihood``.

        Examples
        --------
        >>> likelihood = rm.likelihoods.NormalLocation(sd=0.6, prior_mean=0, prior_sd=0.8)
        >>> bool(np.isclose(likelihood.log_evidence([0.3]), stats.norm.logpdf(0.3)))
        True
        """
        x = as_observations(x)
        if len(x) == 0:
            return 0.0
        likelihood = self.for_data(x)
        sums = likelihood._checked_statistics(x).sum(axis=0)
        return float(likelihood.log_marginal(len(x), sums)) if np.isfinite(sums).all() else -np.inf

    def _checked_statistics(self, x: Floats) -> Floats:
        name = type(self).__name__
        with np.errstate(all="ignore"):
            statistics = np.array(self.statistics(x), dtype=np.float64, order="C")
        if statistics.ndim != 2 or len(statistics) != len(x):
            raise ValueError(f"{name}.statistics must return shape ({len(x)}, s), got {statistics.shape}")
        return statistics

    # A likelihood with a closed-form predictive overrides the two methods below, as a pair. Its subclasses
    # inherit that closed form, whatever they do to `log_marginal`.

    def _points(self, x: Floats) -> Floats:
        """The observations in the form that this likelihood's table takes, not finite outside the support."""
        return self._checked_statistics(x)

    def _table(self, points: Floats, capacity: int) -> ClusterTable:
        """A table with `capacity` slots, not yet cleared, for clusters of these points."""
        # Compiled code does not check indices, so a wrong one has to show itself here.
        value = self.log_marginal(1, points[0].copy())
        if np.ndim(value) != 0 or value is None:
            raise TypeError(f"{type(self).__name__}.log_marginal must return one number, got {value!r}")
        width = points.shape[1]
        return SummedTable(self, np.empty((capacity, width)), np.empty(capacity), np.empty(width))
