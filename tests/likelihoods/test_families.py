"""Each family against SciPy's densities, the checks of the testing kit, and a Geweke test of its updates."""

import math

import attrs
import numpy as np
import pytest
from scipy import integrate, stats

import randmeasure as rm
from randmeasure import likelihoods as each
from randmeasure.samplers import AuxiliaryGibbs, CollapsedGibbs, Slice, SplitMerge

RNG = np.random.default_rng(0)
REALS, SHARES, COUNTS = RNG.normal(size=(6, 5)), RNG.random((6, 2)), RNG.poisson(3, (6, 3))


def with_gaps(x):
    x[0, 0] = x[2, -1] = x[3] = np.nan
    return x


def censored(x):
    x[0] = np.floor(x[0]) + np.array([0, 1])
    x[1] = (1, np.inf) if x[1, 0] > 1 else x[1]
    x[2] = (-np.inf, 1) if x[2, 0] < 1 else x[2]
    return x


FAMILIES = {
    "normal": (each.Normal(), REALS[:, 0], None),
    "location": (each.NormalLocation(), REALS[:, 0], None),
    "bivariate": (each.MultivariateNormal(), REALS[:, :2], None),
    "wide, with gaps": (each.MultivariateNormal(0, 0.3, 8, 2.0), REALS, with_gaps),
    "diagonal, with gaps": (each.DiagonalNormal(), REALS[:, :2], with_gaps),
    "poisson": (each.Poisson(), COUNTS[:, 0], None),
    "binomial": (each.Binomial(), np.sort(COUNTS[:, :2]), None),
    "bernoulli, with gaps": (each.Bernoulli(), COUNTS[:, :2] > 2, with_gaps),
    "categorical": (each.Categorical(), list("abcabb"), None),
    "multinomial": (each.Multinomial(), COUNTS, None),
    "regression": (each.LinearRegression(response=1), REALS[:, :3], None),
    "student": (each.StudentT(), REALS[:, 0], None),
    "beta": (each.Beta(), SHARES[:, 0], None),
    "weibull": (each.Weibull(), SHARES[:, 0], None),
    "censored normal": (each.Censored(each.Normal()), np.sort(REALS[:, :2]), censored),
    "censored weibull": (each.Censored(each.Weibull()), np.sort(2 * SHARES), censored),
    "mixed, with gaps": (
        each.Product({(0, 1): each.MultivariateNormal(), 2: each.StudentT()}),
        REALS[:, :3],
        with_gaps,
    ),
}
each_family = pytest.mark.parametrize(("likelihood", "x", "observe"), FAMILIES.values(), ids=FAMILIES)


@each_family
def test_each_family_passes_the_checks_and_a_geweke_test(likelihood, x, observe):
    rm.testing.check_likelihood(likelihood, x)
    sampler = AuxiliaryGibbs() + Slice(2) + (CollapsedGibbs() + SplitMerge() if likelihood.is_conjugate else Slice())
    rm.testing.geweke_test(
        rm.Mixture(rm.PitmanYorProcess(0.7, 0.2), likelihood), sampler, runs=300, x=x, observe=observe
    )


def regression_evidence(x):
    design = np.column_stack([np.ones(len(x)), (x[:, [0, 2]] - [0.1, 0.2]) / [2, 3]])
    shape = np.eye(len(x)) + design @ np.diag(1 / np.array([0.3, 0.6, 0.6])) @ design.T
    return stats.multivariate_t.logpdf(x[:, 1], np.full(len(x), 0.5), 0.7 / 2.5 * shape, df=5)


@pytest.mark.parametrize(
    ("likelihood", "x", "expected"),
    [
        (each.Poisson(2.5, 0.5), [3, 1], stats.nbinom.logpmf([3, 1], [2.5, 5.5], [1 / 3, 0.6]).sum()),
        (each.Binomial(7, 2, 3), [3, 1], stats.betabinom.logpmf([3, 1], 7, [2, 5], [3, 7]).sum()),
        (each.Binomial(0, 2, 3), [[3, 4], [1, 9]], stats.betabinom.logpmf([3, 1], [4, 9], [2, 5], [3, 4]).sum()),
        (each.Bernoulli(2, 3), [[1, 0], [1, np.nan]], math.log(2 / 5 * 3 / 6 * 3 / 5)),
        (each.Categorical(["x", "y", "z"], [1, 2, 3]), ["z", "x", "z"], math.log(3 / 6 * 1 / 7 * 4 / 8)),
        (each.Multinomial([1, 2, 3]), [[2, 0, 3]], stats.dirichlet_multinomial.logpmf([2, 0, 3], [1, 2, 3], 5)),
        (each.DiagonalNormal([0, 1], 1, 2, [1, 4]), [[3, 5]], stats.t.logpdf([3, 5], 4, [0, 1], [1, 2]).sum()),
        (
            each.LinearRegression(1, 0.5, 0.3, 0.6, 2.5, 0.7, [0.1, 0.2], [2, 3]),
            REALS[:, :3],
            regression_evidence(REALS),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_evidence_matches_scipy(likelihood, x, expected):
    assert likelihood.log_evidence(x) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("likelihood", "parameters", "law"),
    [
        (each.StudentT(dof=3), [0.2, 4.0], stats.t(3, 0.2, 2)),
        (each.Beta(), np.log([2 / 3, 5]), stats.beta(2, 3)),
        (each.Weibull(), np.log([1.7, 2]), stats.weibull_min(1.7, scale=2)),
    ],
)
def test_densities_match_scipy(likelihood, parameters, law):
    assert [likelihood.log_density([x], parameters) for x in (0.3, -1)] == pytest.approx(law.logpdf([0.3, -1]))


@pytest.mark.parametrize(
    ("likelihood", "parameters", "law"),
    [
        (each.Normal(), [0.2, 4.0], stats.norm(0.2, 2)),
        (each.Weibull(), np.log([1.7, 2]), stats.weibull_min(1.7, scale=2)),
    ],
)
def test_censored_rows_have_the_probability_of_their_interval(likelihood, parameters, law):
    def log_density(low, high):
        return each.Censored(likelihood).log_density(np.array([low, high]), np.array(parameters))

    assert log_density(0.5, 0.5) == pytest.approx(law.logpdf(0.5))
    assert log_density(-np.inf, 1e-30) == pytest.approx(law.logcdf(1e-30))
    assert log_density(90, np.inf) == pytest.approx(law.logsf(90), rel=1e-12)
    for low, high in ((0.1, 3), (20, 21)):
        assert log_density(low, high) == pytest.approx(math.log(integrate.quad(law.pdf, low, high, epsabs=0)[0]))


def test_a_subclass_that_changes_the_marginal_is_obeyed():
    @attrs.frozen
    class NoInformation(each.Normal):
        def log_marginal(self, size, sums):
            return -size * math.log(math.tau) / 2 - sums[1] / 2

    model = rm.Mixture(rm.DirichletProcess(1.0), NoInformation(prior_mean=0))
    fit = model.fit([-3, 0, 3], 5000, 0, 2, rng=0)
    prior = rm.testing.ExactPosterior(rm.testing.set_partitions(3), np.array([2, 1, 1, 1, 1]) / 6, 0.0)
    rm.testing.check_fit(fit, prior)
    assert fit.density([0.7]) == pytest.approx(stats.norm.pdf(0.7))
