"""Gibbs sampling of the partition, with the random measure and the clusters' parameters integrated out."""

import math
from typing import Self

import attrs
import numpy as np

from randmeasure._compiled import Compilable
from randmeasure._types import Floats
from randmeasure.likelihoods import ConjugateLikelihood
from randmeasure.samplers._choice import NO_CHOICE, metropolized_choice
from randmeasure.samplers._clusters import UNSEATED, Clusters
from randmeasure.samplers._seating import Seating
from randmeasure.samplers.base import Sampler
from randmeasure.samplers.chain import Chain


@attrs.frozen(eq=False)
class _Scan(Compilable):
    clusters: Clusters
    seating: Seating
    rng: np.random.Generator
    log_priors: Floats
    scores: Floats  # log predictive densities
    weights: Floats

    @classmethod
    def of(cls, chain: Chain) -> Self:
        return cls(chain.clusters, chain.seating, chain.rng, *np.zeros((3, len(chain.partition.sizes))))

    def run(self, start: int, stop: int) -> int:
        self.clusters.prepare(stop - start)
        for i in range(start, stop):
            if self.clusters.partition.is_full():
                return i
            if not self.reseat(i):
                return -1 - i
        return stop

    def reseat(self, i: int) -> bool:
        """Update the label of point i given all the others. False if its weights are not a distribution."""
        clusters, scores, partition = self.clusters, self.scores, self.clusters.partition
        table, sizes = clusters.table, partition.sizes
        point, own, count = clusters.points[i], partition.labels[i], partition.count[0]

        # The point stays in the table unless it moves, or cannot be subtracted from it accurately.
        table.log_predictive(sizes, count + 1, point, scores)
        sizes[own] -= 1
        is_alone = sizes[own] == 0
        scores[own] = scores[count] if is_alone else table.log_predictive_without(own, sizes[own], point)
        is_in_table = not math.isnan(scores[own])
        if not is_in_table:
            partition.labels[i] = UNSEATED
            clusters.rebuild(own, own + 1)
            table.log_predictive(sizes, count + 1, point, scores)

        options = count if is_alone else count + 1  # a point on its own is already in the new cluster
        log_new = self.seating.log_new[options - 1]
        for slot in range(options):
            self.log_priors[slot] = self.seating.log_join[sizes[slot]] if sizes[slot] else log_new
        chosen = metropolized_choice(self.log_priors, scores, self.weights, options, own, self.rng)
        if chosen == NO_CHOICE:
            return False
        sizes[own] += 1
        if chosen != own and not self.seating.accepts(
            sizes[own], sizes[chosen], sizes[own] - 1, sizes[chosen] + 1, self.rng
        ):
            chosen = own
        if chosen == own and is_in_table:
            return True
        sizes[own] -= 1
        if is_in_table and not is_alone:
            table.remove(own, sizes[own], point)
        clusters.seat(i, chosen)
        if sizes[own] == 0:
            clusters.close_gap(own)
        return True


@attrs.frozen
class CollapsedGibbs(Sampler):
    """Update each observation's label in turn, for any process with an EPPF and any conjugate likelihood.

    A label's conditional law is the process's seating weight times the cluster's predictive density. The
    update is Metropolized: it leaves that law invariant, and changes the label more often than a draw from
    it would. A sweep costs O(n K) predictive densities, and there is no cap on the number of clusters K.

    Examples
    --------
    >>> model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal())
    >>> model.fit([0.1, 0.2, 5.0], draws=10, sampler=rm.samplers.CollapsedGibbs(), rng=0).labels.shape
    (4, 10, 3)
    """

    def init(self, chain: Chain) -> None:
        if not isinstance(chain.likelihood, ConjugateLikelihood):
            raise TypeError(
                "CollapsedGibbs needs a ConjugateLikelihood, which defines statistics and log_marginal, "
                f"got {chain.likelihood!r}"
            )

    def step(self, chain: Chain) -> None:
        chain.run(_Scan, _Scan.of, len(chain.data))
