"""The result of fitting a mixture."""

from typing import Any, cast

import attrs
import numpy as np
from numpy.typing import NDArray

from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import ConjugateLikelihood, Likelihood
from randmeasure.likelihoods._data import as_observations
from randmeasure.models._predictive import log_predictive_density
from randmeasure.processes import PartitionProcess

_BY_VALUE = attrs.cmp_using(eq=np.array_equal)


@attrs.frozen(repr=False)
class MixtureFit:
    """Posterior draws of a mixture's partition, as returned by `Mixture.fit`.

    Attributes
    ----------
    process : PartitionProcess
        The prior on the partition.
    likelihood : Likelihood
        The likelihood with the values that were used, those set from the data included.
    data : ndarray of shape (n, d)
        A copy of the observations.
    labels : ndarray of shape (chains, draws, n)
        Each observation's cluster, numbered from 0 by first appearance within each draw.
    num_clusters : ndarray of shape (chains, draws)
        The number of clusters in each draw.

    Examples
    --------
    >>> model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.MultivariateNormal())
    >>> fit = model.fit(rm.datasets.old_faithful(), draws=200, chains=2, rng=0)
    >>> fit.labels.shape, fit.likelihood.covariance_dof
    ((2, 200, 272), 4.0)
    """

    process: PartitionProcess
    likelihood: Likelihood
    data: Floats = attrs.field(eq=_BY_VALUE, hash=False)
    labels: NDArray[np.int32] = attrs.field(eq=_BY_VALUE, hash=False)
    num_clusters: Ints = attrs.field(eq=_BY_VALUE, hash=False)
    _log_u: Floats = attrs.field(eq=_BY_VALUE, hash=False)

    def __repr__(self) -> str:
        chains, draws, n = self.labels.shape
        return (
            f"<MixtureFit of {self.process!r} and {self.likelihood!r}: n={n}, chains={chains}, "
            f"draws={draws}, {self.num_clusters.mean():.3g} clusters on average>"
        )

    def log_density(self, x: Any) -> Floats:
        """Log posterior predictive density of one more observation, which may open a new cluster.

        Parameters
        ----------
        x : array_like of shape (m,) or (m, d)
            The points. A number, or for d > 1 a vector of length d, is one point.

        Returns
        -------
        ndarray of shape (m,)
            Finite even far in the tails, where the density itself underflows, and −inf outside the support.

        Examples
        --------
        >>> likelihood = rm.likelihoods.NormalLocation(sd=1, prior_mean=0, prior_sd=1)
        >>> rm.Mixture(rm.DirichletProcess(1.0), likelihood).fit([0.0], rng=0).log_density(100).round(2)
        array([-2501.96])
        """
        n, d = self.data.shape
        points = as_observations([x] if np.isscalar(x) or getattr(x, "ndim", None) == 0 else x)
        if np.shape(x) == (d,):
            points = points.reshape(1, d)
        if points.shape[1] != d:
            raise ValueError(f"x must have shape (m, {d}), like the data that were fitted, got {np.shape(x)}")
        likelihood = cast(ConjugateLikelihood, self.likelihood)
        labels, num_clusters = self.labels.reshape(-1, n), self.num_clusters.ravel()
        return log_predictive_density(
            self.process, likelihood, self.data, labels, num_clusters, self._log_u.ravel(), points
        )

    def density(self, x: Any) -> Floats:
        """Posterior predictive density, one value a point: the exponential of `log_density`.

        Examples
        --------
        >>> fit = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal()).fit([1, 2, 9], rng=0)
        >>> grid = np.linspace(-200, 200, 2001)
        >>> round(float(np.trapezoid(fit.density(grid), grid)), 3)
        1.0
        """
        return np.exp(self.log_density(x))
