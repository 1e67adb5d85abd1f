"""The move of one label, given its conditional law."""

import math

import numpy as np

from randmeasure._compile import inlined
from randmeasure._numerics.elementary import exp_of_negative, padded
from randmeasure._types import Floats

NO_CHOICE = -1


@inlined
def metropolized_choice(
    log_priors: Floats,
    log_likelihoods: Floats,
    weights: Floats,
    count: int,
    current: int,
    rng: np.random.Generator,
) -> int:
    """The next of `count` options. `weights` is scratch, and the arrays reach to ``padded(count)``.

    With probabilities p, it moves from i to j with probability p_j / max(1 − p_i, 1 − p_j, 2/3). The divisor
    is symmetric, so p is invariant, and at most 1, so it moves more often than a plain Gibbs draw. Without
    the 2/3, two equal options would alternate for ever, and a sweep could undo its own moves.

    Returns NO_CHOICE if the log weights are all −inf, or any is +inf or NaN.
    """
    top = -math.inf
    for option in range(count):
        top = max(top, log_priors[option] + log_likelihoods[option])
    for option in range(padded(count)):
        weights[option] = exp_of_negative(log_priors[option] + log_likelihoods[option] - top)
    own = weights[current]
    weights[current] = 0.0
    others = 0.0
    for option in range(count):
        others += weights[option]
    total = own + others
    if math.isnan(total):
        return NO_CHOICE

    # Propose one of the others by weight, and accept with probability others / divisor.
    uniform = rng.random()
    if uniform * max(own, 2 / 3 * total) >= others:  # rejected whichever it is
        return current
    target = rng.random() * others
    proposal, running = 0, 0.0
    for option in range(count - 1):
        running += weights[option]
        proposal += running <= target
    return proposal if uniform * (total - weights[proposal]) < others else current
