"""A partition of the data, and the same kept in step with its clusters' posteriors."""

from typing import Self

import attrs
import numpy as np

from randmeasure._compiled import Compilable
from randmeasure._numerics.elementary import padded
from randmeasure._types import Floats, Ints
from randmeasure.likelihoods._table import ClusterTable

UNSEATED = -1
REBUILD_EVERY = 64  # sweeps


@attrs.frozen(eq=False)
class Partition(Compilable):
    """The clusters fill the first slots without gaps. The slots after them are empty, ready for new ones."""

    labels: Ints  # each point's slot
    sizes: Ints
    count: Ints  # the number of clusters, in an array so that compiled code can change it
    table_life: Ints  # visits until a table of these clusters is due to be rebuilt: 0 if it is out of date

    @classmethod
    def allocate(cls, labels: Ints) -> Self:
        """Room for these clusters and as many again."""
        count = int(labels.max()) + 1
        sizes = np.bincount(labels, minlength=padded(2 * count + 16))
        return cls(labels, sizes, np.array([count]), np.zeros(1, dtype=np.int64))

    def is_full(self) -> bool:
        """Whether there is no empty slot to offer as a new cluster."""
        return bool(self.count[0] == len(self.sizes))

    def close_gap(self, slot: int) -> int:
        """Give the last cluster a slot that has been emptied, and return the one that it had."""
        last, labels = self.count[0] - 1, self.labels
        if slot != last:
            for i in range(len(labels)):
                labels[i] = slot if labels[i] == last else labels[i]
        self.sizes[slot] = self.sizes[last]
        self.sizes[last] = 0
        self.count[0] = last
        return int(last)


@attrs.frozen(eq=False)
class Clusters(Compilable):
    """A partition with a table of its clusters, which means nothing until `rebuild` has run."""

    partition: Partition
    points: Floats
    table: ClusterTable

    def rebuild(self, start: int, stop: int) -> None:
        """Compute a range of slots afresh from their points, which discards accumulated rounding."""
        labels, sizes = self.partition.labels, self.partition.sizes
        for slot in range(start, stop):
            self.table.clear(slot)
            sizes[slot] = 0
        for i in range(len(labels)):
            slot = labels[i]
            if start <= slot < stop:
                self.table.add(slot, sizes[slot], self.points[i])
                sizes[slot] += 1

    def prepare(self, visits: int) -> None:
        """Bring the table up to date for so many visits."""
        life = self.partition.table_life
        if life[0] <= 0:
            self.rebuild(0, len(self.partition.sizes))
            life[0] = REBUILD_EVERY * len(self.points)
        life[0] -= visits

    def seat(self, i: int, slot: int) -> None:
        """Put point i, which is in no cluster, into a cluster or into the first empty slot."""
        partition = self.partition
        self.table.add(slot, partition.sizes[slot], self.points[i])
        partition.sizes[slot] += 1
        partition.labels[i] = slot
        partition.count[0] = max(partition.count[0], slot + 1)

    def close_gap(self, slot: int) -> None:
        """Move the last cluster into a slot that has been emptied."""
        last = self.partition.close_gap(slot)
        self.rebuild(slot, slot + 1)
        self.table.clear(last)
