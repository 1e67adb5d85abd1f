import numpy as np
import pytest
from randmeasure._numerics.autocorrelation import effective_size
from scipy import signal, stats

from randmeasure._numerics.mirror import next_gamma
from tests.goodness import ALARM


@pytest.mark.parametrize("shape", [0.4, 2.0, 30.0])
def test_mirroring_keeps_the_gamma_law(shape):
    rng = np.random.default_rng(0)
    before = rng.gamma(shape, size=10_000)
    after = [next_gamma(shape, value, rng) for value in before]
    assert stats.kstest(after, stats.gamma(shape).cdf).pvalue > ALARM
    assert shape < 10 or np.corrcoef(before, after)[0, 1] < -0.5


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.9])
def test_effective_size_of_an_autoregression(correlation):
    draws = signal.lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(4, 50_000)))
    assert effective_size(draws) == pytest.approx(draws.size * (1 - correlation) / (1 + correlation), rel=0.1)


def test_chains_that_disagree_are_worth_little():
    assert effective_size(np.random.default_rng(0).normal(size=(4, 1000)) + 9 * np.arange(4)[:, None]) < 10
