"""The posterior predictive density of a conjugate mixture.

Averaged over the draws it is one long finite mixture, with a term for each cluster of each draw and one for
each draw's new cluster. The terms of many draws are pooled in one table, so that scoring is vectorized.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from randmeasure._compile import specialize
from randmeasure._numerics.elementary import exp_of_negative, padded
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import ConjugateLikelihood
from randmeasure.likelihoods._table import ClusterTable, scores_per_call
from randmeasure.processes import PartitionProcess
from randmeasure.samplers._seating import Seating, marginal_seating

_POOLED_SLOTS = 2048
_SCORES_PER_ADDITION = 5  # what adding a point to a cluster costs


def log_predictive_density(
    process: PartitionProcess,
    likelihood: ConjugateLikelihood,
    data: Floats,
    labels: NDArray[np.int32],
    num_clusters: Ints,
    x: Floats,
) -> Floats:
    """Log density at each row of `x`, averaged over the partitions `labels` of shape (draws, n)."""
    points, new_points = likelihood._points(data), likelihood._points(x)
    in_support = np.isfinite(new_points).all(axis=1)
    new_points = new_points[in_support]
    n, width = points.shape
    most_terms = int(num_clusters.max()) + 1
    seating = marginal_seating(process, n + 1, most_terms)
    budget = scores_per_call(width)
    pooled_draws = max(1, min(_POOLED_SLOTS // most_terms, int(budget / (_SCORES_PER_ADDITION * n))))
    capacity = padded(pooled_draws * most_terms)
    table, scratch = likelihood._table(points, capacity), np.zeros(capacity)
    block = math.ceil(budget / capacity)

    log_sums = np.full(len(new_points), -math.inf)
    for first in range(0, len(labels), pooled_draws):
        pool = slice(first, first + pooled_draws)
        terms = num_clusters[pool] + 1
        offsets = np.cumsum(terms) - terms
        sizes = np.zeros(capacity, dtype=np.int64)
        _call(_fill, table, points, labels[pool] + offsets[:, None], sizes)
        log_weights = _log_weights(seating, sizes, offsets, terms) - math.log(len(labels))
        for start in range(0, len(new_points), block):
            rows = slice(start, start + block)
            _call(_accumulate, table, sizes, log_weights, new_points[rows], scratch, log_sums[rows])
    log_densities = np.full(len(x), -math.inf)
    log_densities[in_support] = log_sums
    if np.isnan(log_densities).any():
        row = np.isnan(log_densities).argmax()
        raise FloatingPointError(f"the density of {likelihood!r} at row {row} of x, {x[row]}, is NaN")
    return log_densities


def _call(function: Any, *arguments: Any) -> None:
    specialize(function, *arguments)(*arguments)


def _log_weights(seating: Seating, sizes: Ints, offsets: Ints, terms: Ints) -> Floats:
    """The log probability of each pooled term within its own draw."""
    by_draw = np.full((len(terms), terms.max()), -math.inf)
    for row, offset, count in zip(by_draw, offsets.tolist(), terms.tolist(), strict=True):
        seating.log_weights(sizes[offset:], count, row)
    normalized: Floats = special.log_softmax(by_draw, axis=1)
    return normalized[np.arange(terms.max()) < terms[:, None]]


def _fill(table: ClusterTable, points: Floats, slots: Ints, sizes: Ints) -> None:
    for slot in range(len(sizes)):
        table.clear(slot)
    for i in range(len(points)):
        point = points[i]
        for draw in range(len(slots)):  # innermost, as updates of different draws do not wait for each other
            slot = slots[draw, i]
            table.add(slot, sizes[slot], point)
            sizes[slot] += 1


def _accumulate(
    table: ClusterTable, sizes: Ints, log_weights: Floats, points: Floats, terms: Floats, log_sums: Floats
) -> None:
    count = len(log_weights)
    for i in range(len(points)):
        table.log_predictive(sizes, count, points[i], terms)
        top = max(log_sums[i], -1e308)  # finite, so that terms that are all −inf add up to 0
        for slot in range(count):
            terms[slot] += log_weights[slot]
            top = max(top, terms[slot])
        for slot in range(count):
            terms[slot] = exp_of_negative(terms[slot] - top)
        total = math.exp(log_sums[i] - top)
        for slot in range(count):
            total += terms[slot]
        log_sums[i] = top + np.log(total)
