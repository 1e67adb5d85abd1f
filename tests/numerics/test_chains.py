import numpy as np
import pytest
from scipy import stats

from randmeasure._numerics.mirror import next_gamma
from tests.goodness import ALARM


@pytest.mark.parametrize("shape", [0.4, 2.0, 30.0])
def test_mirroring_keeps_the_gamma_law(shape):
    rng = np.random.default_rng(0)
    before = rng.gamma(shape, size=10_000)
    after = [next_gamma(shape, value, rng) for value in before]
    assert stats.kstest(after, stats.gamma(shape).cdf).pvalue > ALARM
    assert shape < 10 or np.corrcoef(before, after)[0, 1] < -0.5
