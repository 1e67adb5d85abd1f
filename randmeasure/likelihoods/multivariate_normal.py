"""Multivariate normal clusters, each with its own mean and full covariance."""

import math
from typing import Any, Self

import attrs
import numpy as np
from scipy import special

from randmeasure._arguments import as_floats
from randmeasure._parameters import POSITIVE, REAL, parameter
from randmeasure._types import Floats
from randmeasure.likelihoods._data import centre_and_spread
from randmeasure.likelihoods._student import StudentTable
from randmeasure.likelihoods.base import ConjugateLikelihood

# Vectors and matrices are held as tuples, which are immutable, comparable and hashable.


def _as_mean(value: Any) -> Any:
    if value is None:
        return None
    mean = as_floats(value, "prior_mean")
    if mean.ndim == 0:
        return REAL.check(mean, "prior_mean")
    if mean.ndim != 1 or not np.isfinite(mean).all():
        raise ValueError(f"prior_mean must be a finite number or vector, got {mean}")
    return tuple(mean.tolist())


def _as_scale(value: Any) -> Any:
    if value is None:
        return None
    scale = as_floats(value, "covariance_scale")
    if scale.ndim == 0:
        return POSITIVE.check(scale, "covariance_scale")
    if scale.shape == (len(scale),) * 2 and np.isfinite(scale).all() and (np.diag(scale) > 0).all():
        root = np.sqrt(np.diag(scale))
        correlation = scale / np.outer(root, root)  # so that the columns' units do not matter to the check
        if np.allclose(correlation, correlation.T) and (np.linalg.eigvalsh(correlation) > 1e-15).all():
            return tuple(map(tuple, ((scale + scale.T) / 2).tolist()))
    raise ValueError(f"covariance_scale must be a positive number or a symmetric positive definite matrix, got {scale}")


@attrs.frozen
class MultivariateNormal(ConjugateLikelihood):
    """Clusters x ~ N(μ, Σ), each with its own mean and covariance.

    Σ ~ InvWishart(covariance_dof, covariance_scale) and μ ~ N(prior_mean, Σ / mean_precision).

    Parameters
    ----------
    prior_mean : float or array_like of shape (d,), optional
        By default the mean of each column.
    mean_precision : float, optional
        The weight of `prior_mean`, in observations. By default 0.1.
    covariance_dof : float, optional
        More than d − 1. By default d + 2.
    covariance_scale : float or array_like of shape (d, d), optional
        A number stands for that multiple of the identity. By default diagonal, ``covariance_dof / (4d + 8)``
        times each column's variance. At the default degrees of freedom, a cluster's expected variances are
        then a quarter of the data's.

    Examples
    --------
    >>> used = rm.likelihoods.MultivariateNormal().for_data(np.array([[0.0, 0.0], [4.0, 8.0]]))
    >>> used.prior_mean, used.covariance_dof, used.covariance_scale
    ((2.0, 4.0), 4.0, ((1.0, 0.0), (0.0, 4.0)))
    """

    prior_mean: Any = attrs.field(default=None, converter=_as_mean)
    mean_precision: float = parameter(above=0, default=0.1)
    covariance_dof: float = parameter(above=0, default=None)
    covariance_scale: Any = attrs.field(default=None, converter=_as_scale)

    def for_data(self, x: Floats) -> Self:
        d = x.shape[1]
        centre, spread = centre_and_spread(x)
        dof = self._with_defaults(covariance_dof=d + 2).covariance_dof
        if dof <= d - 1:
            raise ValueError(f"covariance_dof must be above {d - 1} for x with {d} columns, got {dof}")
        default_scale = np.diag(dof * spread**2 / (4 * d + 8))
        used = self._with_defaults(prior_mean=centre, covariance_dof=dof, covariance_scale=default_scale)
        mean, scale = np.array(used.prior_mean), np.array(used.covariance_scale)
        for name, value in (("prior_mean", mean), ("covariance_scale", scale)):
            if value.ndim and len(value) != d:
                raise ValueError(f"{name} has shape {value.shape}, but x has {d} columns")
        scale = scale if scale.ndim else scale * np.eye(d)
        return attrs.evolve(used, prior_mean=np.broadcast_to(mean, d), covariance_scale=scale)

    def statistics(self, x: Floats) -> Floats:
        points = self._points(x)
        return np.hstack([points, np.einsum("ni,nj->nij", points, points).reshape(len(x), -1)])

    def log_marginal(self, size: int, sums: Floats) -> float:
        prior_scale = np.array(self.covariance_scale)
        d = len(prior_scale)
        precision = self.mean_precision + size
        scale = prior_scale + sums[d:].reshape(d, d) - np.outer(sums[:d], sums[:d]) / precision

        def log_normalizer(dof: float, matrix: Floats) -> float:
            return float(special.multigammaln(dof / 2, d) - dof / 2 * np.linalg.slogdet(matrix)[1])

        prior = log_normalizer(self.covariance_dof, prior_scale)
        posterior = log_normalizer(self.covariance_dof + size, scale)
        return posterior - prior + d / 2 * (math.log(self.mean_precision / precision) - size * math.log(math.pi))

    def _points(self, x: Floats) -> Floats:
        return x - np.array(self.prior_mean, dtype=np.float64)

    def _table(self, points: Floats, capacity: int) -> StudentTable:
        scale = np.array(self.covariance_scale)
        return StudentTable.allocate(self.mean_precision, self.covariance_dof, scale, len(points), capacity)
