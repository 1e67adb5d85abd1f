"""The running posteriors of a set of clusters, which is all that a collapsed sampler sees of a likelihood."""

import abc
import math
from typing import Any

import attrs

from randmeasure._compiled import Compilable
from randmeasure._types import Floats, Ints

# Taking a point out of a cluster is a subtraction. It is not trusted if it leaves less than this fraction.
LEAST_REMAINDER = 1e-6
_WORK_PER_CALL = 4e8


def scores_per_call(width: int) -> float:
    """How many (point, slot) pairs compiled code should score before Python gets to act on Ctrl-C."""
    return _WORK_PER_CALL / (width**2 + 20)  # a triangular solve, and a logarithm that costs about 20


class ClusterTable(Compilable, abc.ABC):
    """One slot a cluster. The caller keeps the sizes, and `size` counts the points other than `point`."""

    __slots__ = ()

    @abc.abstractmethod
    def clear(self, slot: int) -> None:
        """Make the slot an empty cluster, whose predictive is the prior's."""

    @abc.abstractmethod
    def add(self, slot: int, size: int, point: Floats) -> None:
        """Put a point in."""

    @abc.abstractmethod
    def remove(self, slot: int, size: int, point: Floats) -> None:
        """Take out a point that is not alone, and for which `log_predictive_without` is not NaN."""

    @abc.abstractmethod
    def log_predictive(self, sizes: Ints, count: int, point: Floats, out: Floats) -> None:
        """Write the point's log density under each of the first `count` slots.

        It may go on to ``padded(count)``, so the slots up to there must exist and have been cleared.
        """

    @abc.abstractmethod
    def log_predictive_without(self, slot: int, size: int, point: Floats) -> float:
        """Log density of a point in the slot given the others there, or NaN if rounding would spoil it.

        It follows `log_predictive` for the same point, and changes no cluster: most points stay put.
        """


@attrs.frozen(eq=False)
class SummedTable(ClusterTable):
    """The table for any conjugate likelihood: a predictive density is a ratio of two marginals."""

    likelihood: Any
    sums: Floats  # (capacity, statistics)
    log_marginals: Floats
    scratch: Floats

    def clear(self, slot: int) -> None:
        for j in range(len(self.scratch)):
            self.sums[slot, j] = 0.0
        self.log_marginals[slot] = 0.0

    def add(self, slot: int, size: int, point: Floats) -> None:
        self._change(slot, size + 1, point, 1.0)

    def remove(self, slot: int, size: int, point: Floats) -> None:
        self._change(slot, size, point, -1.0)

    def log_predictive(self, sizes: Ints, count: int, point: Floats, out: Floats) -> None:
        for slot in range(count):
            out[slot] = self._log_marginal_after(slot, sizes[slot] + 1, point, 1.0) - self.log_marginals[slot]

    def log_predictive_without(self, slot: int, size: int, point: Floats) -> float:
        for j in range(len(point)):
            if abs(self.sums[slot, j] - point[j]) < LEAST_REMAINDER * abs(point[j]):
                return math.nan
        return float(self.log_marginals[slot] - self._log_marginal_after(slot, size, point, -1.0))

    def _log_marginal_after(self, slot: int, new_size: int, point: Floats, sign: float) -> float:
        for j in range(len(point)):
            self.scratch[j] = self.sums[slot, j] + sign * point[j]
        return float(self.likelihood.log_marginal(new_size, self.scratch))

    def _change(self, slot: int, new_size: int, point: Floats, sign: float) -> None:
        self.log_marginals[slot] = self._log_marginal_after(slot, new_size, point, sign)
        for j in range(len(point)):
            self.sums[slot, j] += sign * point[j]
