"""A partition of the data, kept in step with its clusters' posteriors."""

from typing import Self

import attrs
import numpy as np

from randmeasure._compile import Compilable, built_in
from randmeasure._numerics.elementary import padded
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods import ConjugateLikelihood
from randmeasure.likelihoods._table import ClusterTable

UNSEATED = -1


@built_in
@attrs.frozen(eq=False)
class Clusters(Compilable):
    """The clusters fill the first slots without gaps. The slots after them are empty, ready for new ones."""

    points: Floats
    labels: Ints  # each point's slot
    sizes: Ints
    count: Ints  # the number of clusters, in an array so that compiled code can change it
    table: ClusterTable

    @classmethod
    def allocate(cls, likelihood: ConjugateLikelihood, points: Floats, labels: Ints) -> Self:
        """Room for these clusters and as many again. The table means nothing until `rebuild` has run."""
        count = int(labels.max()) + 1
        capacity = padded(2 * count + 16)
        table = likelihood._table(points, capacity)
        sizes = np.bincount(labels, minlength=capacity)
        return cls(points, labels.copy(), sizes, np.array([count]), table)

    def capacity(self) -> int:
        """The number of slots."""
        return len(self.sizes)

    def is_full(self) -> bool:
        """Whether there is no empty slot to offer as a new cluster."""
        return bool(self.count[0] == self.capacity())

    def rebuild(self, start: int, stop: int) -> None:
        """Compute a range of slots afresh from their points, which discards accumulated rounding."""
        for slot in range(start, stop):
            self.table.clear(slot)
            self.sizes[slot] = 0
        for i in range(len(self.labels)):
            slot = self.labels[i]
            if start <= slot < stop:
                self.table.add(slot, self.sizes[slot], self.points[i])
                self.sizes[slot] += 1

    def seat(self, i: int, slot: int) -> None:
        """Put point i, which is in no cluster, into a cluster or into the first empty slot."""
        self.table.add(slot, self.sizes[slot], self.points[i])
        self.sizes[slot] += 1
        self.labels[i] = slot
        self.count[0] = max(self.count[0], slot + 1)

    def close_gap(self, slot: int) -> None:
        """Move the last cluster into a slot that has been emptied."""
        last = self.count[0] - 1
        self.table.clear(slot)
        for i in range(len(self.labels)):
            if self.labels[i] == last:
                self.seat(i, slot)
        self.table.clear(last)
        self.sizes[last] = 0
        self.count[0] = last
