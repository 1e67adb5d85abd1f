"""The sampler against exact posteriors. Each seeded test has a false-alarm rate of about FALSE_ALARM."""

import math
from functools import partial

import attrs
import numpy as np
import pytest
from scipy import stats

import randmeasure as rm
from randmeasure._compile import Compilable
from randmeasure.likelihoods import ConjugateLikelihood, MultivariateNormal, Normal, NormalLocation, _table
from randmeasure.samplers import collapsed_gibbs
from randmeasure.samplers.base import Trace
from tests.mixtures import (
    FALSE_ALARM,
    Blend,
    Poisson,
    assert_exact_posterior,
    assert_frequencies,
    enumerate_posterior,
    log_pitman_yor,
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


def pairs_together(labels):
    first, second = np.triu_indices(labels.shape[-1], 1)
    return labels[..., first] == labels[..., second]


def count_frequencies(fit):
    return (fit.num_clusters[..., None] == np.arange(1, len(fit.data) + 1)).mean(axis=1)


@pytest.mark.parametrize(
    ("discount", "pmf", "log_evidence"),
    [(0.0, DP_PMF, -13.196913931717308), (0.5, PY_PMF, -12.081780070299162)],
)
def test_neals_nine_points(discount, pmf, log_evidence):
    log_eppf = partial(log_pitman_yor, concentration=1.0, discount=discount)
    labelings, exact, found = enumerate_posterior(log_eppf, NEAL_LIKELIHOOD.log_evidence, NEAL)
    assert found == pytest.approx(log_evidence, rel=1e-12)
    coclustering = exact @ pairs_together(labelings) if discount else DP_COCLUSTERING

    fit = many_chains(rm.PitmanYorProcess(1.0, discount) if discount else DP, NEAL_LIKELIHOOD, NEAL)
    observed = np.hstack([count_frequencies(fit), pairs_together(fit.labels).mean(axis=1)])
    assert_frequencies(observed, [*pmf, *coclustering])


@pytest.mark.parametrize("init", [None, 1, 3, [7, 7, 2]])
def test_three_points_from_any_start(init):
    likelihood, x = NormalLocation(sd=1, prior_mean=0, prior_sd=1), np.array([-1.0, 0, 3])
    assert enumerate_posterior(DP.log_eppf, likelihood.log_evidence, x)[2] == pytest.approx(-6.932920)
    fit = many_chains(DP, likelihood, x, init=init)
    assert_frequencies(count_frequencies(fit), [0.120554, 0.564507, 0.314939])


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
    assert_exact_posterior(fit, partial(log_pitman_yor, concentration=0.8, discount=0.3))


@pytest.mark.parametrize(("concentration", "discount"), [(1.5, -0.5), (-0.6, 0.9)])
def test_unusual_pitman_yor_parameters(concentration, discount):
    fit = many_chains(rm.PitmanYorProcess(concentration, discount), NORMAL, LINE)
    assert_exact_posterior(fit, partial(log_pitman_yor, concentration=concentration, discount=discount))


def test_a_process_not_of_gibbs_type():
    fit = many_chains(Blend(), NormalLocation(0.7, 0.5, 1.6), LINE[:4], draws=400)
    assert_exact_posterior(fit, Blend().log_eppf)


def test_two_points_with_even_odds_mix():
    fit = many_chains(DP, NormalLocation(sd=1, prior_mean=0, prior_sd=1e-100), [0, 0])
    assert_frequencies(count_frequencies(fit), [0.5, 0.5])


@pytest.mark.parametrize(
    ("likelihood", "x"), [(NORMAL, [*LINE[:4], 1e10]), (Normal(0, 1, 0.01, 1e-9), [0.0, 1e-5, 3.0, 3.0, 1.0])]
)
def test_points_that_cannot_be_subtracted_from_their_cluster(likelihood, x):
    assert_exact_posterior(many_chains(DP, likelihood, x, init=1), DP.log_eppf)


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


def test_draws_do_not_depend_on_where_steps_end(monkeypatch):
    model, x = rm.Mixture(rm.PitmanYorProcess(5.0, 0.5), Normal()), rm.datasets.galaxies()
    whole = model.fit(x, draws=70, warmup=3, chains=1, init=1, rng=0)
    monkeypatch.setattr(_table, "_WORK_PER_CALL", 40_000)
    assert model.fit(x, draws=70, warmup=3, chains=1, init=1, rng=0) == whole


def assert_cache_matches_recomputation(likelihood, x, sweeps):
    sampler, rng = rm.samplers.CollapsedGibbs(), np.random.default_rng(0)
    state = sampler.init(DP, likelihood.for_data(x), x, np.zeros(len(x), dtype=np.int64))
    trace = Trace(sweeps - 1, np.empty((1, len(x)), np.int32), np.empty(1, np.int64))
    while state.sweeps < sweeps:
        state = sampler.step(state, trace, rng)
    clusters = state.chain.clusters
    cached, fresh = np.zeros((2, clusters.capacity()))
    clusters.table.log_predictive(clusters.sizes, clusters.count[0], clusters.points[-1], cached)
    clusters.rebuild(0, clusters.capacity())
    clusters.table.log_predictive(clusters.sizes, clusters.count[0], clusters.points[-1], fresh)
    np.testing.assert_allclose(cached, fresh, rtol=1e-10)


def test_cached_statistics_do_not_drift():
    x = 1e9 + np.random.default_rng(0).normal(size=(100, 2))
    assert_cache_matches_recomputation(MultivariateNormal(), x, 160 * collapsed_gibbs._REBUILD_EVERY)


@pytest.mark.parametrize(
    ("likelihood", "outlier"), [(NORMAL, 1e6), (NormalLocation(1, 0, 1e18), 1e17), (Poisson(1, 1e-12), 1e12)]
)
def test_an_outlier_leaves_no_trace_in_the_cluster_that_it_leaves(likelihood, outlier):
    assert_cache_matches_recomputation(likelihood, np.array([[outlier], *[[3.3]] * 20]), sweeps=1)


def test_a_seating_rule_with_a_latent_variable(monkeypatch):
    """A concentration of 0.2 or 5 with even odds, redrawn before each sweep."""

    @attrs.frozen(eq=False)
    class TwoConcentrations(Compilable):
        concentration: np.ndarray

        def log_weights(self, sizes, count, out):
            for block in range(count):
                out[block] = math.log(sizes[block] if sizes[block] else self.concentration[0])

        def refresh(self, sizes, count, rng):
            odds = 25.0**count * math.gamma(5) / math.gamma(10) * math.gamma(5.2) / math.gamma(0.2)
            self.concentration[0] = 5.0 if rng.random() < odds / (1 + odds) else 0.2

    monkeypatch.setattr(collapsed_gibbs, "marginal_seating", lambda *_: TwoConcentrations(np.ones(1)))
    fit = many_chains(DP, NormalLocation(0.7, 0.5, 1.6), LINE)
    assert_exact_posterior(fit, lambda sizes: np.logaddexp(*(log_pitman_yor(sizes, c, 0) for c in (0.2, 5))))


def test_an_observation_with_no_possible_cluster_is_an_error():
    model = rm.Mixture(DP, NormalLocation(sd=1e-100, prior_mean=0, prior_sd=1e-100))
    with pytest.raises(FloatingPointError, match="row 2 of x cannot be given a cluster"):
        model.fit([0, 0, 1e100], init=3, rng=0)


def test_a_likelihood_that_is_not_conjugate_is_refused():
    with pytest.raises(TypeError, match=f"needs a {ConjugateLikelihood.__name__}"):
        rm.Mixture(DP, rm.likelihoods.Likelihood()).fit(LINE)
