"""The shape that every sampler has: settings, `init` and `step`."""

import abc
from typing import Generic, Protocol, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from randmeasure._compile import Compilable, built_in
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import Likelihood
from randmeasure.processes import PartitionProcess


@built_in
@attrs.frozen(eq=False)
class Trace(Compilable):
    """Where one chain writes its draws."""

    warmup: int
    labels: NDArray[np.int32]
    num_clusters: Ints

    def record(self, sweep: int, labels: Ints, num_clusters: int) -> None:
        """Keep the outcome of a sweep, counted from 0, if it is past the warmup. Any numbering will do."""
        draw = sweep - self.warmup
        if draw >= 0:
            self.num_clusters[draw] = num_clusters
            for i in range(len(labels)):
                self.labels[draw, i] = labels[i]


class ChainState(Protocol):
    """What the driver needs to know of a sampler's state."""

    @property
    def sweeps(self) -> int:
        """The number of sweeps completed."""


State = TypeVar("State", bound=ChainState)


class Sampler(abc.ABC, Generic[State]):
    """A Markov chain on partitions. The object holds only settings; `init` and `step` pass the state along.

    Examples
    --------
    >>> isinstance(rm.samplers.CollapsedGibbs(), rm.samplers.Sampler)
    True
    """

    __slots__ = ()

    @abc.abstractmethod
    def init(self, process: PartitionProcess, likelihood: Likelihood, x: Floats, labels: Ints) -> State:
        """The state of a chain that starts at `labels`, which use each of 0, ..., K − 1."""

    @abc.abstractmethod
    def step(self, state: State, trace: Trace, rng: np.random.Generator) -> State:
        """Go on for a fraction of a second, or until the trace is full.

        Python can act on Ctrl-C only between steps. The draws must not depend on where the steps end.
        """
