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
def test_one_move_keeps_the_law(log_weights, probabilities):
    """A chi-square test on independent moves, with false-alarm rate FALSE_ALARM."""
    rng, expected = np.random.default_rng(0), 10_000 * np.array(probabilities)
    starts = rng.choice(len(probabilities), size=10_000, p=probabilities)
    counts = np.bincount([choose(log_weights, start, rng) for start in starts], minlength=len(expected))
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > FALSE_ALARM


def test_two_equal_options_do_not_simply_alternate():
    rng = np.random.default_rng(0)
    assert {choose([0, 0], 0, rng) for _ in range(100)} == {0, 1}


@pytest.mark.parametrize("log_weights", [[-math.inf] * 3, [0, math.nan, 0], [math.nan, 0], [0, math.inf]])
def test_weights_that_are_no_distribution_give_no_choice(log_weights):
    assert choose(log_weights, 0, np.random.default_rng(0)) == NO_CHOICE
