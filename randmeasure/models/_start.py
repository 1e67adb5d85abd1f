"""The partition that a chain starts from."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import spatial

from randmeasure._arguments import as_count, as_counts
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods._data import standardized
from randmeasure.processes import PartitionProcess
from randmeasure.samplers._priors import LatentPrior, prior_for

_MOST_DEFAULT_CLUSTERS = 20


def starting_labels(process: PartitionProcess, likelihood: Any, x: Floats, init: Any, rng: np.random.Generator) -> Ints:
    """Labels that use each of 0, ..., K − 1 and that the process allows."""
    n = len(x)
    candidates: Iterable[Ints]
    if init is None:
        # Moving one point at a time empties a cluster more easily than it splits one, so start with many.
        counts = range(min(math.ceil(math.sqrt(n)), _MOST_DEFAULT_CLUSTERS), 0, -1)
        candidates = (_around_random_rows(x, count, rng) for count in counts)
    elif np.ndim(init) == 0:
        count = as_count(init, "init", 1)
        if count > n:
            raise ValueError(f"init must be at most the number of observations, {n}, got {count}")
        candidates = [_around_random_rows(x, count, rng)]
    else:
        given = as_counts(init, "init")
        if given.shape != (n,):
            raise ValueError(f"init must be a number of clusters or {n} labels, got shape {given.shape}")
        candidates = [np.unique(given, return_inverse=True)[1]]
    for labels in candidates:
        if _is_possible(process, np.bincount(labels)):
            return labels
    raise ValueError(
        f"the starting partition, with block sizes {np.bincount(labels)}, is impossible under {process!r}. "
        "Pass a possible one as init."
    )


def _is_possible(process: PartitionProcess, sizes: Ints) -> bool:
    prior = prior_for(process, int(sizes.sum()))
    return isinstance(prior, LatentPrior) or prior.log_prob(sizes, np.arange(len(sizes))) > -math.inf


def _around_random_rows(x: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each row joins the nearest of `count` rows chosen at random, with the columns standardized."""
    points, rows = standardized(x), rng.choice(len(x), count, replace=False)
    labels: Ints = spatial.KDTree(points[rows]).query(points)[1].astype(np.int64)
    labels[rows] = np.arange(count)  # tied rows would otherwise leave a cluster empty
    return labels
