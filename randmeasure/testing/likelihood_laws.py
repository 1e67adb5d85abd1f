"""What every likelihood obeys. Each law takes a likelihood with every argument given, and example data."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import integrate

from randmeasure._arguments import as_generator
from randmeasure._types import Floats, Seed
from randmeasure.likelihoods import ConjugateLikelihood, Likelihood
from randmeasure.models import Mixture
from randmeasure.processes import DirichletProcess
from randmeasure.samplers import CollapsedGibbs
from randmeasure.testing._assertions import assert_equal
from randmeasure.testing.checks import Check, run_checks
from randmeasure.testing.geweke import require_mean_zero

_DRAWS = 2000
_MOST_ROWS = 6


def _simulate(likelihood: Likelihood, parameters: Any, count: int, rng: Generator) -> Floats:
    return np.array([np.atleast_1d(likelihood.sample(parameters, rng)) for _ in range(count)], dtype=float)


def statistics_are_of_one_row(likelihood: Any, x: Floats) -> None:
    """A row's statistics do not depend on the other rows."""
    for i, statistics in enumerate(likelihood._checked_statistics(x)):
        alone = likelihood._checked_statistics(x[i : i + 1])[0]
        if alone.shape != statistics.shape or not np.allclose(alone, statistics):
            raise AssertionError(f"row {x[i]} has statistics {alone} alone, and {statistics} among the others")


def _total_over_integers(density: Callable[[float], float], x: Floats) -> float:
    low, high = int(x.min()), int(x.max())
    total, reach = sum(map(density, range(low, high + 1))), 0
    while reach < 2**14:
        steps = range(reach + 1, 2 * reach + 33)
        more, reach = sum(density(low - step) + density(high + step) for step in steps), steps[-1]
        total += more
        if more < 1e-7 or total > 2:
            break
    return total


def _total_over_line(density: Callable[[float], float], x: Floats) -> float:
    """By pieces, with breaks at the data, at widening distances from them, and where supports often end."""
    reach = (np.ptp(x) or 1.0) * 4.0 ** np.arange(-2, 8)
    edges = np.unique(np.concatenate([[-np.inf, 0, 1, np.inf], x.ravel(), x.min() - reach, x.max() + reach]))
    return float(sum(integrate.quad(density, *ends, full_output=True)[0] for ends in itertools.pairwise(edges)))


def predictive_is_a_density(likelihood: Any, x: Floats) -> None:
    """Given a few rows of a cluster, the ratio of marginals sums or integrates to 1 over the next."""

    def density(seen: Floats, log_seen: float, value: float) -> float:
        return math.exp(min(likelihood.log_evidence(np.append(seen, value)) - log_seen, 700))

    is_whole = (x == np.round(x)).all() and np.ptp(x) < 2**14
    for seen in (x[:0], x[:1], x[:3]):
        routes = [_total_over_integers] * int(is_whole) + [_total_over_line]
        totals = []
        for route in routes:
            totals.append(route(functools.partial(density, seen, likelihood.log_evidence(seen)), x))
            if abs(totals[-1] - 1) < 1e-3:
                break
        else:
            raise AssertionError(f"after the observations {seen[:, 0].tolist()} its total is {totals[0]:.6g}, not 1")


def sampler_sees_the_marginal(likelihood: Any, x: Floats) -> None:
    """The compiled predictive density, which samplers use, is the ratio of marginals that Python computes."""
    for n in range(1, len(x) + 1):
        fit = Mixture(DirichletProcess(1.0), likelihood).fit(x[:n], 1, 0, 1, CollapsedGibbs(), init=1, rng=0)
        blocks = [x[:n][fit.labels[0, 0] == label] for label in range(fit.num_clusters[0, 0] + 1)]
        ratios = [likelihood.log_evidence([*block, x[-1]]) - likelihood.log_evidence(block) for block in blocks]
        log_weights = np.log([max(len(block), 1) / (n + 1) for block in blocks])
        assert_equal(np.exp(fit.log_density(x[-1:])[0] - np.logaddexp.reduce(log_weights + ratios)), 1.0, rtol=1e-7)


def marginal_matches_draws(likelihood: Any, rng: Seed) -> None:
    """The marginal tells pairs drawn from one cluster from pairs drawn from two, with calibrated odds.

    If L is the log odds against the law that a pair came from, E[h(L) / (1 + exp(−L))] = 0 for any odd h.
    """
    generator, log_odds = as_generator(rng), []
    for _ in range(_DRAWS // 2):
        first, second = (_simulate(likelihood, likelihood.sample_prior(generator), 2, generator) for _ in range(2))
        for sign, pair in ((1, first), (-1, np.array([first[0], second[0]])), (-1, np.array([first[1], second[1]]))):
            apart = likelihood.log_evidence(pair[:1]) + likelihood.log_evidence(pair[1:])
            log_odds.append(sign * (apart - likelihood.log_evidence(pair)))
    together, apart, also_apart = np.reshape(log_odds, (-1, 3)).T
    with np.errstate(over="ignore"):
        terms = [np.tanh(odds) / (1 + np.exp(-odds)) for odds in (together, apart, also_apart)]
        errors = [1 / (1 + np.exp(-odds)) for odds in (together, apart, also_apart)]
    samples = {
        "the calibration of its odds": terms[0] + (terms[1] + terms[2]) / 2,
        "the balance of its errors": errors[0] - (errors[1] + errors[2]) / 2,
    }
    require_mean_zero(samples, "for pairs of observations, {name} is off by {score} standard errors")


def likelihood_checks(likelihood: Likelihood, x: Any = None, rng: Seed = 0) -> list[Check]:
    """The checks that `check_likelihood` runs, for use as pytest parameters.

    Examples
    --------
    >>> rm.testing.likelihood_checks(rm.likelihoods.Normal(), [0.5, 1.2, 4.0])[:2]
    [statistics_are_of_one_row, predictive_is_a_density]
    """
    can_draw = likelihood._defines("sample_prior") and likelihood._defines("sample")
    if x is None:
        if not can_draw:
            raise TypeError(f"x must be a few example observations, as {likelihood!r} has no sample_prior and sample")
        generator = as_generator(rng)
        x = _simulate(likelihood, likelihood.sample_prior(generator), _MOST_ROWS, generator)
    likelihood, data = Mixture(DirichletProcess(1.0), likelihood)._read(x)
    data, is_conjugate = data[:_MOST_ROWS], isinstance(likelihood, ConjugateLikelihood)
    laws: list[tuple[bool, Any, Any]] = [
        (is_conjugate, statistics_are_of_one_row, data),
        (is_conjugate and data.shape[1] == 1, predictive_is_a_density, data),
        (is_conjugate, sampler_sees_the_marginal, data),
        (is_conjugate and can_draw, marginal_matches_draws, rng),
    ]
    return [Check(law.__name__, functools.partial(law, likelihood, case)) for applies, law, case in laws if applies]


def check_likelihood(likelihood: Likelihood, x: Any = None, rng: Seed = 0) -> None:
    """Raise AssertionError, naming the law and the smallest failing case, if the likelihood's methods disagree.

    The more methods it defines, the more is checked. With several columns, define `sample_prior` and `sample`:
    otherwise nothing holds `log_marginal` to being a density.

    Parameters
    ----------
    likelihood : Likelihood
    x : array_like, optional
        A few example observations. They are needed unless the likelihood can draw its own.
    rng : int or Generator

    Examples
    --------
    >>> rm.testing.check_likelihood(rm.likelihoods.Normal(), [0.5, 1.2, 4.0])
    """
    run_checks(likelihood, likelihood_checks(likelihood, x, rng))
