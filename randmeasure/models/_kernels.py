"""Clusters with given parameters: their densities, their columns' laws, and draws of their parameters."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import attrs
import numpy as np
from numpy.random import Generator
from scipy import special, stats

from randmeasure import likelihoods
from randmeasure._compiled import Compilable, bind
from randmeasure._numerics.lanes import GROUP
from randmeasure._types import Bools, Floats, Ints
from randmeasure.likelihoods import Likelihood
from randmeasure.likelihoods._factors import FactorData, Factorization, cluster_sums
from randmeasure.likelihoods._table import Batch, FixedTable, link_table
from randmeasure.models._predictive import _observing, by_gaps

_STAND_INS = 64  # draws from a kernel whose law has no closed form here


@attrs.frozen(eq=False)
class _Scores(Compilable):
    table: Any
    scores: Floats
    out: Floats

    def fill(self) -> None:
        for slot in range(len(self.scores)):
            self.table.clear(slot)
        for first in range(0, len(self.out), GROUP):
            self.table.score(first, 0, self.out.shape[1], 1)
            for row in range(first, min(first + GROUP, len(self.out))):
                for slot in range(self.out.shape[1]):
                    self.out[row, slot] = self.scores[slot, row - first]


def log_prior_predictive(likelihood: Likelihood, x: Floats) -> Floats:
    """Under a conjugate likelihood, the density of each row's observed entries in a cluster of its own."""
    result = np.empty(len(x))
    for rows, kept in by_gaps(Factorization.of(likelihood, x), np.ones(len(x), dtype=bool)):
        table = Factorization.of(_observing(likelihood, kept), x[rows][:, kept]).table(GROUP)
        out = np.empty((rows.sum(), 1))
        bind(_Scores(link_table(table), table.batch.scores, out).fill)()
        result[rows] = out[:, 0]
    return result


def _by_pattern(parameters: Floats, x: Floats) -> Iterator[tuple[Bools, Bools, Floats, Floats]]:
    """For normal kernels, by pattern of gaps: the rows, the columns seen, L⁻¹ of their covariance, and L⁻¹(x − μ)."""
    d, is_seen = x.shape[1], ~np.isnan(x)
    for seen in is_seen[:1] if (is_seen == is_seen[:1]).all() else np.unique(is_seen, axis=0):
        rows, covariances = (is_seen == seen).all(axis=1), parameters[:, d:].reshape(-1, d, d)
        whitening = np.linalg.inv(np.linalg.cholesky(covariances[:, seen][:, :, seen]))
        yield rows, seen, whitening, whitening @ (x[rows][:, seen].T - parameters[:, :d][:, seen, None])


def _log_densities(factor: Likelihood, parameters: Floats, x: Floats) -> Floats:
    out = np.zeros((len(x), len(parameters)))
    if type(factor) is likelihoods.MultivariateNormal:  # the one kernel that integrates out part of a row
        for rows, seen, whitening, white in _by_pattern(parameters, x):
            log_peaks = (
                np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1) - seen.sum() * np.log(2 * np.pi) / 2
            )
            out[rows] = log_peaks - np.einsum("aim,aim->ma", white, white) / 2
        return out
    part = FactorData.of(factor, x, list(range(x.shape[1])))
    if part.is_observed.any():
        table = FixedTable(Batch.allocate(len(parameters)), factor, part.x, np.ascontiguousarray(parameters))
        bind(_Scores(link_table(table), table.batch.scores, out).fill)()
        out[~part.is_observed] = 0.0
    return out


def _normal_given_others(factor: Any, parameters: Floats, x: Floats, j: int) -> tuple[Any, ...]:
    d, (means, variances) = x.shape[1], np.empty((2, len(x), len(parameters)))
    with_others = parameters[:, d:].reshape(-1, d, d)[:, :, j]
    for rows, seen, whitening, white in _by_pattern(parameters, x):
        slopes = np.einsum("aij,aj->ai", whitening, with_others[:, seen])
        means[rows] = parameters[:, j] + np.einsum("ai,aim->ma", slopes, white)
        variances[rows] = with_others[:, j] - (slopes**2).sum(axis=1)
    return stats.norm, means, np.sqrt(np.maximum(variances, 1e-16 * with_others[:, j]))


def _response(factor: Any, parameters: Floats, x: Floats, j: int) -> tuple[Any, ...]:
    covariates = (np.delete(x, factor.response, axis=1) - factor.covariate_mean) / factor.covariate_sd
    return stats.norm, parameters[:, 0] + covariates @ parameters[:, 1:-1].T, np.sqrt(parameters[:, -1])


# A column's law in each cluster, given the rest of the row: a SciPy family, and its arguments by row and cluster.
_LAWS: dict[type, Callable[[Any, Floats, Floats, int], tuple[Any, ...]]] = {
    likelihoods.Normal: lambda f, p, x, j: (stats.norm, p[:, 0], np.sqrt(p[:, 1])),
    likelihoods.NormalLocation: lambda f, p, x, j: (stats.norm, p[:, 0], f.sd),
    likelihoods.MultivariateNormal: _normal_given_others,
    likelihoods.LinearRegression: _response,
    likelihoods.StudentT: lambda f, p, x, j: (stats.t, f.dof, p[:, 0], np.sqrt(p[:, 1])),
    likelihoods.Weibull: lambda f, p, x, j: (stats.weibull_min, np.exp(p[:, 0]), 0.0, np.exp(p[:, 1])),
    likelihoods.Beta: lambda f, p, x, j: (stats.beta, *(np.exp(p[:, 1]) * special.expit([p[:, 0], -p[:, 0]]))),
    likelihoods.Poisson: lambda f, p, x, j: (stats.poisson, p[:, 0]),
    likelihoods.Binomial: lambda f, p, x, j: (stats.binom, f.trials or x[:, -1:], p[:, 0]),
    likelihoods.Bernoulli: lambda f, p, x, j: (stats.bernoulli, p[:, 0]),
}


def given_columns(factor: Any, width: int) -> list[int]:
    """The columns that a factor takes as given, and has no law for."""
    if isinstance(factor, likelihoods.LinearRegression):
        return [j for j in range(width) if j != factor.response]
    if isinstance(factor, likelihoods.Multinomial):  # through their total
        return list(range(width))
    return [1] if isinstance(factor, likelihoods.Binomial) and not factor.trials else []


@attrs.frozen(eq=False)
class ColumnLaw:
    """One column's law in each cluster, for each of some rows. Results are of shape (rows, clusters)."""

    factor: Any
    parameters: Floats
    x: Floats
    j: int
    rng: Generator

    @functools.cached_property
    def _closed(self) -> tuple[Any, ...] | None:
        factor = self.factor.likelihood if isinstance(self.factor, likelihoods.Censored) else self.factor
        return _LAWS[type(factor)](factor, self.parameters, self.x, self.j) if type(factor) in _LAWS else None

    def _draw(self, clusters: Ints) -> Floats:
        return np.array([np.ravel(self.factor.sample(self.parameters[k], self.rng))[self.j] for k in clusters], float)

    def _stand_ins(self) -> Floats:
        return self._draw(np.tile(np.arange(len(self.parameters)), _STAND_INS)).reshape(_STAND_INS, -1)

    def mean(self) -> Floats:
        """The means, which broadcast to that shape."""
        if self._closed is None:
            return np.asarray(self._stand_ins().mean(axis=0))
        family, *arguments = self._closed
        with np.errstate(all="ignore"):  # SciPy also works out the higher moments
            return np.asarray(arguments[0] if family is stats.norm else family.mean(*arguments))

    def cdf(self, values: Floats) -> Floats:
        """At one value a row."""
        if self._closed is None:
            return np.asarray((self._stand_ins() <= values[:, None, None]).mean(axis=1))
        return np.asarray(self._closed[0].cdf(values[:, None], *self._closed[1:]))

    def sample(self, clusters: Ints) -> Floats:
        """One value a row, from its own cluster."""
        if self._closed is None:
            return self._draw(clusters)
        (family, *arguments), shape = self._closed, (len(self.x), len(self.parameters))
        own = (np.broadcast_to(argument, shape)[np.arange(len(clusters)), clusters] for argument in arguments)
        return np.asarray(family.ppf(1 - self.rng.random(len(clusters)), *own))


@attrs.frozen(eq=False)
class Kernels:
    """Some clusters: for each factor of a likelihood, its columns and a row of parameters a cluster."""

    factors: list[tuple[Any, list[int]]]
    parameters: list[Floats]

    @classmethod
    def from_posterior(cls, data: Factorization, labels: Ints, kept: Floats, rng: Generator) -> Self:
        """Conjugate factors draw theirs given the labels. The others' are `kept`, side by side."""
        count, parameters = int(labels.max()) + 1, []
        for factor, part, _, own in data._each(kept if data.num_parameters else None):
            pairs = zip(*cluster_sums(factor, part, labels, count), strict=True) if factor.is_conjugate else ()
            if factor.is_conjugate and not part.is_observed.any():
                pairs = [(0, 0 * factor._checked_statistics(part.x[:1])[0])] * count  # type: ignore[assignment]
            drawn = [factor.sample_posterior(size, sums, rng) for size, sums in pairs]
            parameters.append(np.array(drawn, dtype=np.float64) if factor.is_conjugate else own)
        return cls([(factor, part.places) for factor, part in zip(data.factors, data.data, strict=True)], parameters)

    @classmethod
    def from_prior(cls, data: Factorization, count: int, rng: Generator) -> Self:
        """So many new clusters."""
        parameters = []
        for factor, part in zip(data.factors, data.data, strict=True):
            draw = factor.sample_prior
            if factor.is_conjugate:
                draw = functools.partial(
                    factor.sample_posterior, 0, np.zeros(factor._checked_statistics(part.x[:1]).size)
                )
            parameters.append(np.array([draw(rng) for _ in range(max(count, 1))], dtype=np.float64)[:count])
        return cls([(factor, part.places) for factor, part in zip(data.factors, data.data, strict=True)], parameters)

    def __len__(self) -> int:
        return len(self.parameters[0])

    def __getitem__(self, clusters: Any) -> Self:
        return attrs.evolve(self, parameters=[own[clusters] for own in self.parameters])

    def __add__(self, other: Self) -> Self:
        return attrs.evolve(self, parameters=list(map(np.vstack, zip(self.parameters, other.parameters, strict=True))))

    @property
    def vectors(self) -> Floats:
        """Each cluster's parameters, with the factors' side by side."""
        return np.hstack(self.parameters)

    def log_densities(self, x: Floats) -> Floats:
        """Of the observed entries of rows that are in the support, of shape (rows, clusters)."""
        pairs = zip(self.factors, self.parameters, strict=True)
        return np.asarray(sum(_log_densities(factor, own, x[:, places]) for (factor, places), own in pairs))

    def column_law(self, column: int, x: Floats, rng: Generator) -> ColumnLaw:
        """The law of a column that is missing in these rows, given their other entries."""
        (factor, places), own = next(
            pair for pair in zip(self.factors, self.parameters, strict=True) if column in pair[0][1]
        )
        given = [places[j] for j in given_columns(factor, len(places))]
        if np.isnan(x[:, given]).any():
            raise ValueError(f"{type(factor).__name__} takes columns {given} as given, and has no law for them")
        return ColumnLaw(factor, own, x[:, places], places.index(column), rng)

    def sample(self, cluster: int, rng: Generator) -> Floats:
        """One row."""
        row = np.empty(sum(len(places) for _, places in self.factors))
        for (factor, places), own in zip(self.factors, self.parameters, strict=True):
            if given := [places[j] for j in given_columns(factor, len(places))]:
                raise ValueError(f"{type(factor).__name__} takes columns {given} as given, so it cannot draw a row")
            row[places] = factor.sample(own[cluster], rng)
        return row
