import math

import numpy as np
import pytest
from scipy import stats

from randmeasure.samplers._choice import NO_CHOICE, metropolized_choice
from tests.mixtures import FALSE_ALARM


def choose(log_weights, current, rng):
    scores = np.zeros(4)
    scores[: len(log_weights)] = log_weights
    return metropolized_choice(np.zeros(4), scores, np.zeros(4), len(log_weights), current, rng)


@pytest.mark.parametrize(
    ("log_weights", "probabilities"),
    [
        ([-2000, -2001], [1 / (1 + math.exp(-1)), 1 / (1 + math.e)]),
        ([math.log(5), -math.inf, math.log(4), 0], [0.5, 0, 0.4, 0.1]),
    ],
)
def test_moves_follow_the_reversible_kernel(log_weights, probabilities):
    """A chi-square test on independent moves from the stationary law, with false-alarm rate FALSE_ALARM."""
    rng, p = np.random.default_rng(0), np.array(probabilities)
    flow = np.outer(p, p) / np.maximum(np.maximum.outer(1 - p, 1 - p), 2 / 3)  # symmetric, so p is invariant
    expected = 10_000 * (flow + np.diag(p - flow.sum(axis=1)))
    counts = np.zeros_like(expected)
    for start in rng.choice(len(p), size=10_000, p=p):
        counts[start, choose(log_weights, start, rng)] += 1
    possible = expected > 1e-6
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], expected[possible]).pvalue > FALSE_ALARM


def test_two_equal_options_do_not_simply_alternate():
    rng = np.random.default_rng(0)
    assert {choose([0, 0], 0, rng) for _ in range(100)} == {0, 1}


@pytest.mark.parametrize("log_weights", [[-math.inf] * 3, [0, math.nan, 0], [math.nan, 0], [0, math.inf]])
def test_weights_that_are_no_distribution_give_no_choice(log_weights):
    assert choose(log_weights, 0, np.random.default_rng(0)) == NO_CHOICE
