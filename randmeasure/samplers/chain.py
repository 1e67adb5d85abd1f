"""The state of one Markov chain, which the samplers of a sequence share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from randmeasure._compiled import bind
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import Likelihood
from randmeasure.processes import PartitionProcess
from randmeasure.samplers._clusters import Clusters, Partition
from randmeasure.samplers._priors import Prior, prior_for
from randmeasure.samplers._seating import CorrectionError, Seating

Built = TypeVar("Built")


class Chain:
    """The state of one Markov chain. A sampler of your own reads the attributes below, and calls `relabel`.

    Attributes
    ----------
    process, likelihood
        The parts of the model, at the current values of any hyperparameters.
    data : ndarray of shape (n, d)
    labels : ndarray of shape (n,)
        The current partition, using each of 0, ..., K − 1.
    rng : numpy.random.Generator

    Examples
    --------
    >>> model = rm.DirichletProcess(1.0), rm.likelihoods.NormalLocation(1, 0, 3)
    >>> chain = rm.samplers.Chain(*model, np.zeros((3, 1)), [0, 0, 0], np.random.default_rng(0))
    >>> chain.relabel([7, 2, 7])
    >>> chain.labels, chain.sizes
    (array([1, 0, 1]), array([1, 2]))
    """

    def __init__(
        self, process: PartitionProcess, likelihood: Likelihood, data: Floats, labels: Any, rng: Generator
    ) -> None:
        self.likelihood, self.data, self.rng = likelihood, data, rng
        self.points = likelihood._points(data)  # type: ignore[attr-defined]
        self.prior: Prior = prior_for(process, len(data))
        self.partition = Partition.allocate(np.array(labels, dtype=np.int64))
        self.sweep, self.is_warmup = 0, False
        self._built: dict[Hashable, Any] = {}
        self.prior.start(self.sizes, rng)

    @property
    def process(self) -> PartitionProcess:
        """The process at the current values of its parameters."""
        return self.prior.process  # type: ignore[no-any-return]

    @property
    def labels(self) -> Ints:
        """Each observation's cluster."""
        return self.partition.labels

    @property
    def sizes(self) -> Ints:
        """The number of observations in each cluster."""
        return self.partition.sizes[: self.partition.count[0]]

    def relabel(self, labels: Any) -> None:
        """Move to another partition, numbered in any way."""
        self.labels[:] = np.unique(labels, return_inverse=True)[1]
        sizes = np.bincount(self.labels, minlength=len(self.partition.sizes))
        if self.labels.max() + 1 >= len(self.partition.sizes):
            self.grow()
        else:
            self.partition.sizes[:], self.partition.count[0] = sizes, self.labels.max() + 1
        self.partition.table_life[0] = 0

    def built(self, key: Hashable, build: Callable[["Chain"], Built]) -> Built:
        """``build(self)``, remembered until the arrays that it may refer to are replaced."""
        if key not in self._built:
            self._built[key] = build(self)
        return self._built[key]  # type: ignore[no-any-return]

    def grow(self) -> None:
        """Make room for as many clusters again."""
        self.partition = Partition.allocate(self.labels)
        self._built.clear()

    @property
    def seating(self) -> Seating:
        """The prior's weights, for compiled code."""
        return self.built("seating", _seating)

    @property
    def clusters(self) -> Clusters:
        """The clusters' posteriors, for compiled code."""
        return self.built("clusters", _clusters)

    def run(self, key: Hashable, build: Callable[["Chain"], Any], steps: int) -> None:
        """Call ``build(self).run(start, steps)``, compiled, which stops early when it needs room."""
        done = 0
        while done < steps:
            run = self._built.get(key) or self.built(key, lambda chain: bind(build(chain).run))
            try:
                done = run(done, steps)
            except CorrectionError:
                raise next(iter(self.seating.failures), KeyboardInterrupt()) from None
            if done < 0:
                raise self.no_cluster_for(-1 - done)
            if done < steps:
                self.grow()

    def no_cluster_for(self, row: int) -> FloatingPointError:
        """The error for a row whose weights are not a distribution."""
        return FloatingPointError(
            f"row {row} of x cannot be given a cluster: its log weights are all -inf, or one is "
            f"NaN or +inf. Check that it is possible under {self.likelihood!r} and the process."
        )

    def finish_sweep(self) -> None:
        """Update any latent variable of the process."""
        self.sweep += 1
        if self.prior.refresh(lambda: self.sizes, self.sweep, self.is_warmup, self.rng) and "seating" in self._built:
            self.seating.tabulate(*self.prior.weights(len(self.partition.sizes)))


def _seating(chain: Chain) -> Seating:
    sizes = chain.partition.sizes
    seating = Seating.allocate(len(chain.data), len(sizes), chain.prior.correction(sizes))
    seating.tabulate(*chain.prior.weights(len(sizes)))
    return seating


def _clusters(chain: Chain) -> Clusters:
    table = chain.likelihood._table(chain.points, len(chain.partition.sizes))  # type: ignore[attr-defined]
    return Clusters(chain.partition, chain.points, table)
