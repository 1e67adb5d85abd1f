"""Gibbs sampling of the partition, with the random measure and the clusters' parameters integrated out."""

import math
from typing import Any, Self

import attrs
import numpy as np

from randmeasure._compile import Compilable, built_in, interpreted, specialize
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import ConjugateLikelihood, Likelihood
from randmeasure.likelihoods._table import scores_per_call
from randmeasure.processes import PartitionProcess
from randmeasure.samplers._choice import NO_CHOICE, metropolized_choice
from randmeasure.samplers._clusters import UNSEATED, Clusters
from randmeasure.samplers._seating import Seating, marginal_seating
from randmeasure.samplers.base import Sampler, Trace

_REBUILD_EVERY = 64  # sweeps


@built_in
@attrs.frozen(eq=False)
class _Chain(Compilable):
    """The part of the state that compiled code works on."""

    clusters: Clusters
    seating: Seating
    log_priors: Floats
    scores: Floats  # log predictive densities
    weights: Floats

    @classmethod
    def allocate(cls, clusters: Clusters, seating: Seating) -> Self:
        return cls(clusters, seating, *np.zeros((3, clusters.capacity())))

    def run(self, start: int, stop: int, is_stale: bool, trace: Trace, rng: np.random.Generator) -> int:
        """Make visits `start` to `stop`, n to a sweep. Returns the one reached, which is earlier if stuck."""
        clusters, n = self.clusters, len(self.clusters.labels)
        sweep, i = divmod(start, n)
        for visit in range(start, stop):
            if is_stale or (i == 0 and sweep % _REBUILD_EVERY == 0):
                clusters.rebuild(0, clusters.capacity())
                is_stale = False
            if clusters.is_full():
                return visit
            if i == 0:
                self.seating.refresh(clusters.sizes, clusters.count[0], rng)
            if not self.reseat(i, rng):
                return visit
            i += 1
            if i == n:
                trace.record(sweep, clusters.labels, clusters.count[0])
                sweep, i = sweep + 1, 0
        return stop

    def reseat(self, i: int, rng: np.random.Generator) -> bool:
        """Update the label of point i given all the others. False if its weights are not a distribution."""
        clusters, scores = self.clusters, self.scores
        table, sizes = clusters.table, clusters.sizes
        point, own, count = clusters.points[i], clusters.labels[i], clusters.count[0]

        # The point stays in the table unless it moves, or cannot be subtracted from it accurately.
        table.log_predictive(sizes, count + 1, point, scores)
        sizes[own] -= 1
        is_alone = sizes[own] == 0
        scores[own] = scores[count] if is_alone else table.log_predictive_without(own, sizes[own], point)
        is_in_table = not math.isnan(scores[own])
        if not is_in_table:
            self.score_by_rebuilding(i)

        options = count if is_alone else count + 1  # a point on its own is already in the new cluster
        self.seating.log_weights(sizes, options, self.log_priors)
        chosen = metropolized_choice(self.log_priors, scores, self.weights, options, own, rng)
        if chosen == NO_CHOICE:
            return False

        if chosen == own and is_in_table:
            sizes[own] += 1
            return True
        if is_in_table and not is_alone:
            table.remove(own, sizes[own], point)
        clusters.seat(i, chosen)
        if sizes[own] == 0:
            clusters.close_gap(own)
        return True

    def score_by_rebuilding(self, i: int) -> None:
        """Take point i out by computing its cluster afresh from the other points, and score it again."""
        clusters, own = self.clusters, self.clusters.labels[i]
        clusters.labels[i] = UNSEATED
        clusters.rebuild(own, own + 1)
        clusters.table.log_predictive(clusters.sizes, clusters.count[0] + 1, clusters.points[i], self.scores)


def _run(chain: _Chain, start: int, stop: int, is_stale: bool, trace: Trace, rng: np.random.Generator) -> int:
    return chain.run(start, stop, is_stale, trace, rng)


@attrs.frozen(eq=False)
class _State:
    likelihood: ConjugateLikelihood
    chain: _Chain
    visits: int
    is_stale: bool  # the table is newly allocated

    @property
    def sweeps(self) -> int:
        return self.visits // len(self.chain.clusters.labels)


@attrs.frozen
class CollapsedGibbs(Sampler[_State]):
    """Update each observation's label in turn, for any partition process and any conjugate likelihood.

    A label's conditional law is the process's seating weight times the cluster's predictive density. The
    update is Metropolized: it leaves that law invariant, and changes the label more often than a draw from
    it would. A sweep costs O(n K) predictive densities, and there is no cap on the number of clusters K.

    Examples
    --------
    >>> model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal())
    >>> model.fit([0.1, 0.2, 5.0], draws=10, sampler=rm.samplers.CollapsedGibbs(), rng=0).labels.shape
    (4, 10, 3)
    """

    def init(self, process: PartitionProcess, likelihood: Likelihood, x: Floats, labels: Ints) -> _State:
        if not isinstance(likelihood, ConjugateLikelihood):
            raise TypeError(
                "CollapsedGibbs needs a ConjugateLikelihood, which defines statistics and log_marginal, "
                f"got {likelihood!r}"
            )
        points = likelihood._points(x)
        outside = ~np.isfinite(points).all(axis=1)
        if outside.any():
            row = outside.argmax()
            raise ValueError(f"row {row} of x, {x[row]}, is outside the support of {likelihood!r}")
        clusters = Clusters.allocate(likelihood, points, labels)
        seating = marginal_seating(process, len(x), clusters.capacity())
        return _State(likelihood, _Chain.allocate(clusters, seating), visits=0, is_stale=True)

    def step(self, state: _State, trace: Trace, rng: np.random.Generator) -> _State:
        clusters, seating = state.chain.clusters, state.chain.seating
        n, width = clusters.points.shape
        budget = math.ceil(scores_per_call(width) / clusters.capacity())
        stop = min(state.visits + budget, n * (trace.warmup + len(trace.labels)))
        arguments: Any = (state.chain, state.visits, stop, state.is_stale, trace, rng)
        run = specialize(_run, *arguments) if isinstance(seating, Compilable) else interpreted(_run)
        visits = int(run(*arguments))
        if clusters.is_full():
            larger = Clusters.allocate(state.likelihood, clusters.points, clusters.labels)
            chain = _Chain.allocate(larger, seating.with_capacity(larger.capacity()))
            return attrs.evolve(state, chain=chain, visits=visits, is_stale=True)
        if visits < stop:
            raise FloatingPointError(
                f"row {visits % n} of x cannot be given a cluster: its log weights are all -inf, or one is "
                f"NaN or +inf. Check that it is possible under {state.likelihood!r} and the process."
            )
        return attrs.evolve(state, visits=visits, is_stale=False)
