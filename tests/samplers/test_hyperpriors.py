import pickle

import numpy as np
import pytest
from scipy import special, stats

import randmeasure as rm
from randmeasure.likelihoods import DiagonalNormal, MultivariateNormal, Normal, NormalLocation, Product
from randmeasure.samplers import AuxiliaryGibbs, CollapsedGibbs, Slice, _hyperpriors
from tests.goodness import ALARM
from tests.mixtures import FlatSticks, Laplace

DP, NORMAL = rm.DirichletProcess(1.0), Normal(0, 0.3, 2, 0.4)
PLANE = [[0.0, 1.0], [2.0, 0.5]]


class Sticks(FlatSticks):
    def __init__(self, shape):
        self.shape = shape

    def stick_parameters(self, k):
        return self.shape, 2.0


CASES = {
    "concentration": (DP, NORMAL, {"concentration": stats.gamma(2)}),
    "jointly bounded": (
        rm.PitmanYorProcess(1, 0),
        NORMAL,
        {"concentration": stats.norm(0.3), "discount": stats.beta(2, 3)},
    ),
    "discrete": (rm.PitmanYorProcess(2, -1), NORMAL, {"concentration": stats.poisson(2, loc=1)}),
    "mass": (
        rm.NormalizedGeneralizedGamma(1, 0.3),
        NORMAL,
        {"mass": stats.lognorm(1), "discount": stats.Uniform(a=0, b=0.6)},
    ),
    "nested": (rm.NormalizedRandomMeasure(rm.GammaProcess(1.0)), NORMAL, {"crm.mass": stats.expon()}),
    "a user's": (Sticks(1.0), Laplace(1, 0, 2), {"shape": stats.uniform(0.5, 3), "likelihood.scale": stats.gamma(3)}),
    "normal": (
        DP,
        NORMAL,
        {
            "likelihood.prior_mean": stats.norm(),
            "likelihood.mean_precision": stats.gamma(2),
            "likelihood.variance_shape": stats.gamma(3, loc=1),
            "likelihood.variance_scale": stats.expon(),
        },
    ),
    "location": (
        DP,
        NormalLocation(1, 0, 2),
        {"likelihood.sd": stats.lognorm(0.5), "likelihood.prior_sd": stats.halfnorm(1)},
    ),
    "multivariate": (
        DP,
        MultivariateNormal(0, 0.3, 4, 1),
        {
            "likelihood.prior_mean": stats.multivariate_normal([0, 1]),
            "likelihood.covariance_scale": stats.wishart(4, np.eye(2)),
        },
    ),
    "degrees of freedom": (
        DP,
        MultivariateNormal(0, 0.3, 4, 1),
        {"likelihood.covariance_dof": stats.gamma(2, loc=2)},
    ),
    "each entry": (DP, DiagonalNormal(), {"likelihood.variance_scale": stats.gamma(2)}),
    "a part": (DP, Product([NORMAL, NORMAL]), {"likelihood.parts.1.prior_mean": stats.cauchy()}),
}


def geweke(process, likelihood, hyperpriors):
    x = PLANE if isinstance(likelihood, MultivariateNormal | DiagonalNormal | Product) else [0.0, 1.0]
    sampler = Slice() if isinstance(process, Sticks) else CollapsedGibbs()
    rm.testing.geweke_test(rm.Mixture(process, likelihood, hyperpriors), sampler, runs=200, x=x)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_update_passes_a_geweke_test(case):
    geweke(*case)


def test_that_test_catches_a_missing_jacobian(monkeypatch):
    value = _hyperpriors._Line.value
    monkeypatch.setattr(_hyperpriors._Line, "value", lambda line, z: (value(line, z)[0], 0 * z))
    with pytest.raises(AssertionError, match="standard errors"):
        geweke(*CASES["concentration"])


def assert_mean(draws, expected):
    assert stats.ttest_1samp(np.reshape(draws, (30, -1)).mean(axis=1), expected).pvalue > ALARM


def test_the_concentration_has_the_posterior_that_quadrature_gives():
    x, grid = [-1.0, -0.6, 3.0], np.linspace(0.01, 14, 140)
    logs = [rm.testing.exact_posterior(rm.Mixture(rm.DirichletProcess(a), NORMAL), x).log_evidence for a in grid]
    fit = rm.Mixture(DP, NORMAL, {"concentration": stats.gamma(2)}).fit(x, 3000, 20, 1, rng=0)
    assert_mean(fit.hyperparameters["concentration"], special.softmax(logs + stats.gamma(2).logpdf(grid)) @ grid)


def test_empty_atoms_do_not_feed_the_bases_hyperparameters():
    """With m ~ N(0, 1), atoms ~ N(m, 1) and occupied atoms 1 and 3, m ~ N(4/3, 1/3)."""
    model = rm.Mixture(rm.DirichletProcess(20.0), NormalLocation(1e-4, 0, 1), {"likelihood.prior_mean": stats.norm()})
    draws = model.fit([1, 3], 1500, 20, 1, AuxiliaryGibbs() + Slice(), rng=0).hyperparameters["likelihood.prior_mean"]
    assert_mean(draws, 4 / 3)
    assert_mean((draws - 4 / 3) ** 2, 1 / 3)


def test_degrees_of_freedom_stay_where_the_prior_is_proper():
    model = rm.Mixture(DP, MultivariateNormal(0, 0.3, 4, 1), {"likelihood.covariance_dof": stats.expon()})
    assert model.fit(PLANE, 100, 0, 1, CollapsedGibbs(), rng=0).hyperparameters["likelihood.covariance_dof"].min() > 1


def test_only_the_named_numbers_change():
    model = rm.Mixture(rm.PitmanYorProcess(2.0, 0.0), NORMAL, {"discount": stats.beta(2, 2)})
    fit = model.fit([0, 1, 5], 20, 0, 1, rng=0)
    assert {(draw.process.concentration, draw.likelihood) for draw in fit._draws()} == {(2.0, NORMAL)}
    assert len(np.unique(fit.hyperparameters["discount"])) > 15
    assert model == rm.Mixture(rm.PitmanYorProcess(2.0, 0.0), NORMAL, {"discount": stats.beta(2, 2)})
    assert pickle.loads(pickle.dumps(fit)) == fit


@pytest.mark.parametrize(
    ("hyperpriors", "message"),
    [
        ({"alpha": stats.gamma(2)}, r"names 'alpha', but .* has only \['concentration'"),
        ({"discount": stats.beta(1, 1)}, "names 'discount'"),
        ({"base": stats.norm()}, "must name numbers"),
        ({"concentration": 2.0}, "must be one SciPy distribution"),
        ({"concentration": stats.gamma}, "must be one SciPy distribution"),
        ({"concentration": stats.uniform(-2, 1)}, r"must have mass in \(0, inf\)"),
        ({"likelihood.prior_mean": stats.multivariate_normal([0, 0, 0])}, r"values of shape \(2,\)"),
        ({"likelihood.covariance_scale": stats.gamma(2)}, "law of matrices"),
        ([stats.gamma(2)], "must be a dict"),
    ],
)
def test_bad_hyperpriors_are_refused(hyperpriors, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rm.Mixture(DP, MultivariateNormal(), hyperpriors).fit(PLANE)
