"""A joint-distribution test of a mixture's sampler, in Geweke's manner.

Draw everything, data included, from the model. Sweeps of a right sampler leave that joint law as it was, and so does
drawing the data afresh. So no statistic of the state and the data may change in mean. Many short independent runs
take the place of one long one, which makes the test's level independent of how fast the sampler mixes.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

from randmeasure._arguments import as_count, as_generator
from randmeasure._types import Floats, Seed
from randmeasure.models import Mixture
from randmeasure.samplers import Chain, Sampler
from randmeasure.testing.exact_mixture import FALSE_ALARM

_ROUNDS, _SWEEPS = 2, 3


def _statistics(chain: Chain) -> dict[str, float]:
    sizes, together = chain.sizes, chain.labels[:, None] == chain.labels
    ranks = stats.rankdata(chain.data, axis=0)
    gaps = np.abs(ranks[:, None] - ranks).sum(axis=-1)
    return {
        "the number of clusters": len(sizes),
        "the largest size": sizes.max(),
        "the size of the first row's cluster": together[0].sum(),
        "the size of the last row's cluster": together[-1].sum(),
        "the spread within clusters": (together * (gaps - gaps.mean())).sum(),
    }


def _changes(model: Mixture, sampler: Sampler, n: int, rng: Generator) -> dict[str, float]:
    likelihood, labels = model.likelihood, model.process.sample_partition(n, rng=rng)
    changes: dict[str, float] = {}
    for _ in range(_ROUNDS):
        parameters = [likelihood.sample_prior(rng) for _ in range(labels.max() + 1)]
        x = np.array([np.atleast_1d(likelihood.sample(parameters[label], rng)) for label in labels], dtype=float)
        chain = Chain(model.process, likelihood, x, labels, rng)
        sampler.init(chain)
        before = _statistics(chain)
        for _ in range(_SWEEPS):
            sampler.step(chain)
            chain.finish_sweep()
        for name, value in _statistics(chain).items():
            changes[name] = changes.get(name, 0.0) + value - before[name]
        labels = chain.labels
    return changes


def require_mean_zero(samples: dict[str, Any], message: str) -> None:
    """Test that each sample of independent, bounded values has mean 0. `message` takes its name and its z score."""
    for name, sample in samples.items():
        values: Floats = np.asarray(sample, dtype=float)
        # Dividing by the root of the sum of squares keeps the level when few values differ from 0.
        score = values.sum() / np.sqrt((values**2).sum() + 1e-18)
        if not 2 * stats.norm.sf(abs(score)) > FALSE_ALARM / len(samples):
            raise AssertionError(message.format(name=name, score=f"{score:+.1f}"))


def geweke_test(model: Mixture, sampler: Sampler, n: int = 5, runs: int = 1000, rng: Seed = 0) -> None:
    """Raise AssertionError if `sampler` does not preserve the joint law of the model's state and its data.

    It needs no exact posterior. A right sampler fails about once in 100,000 times.

    Parameters
    ----------
    model : Mixture
        Its likelihood must have every argument given, and define `sample_prior` and `sample`.
    sampler : Sampler
    n, runs : int
        The observations in a run, and the number of independent runs.
    rng : int or Generator

    Examples
    --------
    >>> model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal(0, 0.3, 2, 0.4))
    >>> rm.testing.geweke_test(model, rm.samplers.CollapsedGibbs(), runs=100)
    """
    n, runs, generator = as_count(n, "n", 1), as_count(runs, "runs", 30), as_generator(rng)
    changes = [_changes(model, sampler, n, generator) for _ in range(runs)]
    samples = {name: [run[name] for run in changes] for name in changes[0]}
    require_mean_zero(samples, f"with {n} observations, sweeps move {{name}} by {{score}} standard errors")
