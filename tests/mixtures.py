"""Exact posteriors of small mixtures, by enumeration and SciPy's densities, and users' own model parts."""

import math

import attrs
import numpy as np
from scipy import special, stats

import randmeasure as rm
from randmeasure.likelihoods import ConjugateLikelihood, MultivariateNormal, Normal, NormalLocation

FALSE_ALARM = 1e-4


@attrs.frozen
class Poisson(ConjugateLikelihood):
    shape: float = rm.parameter(above=0)
    rate: float = rm.parameter(above=0)

    def statistics(self, x):
        return np.column_stack([x, special.gammaln(x + 1)])

    def log_marginal(self, size, sums):
        prior = self.log_normalizer(self.shape, self.rate)
        return self.log_normalizer(self.shape + sums[0], self.rate + size) - prior - sums[1]

    def log_normalizer(self, shape, rate):
        return math.lgamma(shape) - shape * math.log(rate)


@attrs.frozen
class Blend(rm.PartitionProcess):
    """An even mixture of two Pitman–Yor partitions with different discounts, which is not of Gibbs type."""

    def log_eppf(self, sizes):
        return np.logaddexp(log_pitman_yor(sizes, 0.2, 0.0), log_pitman_yor(sizes, 1.0, 0.7)) - math.log(2)


def log_pitman_yor(sizes, concentration, discount):
    sizes = [int(size) for size in sizes if size]
    factors = [concentration + k * discount for k in range(1, len(sizes))]
    factors += [i - discount for size in sizes for i in range(1, size)]
    factors += [1 / (concentration + i) for i in range(1, sum(sizes))]
    return sum(map(math.log, factors)) if min(factors, default=1) > 0 else -math.inf


def log_predictive(likelihood, seen, point):
    """SciPy's log density of a point, of shape (d,), given the rows `seen` of its cluster."""
    n, d = seen.shape
    if isinstance(likelihood, Poisson):
        rate = likelihood.rate + n
        return stats.nbinom.logpmf(point[0], likelihood.shape + seen.sum(), rate / (rate + 1))
    if isinstance(likelihood, NormalLocation):
        variance = 1 / (likelihood.prior_sd**-2 + n * likelihood.sd**-2)
        mean = variance * (likelihood.prior_mean / likelihood.prior_sd**2 + seen.sum() / likelihood.sd**2)
        return stats.norm.logpdf(point[0], mean, math.sqrt(variance + likelihood.sd**2))
    if isinstance(likelihood, Normal):
        dof, scale = 2 * likelihood.variance_shape, np.array([[2 * likelihood.variance_scale]])
    else:
        assert isinstance(likelihood, MultivariateNormal)
        dof, scale = likelihood.covariance_dof, np.array(likelihood.covariance_scale)
    weight, centre = likelihood.mean_precision, seen.sum(axis=0) / max(n, 1)
    gap = centre - likelihood.prior_mean
    scale = scale + (seen - centre).T @ (seen - centre) + weight * n / (weight + n) * np.outer(gap, gap)
    dof, mean = dof + n - d + 1, centre - weight / (weight + n) * gap
    return stats.multivariate_t.logpdf(point, mean, scale * (1 + 1 / (weight + n)) / dof, df=dof)


def log_joint(likelihood, block):
    return sum(log_predictive(likelihood, block[:i], block[i]) for i in range(len(block)))


def all_labelings(n):
    """Every partition of n items, as labels numbered by first appearance."""
    labelings = [(0,)]
    for _ in range(n - 1):
        labelings = [(*labels, label) for labels in labelings for label in range(max(labels) + 2)]
    return np.array(labelings)


def enumerate_posterior(log_eppf, log_block, x):
    """All labelings, their posterior probabilities, and the log evidence."""
    labelings, bits = all_labelings(len(x)), 1 << np.arange(len(x))
    by_subset = np.array([0.0] + [log_block(x[(subset & bits) > 0]) for subset in range(1, 2 ** len(x))])
    logs = sum(by_subset[(labelings == label) @ bits] for label in range(len(x)))
    logs += [log_eppf(np.bincount(labels)) for labels in labelings]
    return labelings, special.softmax(logs), special.logsumexp(logs)


def assert_frequencies(observed, expected):
    """Hold frequencies of shape (chains, events) to exact probabilities, by t tests across the chains.

    With Bonferroni's correction, a right sampler fails with probability about FALSE_ALARM. Events that are
    too rare or too common for a t test need only be within 0.003.
    """
    expected = np.asarray(expected)
    testable = (expected > 0.002) & (expected < 0.998)
    quantile = stats.t.isf(FALSE_ALARM / (2 * testable.sum()), len(observed) - 1)
    allowed = np.where(testable, quantile * stats.sem(observed), 0.003)
    assert allowed.max() < 0.04, "the chains are too noisy for this test to mean anything"
    np.testing.assert_array_less(np.abs(observed.mean(axis=0) - expected), allowed)


def assert_exact_posterior(fit, log_eppf):
    """Hold the frequency of every partition to its probability under SciPy's densities."""
    labelings, exact, _ = enumerate_posterior(log_eppf, lambda x: log_joint(fit.likelihood, x), fit.data)
    digits = len(fit.data) ** np.arange(len(fit.data))
    matches = (fit.labels @ digits)[..., None] == labelings @ digits
    assert matches[..., exact > 0].any(axis=-1).all(), "a draw is impossible or not numbered by appearance"
    assert_frequencies(matches.mean(axis=1), exact)
