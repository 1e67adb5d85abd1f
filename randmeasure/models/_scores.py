"""Each row's predictive density given all the others, from the draws of the whole fit.

1 / p(row | others) is the posterior mean of 1 / p(row | the others' partition and their clusters' parameters). The
term for a new cluster keeps that from being unbounded, as the harmonic mean of the density under G is.
"""

import math
from typing import Any

import numpy as np

from randmeasure._numerics.labels import batches
from randmeasure._numerics.logspace import log_sum
from randmeasure._types import Floats, Ints
from randmeasure.models._kernels import log_prior_predictive
from randmeasure.samplers._priors import prior_for


def _log_weights_without_one(draw: Any) -> Floats:
    """The predictive weights, a row for each cluster that has lost one item."""
    sizes, process = np.bincount(draw.labels), draw.process

    def weights(fewer: Ints) -> Floats:
        if not len(draw.sticks):
            return np.asarray((process.gibbs_form or process).log_predictive_weights(fewer))
        logs = prior_for(process, int(fewer.sum())).log_predictive(fewer, draw.sticks)
        return np.append(np.where(fewer > 0, logs[:-1], -np.inf), log_sum(logs[np.append(fewer == 0, True)]))

    return np.array([weights(fewer) for fewer in sizes - np.eye(len(sizes), dtype=np.int64)])


def log_alone(fit: Any, mixtures: list[Any], x: Floats) -> Floats:
    """Each row's density in a cluster of its own, on average over some draws: in closed form if there is one."""
    if fit.likelihood.is_conjugate:
        mixtures = mixtures[:: 1 + len(mixtures) // 50] if fit._likelihood_varies else mixtures[:1]
        logs = np.array([log_prior_predictive(mixture.draw.likelihood, x) for mixture in mixtures])
        return np.asarray(log_sum(logs, axis=0) - math.log(len(logs)))
    unseen = [mixture.kernels[mixture.occupied :] for mixture in mixtures]
    sums = np.array([log_sum(kernels.log_densities(x)) for kernels in unseen])
    return np.asarray(log_sum(sums, axis=0) - math.log(sum(map(len, unseen))))


def log_leave_one_out(fit: Any) -> Floats:
    """log p(row | the others) for each row of a `MixtureFit`."""
    weights, result = [_log_weights_without_one(mixture.draw) for mixture in fit._mixtures], np.empty(len(fit.data))
    for rows in batches(len(fit.data), 64):
        common, inverses = None if fit._likelihood_varies else log_alone(fit, fit._mixtures, fit.data[rows]), []
        for mixture, own in zip(fit._mixtures, weights, strict=True):
            alone = log_alone(fit, [mixture], fit.data[rows]) if common is None else common
            densities = np.column_stack([mixture.kernels[: mixture.occupied].log_densities(fit.data[rows]), alone])
            inverses.append(-log_sum(own[mixture.draw.labels[rows]] + densities))
        result[rows] = math.log(len(inverses)) - log_sum(np.array(inverses), axis=0)
    return result
