"""The sampler against exact posteriors. Each seeded test has a false-alarm rate of about FALSE_ALARM."""

import numpy as np
import pytest
from scipy import stats

import randmeasure as rm
from randmeasure.likelihoods import ConjugateLikelihood, MultivariateNormal, Normal, NormalLocation
from tests.mixtures import (
    FALSE_ALARM,
    Blend,
    FlatSticks,
    GeneralizedDirichlet,
    Gnedin,
    Poisson,
    assert_exact_posterior,
)

# Neal (2000): nine points, and their posterior at concentration 1 computed with mpmath.
NEAL = np.array([-1.48, -1.40, -1.16, -1.08, -1.02, 0.14, 0.51, 0.53, 0.78])
NEAL_LIKELIHOOD = NormalLocation(sd=0.1, prior_mean=0, prior_sd=1)
DP_PMF = [
    0, 0.0004377762, 0.0639202339, 0.4923127174, 0.3582142813, 0.0776194318, 0.007193246, 0.0002978165,
    4.4969e-06,
]  # fmt: skip
PY_PMF = [
    0, 1.83973e-05, 0.00624515, 0.0964242861, 0.2769038003, 0.3338597398, 0.2068924827, 0.0692062445,
    0.0104498992,
]  # fmt: skip
DP_COCLUSTERING = [
    0.8752528332, 0.2235403774, 0.1458268877, 0.1199165132, 0, 0, 0, 0, 0.2793317028, 0.1992065756,
    0.1707677499, 0, 0, 0, 0, 0.8300727142, 0.807560857, 0, 0, 0, 0, 0.8845382402, 0, 0, 0, 0, 0, 0, 0,
    0, 0.0618969477, 0.0526450084, 0.0047655827, 0.83265627, 0.6030029721, 0.6230974582,
]  # fmt: skip

DP = rm.DirichletProcess(1.0)
LINE = np.array([-1.0, -0.6, 0.3, 0.3, 2.0])
PLANE = np.array([[-1.0, -0.8], [-0.6, 0.1], [0.3, 0.3], [0.9, -0.7], [2.0, 1.5]])
NORMAL = Normal(0.2, 0.3, 2.0, 0.4)


def many_chains(process, likelihood, x, draws=4000, **options):
    return rm.Mixture(process, likelihood).fit(x, draws=draws, warmup=50, chains=30, rng=0, **options)


@pytest.mark.parametrize(
    ("discount", "pmf", "log_evidence"),
    [(0.0, DP_PMF, -13.196913931717308), (0.5, PY_PMF, -12.081780070299162)],
)
def test_neals_nine_points(discount, pmf, log_evidence):
    model = rm.Mixture(rm.PitmanYorProcess(1.0, discount), NEAL_LIKELIHOOD)
    exact = rm.testing.exact_posterior(model, NEAL)
    assert exact.log_evidence == pytest.approx(log_evidence, rel=1e-12)
    assert exact.num_clusters_pmf()[1:] == pytest.approx(pmf, abs=1e-9)
    if not discount:
        assert exact.coclustering()[np.triu_indices(9, 1)] == pytest.approx(DP_COCLUSTERING, abs=1e-9)
    rm.testing.check_fit(many_chains(model.process, NEAL_LIKELIHOOD, NEAL), exact)


@pytest.mark.parametrize("init", [None, 1, 3, [7, 7, 2]])
def test_three_points_from_any_start(init):
    assert_exact_posterior(many_chains(DP, NormalLocation(1, 0, 1), [-1, 0, 3], init=init))


@pytest.mark.parametrize(
    ("likelihood", "x"),
    [
        (NORMAL, LINE),
        (NormalLocation(0.7, 0.5, 1.6), LINE),
        (MultivariateNormal([0.2, 0], 0.3, 3.5, [[1, 0.4], [0.4, 0.7]]), PLANE),
        (MultivariateNormal(0, 0.5, 8, 5 * np.eye(6) + 1), np.random.default_rng(0).normal(size=(4, 6))),
        (Poisson(2.0, 0.5), [0, 1, 3, 3, 8]),
    ],
    ids=["normal", "location", "bivariate", "more columns than rows", "user"],
)
def test_each_likelihood(likelihood, x):
    fit = many_chains(rm.PitmanYorProcess(0.8, 0.3), likelihood, x)
    assert_exact_posterior(fit)


@pytest.mark.parametrize(("concentration", "discount"), [(1.5, -0.5), (-0.6, 0.9)])
def test_unusual_pitman_yor_parameters(concentration, discount):
    fit = many_chains(rm.PitmanYorProcess(concentration, discount), NORMAL, LINE)
    assert_exact_posterior(fit)


@pytest.mark.parametrize(
    ("process", "draws"),
    [
        (rm.NormalizedGeneralizedGamma(1.5, 0.3), 2000),
        (rm.NormalizedStable(0.5), 2000),
        (rm.NormalizedInverseGaussian(0.5), 2000),
        (rm.MixtureOfFiniteMixtures(stats.poisson(2, loc=1)), 2000),
        (Gnedin(), 2000),
        (rm.NormalizedRandomMeasure(rm.GammaProcess(2.0)), 2000),
        (rm.NormalizedRandomMeasure(GeneralizedDirichlet()), 300),
        (Blend(), 2500),
    ],
    ids=repr,
)
def test_each_kind_of_process(process, draws):
    assert_exact_posterior(many_chains(process, NORMAL, LINE[:4], draws))


def test_sticks_alone_are_refused_with_the_sampler_to_use():
    with pytest.raises(TypeError, match=r"FlatSticks has no closed EPPF.*Slice"):
        many_chains(FlatSticks(), NORMAL, LINE, sampler=rm.samplers.CollapsedGibbs())


def test_two_points_with_even_odds_mix():
    fit = many_chains(DP, NormalLocation(sd=1, prior_mean=0, prior_sd=1e-100), [0, 0])
    assert_exact_posterior(fit)


@pytest.mark.parametrize(
    ("likelihood", "x"), [(NORMAL, [*LINE[:4], 1e10]), (Normal(0, 1, 0.01, 1e-9), [0.0, 1e-5, 3.0, 3.0, 1.0])]
)
def test_points_that_cannot_be_subtracted_from_their_cluster(likelihood, x):
    assert_exact_posterior(many_chains(DP, likelihood, x, init=1))


@pytest.mark.parametrize(("discount", "expected", "rounding"), [(0.0, 7.24, 0.01), (0.5, 17.0, 0.05)])
def test_galaxies(discount, expected, rounding):
    x = stats.zscore(rm.datasets.galaxies(), ddof=1)
    fit = many_chains(rm.PitmanYorProcess(1.0, discount), Normal(0, 0.1, 1.5, 0.125), x, draws=2000)
    means = fit.num_clusters.mean(axis=1)
    allowed = rounding + stats.t.isf(FALSE_ALARM / 2, len(means) - 1) * stats.sem(means)
    assert abs(means.mean() - expected) < allowed < 0.02 * expected


def test_storage_grows_to_300_groups():
    x = np.repeat(np.arange(300.0), 2)
    model = rm.Mixture(rm.DirichletProcess(1e-3), NormalLocation(sd=1e-9, prior_mean=150, prior_sd=100))
    fit = model.fit(x, draws=5, warmup=30, chains=1, init=1, rng=0)
    assert (fit.labels == x).all()


def test_growth_leaves_the_target_unchanged():
    """The data say nothing, so the count follows the prior, well past the first storage. A t test."""
    flat = NormalLocation(sd=1, prior_mean=0, prior_sd=1e-100)
    means = many_chains(rm.DirichletProcess(60.0), flat, np.zeros(80), 300, init=1).num_clusters.mean(axis=1)
    assert stats.ttest_1samp(means, sum(60 / (60 + i) for i in range(80))).pvalue > FALSE_ALARM


def test_an_observation_with_no_possible_cluster_is_an_error():
    model = rm.Mixture(DP, NormalLocation(sd=1e-100, prior_mean=0, prior_sd=1e-100))
    with pytest.raises(FloatingPointError, match="row 2 of x cannot be given a cluster"):
        model.fit([0, 0, 1e100], init=3, rng=0)


def test_a_likelihood_that_is_not_conjugate_is_refused():
    with pytest.raises(TypeError, match=f"needs a {ConjugateLikelihood.__name__}"):
        rm.Mixture(DP, rm.likelihoods.Likelihood()).fit(LINE)
