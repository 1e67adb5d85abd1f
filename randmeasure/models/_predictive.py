"""The posterior predictive density of a conjugate mixture.

Averaged over the draws it is one long finite mixture, with a term for each cluster of each draw and one for
each draw's new cluster. The terms of many draws are pooled in one table, so that scoring is vectorized.
"""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from randmeasure._compiled import Compilable, bind
from randmeasure._numerics.elementary import exp_of_negative, padded
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import ConjugateLikelihood
from randmeasure.likelihoods._table import ClusterTable, scores_per_call
from randmeasure.processes import PartitionProcess
from randmeasure.samplers._priors import prior_for

_POOLED_SLOTS = 2048
_SCORES_PER_ADDITION = 5  # what adding a point to a cluster costs


def log_predictive_density(
    process: PartitionProcess,
    likelihood: ConjugateLikelihood,
    data: Floats,
    labels: NDArray[np.int32],
    num_clusters: Ints,
    log_u: Floats,
    x: Floats,
) -> Floats:
    """Log density at each row of `x`, averaged over the partitions `labels` of shape (draws, n)."""
    points, new_points = likelihood._points(data), likelihood._points(x)
    in_support = np.isfinite(new_points).all(axis=1)
    new_points = new_points[in_support]
    n, width = points.shape
    most_terms = int(num_clusters.max()) + 1
    prior, total = prior_for(process, n), 0.0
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
        pooled = _Pool(
            table, points, labels[pool] + offsets[:, None], sizes, np.zeros(terms.sum()), new_points, scratch, log_sums
        )
        bind(pooled.fill)()
        for offset, count, prior.log_u in zip(offsets, terms, log_u[pool], strict=True):
            pooled.log_weights[offset : offset + count] = prior.log_predictive(sizes[offset : offset + count - 1])
        total += np.exp(pooled.log_weights).sum()
        accumulate = bind(pooled.accumulate)
        for start in range(0, len(new_points), block):
            accumulate(start, min(start + block, len(new_points)))
    log_densities = np.full(len(x), -math.inf)
    log_densities[in_support] = log_sums - math.log(total)
    if np.isnan(log_densities).any():
        row = np.isnan(log_densities).argmax()
        raise FloatingPointError(f"the density of {likelihood!r} at row {row} of x, {x[row]}, is NaN")
    return log_densities


@attrs.frozen(eq=False)
class _Pool(Compilable):
    table: ClusterTable
    points: Floats
    slots: Ints
    sizes: Ints
    log_weights: Floats
    new_points: Floats
    terms: Floats
    log_sums: Floats

    def fill(self) -> None:
        for slot in range(len(self.sizes)):
            self.table.clear(slot)
        for i in range(len(self.points)):
            for draw in range(len(self.slots)):  # innermost, as updates of different draws do not wait for each other
                slot = self.slots[draw, i]
                self.table.add(slot, self.sizes[slot], self.points[i])
                self.sizes[slot] += 1

    def accumulate(self, start: int, stop: int) -> None:
        count, terms, log_sums = len(self.log_weights), self.terms, self.log_sums
        for i in range(start, stop):
            self.table.log_predictive(self.sizes, count, self.new_points[i], terms)
            top = max(log_sums[i], -1e308)  # finite, so that terms that are all −inf add up to 0
            for slot in range(count):
                terms[slot] += self.log_weights[slot]
                top = max(top, terms[slot])
            for slot in range(count):
                terms[slot] = exp_of_negative(terms[slot] - top)
            total = math.exp(log_sums[i] - top)
            for slot in range(count):
                total += terms[slot]
            log_sums[i] = top + np.log(total)
