import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from randmeasure._numerics.stable import log_tilted_stable, log_zolotarev
from randmeasure._numerics.variates import draw_binomial, log_beta, log_gamma, multinomial
from tests.goodness import ALARM, chi_square, mean_test


def tilted_stable(discount, beta):
    return np.exp(log_tilted_stable(discount, np.full(100_000, np.log(beta)), np.random.default_rng(0)))


@pytest.mark.parametrize("beta", [0.05, 1.3, 1.4, 5, 1e3, 1e9])
def test_tilted_stable_at_one_half_is_inverse_gaussian(beta):
    draws = tilted_stable(0.5, beta)
    law = stats.invgauss(1 / beta, scale=beta**2 / 2) if beta < 1e6 else stats.norm(beta / 2, beta**0.5 / 2)
    assert stats.kstest(draws, law.cdf).pvalue > ALARM
    assert stats.kstest(tilted_stable(0.5, 1.05 * beta), law.cdf).pvalue < ALARM


@pytest.mark.parametrize(
    ("discount", "beta"), [(0.01, 1), (0.01, 50), (0.25, 2), (0.8, 0.5), (0.8, 30), (0.99, 3), (0.999, 500)]
)
def test_tilted_stable_has_its_laplace_transform(discount, beta):
    draws = tilted_stable(discount, beta)
    for s in np.array([0.3, 3]) / max(1, discount * beta):
        assert mean_test(np.exp(-s * draws), np.exp(-beta * ((1 + s) ** discount - 1))) > ALARM


@pytest.mark.parametrize("shape", [0.1, 3, 1e12])
def test_tilted_stable_at_a_tiny_discount_is_gamma(shape):
    assert stats.kstest(tilted_stable(1e-12, shape * 1e12), stats.gamma(shape).cdf).pvalue > ALARM


@pytest.mark.parametrize("discount", [1e-12, 0.3, 0.999])
@pytest.mark.parametrize("u", [1e-9, 0.009, 0.011, 1.0, 3.14])
def test_zolotarev_function_keeps_relative_accuracy(discount, u):
    with mp.workdps(80):
        s = mp.mpf(discount)
        exact = s * mp.log(mp.sinc(s * u)) + (1 - s) * mp.log(mp.sinc((1 - s) * u)) - mp.log(mp.sinc(u))
    assert log_zolotarev(u, discount) == pytest.approx(float(exact), rel=1e-10, abs=0)


@pytest.mark.parametrize("shape", [0.05, 1, 4])
def test_log_gamma(shape):
    draws = log_gamma(np.full(50_000, shape), np.random.default_rng(0))
    assert stats.kstest(draws, stats.loggamma(shape).cdf).pvalue > ALARM
    assert stats.kstest(draws, stats.loggamma(1.1 * shape).cdf).pvalue < ALARM


@pytest.mark.parametrize(("a", "b"), [(1, 0.01), (0.5, 0.02), (3, 2)])
def test_log_beta_keeps_the_remainder_when_v_rounds_to_one(a, b):
    log_v, log_rest = log_beta(a, b, 50_000, np.random.default_rng(0))
    assert np.isfinite(log_rest).all()
    np.testing.assert_allclose(np.exp(log_v) + np.exp(log_rest), 1)
    assert stats.kstest(np.exp(log_rest[:, 0]), stats.beta(b, a).cdf).pvalue > ALARM


def test_binomial_of_a_very_rare_event():
    rng = np.random.default_rng(0)
    draws = [draw_binomial(10**17, np.log(2e-17), -2e-17, rng) for _ in range(5000)]
    assert chi_square(draws, {(k,): stats.poisson.pmf(k, 2) for k in range(30)}) > ALARM


def test_multinomial_leaves_impossible_cells_empty():
    counts = multinomial(10**18, np.tile([0.1, 0.2, 0.7, 0.0], (200, 1)), np.random.default_rng(0))
    assert (counts.sum(axis=1) == 10**18).all()
    assert not counts[:, 3].any()
